// Copies of elements of any width, on the calling thread. Steps and offsets count elements.
#pragma once

#include <cstddef>

#include <tilefold/types.hpp>

namespace tilefold {

/// The source's step may be 0, which fills the line, or negative.
void copy_line(std::size_t width, const std::byte* from, Index from_step, std::byte* to, Index to_step,
               Index count);

/// Joins `count` slices of `length` elements, which start at these offsets.
void gather_slices(std::size_t width, Index length, const std::byte* from, const Index* offsets, Index count,
                   std::byte* to);

}  // namespace tilefold
