// RNN, GRU and LSTM, against the equations of their definitions.
#include <algorithm>
#include <cmath>
#include <functional>

#include "support/allocations.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

using Vector = std::vector<double>;
using Function = std::function<double(double)>;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double hyperbolic(double x) { return std::tanh(x); }

float element(const Tensor& tensor, Index index) {
  return tensor.values<float>()[static_cast<std::size_t>(index)];
}

/// A random layer. It may leave out every optional input, which is then zero, or as long as the input.
struct Layer {
  Layer(Builder& net, Index gate_count)
      : gates(gate_count),
        steps(net.between(0, 3) == 0 ? 110 : net.between(0, 5)),
        batch(net.between(1, 3)),
        inputs(net.between(1, 9)),
        size(net.between(1, 20)),
        way(net.between(0, 2)),
        directions(way == 2 ? 2 : 1),
        batch_first(net.between(0, 1) == 1),
        variant(net.between(0, 1) == 1),
        complete(net.between(0, 2) != 0),
        clip(net.between(0, 2) == 0 ? 0.5 : 1e9) {
    const float limit = complete ? 1 : 0;
    x = net.random(batch_first ? Shape{batch, steps, inputs} : Shape{steps, batch, inputs});
    w = net.random({directions, gates * size, inputs});
    r = net.random({directions, gates * size, size}, -0.3F, 0.3F);
    b = net.random({directions, 2 * gates * size}, -limit, limit);
    p = net.random({directions, 3 * size}, -limit / 4, limit / 4);
    h = net.random(batch_first ? Shape{batch, directions, size} : Shape{directions, batch, size}, -limit,
                   limit);
    c = net.random(h.shape(), -limit, limit);
    for (Index item = 0; item < batch; ++item)
      lengths.push_back(static_cast<std::int32_t>(complete ? net.between(0, steps) : steps));
  }

  /// A gate's share of the weights times a vector, with its bias.
  [[nodiscard]] double share(bool recurrent, Index direction, Index row, const Vector& vector) const {
    double sum = element(b, (direction * 2 + (recurrent ? 1 : 0)) * gates * size + row);
    for (Index k = 0; k < std::ssize(vector); ++k)
      sum +=
          element(recurrent ? r : w, (direction * gates * size + row) * std::ssize(vector) + k) * vector[k];
    return sum;
  }

  void step(Index direction, const Vector& input, Vector& hidden, Vector& cell) const {
    const Vector before = hidden;
    const auto limited = [&](double sum) { return std::clamp(sum, -clip, clip); };
    const auto sum = [&](Index gate, Index i, const Vector& state) {
      return share(false, direction, gate * size + i, input) + share(true, direction, gate * size + i, state);
    };
    Vector reset = before;
    for (Index i = 0; gates == 3 && i < size; ++i) reset[i] *= sigmoid(limited(sum(1, i, before)));
    for (Index i = 0; i < size; ++i) {
      if (gates == 1) {
        hidden[i] = std::tanh(limited(sum(0, i, before)));
      } else if (gates == 3) {
        const double update = sigmoid(limited(sum(0, i, before)));
        const double late =
            share(false, direction, 2 * size + i, input) +
            sigmoid(limited(sum(1, i, before))) * share(true, direction, 2 * size + i, before);
        hidden[i] = (1 - update) * std::tanh(limited(variant ? late : sum(2, i, reset))) + update * before[i];
      } else {
        const auto gate = [&](Index index) {
          return sigmoid(
              limited(sum(index, i, before) + element(p, (direction * 3 + index) * size + i) * cell[i]));
        };
        cell[i] =
            (variant ? 1 - gate(0) : gate(2)) * cell[i] + gate(0) * std::tanh(limited(sum(3, i, before)));
        hidden[i] = gate(1) * std::tanh(cell[i]);
      }
    }
  }

  [[nodiscard]] std::vector<Tensor> expected() const {
    std::vector<float> all(static_cast<std::size_t>(steps * directions * batch * size));
    std::vector<float> last_hidden(h.values<float>().size());
    std::vector<float> last_cell = last_hidden;
    const auto row_of = [](const Tensor& tensor, Index row) {
      const float* first = tensor.values<float>().data() + row * tensor.shape().back();
      return Vector(first, first + tensor.shape().back());
    };
    for (Index pair = 0; pair < directions * batch; ++pair) {
      const Index direction = pair / batch;
      const Index item = pair % batch;
      const Index state = batch_first ? item * directions + direction : pair;
      Vector hidden = row_of(h, state);
      Vector cell = row_of(c, state);
      for (Index done = 0; done < lengths[item]; ++done) {
        const Index time = way == 1 || direction == 1 ? lengths[item] - 1 - done : done;
        step(direction, row_of(x, batch_first ? item * steps + time : time * batch + item), hidden, cell);
        const Index row =
            batch_first ? (item * steps + time) * directions + direction : time * directions * batch + pair;
        std::ranges::copy(hidden, all.begin() + row * size);
      }
      if (lengths[item] == 0) continue;
      std::ranges::copy(hidden, last_hidden.begin() + state * size);
      std::ranges::copy(cell, last_cell.begin() + state * size);
    }
    std::vector outputs{
        floats(batch_first ? Shape{batch, steps, directions, size} : Shape{steps, directions, batch, size},
               all),
        floats(h.shape(), last_hidden), floats(h.shape(), last_cell)};
    outputs.resize(gates == 4 ? 3 : 2);
    return outputs;
  }

  void add_to(Builder& net, const std::string& op) const {
    Names names{net.input(x), net.constant(w), net.constant(r)};
    if (complete)
      names.insert(names.end(), {net.constant(b), net.input(Tensor::own({batch}, lengths)), net.input(h)});
    if (complete && gates == 4) names.insert(names.end(), {net.input(c), net.constant(p)});
    const char* const ways[] = {"forward", "reverse", "bidirectional"};
    std::vector<Attr> attrs{
        {"hidden_size", static_cast<int>(size)}, {"direction", ways[way]}, {"layout", batch_first ? 1 : 0}};
    if (clip < 1) attrs.emplace_back("clip", clip);
    if (gates > 1) attrs.emplace_back(gates == 3 ? "linear_before_reset" : "input_forget", variant ? 1 : 0);
    Names outputs{"all", "hidden", "cell"};
    outputs.resize(gates == 4 ? 3 : 2);
    net.node(op, names, outputs, attrs);
    for (const Name& output : outputs) net.output(output);
  }

  Index gates, steps, batch, inputs, size, way, directions;
  bool batch_first, variant, complete;
  double clip;
  Tensor x, w, r, b, p, h, c;
  std::vector<std::int32_t> lengths;
};

TEST(Recurrent, LayersFollowTheirEquations) {
  for (const auto& [op, gates] : {std::pair("RNN", 1), std::pair("GRU", 3), std::pair("LSTM", 4)}) {
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
      SCOPED_TRACE(testing::Message() << op << " " << seed);
      Builder net(19, seed);
      const Layer layer(net, gates);
      layer.add_to(net, op);
      const std::vector<Tensor> outputs = net.run({.threads = 1});
      EXPECT_TRUE(agree(outputs, layer.expected()));
      EXPECT_TRUE(agree(net.run({.threads = 2}), outputs, 0));
    }
  }
}

TEST(Recurrent, ARunAllocatesNothing) {
  Builder net;
  net.output(net.op("LSTM", {net.random_input({5, 2, 3}), net.weights({1, 16, 3}), net.weights({1, 16, 4})}));
  Session session = checked(checked(net.model().plan({.threads = 1})).session());
  const std::size_t before = allocation_count();
  const bool succeeded = static_cast<bool>(session.run(net.samples()));
  EXPECT_EQ(allocation_count(), before);
  EXPECT_TRUE(succeeded);
}

/// One step each way, of a layer that only applies its activations to -2 and 3.
Builder activating(const Names& names, const std::vector<float>& alphas, const std::vector<float>& betas) {
  std::vector<Attr> attrs(4, {"direction", "bidirectional"});
  attrs[1].bytes = field(1, "activations");
  for (const Name& name : names) attrs[1].bytes += field(9, name);
  attrs[2].bytes = field(1, "activation_alpha") + field(20, 6);
  for (const float alpha : alphas) attrs[2].bytes += float_field(7, alpha);
  attrs[3].bytes = field(1, "activation_beta") + field(20, 6);
  for (const float beta : betas) attrs[3].bytes += float_field(7, beta);
  Builder net;
  const Names inputs{net.input(floats({1, 2, 1}, {-2, 3})), net.input(floats({2, 1, 1}, {1, 1})),
                     net.weights({2, 1, 1})};
  net.output(net.op("RNN", inputs, attrs));
  return net;
}

TEST(Recurrent, ActivationsTakeTheirParametersInTurn) {
  const auto expect = [](const Builder& net, const Function& f, const Function& g) {
    const Vector values{f(-2), f(3), g(-2), g(3)};
    EXPECT_TRUE(agree(net.run()[0], floats({1, 2, 2, 1}, {values.begin(), values.end()})));
  };
  expect(activating({"sigmoid", "Tanh"}, {}, {}), sigmoid, hyperbolic);
  expect(
      activating({"Relu", "LeakyRelu"}, {0.5}, {}), [](double x) { return std::max(x, 0.0); },
      [](double x) { return std::max(x, x / 2); });
  expect(
      activating({"Elu", "Affine"}, {2, 3}, {4}), [](double x) { return x < 0 ? 2 * std::expm1(x) : x; },
      [](double x) { return 3 * x + 4; });
  expect(
      activating({"ScaledTanh", "HardSigmoid"}, {2}, {0.25}), [](double x) { return 2 * std::tanh(x / 4); },
      [](double x) { return std::min(x / 5 + 0.5, 1.0); });
  expect(
      activating({"Softsign", "Softplus"}, {}, {}), [](double x) { return x / (1 + std::abs(x)); },
      [](double x) { return std::log(1 + std::exp(x)); });
  expect(
      activating({"ThresholdedRelu", "ThresholdedRelu"}, {4}, {}), [](double) { return 0; },
      [](double x) { return x > 1 ? x : 0; });
  EXPECT_TRUE(says(activating({"Tanh", "Mish"}, {}, {}).error(), {"myRNN", "'Mish'"}));
  EXPECT_TRUE(says(activating({"Tanh"}, {}, {}).error(), {"myRNN", "2 entries"}));
}

TEST(Recurrent, BadSizesAndLengthsAreNamed) {
  const auto error = [](Index rows, std::int32_t length) {
    Builder net;
    net.output(net.op("GRU", {net.random_input({5, 1, 3}), net.weights({1, rows, 3}), net.weights({1, 6, 2}),
                              "", net.input(Tensor::own<std::int32_t>({1}, {length}))}));
    return net.error();
  };
  EXPECT_EQ(error(6, 5), "");
  EXPECT_TRUE(says(error(5, 5), {"myGRU", "1x6x3"}));
  EXPECT_TRUE(says(error(6, 6), {"myGRU", "length 6"}));
  EXPECT_TRUE(says(error(6, -1), {"myGRU", "length -1"}));
}

}  // namespace
}  // namespace tilefold::test
