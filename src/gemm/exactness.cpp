#include "gemm/exactness.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/build.hpp"
#include "gemm/copy.hpp"
#include "gemm/narrow_floats.hpp"

namespace tilefold {
namespace {

constexpr int fraction_bits = 23;

template <class Read>
bool span_few_bits(std::size_t count, const Read& weight_at) {
  constexpr int most_bits = 16;
  // The places of the highest and the lowest bit that any weight sets.
  int highest = 0;
  int lowest = 256;
  for (std::size_t index = 0; index < count; ++index) {
    const auto bits = std::bit_cast<std::uint32_t>(weight_at(index));
    const auto exponent = static_cast<int>(bits >> fraction_bits & 0xffU);
    if (exponent == 0) continue;
    highest = std::max(highest, exponent);
    lowest = std::min(lowest, exponent - fraction_bits + std::countr_zero(bits | 1U << fraction_bits));
    if (highest - lowest >= most_bits) return false;
  }
  return highest != 0;
}

}  // namespace

bool is_power_of_two(float number) {
  return std::isnormal(number) && (std::bit_cast<std::uint32_t>(number) & ((1U << fraction_bits) - 1)) == 0;
}

bool sums_exactly(std::span<const float> weights) {
  return span_few_bits(weights.size(), [&](std::size_t index) { return float_at(weights.data() + index); });
}

bool sums_exactly(const Tensor& weights) {
  const DataType type = weights.type();
  if (!has_compression || (type != DataType::float16 && type != DataType::bfloat16))
    return sums_exactly(weights.values<float>());
  return span_few_bits(weights.bytes().size() / sizeof(Half), [&](std::size_t index) {
    return widened(reinterpret_cast<const Half*>(weights.bytes().data())[index], type);
  });
}

}  // namespace tilefold
