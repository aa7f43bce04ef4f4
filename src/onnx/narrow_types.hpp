// ONNX's element types that `DataType` lacks: integers of 2 and 4 bits, and floats of 4, 6 and 8. No value
// has one. Their numbers are held exactly in a wider type.
#pragma once

#include <array>
#include <cstdint>

#include <tilefold/tensor.hpp>

namespace tilefold {

struct NarrowType {
  /// Which codes of a float are not finite numbers.
  enum class Specials : std::uint8_t {
    none,
    nan,            ///< those whose exponent and fraction are all ones
    negative_zero,  ///< that one code is NaN
    ieee,
  };

  std::uint8_t code;  ///< as in ONNX's TensorProto
  std::uint8_t bits;
  bool is_signed;
  std::uint8_t exponent_bits = 0;  ///< 0 for an integer
  std::uint8_t bias = 0;
  Specials specials = Specials::none;

  [[nodiscard]] bool is_integer() const { return exponent_bits == 0; }
  [[nodiscard]] int fraction_bits() const { return bits - exponent_bits - (is_signed ? 1 : 0); }
  /// The type that holds its numbers. Only float8e8m0, which is for scales, has no sign and needs float32.
  [[nodiscard]] DataType widened() const {
    return is_integer() ? DataType::int8 : is_signed ? DataType::bfloat16 : DataType::float32;
  }
  /// What each code stands for.
  [[nodiscard]] std::array<float, 256> numbers() const;
};

/// Null if ONNX's element type is not one of them.
const NarrowType* find_narrow_type(std::int64_t code);

/// Describes a tensor that is stored as a row of bytes.
struct NarrowForm {
  NarrowType type;
  Shape shape;
};

/// One element of a stream of codes, whose lowest bits come first.
inline unsigned code_at(const std::uint8_t* bytes, Index index, int bits) {
  const std::int64_t first = std::int64_t{index} * bits;
  const std::uint8_t* byte = bytes + (first >> 3);
  const auto shift = static_cast<int>(first & 7);
  const unsigned window = shift + bits > 8 ? byte[0] | unsigned{byte[1]} << 8U : byte[0];
  return window >> shift & ((1U << bits) - 1);
}

}  // namespace tilefold
