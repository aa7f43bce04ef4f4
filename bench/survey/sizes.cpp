#include "survey/sizes.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>

#include "workloads/networks.hpp"
#include "workloads/products.hpp"

namespace tilefold::bench {
namespace {

template <class Case, class Name>
std::vector<Case> distinct_shrunk(std::span<const Case> shapes, double most_flops, const Name& name) {
  std::vector<Case> result;
  std::set<std::string> seen;
  for (const Case& shape : shapes) {
    const Case small = shrunk(shape, most_flops);
    if (seen.insert(name(small)).second) result.push_back(small);
  }
  return result;
}

}  // namespace

double flop_limit(double peak, bool is_short) {
  const double seconds_at_peak = is_short ? 0.0002 : 0.05;
  constexpr double step = 4;
  double limit = 300e3;  // a product that is shrunk to this keeps sides of at least 32
  while (limit * step <= peak * seconds_at_peak) limit *= step;
  return limit;
}

GemmShape shrunk(GemmShape shape, double most_flops) {
  while (flops_of(shape) > most_flops) {
    const Index longest = std::max({shape.m, shape.n, shape.k});
    (shape.m == longest ? shape.m : shape.n == longest ? shape.n : shape.k) /= 2;
  }
  return shape;
}

ConvShape shrunk(ConvShape shape, double most_flops) {
  const auto halve = [](Index& size, Index least) {
    if (size < 2 * least) return false;
    size /= 2;
    return true;
  };
  while (shape.flops() > most_flops) {
    if (halve(shape.height, 14)) {
      shape.width /= 2;
      continue;
    }
    const bool fewer_inputs = halve(shape.in_channels, 8);
    const bool fewer_outputs = halve(shape.out_channels, 8);
    if (shape.groups > 1) shape.groups = shape.in_channels;
    if (!fewer_inputs && !fewer_outputs) break;
  }
  return shape;
}

std::vector<GemmShape> shrunk(std::span<const GemmShape> shapes, double most_flops) {
  return distinct_shrunk(shapes, most_flops, [](GemmShape x) { return to_string({x.m, x.n, x.k}); });
}

std::vector<ConvShape> shrunk(std::span<const ConvShape> shapes, double most_flops) {
  return distinct_shrunk(shapes, most_flops, layer_name);
}

}  // namespace tilefold::bench
