// Fits the work to the machine.
#pragma once

#include <span>
#include <vector>

#include <tilefold/types.hpp>

namespace tilefold::bench {

/// The flops that one run of a case may have, given one thread's peak in flops a second. It moves in large
/// steps, so that two runs on one machine are likely to have the same cases.
double flop_limit(double peak, bool is_short);

/// Halves the longest side until the product is within the limit.
GemmShape shrunk(GemmShape shape, double most_flops);
/// Halves the image, and then the channels, until the layer is within the limit or tiny.
ConvShape shrunk(ConvShape shape, double most_flops);

/// Each of them shrunk, without repeats.
std::vector<GemmShape> shrunk(std::span<const GemmShape> shapes, double most_flops);
std::vector<ConvShape> shrunk(std::span<const ConvShape> shapes, double most_flops);

}  // namespace tilefold::bench
