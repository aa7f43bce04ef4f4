// Networks and pictures for the tests of reuse.
#pragma once

#include <vector>

#include <tilefold/tilefold.hpp>

#include "support/builder.hpp"

namespace tilefold::test {

/// An NCHW picture that a test can paint on.
struct Picture {
  explicit Picture(const Tensor& tensor)
      : shape(tensor.shape()), values(tensor.values<float>().begin(), tensor.values<float>().end()) {}

  [[nodiscard]] Tensor tensor() const { return Tensor::own(shape, values); }
  float& at(Index image, Index channel, Index y, Index x) {
    return values[static_cast<std::size_t>(((image * shape[1] + channel) * shape[2] + y) * shape[3] + x)];
  }
  /// Gives one channel of a few neighbouring pixels new values.
  void scribble(Builder& random);

  Shape shape;
  std::vector<float> values;
};

/// A flat picture with one busy corner.
Picture flat_picture(Builder& random, const Shape& shape);

/// Two padded 3x3 convolutions on 3 channels, of any size.
Model small_network();
/// Every kind of layer that passes changes on. Its one sample is its input.
Builder varied_network(const Shape& shape);

Options with_reuse(ReuseMode mode, float tolerance, bool adaptive = true);
Session open(const Model& model, const Options& options = {});
/// The first output, in memory of its own.
Tensor step(Session& session, const Tensor& input);
/// Summed over the layers.
LayerReuse totals(const Session& session);

}  // namespace tilefold::test
