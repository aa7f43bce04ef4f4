// The two types of 8-bit integers, which kernels hold alike as bytes.
#pragma once

#include <cstdint>

#include <tilefold/types.hpp>

namespace tilefold {

constexpr bool is_byte(DataType type) { return type == DataType::uint8 || type == DataType::int8; }

constexpr std::int32_t byte_value(std::uint8_t byte, DataType type) {
  return type == DataType::int8 ? static_cast<std::int8_t>(byte) : byte;
}

}  // namespace tilefold
