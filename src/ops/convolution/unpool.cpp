// Operators that put the contents of windows back into an image.
#include <algorithm>
#include <cstring>

#include "core/memory_account.hpp"
#include "ops/engines/combine.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

constexpr Index in_padding = -1;

/// The pixel under one tap of one window. Both are numbered in row-major order.
Index pixel_under(const std::vector<AxisFootprint>& axes, Index tap, Index window) {
  Index pixel = 0;
  Index stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const Window& filter = axis->window;
    const Index position = input_position(filter, window % axis->outputs, tap % filter.size);
    if (position < 0 || position >= axis->inputs) return in_padding;
    pixel += position * stride;
    stride *= axis->inputs;
    window /= axis->outputs;
    tap /= filter.size;
  }
  return pixel;
}

std::vector<AxisFootprint> read_blocks(OpContext& op, const Shape& image, const Shape& block) {
  const std::vector<Window> windows = read_windows(op, block);
  std::vector<AxisFootprint> axes;
  for (std::size_t i = 0; i < image.size(); ++i) {
    const Window& window = windows[i];
    require(checked_product({window.size, window.dilation}) > 0, "a block cannot be empty");
    axes.push_back({image[i], window.output_size(image[i]), window});
  }
  return axes;
}

}  // namespace

Kernel col2im(OpContext& op) {
  const Value& input = op.input(0);
  require_rank(input, 3, 3);
  Shape shape = op.constant_integers(1);
  const Shape block = op.constant_integers(2);
  const Index pixels = checked_product(shape);
  const Index taps = checked_product(block);
  require(!shape.empty() && block.size() == shape.size(), "blocks of ", block, " do not suit an image of ",
          shape);
  const std::vector<AxisFootprint> axes = read_blocks(op, shape, block);
  Index windows = 1;
  for (const AxisFootprint& axis : axes) windows = checked_product({windows, axis.outputs});
  require(input.shape[1] % taps == 0 && input.shape[2] == windows, "the input is ", input.shape,
          ", but the image has ", windows, " blocks of ", taps);
  shape.insert(shape.begin(), {input.shape[0], input.shape[1] / taps});
  op.set_output(input.type, shape);
  if (op.shapes_only()) return {};

  require_room(checked_product({taps, windows}), sizeof(Index));
  std::vector<Index> targets(static_cast<std::size_t>(taps * windows));
  for (Index i = 0; Index & target : targets) {
    target = pixel_under(axes, i / windows, i % windows);
    ++i;
  }
  const auto sum_in = [&]<class T>(T) -> Kernel {
    return [=, source = Source<T>(op, 0), output = Sink<T>(op),
            planes = shape[0] * shape[1]](const RunContext& run) {
      const T* x = source.read(run);
      T* y = output.data(run);
      std::fill_n(y, planes * pixels, T{});
      for (Index plane = 0; plane < planes; ++plane, y += pixels) {
        for (const Index target : targets) {
          if (target != in_padding) y[target] = wrapping_sum(y[target], *x);
          ++x;
        }
      }
      output.commit(run);
    };
  };
  constexpr Index longest_float_sum = 64;
  return taps > longest_float_sum ? with_wide_type(input.type, sum_in)
                                  : with_working_type(input.type, sum_in);
}

Kernel max_unpool(OpContext& op) {
  const Value& input = op.input(0);
  require_rank(input, 3);
  require_shape(index_input(op, 1), input.shape);
  const std::size_t count = input.rank() - 2;
  require(op.has_attribute("kernel_shape"), "attribute 'kernel_shape' is missing");
  const std::vector<Index> kernel = read_list(op, "kernel_shape", count, 1);
  const std::vector<Index> strides = read_list(op, "strides", count, 1);
  const std::vector<Index> pads = read_list(op, "pads", 2 * count, 0);
  Shape shape = input.shape;
  for (std::size_t i = 0; i < count; ++i) {
    shape[2 + i] =
        checked_product({shape[2 + i], strides[i]}) - strides[i] + kernel[i] - pads[i] - pads[count + i];
  }
  if (op.has_input(2)) {
    require_shape(op.input(2), {std::ssize(shape)});
    shape = op.constant_integers(2);
  }
  op.set_output(input.type, shape);
  require(checked_product(shape) > 0 || input.count() == 0, "every index is out of range for an output of ",
          shape);
  if (op.shapes_only()) return {};

  return [source = Source<std::int64_t>(op, 1), inputs = input.count(), outputs = op.output().count(),
          width = size_of(input.type)](const RunContext& run) {
    const std::int64_t* indices = source.read(run);
    std::memset(run.outputs[0], 0, static_cast<std::size_t>(outputs) * width);
    for (Index i = 0; i < inputs; ++i) {
      require(indices[i] >= 0, "index ", indices[i], " is negative");
      std::memcpy(element_at(run.outputs[0], checked_index(indices[i], outputs), width),
                  element_at(run.inputs[0], i, width), width);
    }
  };
}

}  // namespace tilefold::ops
