#include "input/resize.hpp"

#include <algorithm>
#include <cmath>

namespace tilefold::cli {
namespace {

/// How one output position draws on consecutive input positions.
struct Taps {
  Index first = 0;
  std::vector<double> weights;

  template <class Read>
  [[nodiscard]] double apply(Read read) const {
    double sum = 0;
    Index position = first;
    for (const double weight : weights) sum += weight * read(position++);
    return sum;
  }
};

/// For the middle `count` positions of an axis that goes from `size` to `new_size`.
std::vector<Taps> axis_taps(Index size, double new_size, Index count) {
  const double step = static_cast<double>(size) / new_size;
  const double radius = std::max(step, 1.0);
  const double skipped = std::nearbyint((new_size - static_cast<double>(count)) / 2);
  std::vector<Taps> axis;
  for (Index i = 0; i < count; ++i) {
    const double centre = (skipped + static_cast<double>(i) + 0.5) * step - 0.5;
    const Index last = std::min(static_cast<Index>(centre + radius), size - 1);
    Taps& taps = axis.emplace_back();
    taps.first = std::max<Index>(static_cast<Index>(std::ceil(centre - radius)), 0);
    double total = 0;
    for (Index j = taps.first; j <= last; ++j) {
      total += taps.weights.emplace_back(1 - std::abs(static_cast<double>(j) - centre) / radius);
    }
    for (double& weight : taps.weights) weight /= total;
  }
  return axis;
}

}  // namespace

std::vector<double> resize(const Picture& picture, Index height, Index width, std::optional<double> crop) {
  auto new_height = static_cast<double>(height);
  auto new_width = static_cast<double>(width);
  if (crop) {
    const auto old_height = static_cast<double>(picture.height);
    const auto old_width = static_cast<double>(picture.width);
    const double zoom = std::max(new_height / old_height, new_width / old_width) / *crop;
    constexpr double rounding_slack = 1e-6;
    new_height = std::floor(old_height * zoom + rounding_slack);
    new_width = std::floor(old_width * zoom + rounding_slack);
  }
  const auto columns = axis_taps(picture.width, new_width, width);

  std::vector<double> values;
  for (const Taps& row : axis_taps(picture.height, new_height, height)) {
    for (const Taps& column : columns) {
      for (Index channel = 0; channel < picture.channels; ++channel) {
        values.push_back(row.apply(
            [&](Index y) { return column.apply([&](Index x) { return picture.at(y, x, channel); }); }));
      }
    }
  }
  return values;
}

}  // namespace tilefold::cli
