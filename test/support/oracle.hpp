// Checks a model against plain loops, in any layout, on every ISA and with several threads.
#pragma once

#include <numeric>

#include <tilefold/cpu.hpp>

#include "support/wide.hpp"

namespace tilefold::test::oracle {

using Numbers = std::vector<double>;

inline Index count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

/// A row-major tensor of doubles.
struct Array {
  explicit Array(Shape sizes, double value = 0)
      : shape(std::move(sizes)), values(static_cast<std::size_t>(count_of(shape)), value) {}
  explicit Array(const Tensor& tensor) : shape(tensor.shape()), values(wide::values_of(tensor)) {}

  /// An axis of size 1 takes any coordinate.
  [[nodiscard]] std::size_t offset(const Shape& place) const {
    Index sum = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      sum = sum * shape[axis] + (shape[axis] == 1 ? 0 : place[axis]);
    return static_cast<std::size_t>(sum);
  }
  double& operator[](const Shape& place) { return values[offset(place)]; }
  double operator[](const Shape& place) const { return values[offset(place)]; }

  [[nodiscard]] Tensor as(DataType type) const {
    const auto bytes = std::make_shared<std::vector<std::byte>>(values.size() * size_of(type));
    narrow<double>(values, type, bytes->data(), 1);
    return {type, shape, *bytes, bytes};
  }

  Shape shape;
  Numbers values;
};

/// Calls `visit(coordinates)` in row-major order.
inline void for_each_place(const Shape& shape, const auto& visit) {
  Shape place(shape.size());
  for (Index left = count_of(shape); left > 0; --left) {
    visit(place);
    for (std::size_t axis = shape.size(); axis-- > 0 && ++place[axis] == shape[axis];) place[axis] = 0;
  }
}

inline Array tabulate(const Shape& shape, const auto& value_at) {
  Array array(shape);
  for_each_place(shape, [&, next = array.values.data()](const Shape& place) {
    next[array.offset(place)] = value_at(place);
  });
  return array;
}

/// Whole numbers, with both ends included.
inline Array random_integers(Builder& source, const Shape& shape, Index low, Index high) {
  Array array(shape);
  for (double& value : array.values) value = static_cast<double>(source.between(low, high));
  return array;
}

template <class T>
T any_of(Builder& source, const std::vector<T>& choices) {
  return choices[static_cast<std::size_t>(source.between(0, std::ssize(choices) - 1))];
}

/// Overwrites a few elements with some of these.
inline void sprinkle(Builder& source, Array& array, const Numbers& specials) {
  for (int left = 3; left > 0; --left) {
    const auto position = static_cast<std::size_t>(source.between(0, std::ssize(array.values) - 1));
    array.values[position] = any_of(source, specials);
  }
}

/// An input that has these values, and that lies in memory with axis 1 last if that is asked.
inline Name laid_out(Builder& net, const Array& x, bool channels_last, DataType type = DataType::float32) {
  if (!channels_last) return net.input(x.as(type));
  Shape shape = x.shape;
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  const auto channels_first = [](Shape list) {
    std::rotate(list.begin() + 1, list.end() - 1, list.end());
    return list;
  };
  const Array stored = tabulate(shape, [&](const Shape& place) { return x[channels_first(place)]; });
  Shape axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return net.op("Transpose", {net.input(stored.as(type))}, {{"perm", channels_first(axes)}});
}

/// The first output must be near what is expected on every ISA, and threads must change no bit of it.
inline testing::AssertionResult gives(const Builder& net, const Array& expected, double tolerance = 0) {
  const Model model = net.model();
  for (const std::string& isa : checked(cpu_info()).available) {
    const Tensor actual = run_once(model, net.samples(), {.threads = 1, .isa = isa})[0];
    if (actual.shape() != expected.shape)
      return testing::AssertionFailure() << "the shape is " << to_string(actual.shape());
    if (auto result = wide::near(actual, expected.values, tolerance); !result) return result << " on " << isa;
  }
  return agree(run_once(model, net.samples(), {.threads = 3}), run_once(model, net.samples(), {.threads = 1}),
               0);
}

/// Calls `body` with an empty model for each seed, until the test has failed.
inline void for_each_seed(std::uint64_t count, const auto& body) {
  for (std::uint64_t seed = 1; seed <= count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Builder net(21, seed);
    body(net);
  }
}

}  // namespace tilefold::test::oracle
