#include "gemm/integer/output.hpp"

#include <algorithm>
#include <limits>

#include "gemm/copy.hpp"

namespace tilefold {

IntegerOutput::IntegerOutput(const KernelTable& kernels, const IntegerArgs& args, Index channels,
                             float* scratch)
    : kernels_(kernels.bytes),
      args_(args),
      scales_(scratch),
      shifts_(scratch + scratch_floats(channels) / 2) {
  if (args.scales == nullptr) return;
  std::fill_n(scratch, scratch_floats(channels), 0.0F);
  const auto apply = [&](BinaryOp op, float* to, const float* operand, Index step) {
    if (operand != nullptr) kernels.binary(op, {to, 0, 1}, {operand, 0, step}, {to, 0, 1, channels});
  };
  apply(BinaryOp::add, scales_, args.scales, args.scale_step);
  apply(BinaryOp::multiply, scales_, args.factors, 1);
  apply(BinaryOp::add, shifts_, args.epilogue.bias, 1);
  if (!args.quantization) return;

  const auto [type, scale, zero_point] = *args.quantization;
  apply(BinaryOp::divide, scales_, &scale, 0);
  apply(BinaryOp::divide, shifts_, &scale, 0);
  // An infinite scale would make NaN of a sum of zero.
  constexpr float largest = std::numeric_limits<float>::max();
  kernels.activate({Activation::Kind::clamp, -largest, largest}, scratch, 0,
                   {scratch, 0, 1, scratch_floats(channels)});

  const auto lowest = static_cast<float>((type == DataType::int8 ? -128 : 0) - zero_point);
  low_ = lowest;
  high_ = lowest + 255;
  if (const Activation& activation = args.epilogue.activation; activation.kind == Activation::Kind::clamp) {
    low_ = std::clamp(activation.alpha / scale, lowest, high_);
    high_ = std::clamp(activation.beta / scale, lowest, high_);
  }
}

void IntegerOutput::write(ScaledSums sums, Range pixels, Range channels) const {
  sums.scales = scales_ + channels.begin;
  sums.shifts = shifts_ + channels.begin;
  const Index stride = args_.output_stride;
  const Index first = pixels.begin * stride + channels.begin;
  if (args_.quantization) {
    kernels_.requantize(
        sums, low_, high_, static_cast<float>(args_.quantization->zero_point),
        {reinterpret_cast<std::uint8_t*>(args_.output) + first, stride, pixels.size(), channels.size()});
  } else if (args_.scales != nullptr) {
    kernels_.rescale(
        sums, shifted(args_.epilogue, pixels.begin, channels.begin),
        {reinterpret_cast<float*>(args_.output) + first, stride, pixels.size(), channels.size()});
  } else {
    for (Index row = 0; row < pixels.size(); ++row) {
      std::int32_t* to = reinterpret_cast<std::int32_t*>(args_.output) + first + row * stride;
      const Index from = row * sums.row_stride;
      for (Index i = 0; i < channels.size(); ++i) {
        to[i] = sums.integers != nullptr ? sums.integers[from + i]
                                         : static_cast<std::int32_t>(sums.floats[from + i]);
      }
    }
  }
}

}  // namespace tilefold
