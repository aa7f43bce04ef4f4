#pragma once

#include <algorithm>

#include "conv/footprint.hpp"

namespace tilefold {

/// Consecutive output pixels in one row of one image.
struct RowSpan {
  Index first_pixel;
  Index image;
  Index y;
  Range x;
};

/// Cuts a range of output pixels at the ends of rows.
template <class Visit>
void for_each_row_span(const ConvShape& shape, Range pixels, const Visit& visit) {
  const Index height = shape.out_height();
  const Index width = shape.out_width();
  RowSpan span{
      pixels.begin, pixels.begin / width / height, pixels.begin / width % height, {pixels.begin % width, 0}};
  while (span.first_pixel < pixels.end) {
    span.x.end = std::min(width, span.x.begin + pixels.end - span.first_pixel);
    visit(span);
    span.first_pixel += span.x.size();
    span.x.begin = 0;
    if (++span.y == height) {
      span.y = 0;
      ++span.image;
    }
  }
}

}  // namespace tilefold
