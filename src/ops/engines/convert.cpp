#include "ops/engines/convert.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

namespace tilefold {
namespace {

template <int fraction_bits>
struct Float16 {
  static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  static constexpr unsigned one = 1U << fraction_bits;
  static constexpr unsigned infinity = 0x8000 - one;

  std::uint16_t bits;

  /// Rounds to the nearest, and ties to even.
  explicit Float16(double value) {
    unsigned magnitude = std::isnan(value) ? infinity | one / 2 : infinity;
    if (std::isfinite(value)) {
      const int exponent = std::max(value == 0 ? -bias : std::ilogb(value), 1 - bias);
      // A significand that rounds up to two carries into the exponent, as it should.
      const double significand = std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
      const auto field = static_cast<unsigned>(exponent + bias - 1);
      magnitude = std::min(infinity, field * one + static_cast<unsigned>(significand));
    }
    bits = static_cast<std::uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
  }

  [[nodiscard]] double value() const {
    const auto power_of_two = [](int exponent) {
      return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
    };
    const int field = (bits & 0x7fff) >> fraction_bits;
    const unsigned fraction = bits & (one - 1);
    double magnitude =
        (fraction + (field > 0 ? one : 0)) * power_of_two(std::max(field, 1) - bias - fraction_bits);
    if ((bits & infinity) == infinity) magnitude = fraction == 0 ? INFINITY : NAN;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }
};

/// A file may hold any byte, which a C++ bool may not.
struct Boolean {
  std::uint8_t byte;

  template <class Number>
  explicit Boolean(Number value) : byte(value != 0 ? 1 : 0) {}
  [[nodiscard]] int value() const { return byte != 0 ? 1 : 0; }
};

template <class To, class From>
To convert(From from) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(from.value());
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return Boolean(from);
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(from));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // Out of range, ONNX leaves the result open, but C++ leaves the behaviour undefined.
    if (from >= 0 && from < 0x1p64) return static_cast<To>(static_cast<std::uint64_t>(from));
    return from < 0 && from >= -0x1p63 ? static_cast<To>(static_cast<std::int64_t>(from)) : To{};
  } else {
    return static_cast<To>(from);  // NOLINT(bugprone-signed-char-misuse,cert-str34-c): int8 is a number
  }
}

template <class Visit>
void with_stored_type(DataType type, const Visit& visit) {
  switch (type) {
    case DataType::float32: return visit(std::type_identity<float>{});
    case DataType::float64: return visit(std::type_identity<double>{});
    case DataType::float16: return visit(std::type_identity<Float16<10>>{});
    case DataType::bfloat16: return visit(std::type_identity<Float16<7>>{});
    case DataType::boolean: return visit(std::type_identity<Boolean>{});
    case DataType::int8: return visit(std::type_identity<std::int8_t>{});
    case DataType::int16: return visit(std::type_identity<std::int16_t>{});
    case DataType::int32: return visit(std::type_identity<std::int32_t>{});
    case DataType::int64: return visit(std::type_identity<std::int64_t>{});
    case DataType::uint8: return visit(std::type_identity<std::uint8_t>{});
    case DataType::uint16: return visit(std::type_identity<std::uint16_t>{});
    case DataType::uint32: return visit(std::type_identity<std::uint32_t>{});
    case DataType::uint64: return visit(std::type_identity<std::uint64_t>{});
    case DataType::undefined: return;
  }
}

}  // namespace

bool is_floating(DataType type) {
  using enum DataType;
  return type == float32 || type == float64 || type == float16 || type == bfloat16;
}

template <class Wide>
void widen(DataType type, const std::byte* source, Index stride, std::span<Wide> row) {
  with_stored_type(type, [=]<class T>(std::type_identity<T>) {
    const auto* from = reinterpret_cast<const T*>(source);
    Wide* to = row.data();
    if (stride == 0 && !row.empty()) return std::fill(row.begin(), row.end(), convert<Wide>(*from));
    for (Index i = 0; i < std::ssize(row); ++i) to[i] = convert<Wide>(from[i * stride]);
  });
}

template <class Wide>
void narrow(std::span<const Wide> row, DataType type, std::byte* destination, Index stride) {
  with_stored_type(type, [=]<class T>(std::type_identity<T>) {
    const Wide* from = row.data();
    auto* to = reinterpret_cast<T*>(destination);
    for (Index i = 0; i < std::ssize(row); ++i) to[i * stride] = convert<T>(from[i]);
  });
}

Tensor scalar_of(DataType type, double value) {
  const auto storage = std::make_shared<std::vector<std::byte>>(size_of(type));
  narrow<double>({&value, 1}, type, storage->data(), 1);
  return {type, {}, *storage, storage};
}

template void widen(DataType, const std::byte*, Index, std::span<float>);
template void widen(DataType, const std::byte*, Index, std::span<double>);
template void widen(DataType, const std::byte*, Index, std::span<std::int64_t>);
template void widen(DataType, const std::byte*, Index, std::span<std::uint64_t>);
template void narrow(std::span<const float>, DataType, std::byte*, Index);
template void narrow(std::span<const double>, DataType, std::byte*, Index);
template void narrow(std::span<const std::int64_t>, DataType, std::byte*, Index);
template void narrow(std::span<const std::uint64_t>, DataType, std::byte*, Index);

}  // namespace tilefold
