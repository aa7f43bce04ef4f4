#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tilefold/options.hpp>

#include "core/memory_account.hpp"
#include "gemm/weights.hpp"
#include "graph/graph.hpp"
#include "runtime/packed/packing.hpp"

namespace tilefold {

/// A graph with its constants folded, and what its plans share.
struct LoadedModel {
  /// `source` names the model in messages. It takes on the thread's memory account. Throws if the graph needs
  /// a value of a type that the library lacks.
  LoadedModel(std::string source, Graph parsed, const Limits& given_limits = {});

  /// The message that lists `unsupported`.
  [[nodiscard]] std::string refusal() const;

  std::string name;
  Graph graph;
  std::vector<Port> overridable = std::exchange(graph.overridable, {});
  std::vector<std::string> unsupported;
  std::set<std::string> operators;  ///< with those that loading adds or folds away
  Limits limits;
  std::shared_ptr<MemoryAccount> account = ChargeTo::current();
  mutable WeightCache packed_weights;
  std::optional<Packing> packing;  ///< for a model from a packed file
};

/// Whether the shape is one that the input declares.
bool declares(const Port& input, const Shape& shape);

/// Throws, naming the input, unless the shape is one that it declares.
void check_shape(const Port& input, const Shape& shape);

/// Throws, naming the input, unless the tensors can be the graph's inputs. Allocates only to throw.
void check_inputs(const Graph& graph, std::span<const Tensor> inputs);

bool share_bytes(std::span<const std::byte> a, std::span<const std::byte> b);

/// Throws unless there is a buffer for each output, apart from the inputs and from each other.
void check_outputs(const Graph& graph, std::span<const Tensor> inputs,
                   std::span<const std::span<std::byte>> buffers);

}  // namespace tilefold
