// The one description of what a layer reads for a region of its output.
#pragma once

#include <memory>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/function_ref.hpp"

namespace tilefold {

/// Where along its axis a tap of a window reads, for one output. Outside 0..size is padding.
constexpr Index input_position(const Window& window, Index output, Index tap = 0) {
  return output * window.stride - window.pad_begin + tap * window.dilation;
}

/// From the first position that these outputs read to the last, padding included.
constexpr Range input_span(const Window& window, Range outputs) {
  return {input_position(window, outputs.begin), input_position(window, outputs.end - 1) + window.span()};
}

/// The taps of one output's window that lie within 0..size.
constexpr Range taps_inside(const Window& window, Index size, Index output) {
  const Index start = input_position(window, output);
  const auto first_reaching = [&](Index position) {
    return std::min(ceil_div(std::max<Index>(position - start, 0), window.dilation), window.size);
  };
  return {first_reaching(0), first_reaching(size)};
}

constexpr bool inside(Index position, Index size) { return position >= 0 && position < size; }

/// The inputs that each output reads, along one axis of an image.
struct AxisFootprint {
  Index inputs = 1;
  Index outputs = 1;
  Window window{};
  /// For an axis that no window describes, as in a Resize: each output's inputs. They are widened so that
  /// neither end ever moves back from one output to the next.
  std::shared_ptr<const std::vector<Range>> table{};

  static AxisFootprint tabulated(Index inputs, Index outputs, FunctionRef<Range(Index output)> reads);

  /// The inputs that these outputs may read. Empty if they lie wholly in the padding.
  [[nodiscard]] Range reads(Range range) const {
    if (range.size() <= 0) return {};
    return table ? look_up(range) : input_span(window, range).clamped(inputs);
  }
  /// The outputs that may read any of these inputs.
  [[nodiscard]] Range readers(Range range) const;
  /// Whether each output reads the input in its own place, and no other.
  [[nodiscard]] bool reads_own() const {
    return !table && inputs == outputs && window.span() == 1 && window.stride == 1 && window.pad_begin == 0;
  }

 private:
  [[nodiscard]] Range look_up(Range range) const;
};

/// The pixels of one input that each pixel of the output reads, with all their channels and in its own image.
struct Footprint {
  Index images = 1;
  AxisFootprint y{};
  AxisFootprint x{};

  static Footprint of(const ConvShape& shape) {
    return {
        shape.batch, {shape.height, shape.out_height(), shape.y}, {shape.width, shape.out_width(), shape.x}};
  }

  /// That of an input which is read pixel for pixel, as a residual is.
  [[nodiscard]] Footprint over_outputs() const {
    return {images, {y.outputs, y.outputs}, {x.outputs, x.outputs}};
  }
  [[nodiscard]] bool is_pixelwise() const { return y.reads_own() && x.reads_own(); }
};

}  // namespace tilefold
