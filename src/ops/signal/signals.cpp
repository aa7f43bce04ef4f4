// Spectra, and the windows and filters that go with them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"
#include "ops/signal/fourier.hpp"

namespace tilefold::ops {
namespace {

/// Where the signals lie in an input or an output. Distances count samples, which are one or two numbers.
struct Signals {
  Index parts;
  Index length;
  Index step;
  SharedFunction<Index(Index signal)> start;
};

struct Transform {
  Index count;
  Index length;
  Signals from;
  Signals to;
  bool inverse = false;
  bool mirrors = false;  ///< the input is half of a real signal's spectrum
  bool windowed = false;

  /// An inverse transform is a forward one between conjugates.
  void load(const double* input, const double* window, Index signal, Complex* data) const {
    const Index taken = std::min(from.length, mirrors ? length / 2 + 1 : length);
    std::fill(data + taken, data + length, 0);
    for (Index i = 0, start = from.start(signal); i < taken; ++i) {
      const double* x = input + (start + i * from.step) * from.parts;
      const double imaginary = from.parts == 2 ? x[1] : 0;
      data[i] = Complex(x[0], inverse ? -imaginary : imaginary) * (windowed ? window[i] : 1);
      if (mirrors && i > 0 && length - i > i) data[length - i] = std::conj(data[i]);
    }
  }

  void store(const Complex* data, Index signal, double* output) const {
    const double scale = inverse ? 1 / static_cast<double>(length) : 1;
    for (Index i = 0, start = to.start(signal); i < to.length; ++i) {
      double* y = output + (start + i * to.step) * to.parts;
      y[0] = data[i].real() * scale;
      if (to.parts == 2) y[1] = data[i].imag() * (inverse ? -scale : scale);
    }
  }
};

Kernel transform_signals(OpContext& op, const Transform& transform) {
  const Fourier fourier(transform.length);
  const Scratch<Complex> buffers(op, fourier.room());
  const Source<double> source(op, 0);
  const Source<double> window_source(op, 2);
  return [=, output = Sink<double>(op)](const RunContext& run) {
    const double* x = source.read(run);
    const double* window = window_source.read(run);
    run.workers.parallel_for(transform.count, 20 * static_cast<double>(fourier.room()),
                             [&](Range share, int worker) {
                               Complex* data = buffers.data(run, worker);
                               for (Index signal = share.begin; signal < share.end; ++signal) {
                                 transform.load(x, window, signal, data);
                                 fourier.transform(data);
                                 transform.store(data, signal, output.data(run));
                               }
                             });
    output.commit(run);
  };
}

Index parts_of(const Value& input) {
  require(input.shape.back() == 1 || input.shape.back() == 2,
          "the last axis must be 1 or 2, but the input is ", input.shape);
  return input.shape.back();
}

/// The kernel of an operator whose output depends only on its settings.
Kernel tabulate(OpContext& op, const Shape& shape, SharedFunction<double(Index)> element) {
  op.set_output(type_attribute(op, "output_datatype", DataType::float32), shape);
  if (op.shapes_only()) return {};
  return [element = std::move(element), output = Sink<double>(op),
          count = op.output().count()](const RunContext& run) {
    for (Index i = 0; i < count; ++i) output.data(run)[i] = element(i);
    output.commit(run);
  };
}

Kernel cosine_window(OpContext& op, double a0, double a1, double a2) {
  const bool periodic = op.flag("periodic", true);
  const Index size = constant_integer(op, 0);
  const double step = 2 * std::numbers::pi / static_cast<double>(periodic ? size : size - 1);
  return tabulate(op, {size}, [=](Index i) {
    const double angle = step * static_cast<double>(i);
    return a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle);
  });
}

}  // namespace

Kernel dft(OpContext& op) {
  const Value& input = real_input(op, 0);
  require_rank(input, 2);
  const Index parts = parts_of(input);
  const bool inverse = op.flag("inverse");
  const bool one_sided = op.flag("onesided");
  const bool mirrors = inverse && one_sided;
  require(!one_sided || parts == (inverse ? 2 : 1),
          "a one-sided transform needs a real signal or a complex spectrum");
  const Index default_axis = op.opset() < 20 ? op.integer("axis", 1) : -2;
  const std::size_t axis =
      resolve_axis(op.has_input(2) ? constant_integer(op, 2) : default_axis, input.rank());
  require(axis + 1 < input.rank(), "the last axis holds real and imaginary parts, and cannot be transformed");

  Shape shape(input.shape.begin(), input.shape.end() - 1);
  const Lines lines(shape, axis);
  const Index default_length = mirrors ? 2 * (lines.size - 1) : lines.size;
  const Index length = op.has_input(1) ? constant_integer(op, 1) : default_length;
  require(length > 0, "a transform cannot have length ", length);
  const Index outputs = one_sided && !inverse ? length / 2 + 1 : length;
  shape[axis] = outputs;
  shape.push_back(mirrors ? 1 : 2);
  op.set_output(input.type, shape);
  if (op.shapes_only()) return {};
  return transform_signals(
      op, {lines.count(),
           length,
           {parts, lines.size, lines.inner, [=](Index line) { return lines.start(line); }},
           {shape.back(), outputs, lines.inner, [=](Index line) { return lines.start(line, outputs); }},
           inverse,
           mirrors});
}

Kernel stft(OpContext& op) {
  const Value& input = real_input(op, 0);
  require_rank(input, 2, 3);
  const Index parts = input.rank() == 2 ? 1 : parts_of(input);  // PyTorch leaves the last axis out
  const Index samples = input.shape[1];
  const bool one_sided = op.flag("onesided", true);
  require(!one_sided || parts == 1, "a one-sided transform needs a real signal");
  const Index hop = constant_integer(op, 1);
  const Index default_length = op.has_input(2) ? op.input(2).count() : samples;
  const Index length = op.has_input(3) ? constant_integer(op, 3) : default_length;
  if (op.has_input(2)) require_shape(real_input(op, 2), {length});
  require(hop > 0 && length > 0 && length <= samples, "cannot cut ", samples, " samples into frames of ",
          length, " that lie ", hop, " apart");
  const Index frames = (samples - length) / hop + 1;
  const Index bins = one_sided ? length / 2 + 1 : length;
  op.set_output(input.type, {input.shape[0], frames, bins, 2});
  if (op.shapes_only()) return {};
  return transform_signals(
      op, {.count = input.shape[0] * frames,
           .length = length,
           .from = {parts, length, 1,
                    [=](Index frame) { return frame / frames * samples + frame % frames * hop; }},
           .to = {2, bins, 1, [=](Index frame) { return frame * bins; }},
           .windowed = op.has_input(2)});
}

Kernel hann_window(OpContext& op) { return cosine_window(op, 0.5, 0.5, 0); }
Kernel blackman_window(OpContext& op) { return cosine_window(op, 0.42, 0.5, 0.08); }

Kernel hamming_window(OpContext& op) {
  if (op.opset() < 29) return cosine_window(op, 25.0 / 46, 21.0 / 46, 0);
  const float alpha = op.real("alpha", 0.54F);
  return cosine_window(op, alpha, op.real("beta", 0.46F), 0);
}

Kernel mel_weight_matrix(OpContext& op) {
  const Index bands = constant_integer(op, 0);
  const Index length = constant_integer(op, 1);
  const auto rate = static_cast<double>(constant_integer(op, 2));
  require(length >= 0 && rate > 0, "'dft_length' or 'sample_rate' is out of range");
  const auto mel_of = [&](std::size_t index) {
    scalar_input(op, index);
    const double hertz = op.constant_reals(index)[0];
    require(hertz >= 0 && hertz <= rate / 2, "an edge of ", hertz,
            " Hz is not between 0 and half the sample rate");
    return std::log1p(hertz / 700);
  };
  const double low = mel_of(3);
  const double step = (mel_of(4) - low) / static_cast<double>(bands + 2);
  require(step >= 0, "the upper edge is below the lower");
  return tabulate(op, {length / 2 + 1, bands}, [=](Index i) {
    // ONNX puts the corners of each triangle on whole bins.
    const auto corner = [&](Index which) {
      const double hertz = 700 * std::expm1(low + step * static_cast<double>(i % bands + which));
      return std::floor(static_cast<double>(length + 1) * hertz / rate);
    };
    const Index row = i / bands;
    const auto bin = static_cast<double>(row);
    const double peak = corner(1);
    if (bin == peak) return 1.0;
    const double foot = corner(bin < peak ? 0 : 2);
    return foot == peak ? 0 : std::max((bin - foot) / (peak - foot), 0.0);
  });
}

}  // namespace tilefold::ops
