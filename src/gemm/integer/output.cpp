#include "gemm/integer/output.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "gemm/epilogue.hpp"

namespace tilefold {

IntegerOutput::IntegerOutput(const KernelTable& kernels, const IntegerTarget& target, Index channels,
                             float* scratch)
    : kernels_(kernels.bytes),
      target_(target),
      scales_(scratch),
      shifts_(scratch + scratch_floats(channels) / 2) {
  const IntegerScaling& scaling = target.scaling;
  if (scaling.scales == nullptr) return;
  std::fill_n(scratch, scratch_floats(channels), 0.0F);
  const auto apply = [&](BinaryOp op, float* to, const float* operand, Index step) {
    if (operand != nullptr) kernels.binary(op, {to, 0, 1}, {operand, 0, step}, {to, 0, 1, channels});
  };
  apply(BinaryOp::add, scales_, scaling.scales, scaling.scale_step);
  apply(BinaryOp::multiply, scales_, scaling.factors, 1);
  apply(BinaryOp::add, shifts_, target.epilogue.bias, 1);
  if (!scaling.quantization) return;

  const auto [type, scale, zero_point] = *scaling.quantization;
  apply(BinaryOp::divide, scales_, &scale, 0);
  apply(BinaryOp::divide, shifts_, &scale, 0);
  // An infinite scale would make NaN of a sum of zero.
  constexpr float largest = std::numeric_limits<float>::max();
  kernels.activate({Activation::Kind::clamp, -largest, largest}, scratch, 0,
                   {scratch, 0, 1, scratch_floats(channels)});

  const auto lowest = static_cast<float>((type == DataType::int8 ? -128 : 0) - zero_point);
  low_ = lowest;
  high_ = lowest + 255;
  if (const Activation& activation = target.epilogue.activation; activation.kind == Activation::Kind::clamp) {
    low_ = std::clamp(std::min(activation.alpha, activation.beta) / scale, lowest, high_);
    high_ = std::clamp(activation.beta / scale, lowest, high_);
    if (scale < 0) std::swap(low_, high_);
  }
}

void IntegerOutput::write(ScaledSums sums, Range rows, Range channels) const {
  sums.scales = scales_ + channels.begin;
  sums.shifts = shifts_ + channels.begin;
  rows = rows.shifted(-target_.first_row);
  const Index stride = target_.c_stride;
  const Index first = rows.begin * stride + channels.begin;
  if (const std::optional<Quantization>& quantization = target_.scaling.quantization) {
    kernels_.requantize(
        sums, low_, high_, static_cast<float>(quantization->zero_point),
        {static_cast<std::uint8_t*>(target_.c) + first, stride, rows.size(), channels.size()});
  } else if (target_.scaling.scales != nullptr) {
    kernels_.rescale(sums, shifted(target_.epilogue, rows.begin, channels.begin),
                     {static_cast<float*>(target_.c) + first, stride, rows.size(), channels.size()});
  } else {
    for (Index row = 0; row < rows.size(); ++row) {
      std::int32_t* to = static_cast<std::int32_t*>(target_.c) + first + row * stride;
      const Index from = row * sums.row_stride;
      for (Index i = 0; i < channels.size(); ++i) {
        to[i] = sums.integers != nullptr ? sums.integers[from + i]
                                         : static_cast<std::int32_t>(sums.floats[from + i]);
      }
    }
  }
}

void IntegerOutput::look_up(Range rows, Range channels) const {
  if (!has_fast_paths || target_.scaling.table == nullptr) return;
  const Index stride = target_.c_stride;
  auto* first =
      static_cast<std::uint8_t*>(target_.c) + (rows.begin - target_.first_row) * stride + channels.begin;
  kernels_.look_up(target_.scaling.table, first, stride, {first, stride, rows.size(), channels.size()});
}

}  // namespace tilefold
