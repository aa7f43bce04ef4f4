// Attention against its definition, worked out element by element in double precision.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <tilefold/cpu.hpp>

#include "support/builder.hpp"

namespace tilefold::test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// An element of four axes, any of which may repeat.
float at(const Tensor& tensor, Index a, Index b, Index c, Index d) {
  const Shape& s = tensor.shape();
  return tensor.values<float>()[((a % s[0] * s[1] + b % s[1]) * s[2] + c % s[2]) * s[3] + d];
}

/// One use of the operator, with every choice drawn from a seed.
class DrawnAttention : public Builder {
 public:
  explicit DrawnAttention(std::uint64_t seed) : Builder(25, seed) {
    const auto part = [&](const Tensor& all, Index begin, Index end) {
      return op("Slice", {input(all), list({begin}), list({end}), list({2})});
    };
    const auto given = [&](const Name& x) { return joined_ ? join_heads(x) : x; };
    Names inputs{given(input(q_)), given(part(k_, past_, keys_)),       given(part(v_, past_, keys_)),
                 mask(),           past_ > 0 ? part(k_, 0, past_) : "", past_ > 0 ? part(v_, 0, past_) : ""};
    if (past_ == 0 && between(0, 2) == 0) {
      lengths_ = {between(0, keys_), between(0, keys_)};
      inputs.push_back(input(integers({batch}, lengths_)));
    }
    const bool shows_all = between(0, 1) == 1;
    node("Attention", inputs, shows_all ? Names{"y", "k", "v", "s"} : Names{"y"},
         {{"q_num_heads", static_cast<int>(heads_)},
          {"kv_num_heads", static_cast<int>(shared_)},
          {"is_causal", causal_},
          {"softcap", softcap_},
          {"qk_matmul_output_mode", stage_},
          {"left_window_size", left_},
          {"right_window_size", right_}});
    output(joined_ ? "y" : join_heads("y"));
    for (const char* name : {"k", "v", "s"}) {
      if (shows_all) output(name);
    }
  }

  void check(const std::vector<Tensor>& outputs) const {
    std::vector<float> y(static_cast<std::size_t>(batch * queries_ * heads_ * width_));
    std::vector<double> shown;
    for (Index row = 0; row < batch * heads_ * queries_; ++row) {
      const Index b = row / queries_ / heads_, h = row / queries_ % heads_, i = row % queries_;
      const std::vector<double> weights = weights_of(b, h, i, shown);
      for (Index d = 0; d < width_; ++d) {
        double sum = 0;
        for (Index j = 0; j < keys_; ++j) sum += weights[j] * at(v_, b, h / group_, j, d);
        y[((b * queries_ + i) * heads_ + h) * width_ + d] = static_cast<float>(sum);
      }
    }
    EXPECT_TRUE(agree(outputs[0], floats({batch, queries_, heads_ * width_}, y)));
    if (outputs.size() == 1) return;
    EXPECT_TRUE(agree(outputs[1], k_, 0));
    EXPECT_TRUE(agree(outputs[2], v_, 0));
    EXPECT_TRUE(std::ranges::equal(outputs[3].values<float>(), shown,
                                   [](double a, double b) { return a == b || std::abs(a - b) < 1e-5; }));
  }

 private:
  static constexpr Index batch = 2;

  Name join_heads(const Name& x) {
    return op("Reshape", {op("Transpose", {x}, {{"perm", Shape{0, 2, 1, 3}}}), list({0, 0, -1})});
  }

  Name mask() {
    const Index kind = between(0, 2);
    if (kind == 0) return "";
    const Shape shape{between(1, batch), between(0, 1) == 0 ? 1 : heads_, between(0, 1) == 0 ? 1 : queries_,
                      std::max<Index>(keys_ - between(0, 1), 1)};
    const Tensor drawn = random(shape);
    std::vector<float> bias;
    for (const float x : drawn.values<float>()) bias.push_back(x > 0 ? (kind == 1 ? x : 0) : -infinity);
    bias_ = floats(shape, bias);
    return kind == 1 ? input(bias_) : op("Greater", {input(drawn), scalar(0)});
  }

  [[nodiscard]] double bias_of(Index b, Index h, Index i, Index j) const {
    const Index length = lengths_.empty() ? keys_ : static_cast<Index>(lengths_[b]);
    const Index ahead = j - i - (lengths_.empty() ? past_ : length - queries_);
    const bool hidden = j >= length || j >= bias_.shape()[3] || (causal_ == 1 && ahead > 0) ||
                        (left_ >= 0 && -ahead > left_) || (right_ >= 0 && ahead > right_);
    return hidden ? -infinity : at(bias_, b, h, i, j);
  }

  std::vector<double> weights_of(Index b, Index h, Index i, std::vector<double>& shown) const {
    std::vector<double> row;
    for (Index j = 0; j < keys_; ++j) {
      double product = 0;
      for (Index d = 0; d < depth_; ++d) product += double{at(q_, b, h, i, d)} * at(k_, b, h / group_, j, d);
      product /= std::sqrt(static_cast<double>(depth_));
      const double capped = softcap_ > 0 ? softcap_ * std::tanh(product / softcap_) : product;
      const double stages[] = {product, capped, capped + bias_of(b, h, i, j)};
      if (stage_ < 3) shown.push_back(stages[stage_]);
      row.push_back(std::exp(stages[2]));
    }
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& weight : row) weight = total > 0 ? weight / total : 0;
    if (stage_ == 3) shown.insert(shown.end(), row.begin(), row.end());
    return row;
  }

  Index size() { return between(1, between(0, 2) == 0 ? 110 : 5); }
  int window() { return between(0, 2) == 0 ? static_cast<int>(between(0, 6)) : -1; }

  Index shared_ = between(1, 2), group_ = between(1, 3), heads_ = shared_ * group_;
  Index queries_ = size(), past_ = between(0, 1) * size(), keys_ = past_ + size();
  Index depth_ = between(1, 20), width_ = between(1, 20);
  bool joined_ = between(0, 1) == 1;
  int causal_ = static_cast<int>(between(0, 1)), stage_ = static_cast<int>(between(0, 3));
  int left_ = window(), right_ = window();
  double softcap_ = 0.5 * static_cast<double>(between(0, 1));
  Tensor q_ = random({batch, heads_, queries_, depth_});
  Tensor k_ = random({batch, shared_, keys_, depth_});
  Tensor v_ = random({batch, shared_, keys_, width_});
  Tensor bias_ = floats({1, 1, 1, keys_}, std::vector<float>(static_cast<std::size_t>(keys_)));
  std::vector<std::int64_t> lengths_;
};

TEST(Attention, FollowsItsDefinition) {
  const std::vector<std::string> isas = checked(cpu_info()).available;
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    SCOPED_TRACE(seed);
    const DrawnAttention drawn(seed);
    const std::string& isa = isas[seed % isas.size()];
    const std::vector<Tensor> outputs = drawn.run({.threads = 1, .isa = isa});
    drawn.check(outputs);
    EXPECT_TRUE(agree(drawn.run({.threads = 3, .isa = isa, .optimize = seed % 2 == 0}), outputs, 0));
  }
}

TEST(Attention, WithNoKeysGivesZeros) {
  Builder b(23);
  const Name none = b.random_input({1, 1, 0, 2});
  EXPECT_TRUE(agree(b.result(b.op("Attention", {b.random_input({1, 1, 1, 2}), none, none})),
                    floats({1, 1, 1, 2}, {0, 0}), 0));
}

TEST(Attention, AMaskOfOneColumnIsBroadcastUntilOpset24) {
  for (const int opset : {23, 24}) {
    Builder b(opset);
    const Name y = b.op("Attention", {b.input(floats({1, 1, 1, 1}, {0})), b.random_input({1, 1, 2, 1}),
                                      b.input(floats({1, 1, 2, 1}, {2, 4})), b.random_input({1, 1})});
    EXPECT_TRUE(agree(b.result(y), floats({1, 1, 1, 1}, {opset == 23 ? 3.0F : 2.0F})));
  }
}

TEST(Attention, RefusesWhatDoesNotFit) {
  const auto error = [](const Shape& keys, const Shape& mask, std::int64_t length) {
    Builder b(24);
    const Name k = b.random_input(keys);
    b.output(b.op("Attention", {b.random_input({1, 4, 3, 8}), k, k, b.random_input(mask), "", "",
                                b.input(integers({1}, {length}))}));
    return b.error();
  };
  EXPECT_EQ(error({1, 2, 5, 8}, {3, 5}, 5), "");
  EXPECT_TRUE(says(error({1, 3, 5, 8}, {3, 5}, 5), {"Attention", "1x3x5x8"}));
  EXPECT_TRUE(says(error({1, 2, 5, 7}, {3, 5}, 5), {"Attention", "1x2x5x7"}));
  EXPECT_TRUE(says(error({1, 2, 5, 8}, {3, 6}, 5), {"Attention", "3x6"}));
  EXPECT_TRUE(says(error({1, 2, 5, 8}, {3, 5}, 6), {"Attention", "length of 6"}));
}

TEST(TensorScatter, WritesEachBatchAtItsOwnPosition) {
  const auto scatter = [](const char* mode, std::int64_t start) {
    Builder b(24);
    b.output(b.op("TensorScatter",
                  {b.input(counting({2, 3, 1})), b.input(floats({2, 2, 1}, {10, 11, 12, 13})),
                   b.input(integers({2}, {0, start}))},
                  {{"mode", mode}}));
    return b;
  };
  EXPECT_TRUE(agree(scatter("linear", 1).run()[0], floats({2, 3, 1}, {10, 11, 2, 3, 12, 13}), 0));
  EXPECT_TRUE(agree(scatter("circular", 5).run()[0], floats({2, 3, 1}, {10, 11, 2, 13, 4, 12}), 0));
  EXPECT_TRUE(says(scatter("linear", 2).error(), {"TensorScatter", "at 2"}));
  EXPECT_TRUE(says(scatter("linear", -1).error(), {"TensorScatter", "at -1"}));
}

TEST(RotaryEmbedding, TurnsHalvesOrNeighbours) {
  // Position 0 stays, and position 1 turns its first pair by a quarter and its second by a half.
  const auto rotate = [](int interleaved, std::int64_t position) {
    Builder b(23);
    b.output(b.op("RotaryEmbedding",
                  {b.input(counting({1, 2, 10})), b.constant(floats({2, 2}, {1, 1, 0, -1})),
                   b.constant(floats({2, 2}, {0, 0, 1, 0})), b.input(integers({1, 2}, {0, position}))},
                  {{"num_heads", 2}, {"rotary_embedding_dim", 4}, {"interleaved", interleaved}}));
    return b;
  };
  const auto after_the_first = [](std::vector<float> second) {
    second.insert(second.begin(), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
    return floats({1, 2, 10}, second);
  };
  EXPECT_TRUE(agree(rotate(0, 1).run()[0], after_the_first({-12, -11, 10, -13, 14, -17, -16, 15, -18, 19})));
  EXPECT_TRUE(agree(rotate(1, 1).run()[0], after_the_first({-11, 10, -12, -13, 14, -16, 15, -17, -18, 19})));
  EXPECT_TRUE(says(rotate(0, 2).error(), {"RotaryEmbedding", "position 2"}));
}

}  // namespace
}  // namespace tilefold::test
