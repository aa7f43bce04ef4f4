#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include <tilefold/reuse.hpp>
#include <tilefold/types.hpp>

namespace tilefold {

enum class GemmProvider : std::uint8_t { native, blis };

/// A forced algorithm is used wherever it applies, and the automatic choice elsewhere.
enum class ConvAlgorithm : std::uint8_t {
  automatic,
  direct,
  im2col,
  winograd,     ///< the variant that suits the layer
  winograd_f2,  ///< F(2,3)
  winograd_f4,  ///< F(4,3) and F(4,5)
  winograd_f6,  ///< F(6,3)
};

/// How a model, a convolution or a matrix product is to run.
struct Options {
  /// 0 takes every core that the process may use. Results do not depend on it.
  int threads = 0;
  /// One of `CpuInfo::available`; empty takes the best.
  std::string isa{};
  GemmProvider gemm = GemmProvider::native;
  ConvAlgorithm conv = ConvAlgorithm::automatic;
  /// Shapes of model inputs, by name. An unnamed input keeps its declared shape, with 1 for each free axis.
  /// If the model cannot be that small, or declares no shape, the input stays open until a run supplies it.
  std::map<std::string, Shape> shapes{};
  /// False runs each node on its own, in ONNX's layout: slow, and the oracle for the optimiser.
  bool optimize = true;
  /// Bytes of larger weights and of one thread's workspace that convolutions may take, together, beyond what
  /// direct convolution needs. A layer whose best algorithm does not fit takes the best that does.
  std::size_t memory_budget = std::numeric_limits<std::size_t>::max();
  /// Times each convolution's algorithms while planning, instead of trusting the cost model.
  bool tune = false;
  /// Choices saved by `Plan::save_tuning`. Layers that the file lacks are chosen as usual.
  std::string tuning_file{};
  ReuseOptions reuse{};
};

}  // namespace tilefold
