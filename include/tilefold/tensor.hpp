#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tilefold/export.h>
#include <tilefold/types.hpp>

namespace tilefold {

/// Bytes in one element; 0 for `undefined`.
TILEFOLD_API std::size_t size_of(DataType type);
/// "float32", "int64", "bool" and so on.
TILEFOLD_API std::string_view name_of(DataType type);
/// "1x3x224x224"; "?" for a free axis, and "scalar" for no axis.
TILEFOLD_API std::string to_string(const Shape& shape);

// clang-format off
template <class T> inline constexpr DataType data_type_of = DataType::undefined;
template <> inline constexpr DataType data_type_of<float> = DataType::float32;
template <> inline constexpr DataType data_type_of<double> = DataType::float64;
template <> inline constexpr DataType data_type_of<bool> = DataType::boolean;
template <> inline constexpr DataType data_type_of<std::int8_t> = DataType::int8;
template <> inline constexpr DataType data_type_of<std::int16_t> = DataType::int16;
template <> inline constexpr DataType data_type_of<std::int32_t> = DataType::int32;
template <> inline constexpr DataType data_type_of<std::int64_t> = DataType::int64;
template <> inline constexpr DataType data_type_of<std::uint8_t> = DataType::uint8;
template <> inline constexpr DataType data_type_of<std::uint16_t> = DataType::uint16;
template <> inline constexpr DataType data_type_of<std::uint32_t> = DataType::uint32;
template <> inline constexpr DataType data_type_of<std::uint64_t> = DataType::uint64;
// clang-format on

/// A read-only, dense, row-major array. Copies share the elements.
class Tensor {
 public:
  Tensor() = default;

  /// Refers to `bytes`, which must outlive the tensor unless `owner` keeps them alive.
  Tensor(DataType type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner = {})
      : type_(type), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {}

  /// Refers to the caller's array or container, without a copy.
  template <class Values>
  static Tensor borrow(Shape shape, const Values& values) {
    const std::span view(values);
    return {data_type_of<typename decltype(view)::value_type>, std::move(shape), std::as_bytes(view)};
  }

  template <class T>
  static Tensor own(Shape shape, std::vector<T> values) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    return {data_type_of<T>, std::move(shape), std::as_bytes(std::span(*owner)), owner};
  }

  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] const std::shared_ptr<const void>& owner() const { return owner_; }

  /// Refers to other bytes from now on, which must outlive the tensor. Allocates nothing.
  void point_at(std::span<const std::byte> bytes) {
    bytes_ = bytes;
    owner_.reset();
  }
  /// The same for bytes that `owner` keeps alive.
  void point_at(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
    bytes_ = bytes;
    owner_ = std::move(owner);
  }

  /// The elements; empty unless T is the tensor's type.
  template <class T>
  [[nodiscard]] std::span<const T> values() const {
    if (data_type_of<T> != type_) return {};
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

 private:
  DataType type_ = DataType::undefined;
  Shape shape_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace tilefold
