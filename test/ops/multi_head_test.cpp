// The com.microsoft operators that ONNX Runtime's optimiser makes of a transformer, against their
// definitions.
#include <array>
#include <utility>

#include "attention_oracle.hpp"
#include "support/single_node.hpp"

namespace tilefold::test::transformer {
namespace {

/// One use of MultiHeadAttention, Attention or QAttention, with every choice drawn from a seed.
class DrawnMultiHead : public Builder {
 public:
  explicit DrawnMultiHead(std::uint64_t seed) : Builder(21, seed) {
    const Name padding = draw_padding();
    const Name score_bias = has_score_bias_ ? input(score_bias_) : "";
    const Name length = is_buffer_ ? input(int32s({1}, {static_cast<std::int32_t>(past_)})) : "";
    std::vector<Attr> attrs{{"num_heads", static_cast<int>(heads_)},
                            {"unidirectional", causal_},
                            {"mask_filter_value", fill},
                            {"scale", scale_}};
    Names outputs{"y"};
    if (kind_ == multi_head) {
      const Names parts = projections();
      const auto past = [&](int side) { return has_past_ ? input(pasts_[side]) : ""; };
      if (shows_all_) outputs = {"y", "k", "v", "s"};
      node("com.microsoft:MultiHeadAttention",
           {parts[0], parts[1], parts[2], constant(bias_), padding, score_bias, past(0), past(1), length,
            draw_beams()},
           outputs, attrs);
    } else {
      const auto part = [&](int side) { return op("Unsqueeze", {input(pasts_[side]), list({0})}); };
      const Name past = has_past_ ? op("Concat", {part(0), part(1)}, {{"axis", 0}}) : "";
      write_projecting(padding, past, score_bias, length, attrs);
      for (int side = 0; shows_all_ && side < 2; ++side)
        outputs.push_back(op("Gather", {"p", constant(integers({}, {side}))}));
    }
    for (const Name& name : outputs) output(name);
  }

  void check(const std::vector<Tensor>& outputs) const {
    Row y, scores, caches[2];
    for (Index i = 0; i < batch * queries_ * heads_; ++i)
      extend(y, attended(i / heads_ / queries_, i % heads_, i / heads_ % queries_).output);
    EXPECT_TRUE(agree(outputs[0], floats_from({batch, queries_, heads_ * widths_[2]}, y)));
    const Index capacity = is_buffer_ ? past_rows_ : keys_;
    for (Index side = 0; shows_all_ && side < 2; ++side) {
      for (Index i = 0; i < batch * heads_ * capacity; ++i)
        extend(caches[side], cached(side, i / capacity / heads_, i / capacity % heads_, i % capacity));
      EXPECT_TRUE(
          agree(outputs[1 + side], floats_from({batch, heads_, capacity, widths_[1 + side]}, caches[side])));
    }
    if (outputs.size() < 4) return;
    for (Index i = 0; i < batch * heads_ * queries_; ++i)
      extend(scores, attended(i / queries_ / heads_, i / queries_ % heads_, i % queries_).scores);
    EXPECT_TRUE(std::ranges::equal(outputs[3].values<float>(), scores, [](float actual, double expected) {
      return expected == hidden ? actual == std::numeric_limits<float>::lowest()
                                : std::abs(actual - expected) < 1e-4;
    }));
  }

 private:
  enum Kind : std::uint8_t { multi_head, projecting, quantized };
  static constexpr Index batch = 4, depth = 5;
  static constexpr double fill = -3;

  bool chance(Index one_in) { return between(1, one_in) == 1; }

  template <class T>
  Tensor levels(const Shape& shape) {
    std::vector<T> values(
        static_cast<std::size_t>(std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies())));
    for (T& value : values) value = static_cast<T>(between(0, 20));
    return Tensor::own(shape, values);
  }

  /// Separate, or with the keys and values packed, or with all three.
  Names projections() {
    const Tensor all = random({batch, queries_, columns_});
    projected_ = row_at(all, 0, batch * queries_ * columns_);
    Names parts = split(input(all), {heads_ * widths_[0], heads_ * widths_[1], heads_ * widths_[2]}, 2);
    const Index first = widths_[2] == widths_[0] ? between(0, 2) : 2;
    if (first == 2) return parts;
    Names packed;
    for (Index i = first; i < 3; ++i)
      packed.push_back(op("Reshape", {std::exchange(parts[i], ""), list({0, 0, heads_, 1, -1})}));
    parts[first] = op("Concat", packed, {{"axis", 3}});
    return parts;
  }

  void write_projecting(const Name& padding, const Name& past, const Name& score_bias, const Name& length,
                        std::vector<Attr> attrs) {
    const Tensor x = levels<std::uint8_t>({batch, queries_, depth}),
                 w = levels<std::int8_t>({depth, columns_});
    const Tensor scales = random({columns_}, 0.05F, 0.1F);
    Row a, b;
    for (const std::uint8_t level : x.values<std::uint8_t>()) a.push_back((level - 9) * 0.125);
    for (const std::int8_t level : w.values<std::int8_t>())
      b.push_back((level - 11) * double{scales.values<float>()[b.size() % columns_]});
    projected_.resize(static_cast<std::size_t>(batch * queries_ * columns_));
    for (Index i = 0; i < std::ssize(projected_); ++i) {
      for (Index k = 0; k < depth; ++k)
        projected_[i] += a[i / columns_ * depth + k] * b[k * columns_ + i % columns_];
    }
    const Names outputs = shows_all_ ? Names{"y", "p"} : Names{"y"};
    if (kind_ == quantized) {
      return node("com.microsoft:QAttention",
                  {input(x), constant(w), constant(bias_), input(floats({}, {0.125})), constant(scales),
                   padding, input(Tensor::own({}, std::vector<std::uint8_t>{9})),
                   constant(Tensor::own({}, std::vector<std::int8_t>{11})), past},
                  outputs, attrs);
    }
    attrs.emplace_back("qkv_hidden_sizes",
                       Shape{heads_ * widths_[0], heads_ * widths_[1], heads_ * widths_[2]});
    attrs.emplace_back("past_present_share_buffer", is_buffer_);
    node("com.microsoft:Attention",
         {input(floats_from(x.shape(), a)), constant(floats_from(w.shape(), b)), constant(bias_), padding,
          past, score_bias, length},
         outputs, attrs);
  }

  Name draw_padding() {
    const Shape shapes[] = {
        {}, {batch}, {2 * batch}, {3 * batch + 2}, {batch, keys_}, {batch, queries_, keys_}};
    const Shape& shape = shapes[mask_form_];
    mask_.resize(
        static_cast<std::size_t>(std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies())));
    for (std::int32_t& entry : mask_)
      entry = static_cast<std::int32_t>(between(-1, shape.size() == 1 ? keys_ + 1 : 2));
    return mask_form_ > 0 ? input(int32s(shape, mask_)) : "";
  }

  Name draw_beams() {
    if (!is_buffer_ || chance(2)) return "";
    for (Index i = 0; i < batch * past_rows_; ++i) beams_.push_back(static_cast<std::int32_t>(between(0, 1)));
    return input(int32s({batch / 2, 2, past_rows_}, beams_));
  }

  [[nodiscard]] bool is_padding(Index b, Index i, Index key) const {
    if (mask_form_ >= 4) return mask_[(mask_form_ == 4 ? b : b * queries_ + i) * keys_ + key] <= 0;
    return mask_form_ > 0 && (key >= mask_[b] || (mask_form_ == 2 && key < mask_[batch + b]));
  }

  [[nodiscard]] Row fresh_row(Index part, Index b, Index h, Index i) const {
    const Index column = part * heads_ * widths_[0] + h * widths_[part];
    const auto first = projected_.begin() + (b * queries_ + i) * columns_ + column;
    return plus({first, first + widths_[part]}, row_at(bias_, column, widths_[part]));
  }

  [[nodiscard]] Row cached(Index side, Index b, Index h, Index row) const {
    if (row >= past_ && row < keys_) return fresh_row(1 + side, b, h, row - past_);
    return row_at(pasts_[side], ((b * heads_ + h) * past_rows_ + row) * widths_[0], widths_[0]);
  }

  [[nodiscard]] Attended attended(Index b, Index h, Index i) const {
    std::vector<Row> rows[2];
    for (Index key = 0; key < keys_; ++key) {
      const Index holder = key < past_ && !beams_.empty() ? b / 2 * 2 + beams_[b * past_rows_ + key] : b;
      for (const Index side : {0, 1}) rows[side].push_back(cached(side, holder, h, key));
    }
    return attend(fresh_row(0, b, h, i), rows[0], rows[1], [&](Index key, double product) {
      if (causal_ && key > past_ + i) return hidden;
      return product * (scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<double>(widths_[0]))) +
             (is_padding(b, i, key) ? fill : 0) +
             (has_score_bias_ ? score_bias_.values<float>()[(b * queries_ + i) * keys_ + key] : 0);
    });
  }

  Kind kind_ = static_cast<Kind>(between(0, 2));
  bool has_past_ = chance(2), is_buffer_ = has_past_ && kind_ != quantized && chance(2),
       shows_all_ = chance(2);
  bool causal_ = chance(2), has_score_bias_ = kind_ != quantized && chance(2);
  Index heads_ = between(1, 3), queries_ = between(has_past_ ? 1 : 2, chance(8) ? 20 : 4),
        mask_form_ = between(0, 5);
  Index past_ = has_past_ ? between(1, 6) : 0, keys_ = past_ + queries_,
        past_rows_ = is_buffer_ ? keys_ + between(0, 2) : past_;
  Index width_ = between(1, 18);
  std::array<Index, 3> widths_{width_, width_,
                               has_past_ || shows_all_ || kind_ == quantized ? width_ : between(1, 18)};
  Index columns_ = heads_ * (2 * width_ + widths_[2]);
  double scale_ = chance(2) ? 0.25 : 0;
  Tensor bias_ = random({columns_}), score_bias_ = random({batch, 1, queries_, keys_});
  Tensor pasts_[2]{random({batch, heads_, past_rows_, width_}), random({batch, heads_, past_rows_, width_})};
  Row projected_;
  std::vector<std::int32_t> mask_, beams_;
};

TEST(MultiHeadAttention, AndItsProjectingKinFollowTheirDefinitions) {
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    SCOPED_TRACE(seed);
    const DrawnMultiHead drawn(seed);
    const std::vector<Tensor> outputs = drawn.run({.threads = 1, .optimize = seed % 4 != 0});
    drawn.check(outputs);
    EXPECT_TRUE(agree(drawn.run({.threads = 3, .optimize = seed % 4 != 0}), outputs, 0));
  }
}

TEST(MultiHeadAttention, CachedKeysTakeNoBiasAndALoneQuerySeesThemAll) {
  expect("com.microsoft:MultiHeadAttention",
         {line({-1}), floats({1, 1, 2, 1}, {3, 9}), floats({1, 1, 2, 1}, {2, 4}), row({1, 5, 7})},
         {{"num_heads", 1}, {"unidirectional", 1}}, line({3}));
}

TEST(MultiHeadAttention, RefusesWhatDoesNotFit) {
  const char* op = "com.microsoft:MultiHeadAttention";
  const Tensor x = counting({1, 2, 4}), past = counting({1, 2, 3, 2}), none;
  const std::vector<Attr> heads{{"num_heads", 2}};
  expect_refusal(op, {x, x, x}, {{"num_heads", 3}}, "into 3 heads");
  expect_refusal(op, {x}, heads, "5 axes");
  expect_refusal(op, {x, x, counting({1, 3, 4})}, heads, "differ in length");
  expect_refusal(op, {x, x, x, counting({8})}, heads, "shape 12");
  expect_refusal(op, {x, x, x, none, int32s({1, 3}, {1, 1, 1})}, heads, "3 columns for 2 keys");
  expect_refusal(op, {x, x, x, none, int32s({3}, {1, 1, 1})}, heads, "mask of shape 3");
  expect_refusal(op, {x, x, x, none, none, none, past}, heads, "both keys and values");
  expect_refusal(op, {x, x, x, none, none, none, past, past, int32s({1}, {2})}, heads,
                 "at 2 in a cache of 3");
  expect_refusal(op, {x, x, x, none, none, none, past, past, int32s({1}, {1}), int32s({1, 1, 3}, {1, 0, 0})},
                 heads, "beam 1");
}

TEST(ContribAttention, ItsProjectionIsALayerWithPackedWeights) {
  Builder b;
  b.output(b.op("com.microsoft:Attention", {b.random_input({1, 3, 4}), b.weights({4, 12}), b.weights({12})},
                {{"num_heads", 2}}));
  EXPECT_EQ(b.steps(), "MatMul+Add Attention");
}

TEST(ContribAttention, AMaskOfOneColumnChangesNothing) {
  expect("com.microsoft:Attention",
         {floats({1, 2, 1}, {2, 4}), floats({1, 3}, {0, 0, 1}), {}, int32s({1, 1}, {0})}, {{"num_heads", 1}},
         floats({1, 2, 1}, {3, 3}));
}

TEST(ContribAttention, AnInfiniteFilterLeavesPaddedQueriesFinite) {
  expect("com.microsoft:Attention",
         {floats({1, 2, 1}, {2, 4}), floats({1, 3}, {0, 0, 1}), {}, int32s({1, 2}, {0, 1})},
         {{"num_heads", 1}, {"unidirectional", 1}, {"mask_filter_value", -HUGE_VAL}},
         floats({1, 2, 1}, {2, 4}));
}

TEST(ContribAttention, RefusesWhatDoesNotFit) {
  const char* op = "com.microsoft:Attention";
  const Tensor x = counting({1, 2, 4}), w = counting({4, 12}), none;
  const Attr heads{"num_heads", 2};
  expect_refusal(op, {x, w}, {heads, {"do_rotary", 1}}, "do_rotary");
  expect_refusal(op, {x, w}, {heads, {"qkv_hidden_sizes", Shape{4, 4, 2}}}, "cannot split 12 columns");
  expect_refusal(op, {x, w}, {heads, {"unheard_of", 1}}, "unheard_of");
  expect_refusal(op, {x, counting({1, 4, 12})}, {heads}, "weights 2");
  expect_refusal(op, {x, w, counting({1})}, {heads}, "12 elements");
  expect_refusal(op, {x, w, none, int32s({1, 1, 2, 2}, {1, 1, 1, 1})}, {heads}, "mask of shape 1x1x2x2");
  expect_refusal(op, {x, w, none, none, counting({2, 1, 1, 3, 2})}, {heads}, "must be 1x2x3x2");
  expect_refusal(op, {x, w, none, none, counting({2, 1, 2, 3, 2})}, {heads, {"past_present_share_buffer", 1}},
                 "past_sequence_length");
}

TEST(ContribRotaryEmbedding, TakesEveryPositionOrOnlyTheFirst) {
  const char* op = "com.microsoft:RotaryEmbedding";
  Builder b;
  const Tensor x = b.random({2, 3, 12}), cos = b.random({6, 2}), sin = b.random({6, 2});
  const std::vector<std::int64_t> ids{5, 0, 2, 2, 4, 1};
  const auto expected = [&](Index width, bool interleaved, bool counts_on) {
    Row y;
    for (Index first = 0; first < 72; first += width)
      extend(y, rotated(row_at(x, first, width), cos, sin,
                        counts_on ? 3 + first / 12 % 3 : static_cast<Index>(ids[first / 12]), interleaved));
    return floats_from(x.shape(), y);
  };
  expect(op, {x, integers({2, 3}, ids), cos, sin}, {}, expected(4, false, false));
  expect(op, {x, list({3}), cos, sin}, {{"interleaved", 1}, {"scale", 1.0}}, expected(4, true, true));
  expect(op, {x, list({3}), cos, sin}, {{"num_heads", 2}, {"rotary_embedding_dim", 4}},
         expected(6, false, true));
  expect_refusal(op, {x, list({4}), cos, sin}, {}, "position 6");
  expect_refusal(op, {x, list({0, 1, 2}), cos, sin}, {}, "shape 2x3");
  expect_refusal(op, {x, list({0}), cos, sin}, {{"scale", 2.0}}, "scale");
  expect_refusal(op, {x, list({0}), cos, sin}, {{"rotary_embedding_dim", 4}}, "num_heads");
}

TEST(EmbedLayerNormalization, AndItsQuantizedTwinSumRowsAndNormalizeThem) {
  constexpr Index width = 11, tokens = 6;
  const std::vector<std::int32_t> ids[] = {{3, 0, 1, 1, 2, 3}, {2, 2, 0}, {0, 0, 1, 1, 0, 1}};
  for (int form = 0; form < 12; ++form) {
    SCOPED_TRACE(form);
    const bool has_segments = form % 2 == 0, has_positions = form < 2, has_mask = form % 4 < 2,
               is_quantized = form >= 4;
    Builder b;
    Names inputs(is_quantized ? 18 : 9);
    Row tables[5];  // the words, positions, segments, gain and shift
    for (std::size_t i = 0; i < 5; ++i) {
      if (i == 2 && !has_segments) continue;
      const Shape shape = i < 3 ? Shape{4, width} : Shape{width};
      const double scale = 1.0 / static_cast<double>(8 << i), lowest = form >= 8 ? -128 : 0;
      const auto bytes = [&](const Shape& sizes, const Row& x) {
        return b.constant(form >= 8 ? Tensor::own(sizes, std::vector<std::int8_t>(x.begin(), x.end()))
                                    : Tensor::own(sizes, std::vector<std::uint8_t>(x.begin(), x.end())));
      };
      Row levels(i < 3 ? 4 * width : width);
      for (double& level : levels) {
        level = lowest + static_cast<double>(b.between(0, 255));
        tables[i].push_back((level - lowest - 100) * scale);
      }
      inputs[2 + i] = is_quantized ? bytes(shape, levels) : b.constant(floats_from(shape, tables[i]));
      if (is_quantized) inputs[8 + i] = b.scalar(static_cast<float>(scale));
      if (is_quantized) inputs[13 + i] = bytes({}, {lowest + 100});
    }
    inputs[0] = b.input(int32s({2, 3}, ids[0]));
    if (has_segments) inputs[1] = b.input(int32s({2, 3}, ids[2]));
    if (has_mask) inputs[7] = b.input(int32s({2, 3}, {1, 1, 0, 1, 0, 0}));
    if (has_positions) inputs[8] = b.input(int32s({1, 3}, ids[1]));
    const Names outputs = is_quantized ? Names{"y", "m"} : Names{"y", "m", "s"};
    b.node(is_quantized ? "com.microsoft:QEmbedLayerNormalization" : "com.microsoft:EmbedLayerNormalization",
           inputs, outputs, {{"epsilon", 0.5}});
    for (const Name& name : outputs) b.output(name);

    Row y, sums;
    for (Index token = 0; token < tokens; ++token) {
      Row x(width);
      const Index rows[] = {ids[0][token], has_positions ? ids[1][token % 3] : token % 3, ids[2][token]};
      for (Index i = 0; i < (has_segments ? 3 : 2) * width; ++i)
        x[i % width] += tables[i / width][rows[i / width] * width + i % width];
      extend(sums, x);
      const double mean = std::accumulate(x.begin(), x.end(), 0.0) / width;
      const double variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / width - mean * mean;
      for (Index i = 0; i < width; ++i)
        y.push_back((x[i] - mean) / std::sqrt(variance + 0.5) * tables[3][i] + tables[4][i]);
    }
    std::vector expected{floats_from({2, 3, width}, y), int32s({2}, {has_mask ? 2 : 0, has_mask ? 1 : 0})};
    if (!is_quantized) expected.push_back(floats_from({2, 3, width}, sums));
    EXPECT_TRUE(agree(b.run(), expected));
  }
}

TEST(EmbedLayerNormalization, RefusesWhatDoesNotFit) {
  const char* op = "com.microsoft:EmbedLayerNormalization";
  const Tensor ids = int32s({1, 2}, {0, 1}), table = counting({2, 3}), gain = counting({3}), none;
  expect_refusal(op, {int32s({1, 2}, {0, -1}), none, table, table, none, gain, gain}, {}, "id -1");
  expect_refusal(op, {int32s({1, 3}, {0, 0, 0}), none, table, table, none, gain, gain}, {}, "id 2");
  expect_refusal(op, {ids, ids, table, table, none, gain, gain}, {}, "need their table");
  expect_refusal(op, {ids, none, table, counting({2, 4}), none, gain, gain}, {}, "shape 2x3");
  const Tensor one = floats({}, {1});
  expect_refusal(
      "com.microsoft:QEmbedLayerNormalization",
      {ids, none, table, table, none, gain, gain, none, one, one, none, one, one, one, one, none, one, one},
      {}, "int8");
}

}  // namespace
}  // namespace tilefold::test::transformer
