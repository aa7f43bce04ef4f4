#include "ops/engines/resample.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>
#include <utility>

#include "ops/engines/convert.hpp"

namespace tilefold {
namespace {

struct Axis {
  Index input_size = 1;
  Index output_size = 1;
  Index input_stride = 0;
  Index output_stride = 0;
  AxisMap map{};

  [[nodiscard]] Index position(Index output, Index tap = 0) const {
    return map.positions.empty() ? output : map.positions[static_cast<std::size_t>(output * map.taps + tap)];
  }
  [[nodiscard]] float weight(Index output, Index tap) const {
    return map.weights.empty() ? 1 : map.weights[static_cast<std::size_t>(output * map.taps + tap)];
  }
};

/// Works a line at a time. A line runs along the innermost mapped axis, and each of its pixels is a
/// contiguous run of elements: the channels, where they are last.
class Resampler {
 public:
  Resampler(const Value& input, const Value& output, std::vector<AxisMap> maps, Tensor fill)
      : fill_(std::move(fill)) {
    for (const std::size_t axis : order_of(output)) {
      if (output.shape[axis] == 1 && maps[axis].positions.empty()) continue;
      interpolates_ = interpolates_ || !maps[axis].weights.empty();
      outer_.push_back({input.shape[axis], output.shape[axis], input.strides[axis], output.strides[axis],
                        std::move(maps[axis])});
    }
    const auto extends_run = [&](const Axis& axis) {
      return axis.map.positions.empty() && axis.input_stride == run_ && axis.output_stride == run_;
    };
    for (; !outer_.empty() && extends_run(outer_.back()); outer_.pop_back())
      run_ *= outer_.back().output_size;
    if (!outer_.empty()) {
      along_ = std::move(outer_.back());
      outer_.pop_back();
    }
    for (const Axis& axis : outer_) {
      lines_ *= axis.output_size;
      sources_ = checked_product({sources_, axis.map.taps});
    }
    most_taps_ = static_cast<std::size_t>(std::max(sources_, along_.map.taps));
  }

  [[nodiscard]] std::size_t scratch_bytes() const {
    if (!interpolates_) return 0;
    return most_taps_ * (sizeof(float*) + sizeof(float)) +
           static_cast<std::size_t>(along_.input_size * run_) * sizeof(float);
  }

  void operator()(const RunContext& run) const {
    const auto cycles = static_cast<double>(along_.output_size) * (4 + static_cast<double>(run_) / 2);
    const std::size_t width = fill_.bytes().size();
    run.workers.parallel_for(lines_, cycles, [&](Range share, int worker) {
      for (Index index = share.begin; index < share.end; ++index) {
        const Line line = locate(index);
        if (interpolates_) {
          interpolate(run, worker, index, line);
        } else if (width == 1) {
          select<1>(run, line);
        } else if (width == 2) {
          select<2>(run, line);
        } else if (width == 4) {
          select<4>(run, line);
        } else {
          select<8>(run, line);
        }
      }
    });
  }

 private:
  struct Line {
    Index input = 0;
    Index output = 0;
    float weight = 1;
    bool outside = false;
  };

  /// An output line, and one of the input lines that it blends.
  [[nodiscard]] Line locate(Index index, Index source = 0) const {
    Line line;
    for (const Axis& axis : std::views::reverse(outer_)) {
      const Index output = index % axis.output_size;
      const Index tap = source % axis.map.taps;
      line.input += axis.position(output, tap) * axis.input_stride;
      line.output += output * axis.output_stride;
      line.weight *= axis.weight(output, tap);
      line.outside = line.outside || axis.position(output) == AxisMap::outside;
      index /= axis.output_size;
      source /= axis.map.taps;
    }
    return line;
  }

  template <std::size_t width>
  void select(const RunContext& run, const Line& line) const {
    for (Index x = 0; x < along_.output_size; ++x) {
      std::byte* to = element_at(run.outputs[0], line.output + x * along_.output_stride, width);
      const Index position = along_.position(x);
      if (line.outside || position == AxisMap::outside) {
        for (Index i = 0; i < run_; ++i) std::memcpy(element_at(to, i, width), fill_.bytes().data(), width);
        continue;
      }
      const std::byte* from = element_at(run.inputs[0], line.input + position * along_.input_stride, width);
      if (run_ == 1) {
        std::memcpy(to, from, width);  // inlined, as its size is constant
      } else {
        std::memcpy(to, from, static_cast<std::size_t>(run_) * width);
      }
    }
  }

  /// Blends whole input lines into one, and then the pixels along it.
  void interpolate(const RunContext& run, int worker, Index index, const Line& line) const {
    if (line.outside) {
      select<sizeof(float)>(run, line);
      return;
    }
    const auto** rows = run.workers.scratch<const float*>(worker);
    auto* weights = reinterpret_cast<float*>(rows + most_taps_);
    float* blended = weights + most_taps_;
    for (Index source = 0; source < sources_; ++source) {
      const Line from = locate(index, source);
      rows[source] = run.input(0) + from.input;
      weights[source] = from.weight;
    }
    const Index pixels_at_once = along_.input_stride == run_ ? along_.input_size : 1;
    for (Index x = 0; x < along_.input_size; x += pixels_at_once) {
      for (Index source = 0; x > 0 && source < sources_; ++source) rows[source] += along_.input_stride;
      run.kernels.blend(rows, weights, sources_, blended + x * run_, pixels_at_once * run_);
    }

    const Index taps = along_.map.taps;
    for (Index x = 0; x < along_.output_size; ++x) {
      float* to = run.output() + line.output + x * along_.output_stride;
      if (along_.position(x) == AxisMap::outside) {
        std::fill_n(to, run_, fill_.values<float>()[0]);
      } else if (run_ == 1) {
        float sum = 0;
        for (Index tap = 0; tap < taps; ++tap)
          sum += along_.weight(x, tap) * blended[along_.position(x, tap)];
        *to = sum;
      } else {
        for (Index tap = 0; tap < taps; ++tap) {
          rows[tap] = blended + along_.position(x, tap) * run_;
          weights[tap] = along_.weight(x, tap);
        }
        run.kernels.blend(rows, weights, taps, to, run_);
      }
    }
  }

  Tensor fill_;
  std::vector<Axis> outer_;
  Axis along_;
  Index run_ = 1;
  Index lines_ = 1;
  Index sources_ = 1;
  std::size_t most_taps_ = 1;
  bool interpolates_ = false;
};

}  // namespace

Kernel resample(OpContext& op, std::vector<AxisMap> maps, const Tensor& fill) {
  Resampler kernel(op.input(0), op.output(), std::move(maps), fill);
  op.info.scratch_bytes = kernel.scratch_bytes();
  return kernel;
}

}  // namespace tilefold
