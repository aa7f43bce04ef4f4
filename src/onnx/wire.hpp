// Protobuf's wire format, on protozero. Fields are matched by number and wire type together, so a field of
// the wrong type is skipped as an unknown one is.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <protozero/pbf_reader.hpp>

namespace tilefold {

using Message = protozero::pbf_reader;

constexpr std::uint32_t varint_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t bytes_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}
constexpr std::uint32_t float_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed32);
}
constexpr std::uint32_t double_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed64);
}

inline std::string_view read_text(Message& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// The last field of that number, which holds a message.
inline std::optional<Message> find_message(Message message, std::uint32_t number) {
  std::optional<Message> found;
  while (message.next(number, protozero::pbf_wire_type::length_delimited)) found = message.get_message();
  return found;
}

inline std::optional<std::int64_t> find_integer(Message message, std::uint32_t number) {
  std::optional<std::int64_t> found;
  while (message.next(number, protozero::pbf_wire_type::varint)) found = message.get_int64();
  return found;
}

inline std::string_view find_text(Message message, std::uint32_t number) {
  std::string_view found;
  while (message.next(number, protozero::pbf_wire_type::length_delimited)) found = read_text(message);
  return found;
}

/// Appends one occurrence of a repeated field, packed or not.
inline void read_repeated(Message& message, std::vector<std::int64_t>& values) {
  if (message.wire_type() == protozero::pbf_wire_type::varint) {
    values.push_back(message.get_int64());
  } else {
    for (const std::int64_t value : message.get_packed_int64()) values.push_back(value);
  }
}

inline void read_repeated(Message& message, std::vector<float>& values) {
  if (message.wire_type() == protozero::pbf_wire_type::fixed32) {
    values.push_back(message.get_float());
  } else {
    for (const float value : message.get_packed_float()) values.push_back(value);
  }
}

inline void read_repeated(Message& message, std::vector<double>& values) {
  if (message.wire_type() == protozero::pbf_wire_type::fixed64) {
    values.push_back(message.get_double());
  } else {
    for (const double value : message.get_packed_double()) values.push_back(value);
  }
}

}  // namespace tilefold
