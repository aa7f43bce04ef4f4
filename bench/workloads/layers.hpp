// The operands of convolutions, and the ways to run them.
#pragma once

#include <memory>

#include <tilefold/quantized.hpp>

#include "conv/convolution.hpp"
#include "workloads/operands.hpp"

namespace tilefold::bench {

/// Calls `visit` with the name and options of each way to run the layer. The cost model's choice is first.
void for_each_algorithm(const ConvShape& shape, Options options,
                        FunctionRef<void(const char*, const Options&)> visit);

/// A layer as a network has it: with a bias and ReLU, and planar input if it is the first.
struct ConvOperands {
  ConvShape shape;
  DataType type = DataType::float32;  ///< or float16
  Floats input{shape.batch * shape.height * shape.width * shape.in_channels};
  Floats weights{shape.weight_count()};
  Floats bias{shape.out_channels};
  Floats output{shape.out_pixels() * shape.out_channels};
  Buffer half_input = type == DataType::float16 ? halves_of(input) : Buffer();
  Buffer half_bias = type == DataType::float16 ? halves_of(bias) : Buffer();

  [[nodiscard]] std::unique_ptr<const Convolution> prepare(const Options& options) const;
  void run(const Convolution& convolution, const Workers& workers) const;

  /// The same shape in int8, with requantization.
  [[nodiscard]] QuantizedLayer prepare_int8(const Options& options) const;
  void run(QuantizedLayer& layer) const;

  /// Of the input, the weights and the output.
  [[nodiscard]] std::size_t elements() const {
    return input.span().size() + weights.span().size() + output.span().size();
  }
};

}  // namespace tilefold::bench
