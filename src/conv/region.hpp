// The one way to ask a kernel for part of its output.
#pragma once

#include <cstdint>
#include <optional>

#include "core/arithmetic.hpp"

namespace tilefold {

/// Consecutive rows of one image of a batch.
struct Band {
  Index image = 0;
  Range rows{};
};

/// Pixels of an output. A kernel gives each the same bits, whichever region it is asked for.
struct Region {
  /// A kernel writes nothing outside the band, and reads nothing outside its footprint. Without one, the
  /// region is every row of every image.
  std::optional<Band> band{};
  /// A byte for each pixel of the whole output, which is 0 where the pixel is not wanted. A kernel may
  /// compute such a pixel all the same. Null wants all.
  const std::uint8_t* marks = nullptr;

  /// Its rows, counted through all images.
  [[nodiscard]] Range rows(Index images, Index height) const {
    return band ? band->rows.shifted(band->image * height) : Range{0, images * height};
  }
};

/// The first run of consecutive marked pixels within `pixels`; empty if there is none.
Range first_marked_run(const std::uint8_t* marks, Range pixels);

/// Calls `visit(run)` on each such run. Null marks every pixel.
template <class Visit>
void for_each_marked_run(const std::uint8_t* marks, Range pixels, const Visit& visit) {
  if (marks == nullptr) return visit(pixels);
  for (Range run = first_marked_run(marks, pixels); run.size() > 0;
       run = first_marked_run(marks, {run.end, pixels.end})) {
    visit(run);
  }
}

}  // namespace tilefold
