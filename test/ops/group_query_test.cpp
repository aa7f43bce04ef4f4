// com.microsoft's GroupQueryAttention against its definition.
#include <array>
#include <map>

#include <tilefold/cpu.hpp>

#include "attention_oracle.hpp"
#include "support/allocations.hpp"

namespace tilefold::test::transformer {
namespace {

constexpr const char* group_query = "com.microsoft:GroupQueryAttention";

/// One use of the operator, with every choice drawn from a seed.
class DrawnGroupQuery : public Builder {
 public:
  explicit DrawnGroupQuery(std::uint64_t seed) : Builder(21, seed) {
    std::vector<std::int32_t> last, fresh;
    for (Index b = 0; b < batch; ++b) {
      before_[b] = between(appends_ ? 0 : 1, longest_past_);
      fresh_[b] = is_padded_ ? between(before_[b] == 0 ? 1 : 0, queries_) : queries_;
      last.push_back(static_cast<std::int32_t>(before_[b] + fresh_[b] - 1));
      fresh.push_back(static_cast<std::int32_t>(fresh_[b]));
    }
    const Tensor total = int32s({}, {static_cast<std::int32_t>(total_)});
    const auto given = [&](bool is_given, const Tensor& tensor) { return is_given ? input(tensor) : ""; };
    Names inputs{input(qkv_),
                 "",
                 "",
                 input(stored(0)),
                 input(stored(1)),
                 input(int32s({batch}, last)),
                 chance(2) ? input(total) : constant(total),
                 given(rotates_, cos_),
                 given(rotates_, sin_),
                 given(has_ids_, integers({batch, queries_}, ids())),
                 given(has_bias_, bias_),
                 given(has_sinks_, sinks_),
                 given(bits_ > 0, scales_),
                 given(bits_ > 0, scales_),
                 given(normalizes_, gains_[0]),
                 given(normalizes_, gains_[1]),
                 given(is_padded_, int32s({batch}, fresh))};
    if (!appends_ || chance(2))
      std::ranges::copy(split(inputs[0], {heads_ * width_, shared_ * width_, shared_ * width_}, 2),
                        inputs.begin());
    if (!appends_) inputs[1] = inputs[2] = random_input({batch, 0, shared_ * width_});
    Names outputs{"y"};
    if (stage_ > 0 || !chance(4)) outputs.insert(outputs.end(), {"k", "v"});
    if (stage_ > 0) outputs.emplace_back("s");
    const char* quantization = bits_ == 0                    ? "NONE"
                               : scales_.shape().size() == 1 ? "PER_TENSOR"
                                                             : "PER_CHANNEL";
    node(group_query, inputs, outputs,
         {{"num_heads", static_cast<int>(heads_)},
          {"kv_num_heads", static_cast<int>(shared_)},
          {"causal", causal_},
          {"local_window_size", window_},
          {"sliding_window_cache", slides_},
          {"do_rotary", rotates_},
          {"rotary_interleaved", interleaved_},
          {"softcap", softcap_},
          {"scale", scale_},
          {"smooth_softmax", is_smooth_},
          {"qk_output", stage_},
          {"k_quant_type", quantization},
          {"v_quant_type", quantization},
          {"kv_cache_bit_width", bits_},
          {"qk_norm_epsilon", 0.5},
          {"k_norm_epsilon", 0.25}});
    outputs[0] =
        op("Neg", {op("Neg", {"y"})});  // so that a later layer reads it, even if the node is deferred
    for (const Name& name : outputs) output(name);
  }

  void check(const std::vector<Tensor>& outputs) const {
    Row y, scores;
    for (Index i = 0; i < batch * queries_ * heads_; ++i)
      extend(y, attended(i / heads_ / queries_, i % heads_, i / heads_ % queries_).output);
    EXPECT_TRUE(agree(outputs[0], floats_from({batch, queries_, heads_ * width_}, y)));
    if (outputs.size() == 1) return;
    for (const Index side : {0, 1}) check_cache(side, outputs[1 + side]);
    if (stage_ == 0) return;
    for (Index i = 0; i < batch * heads_ * queries_; ++i) {
      const Attended all = attended(i / queries_ / heads_, i / queries_ % heads_, i % queries_);
      Row shown = stage_ == 1 ? all.scores : all.weights;
      std::ranges::replace(shown, hidden, 0);
      shown.resize(static_cast<std::size_t>(total_));
      extend(scores, shown);
    }
    EXPECT_TRUE(agree(outputs[3], floats_from({batch, heads_, queries_, total_}, scores)));
  }

 private:
  static constexpr Index batch = 2;

  bool chance(Index one_in) { return between(1, one_in) == 1; }
  Index size() { return between(1, chance(5) ? 40 : 5); }

  [[nodiscard]] std::vector<std::int64_t> ids() const {
    std::vector<std::int64_t> all;
    for (Index i = 0; i < batch * queries_; ++i) all.push_back(i * 7 % total_);
    return all;
  }

  /// The cache's length after these tokens, found by adding them one by one.
  [[nodiscard]] Index resident(Index tokens) const {
    Index length = 0;
    for (Index i = 0; i < tokens; ++i) length = slides_ && length == past_rows_ ? window_ : length + 1;
    return length;
  }

  [[nodiscard]] double scale_at(Index head, Index i) const {
    return scales_.values<float>()[scales_.shape().size() == 1 ? 0 : head * width_ + i];
  }

  /// The past as the cache holds it: floats, or levels from -8 to 7.
  [[nodiscard]] Row past_row(Index side, Index b, Index head, Index row) const {
    Row x = row_at(pasts_[side], ((b * shared_ + head) * past_rows_ + row) * width_, width_);
    for (double& value : x) value = bits_ > 0 ? std::floor(value * 7.5) : value;
    return x;
  }

  [[nodiscard]] Tensor encoded(Index rows, const Row& values) const {
    if (bits_ == 0) return floats_from({batch, shared_, rows, width_}, values);
    if (bits_ == 8)
      return Tensor::own({batch, shared_, rows, width_},
                         std::vector<std::int8_t>(values.begin(), values.end()));
    std::vector<std::uint8_t> bytes;
    for (std::size_t i = 0; i < values.size(); i += 2)
      bytes.push_back(static_cast<std::uint8_t>(values[i] + 8 + 16 * (values[i + 1] + 8)));
    return Tensor::own({batch, shared_, rows, width_ / 2}, bytes);
  }

  [[nodiscard]] Tensor stored(Index side) const {
    Row all;
    for (Index i = 0; i < batch * shared_ * past_rows_; ++i) {
      const Index b = i / past_rows_ / shared_, row = i % past_rows_;
      // Rows past a sequence's end must never be read.
      const bool is_unused = bits_ == 0 && row >= resident(before_[b] + (appends_ ? 0 : queries_));
      extend(all, is_unused ? Row(width_, std::nan("")) : past_row(side, b, i / past_rows_ % shared_, row));
    }
    return encoded(past_rows_, all);
  }

  /// `part` is 0 for a query, 1 for a key and 2 for a value.
  [[nodiscard]] Row fresh_row(Index part, Index b, Index head, Index i) const {
    const Index column = (part == 0 ? 0 : heads_ + (part - 1) * shared_) + head;
    Row x = row_at(qkv_, (b * queries_ + i) * qkv_.shape()[2] + column * width_, width_);
    if (part == 2) return x;
    const double squares =
        std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / static_cast<double>(width_);
    for (Index j = 0; normalizes_ && j < width_; ++j)
      x[j] *= gains_[part].values<float>()[j] / std::sqrt(squares + (part == 0 ? 0.5 : 0.25));
    const Index position = has_ids_ ? static_cast<Index>(ids()[b * queries_ + i]) : before_[b] + i;
    return rotates_ ? rotated(x, cos_, sin_, position, interleaved_) : x;
  }

  /// Every row that this step can read, as the cache holds it.
  [[nodiscard]] std::vector<Row> cached(Index side, Index b, Index head) const {
    std::vector<Row> rows;
    for (Index i = 0; i < resident(before_[b]) + (appends_ ? 0 : queries_); ++i)
      rows.push_back(past_row(side, b, head, i));
    const double limit = bits_ == 8 ? 128 : 8;
    for (Index i = 0; appends_ && i < fresh_[b]; ++i) {
      Row& x = rows.emplace_back(fresh_row(1 + side, b, head, i));
      for (Index j = 0; bits_ > 0 && j < width_; ++j)
        x[j] = std::clamp(std::nearbyint(x[j] / scale_at(head, j)), -limit, limit - 1);
    }
    return rows;
  }

  [[nodiscard]] Attended attended(Index b, Index h, Index i) const {
    const Index head = h / (heads_ / shared_);
    auto [entry, is_new] = heads_seen_.try_emplace(b * shared_ + head);
    for (Index side = 0; is_new && side < 2; ++side) {
      for (Row& row : entry->second[side] = cached(side, b, head)) {
        for (Index j = 0; bits_ > 0 && j < width_; ++j) row[j] *= scale_at(head, j);
      }
    }
    const auto adjust = [&](Index key, double product) {
      const Index position = before_[b] - resident(before_[b]) + key, behind = before_[b] + i - position;
      if (i >= fresh_[b] || (causal_ && behind < 0) || (window_ >= 0 && behind >= window_)) return hidden;
      product *= scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<double>(width_));
      return (softcap_ > 0 ? softcap_ * std::tanh(product / softcap_) : product) +
             (has_bias_ ? bias_.values<float>()[(h * queries_ + i) * total_ + position] : 0);
    };
    return attend(fresh_row(0, b, h, std::min(i, std::max<Index>(fresh_[b] - 1, 0))), entry->second[0],
                  entry->second[1], adjust,
                  has_sinks_   ? sinks_.values<float>()[h]
                  : is_smooth_ ? 0
                               : hidden);
  }

  void check_cache(Index side, const Tensor& actual) const {
    const Index capacity = slides_ ? past_rows_ : std::max(past_rows_, total_);
    Row all;
    for (Index line = 0; line < batch * shared_; ++line) {
      const Index b = line / shared_;
      const std::vector<Row> rows = cached(side, b, line % shared_);
      for (auto row = rows.end() - resident(before_[b] + fresh_[b]); row != rows.end(); ++row)
        extend(all, *row);
      all.resize(static_cast<std::size_t>((line + 1) * capacity * width_), bits_ == 4 ? -8 : 0);
    }
    EXPECT_TRUE(agree(actual, encoded(capacity, all))) << "cache " << side;
  }

  Index shared_ = between(1, 2), heads_ = shared_ * between(1, 3), width_ = 2 * between(1, 10);
  Index queries_ = chance(3) ? 1 : size(), longest_past_ = size(), total_ = longest_past_ + queries_;
  bool appends_ = !chance(8), causal_ = !chance(5), is_padded_ = appends_ && causal_ && chance(3);
  int window_ = causal_ && chance(2) ? static_cast<int>(between(1, 6)) : -1;
  bool slides_ = appends_ && window_ > 0 && chance(2), rotates_ = chance(2), interleaved_ = chance(2);
  bool has_ids_ = rotates_ && chance(2), has_bias_ = chance(3), has_sinks_ = chance(3),
       is_smooth_ = chance(3);
  bool normalizes_ = chance(3);
  int bits_ = chance(4) ? 4 * static_cast<int>(between(1, 2)) : 0,
      stage_ = slides_ ? 0 : static_cast<int>(between(0, 2));
  double softcap_ = chance(3) ? 0.5 : 0, scale_ = chance(3) ? 0.25 : 0;
  Index past_rows_ = slides_                 ? window_ + between(0, 4)
                     : appends_ && chance(2) ? longest_past_
                                             : total_ + between(0, 3);
  Index before_[batch]{}, fresh_[batch]{};
  Tensor qkv_ = random({batch, queries_, (heads_ + 2 * shared_) * width_});
  Tensor pasts_[2]{random({batch, shared_, past_rows_, width_}),
                   random({batch, shared_, past_rows_, width_})};
  Tensor cos_ = random({total_, between(1, width_ / 2)}), sin_ = random(cos_.shape());
  Tensor bias_ = random({1, heads_, queries_, total_}), sinks_ = random({heads_});
  Tensor gains_[2]{random({width_}), random({width_})};
  Tensor scales_ = random(chance(2) ? Shape{1} : Shape{1, shared_, 1, width_}, 0.1F, 0.2F);
  mutable std::map<Index, std::array<std::vector<Row>, 2>> heads_seen_;
};

TEST(GroupQueryAttention, FollowsItsDefinition) {
  const std::vector<std::string> isas = checked(cpu_info()).available;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    SCOPED_TRACE(seed);
    const DrawnGroupQuery drawn(seed);
    const std::string& isa = isas[seed % isas.size()];
    const std::vector<Tensor> outputs = drawn.run({.threads = 1, .isa = isa});
    drawn.check(outputs);
    EXPECT_TRUE(agree(drawn.run({.threads = 3, .isa = isa, .optimize = seed % 2 == 0}), outputs, 0));
  }
}

/// Two heads that share one of keys, with a past of three tokens and two new ones. `changes` replace inputs.
Builder small_group_query(const std::map<std::size_t, Tensor>& changes, std::vector<Attr> attrs = {}) {
  Builder b(21);
  std::map<std::size_t, Tensor> tensors{{0, b.random({1, 2, 16})},
                                        {3, b.random({1, 1, 3, 4})},
                                        {4, b.random({1, 1, 3, 4})},
                                        {5, int32s({1}, {4})},
                                        {6, int32s({}, {5})}};
  for (const auto& [index, tensor] : changes) tensors[index] = tensor;
  Names inputs(17);
  for (const auto& [index, tensor] : tensors)
    inputs[index] = index == 6 ? b.constant(tensor) : b.input(tensor);
  attrs.insert(attrs.end(), {{"num_heads", 2}, {"kv_num_heads", 1}});
  b.node(group_query, inputs, {"y", "k", "v"}, attrs);
  for (const char* name : {"y", "k", "v"}) b.output(name);
  return b;
}

TEST(GroupQueryAttention, LengthsThatAreDataNeedNoPlanningOrAllocation) {
  const Builder b = small_group_query({{7, counting({5, 2})}, {8, counting({5, 2})}}, {{"do_rotary", 1}});
  const Plan plan = checked(b.model().plan({.threads = 1}));
  ASSERT_EQ(plan.layers().size(), 1U);
  EXPECT_NE(plan.layers()[0].algorithm, "dynamic");
  Session session = checked(plan.session());
  ASSERT_TRUE(session.run(b.samples()));
  const std::size_t before = allocation_count();
  const bool ran = static_cast<bool>(session.run(b.samples()));
  EXPECT_EQ(allocation_count(), before);
  EXPECT_TRUE(ran);
}

TEST(GroupQueryAttention, AFirstPromptCountsOnFromItsFirstIdAndMayBePadded) {
  Builder b(21);
  const Name ones = b.input(floats({1, 3, 2}, {1, 1, 1, 1, 1, 1}));
  b.node(group_query,
         {ones, ones, b.input(counting({1, 3, 2})), "", "", b.input(int32s({1}, {0})),
          b.constant(int32s({}, {3})), b.constant(counting({8, 1})),
          b.constant(floats({8, 1}, std::vector<float>(8))), b.input(integers({1, 3}, {4, 0, 0}))},
         {"y", "k"}, {{"num_heads", 1}, {"kv_num_heads", 1}, {"do_rotary", 1}});
  b.output("y");
  b.output("k");
  EXPECT_TRUE(agree(
      b.run(), std::vector{floats({1, 3, 2}, {0, 1, 0, 1, 0, 1}), floats({1, 1, 3, 2}, {4, 4, 5, 5, 6, 6})}));
}

TEST(GroupQueryAttention, TakesFloat16) {
  const auto run = [](DataType type) {
    Builder b(21);
    const auto cast = [&](const Name& x, DataType to) {
      return b.op("Cast", {x}, {{"to", static_cast<int>(to)}});
    };
    const Name past = cast(b.random_input({1, 1, 3, 4}), type);
    b.node(group_query,
           {cast(b.random_input({1, 2, 16}), type), "", "", past, past, b.input(int32s({1}, {4})),
            b.input(int32s({}, {5}))},
           {"y", "k"}, {{"num_heads", 2}, {"kv_num_heads", 1}});
    for (const char* name : {"y", "k"}) b.output(cast(name, DataType::float16));
    return b.run();
  };
  EXPECT_TRUE(agree(run(DataType::float16), run(DataType::float32), 2e-3));
}

TEST(GroupQueryAttention, WithNoQueriesKeepsItsPast) {
  const Builder b =
      small_group_query({{0, counting({1, 0, 16})}, {5, int32s({1}, {2})}, {6, int32s({}, {3})}});
  EXPECT_TRUE(agree(b.run()[1], b.samples()[1], 0));
}

TEST(GroupQueryAttention, RefusesWhatDoesNotFit) {
  const auto refuses = [](const std::map<std::size_t, Tensor>& changes, const std::vector<Attr>& attrs,
                          const char* cause) {
    EXPECT_TRUE(says(small_group_query(changes, attrs).error(), {"GroupQueryAttention", cause}));
  };
  const Tensor table = counting({4, 2});
  refuses({{0, counting({1, 2, 15})}}, {}, "into 4 heads");
  refuses({{0, Tensor::own({1, 2, 16}, Row(32))}}, {}, "float64");
  refuses({{1, counting({1, 2, 4})}}, {}, "together");
  refuses({{4, counting({1, 1, 4, 4})}}, {}, "1x1x3x4");
  refuses({{5, int32s({1}, {5})}}, {}, "gives 6 tokens");
  refuses({{5, int32s({1}, {-2})}}, {}, "gives -1 tokens");
  refuses({{5, int32s({1}, {5})}, {6, int32s({}, {6})}}, {}, "needs 4 tokens of the past");
  refuses({{5, integers({1}, {4})}}, {}, "int32");
  refuses({}, {{"do_rotary", 1}}, "cos_cache");
  refuses({{7, table}, {8, table}}, {{"do_rotary", 1}}, "position 4");
  refuses({{7, table}, {8, table}, {9, integers({1, 2}, {0, -1})}}, {{"do_rotary", 1}}, "position -1");
  refuses({{7, counting({5, 3})}, {8, counting({5, 3})}}, {{"do_rotary", 1}}, "rotate 6 of 4");
  refuses({{10, counting({1, 1, 2, 4})}}, {}, "4 columns for 5 keys");
  refuses({{11, counting({3})}}, {}, "shape 2");
  refuses({{12, counting({1})}}, {}, "k_quant_type");
  refuses({{12, counting({1})}}, {{"k_quant_type", "PER_TENSOR"}, {"kv_cache_bit_width", 8}},
          "cache is float32");
  refuses({}, {{"v_quant_type", "PER_TENSOR"}}, "kv_cache_bit_width");
  refuses({{14, counting({4})}}, {}, "k_norm_weight");
  refuses({{16, int32s({1}, {3})}}, {}, "query_seqlens");
  refuses({}, {{"causal", 0}, {"local_window_size", 2}}, "local_window_size");
  refuses({}, {{"sliding_window_cache", 1}, {"local_window_size", 4}}, "sliding");
  refuses({}, {{"qk_output", 3}}, "qk_output");
}

}  // namespace
}  // namespace tilefold::test::transformer
