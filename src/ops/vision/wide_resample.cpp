#include "ops/vision/wide_resample.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/engines/convert.hpp"

namespace tilefold::ops {
namespace {

/// The nearest value of an integer type.
double saturated(double value, DataType type) {
  using enum DataType;
  const bool is_signed = type == int8 || type == int16 || type == int32 || type == int64;
  const double limit = std::ldexp(1.0, static_cast<int>(8 * size_of(type)) - (is_signed ? 1 : 0));
  return std::clamp(std::nearbyint(value), is_signed ? -limit : 0, std::floor(std::nextafter(limit, 0.0)));
}

struct WideResampler {
  using Place = std::array<Index, max_rank>;

  std::vector<AxisMap> maps;
  DataType type;
  Strides input_strides;
  View output;
  double fill;

  /// Blends the taps of the output element at `place`, along the axes from `axis` on.
  [[nodiscard]] double blend(const std::byte* input, Index offset, const Place& place,
                             std::size_t axis) const {
    if (axis == maps.size()) {
      if (type == DataType::float32) return reinterpret_cast<const float*>(input)[offset];
      double value = 0;
      widen<double>(type, element_at(input, offset, size_of(type)), 1, {&value, 1});
      return value;
    }
    const AxisMap& map = maps[axis];
    if (map.positions.empty())
      return blend(input, offset + place[axis] * input_strides[axis], place, axis + 1);
    double sum = 0;
    for (Index tap = 0; tap < map.taps; ++tap) {
      const auto slot = static_cast<std::size_t>(place[axis] * map.taps + tap);
      sum += map.weights[slot] *
             blend(input, offset + map.positions[slot] * input_strides[axis], place, axis + 1);
    }
    return sum;
  }

  void compute(const RunContext& run, Index element) const {
    Place place{};
    Index offset = 0;
    bool outside = false;
    for (std::size_t axis = maps.size(); axis-- > 0; element /= output.shape[axis]) {
      const AxisMap& map = maps[axis];
      place[axis] = element % output.shape[axis];
      offset += place[axis] * output.strides[axis];
      outside =
          outside || (!map.positions.empty() &&
                      map.positions[static_cast<std::size_t>(place[axis] * map.taps)] == AxisMap::outside);
    }
    double value = outside ? fill : blend(run.inputs[0], 0, place, 0);
    if (!is_floating(type)) value = saturated(value, type);
    narrow<double>({&value, 1}, type, element_at(run.outputs[0], offset, size_of(type)), 1);
  }

  void operator()(const RunContext& run) const {
    double cycles = 20;
    for (const AxisMap& map : maps) cycles *= static_cast<double>(map.taps);
    run.workers.parallel_for(output.count(), cycles, [&](Range share, int) {
      for (Index element = share.begin; element < share.end; ++element) compute(run, element);
    });
  }
};

}  // namespace

Kernel wide_resample(OpContext& op, std::vector<AxisMap> maps, double fill) {
  const Value& output = op.output();
  return WideResampler{
      std::move(maps), output.type, op.input(0).strides, {output.shape, output.strides}, fill};
}

}  // namespace tilefold::ops
