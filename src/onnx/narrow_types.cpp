#include "onnx/narrow_types.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilefold {
namespace {

using Specials = NarrowType::Specials;

constexpr NarrowType narrow_types[] = {
    {17, 8, true, 4, 7, Specials::nan},             // float8e4m3fn
    {18, 8, true, 4, 8, Specials::negative_zero},   // float8e4m3fnuz
    {19, 8, true, 5, 15, Specials::ieee},           // float8e5m2
    {20, 8, true, 5, 16, Specials::negative_zero},  // float8e5m2fnuz
    {21, 4, false},                                 // uint4
    {22, 4, true},                                  // int4
    {23, 4, true, 2, 1},                            // float4e2m1
    {24, 8, false, 8, 127, Specials::nan},          // float8e8m0
    {25, 2, false},                                 // uint2
    {26, 2, true},                                  // int2
    {27, 6, true, 2, 1},                            // float6e2m3
    {28, 6, true, 3, 3},                            // float6e3m2
};

float decode(const NarrowType& type, int code) {
  const int sign = type.is_signed ? 1 << (type.bits - 1) : 0;
  if (type.is_integer()) return static_cast<float>((code ^ sign) - sign);

  const int one = 1 << type.fraction_bits();
  const int field = (code & ~sign) / one;
  const int fraction = code % one;
  const bool is_top = field == (1 << type.exponent_bits) - 1;
  if ((type.specials == Specials::nan && is_top && fraction == one - 1) ||
      (type.specials == Specials::negative_zero && code == sign)) {
    return NAN;
  }
  // Powers of two, of which the least is a denormal float and so must not be computed.
  if (one == 1) return std::bit_cast<float>(field > 0 ? field << 23 : 1 << 22);

  float magnitude = std::ldexp(static_cast<float>(fraction + (field > 0 ? one : 0)),
                               std::max(field, 1) - type.bias - type.fraction_bits());
  if (type.specials == Specials::ieee && is_top) magnitude = fraction == 0 ? INFINITY : NAN;
  return (code & sign) != 0 ? -magnitude : magnitude;
}

}  // namespace

std::array<float, 256> NarrowType::numbers() const {
  std::array<float, 256> all{};
  for (int index = 0; index < 1 << bits; ++index) all[static_cast<std::size_t>(index)] = decode(*this, index);
  return all;
}

const NarrowType* find_narrow_type(std::int64_t code) {
  const auto* found = std::ranges::find(narrow_types, code, &NarrowType::code);
  return found != std::end(narrow_types) ? found : nullptr;
}

}  // namespace tilefold
