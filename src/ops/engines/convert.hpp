// Types other than float32 are computed in one of three wide types, so that operators need few loops.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <tilefold/tensor.hpp>

namespace tilefold {

bool is_floating(DataType type);

/// Calls `visit` with a zero of the wide type that holds every value of `type`: double, int64 or uint64.
template <class Visit>
auto with_wide_type(DataType type, const Visit& visit) {
  if (is_floating(type)) return visit(double{});
  if (type == DataType::uint64) return visit(std::uint64_t{});
  return visit(std::int64_t{});
}

/// That wide type.
DataType wide_type(DataType type);

/// Converts as ONNX's Cast does. Strides count elements.
void convert(DataType from, const std::byte* source, Index source_stride, DataType to, std::byte* destination,
             Index destination_stride, Index count);

/// The same, into a row and out of one.
template <class Wide>
void widen(DataType type, const std::byte* source, Index stride, std::span<Wide> row) {
  convert(type, source, stride, data_type_of<Wide>, reinterpret_cast<std::byte*>(row.data()), 1,
          std::ssize(row));
}
template <class Wide>
void narrow(std::span<const Wide> row, DataType type, std::byte* destination, Index stride) {
  convert(data_type_of<Wide>, reinterpret_cast<const std::byte*>(row.data()), 1, type, destination, stride,
          std::ssize(row));
}

/// A scalar tensor.
Tensor scalar_of(DataType type, double value);

/// The address of an element.
template <class Byte>
Byte* element_at(Byte* first, Index offset, std::size_t width) {
  return first + offset * static_cast<Index>(width);
}

/// Makes signed arithmetic wrap, where overflow would be undefined.
inline std::uint64_t wrapping(std::int64_t value) { return static_cast<std::uint64_t>(value); }
inline std::uint64_t wrapping(std::uint64_t value) { return value; }
inline std::uint32_t wrapping(std::uint32_t value) { return value; }
inline double wrapping(double value) { return value; }

}  // namespace tilefold
