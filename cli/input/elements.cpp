#include "input/elements.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>

#include "error.hpp"

namespace tilefold::cli {
namespace {

/// A 16-bit floating-point number: float16 has 10 bits of fraction, and bfloat16 has 7.
template <int FractionBits>
class ShortFloat {
 public:
  ShortFloat() = default;

  explicit ShortFloat(double value) {
    int magnitude = std::isnan(value) ? infinity + one / 2 : infinity;
    if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), least_exponent);
      const auto significand =
          static_cast<int>(std::lrint(std::ldexp(std::abs(value), FractionBits - exponent)));
      // A significand that rounds up carries into the exponent.
      magnitude = std::min((exponent - least_exponent) * one + significand, infinity);
    }
    bits_ = static_cast<std::uint16_t>(magnitude | (std::signbit(value) ? sign : 0));
  }

  explicit operator double() const {
    const int magnitude = bits_ & ~sign;
    const int steps = std::max(magnitude / one - 1, 0);
    double value = std::ldexp(magnitude - steps * one, least_exponent + steps - FractionBits);
    if (magnitude >= infinity) value = magnitude == infinity ? HUGE_VAL : std::nan("");
    return (bits_ & sign) != 0 ? -value : value;
  }

 private:
  static constexpr int sign = 0x8000;
  static constexpr int one = 1 << FractionBits;
  static constexpr int infinity = sign - one;
  static constexpr int least_exponent = 2 - (1 << (14 - FractionBits));
  std::uint16_t bits_ = 0;
};

/// Calls `function` with a value of the C++ type that stands for `type`.
template <class Function>
void visit(DataType type, Function function) {
  switch (type) {
    case DataType::float32: return function(float{});
    case DataType::float64: return function(double{});
    case DataType::float16: return function(ShortFloat<10>{});
    case DataType::bfloat16: return function(ShortFloat<7>{});
    case DataType::int8: return function(std::int8_t{});
    case DataType::int16: return function(std::int16_t{});
    case DataType::int32: return function(std::int32_t{});
    case DataType::int64: return function(std::int64_t{});
    case DataType::boolean:
    case DataType::uint8: return function(std::uint8_t{});
    case DataType::uint16: return function(std::uint16_t{});
    case DataType::uint32: return function(std::uint32_t{});
    case DataType::uint64: return function(std::uint64_t{});
    case DataType::undefined: break;
  }
  fail("a tensor has no element type");
}

template <class T>
T nearest(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return value > static_cast<double>(Limits::min()) ? static_cast<T>(std::nearbyint(value)) : Limits::min();
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace

bool is_floating(DataType type) {
  using enum DataType;
  return type == float32 || type == float64 || type == float16 || type == bfloat16;
}

std::size_t element_count(const Tensor& tensor) {
  return tensor.bytes().size() / std::max<std::size_t>(size_of(tensor.type()), 1);
}

bool may_be_picture(const Tensor& tensor) {
  const DataType type = tensor.type();
  const std::size_t axes = tensor.shape().size();
  return (is_floating(type) || type == DataType::uint8 || type == DataType::int8) && (axes == 3 || axes == 4);
}

std::string describe(DataType type, const Shape& shape) {
  return std::string(name_of(type)) + " " + to_string(shape);
}

Tensor own_bytes(DataType type, Shape shape, std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {type, std::move(shape), *owner, owner};
}

std::vector<double> to_doubles(const Tensor& tensor) {
  std::vector<double> values(element_count(tensor));
  visit(tensor.type(), [&](auto element) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(static_cast<void*>(&element), &tensor.bytes()[i * sizeof element], sizeof element);
      values[i] = static_cast<double>(element);
    }
  });
  return values;
}

Tensor from_doubles(DataType type, Shape shape, std::span<const double> values) {
  std::vector<std::byte> bytes(values.size() * size_of(type));
  visit(type, [&]<class T>(T element) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      element = nearest<T>(values[i]);
      std::memcpy(&bytes[i * sizeof element], &element, sizeof element);
    }
  });
  return own_bytes(type, std::move(shape), std::move(bytes));
}

Tensor convert(const Tensor& tensor, DataType type) {
  return tensor.type() == type ? tensor : from_doubles(type, tensor.shape(), to_doubles(tensor));
}

}  // namespace tilefold::cli
