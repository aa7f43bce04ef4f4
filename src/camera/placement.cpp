#include "camera/placement.hpp"

#include <algorithm>
#include <cmath>

namespace tilefold::camera {
namespace {

Placement place_axis(Index pixels, Index positions, double zoom, const FrameOptions& options) {
  // Sizes and margins are rounded as in training: by Ultralytics for a letterbox, and by torchvision for a
  // cover.
  constexpr double rounding_slack = 1e-6;
  const auto old_size = static_cast<double>(pixels), room = static_cast<double>(positions);
  double size = room, skipped = 0;
  if (options.fit == FrameFit::letterbox) {
    size = std::max(std::nearbyint(old_size * zoom), 1.0);
    skipped = -std::floor((room - size) / 2);
  } else if (options.fit == FrameFit::cover) {
    size = std::floor(old_size * zoom + rounding_slack);
    skipped = std::nearbyint((size - room) / 2);
  }
  if (options.top_left) skipped = 0;
  const double step = old_size / size;
  return {.pixels = pixels,
          .step = step,
          .radius = options.filter == FrameFilter::antialias ? std::max(step, 1.0) : 1,
          .skipped = skipped,
          .covered = {static_cast<Index>(std::max(-skipped, 0.0)),
                      static_cast<Index>(std::min(size - skipped, room))}};
}

}  // namespace

double Triangle::weight(Index pixel) const {
  return (radius - std::abs(static_cast<double>(pixel) - centre)) / total;
}

Triangle Placement::filter(Index position) const {
  const double centre = (skipped + static_cast<double>(position) + 0.5) * step - 0.5;
  const Range reach{static_cast<Index>(std::floor(centre - radius)) + 1,
                    static_cast<Index>(std::ceil(centre + radius))};
  Triangle triangle{reach.clamped(pixels), centre, radius};
  double total = 0;
  for (Index i = triangle.pixels.begin; i < triangle.pixels.end; ++i) total += triangle.weight(i);
  triangle.total = total;
  return triangle;
}

Index Placement::most_taps() const { return static_cast<Index>(2 * radius) + 2; }

Placements place(const Rectangle& crop, Index width, Index height, const FrameOptions& options) {
  const double across = static_cast<double>(width) / static_cast<double>(crop.width);
  const double down = static_cast<double>(height) / static_cast<double>(crop.height);
  const double zoom =
      options.fit == FrameFit::cover ? std::max(across, down) / options.share : std::min(across, down);
  return {place_axis(crop.width, width, zoom, options), place_axis(crop.height, height, zoom, options)};
}

}  // namespace tilefold::camera
