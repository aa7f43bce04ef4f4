// The values of options. Each parser throws an explanation if the text does not fit.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "arguments.hpp"

namespace tilefold::cli {

std::size_t parse_count(std::string_view text, std::size_t least, std::size_t most);
/// A finite number, or a fraction such as 1/255.
double parse_number(std::string_view text);
/// One number, or three with commas between them.
std::vector<double> parse_channel_values(std::string_view text);
/// Bytes, with an optional K, M or G for powers of 1024.
std::size_t parse_byte_size(std::string_view text);
/// A standard deviation, which may be 0.
float parse_noise(std::string_view text);
/// WIDTHxHEIGHT
std::pair<Index, Index> parse_frame_size(std::string_view text);
/// [NAME=]1x3x224x224
NamedShape parse_named_shape(std::string_view text);

}  // namespace tilefold::cli
