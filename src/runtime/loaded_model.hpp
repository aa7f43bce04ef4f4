#pragma once

#include <string>
#include <vector>

#include "gemm/weights.hpp"
#include "graph/graph.hpp"

namespace tilefold {

/// A graph with its constants folded, and what its plans share.
struct LoadedModel {
  /// `source` names the model in messages.
  LoadedModel(std::string source, Graph parsed);

  std::string name;
  Graph graph;
  std::vector<std::string> unsupported;
  mutable WeightCache packed_weights;
};

/// Throws, naming the input, unless the shape is one that it declares.
void check_shape(const Port& input, const Shape& shape);

/// Throws, naming the input, unless the tensors can be the graph's inputs. Allocates only to throw.
void check_inputs(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace tilefold
