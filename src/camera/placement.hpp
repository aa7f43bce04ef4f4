// Where a crop lands in the input, and which of its pixels each position there draws on.
#pragma once

#include <tilefold/frame.hpp>

#include "core/arithmetic.hpp"

namespace tilefold::camera {

/// A triangular filter over consecutive pixels, none of which has a weight of 0.
struct Triangle {
  Range pixels;
  double centre = 0;
  double radius = 1;
  double total = 1;

  /// They add up to 1.
  [[nodiscard]] double weight(Index pixel) const;
};

/// Along one axis.
struct Placement {
  Index pixels = 0;    ///< in the crop
  double step = 1;     ///< pixels for each position of the input
  double radius = 1;   ///< of the filter
  double skipped = 0;  ///< positions of the resized crop before the input starts; negative in a letterbox
  Range covered;       ///< the positions that are not padding

  [[nodiscard]] Triangle filter(Index position) const;
  /// No filter has more pixels.
  [[nodiscard]] Index most_taps() const;
};

struct Placements {
  Placement x;
  Placement y;
};

Placements place(const Rectangle& crop, Index width, Index height, const FrameOptions& options);

}  // namespace tilefold::camera
