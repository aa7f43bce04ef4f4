// ONNX's attention operators at their edges: other types, long contexts, modifiers and linear attention.
#include <tilefold/cpu.hpp>

#include "attention_oracle.hpp"
#include "support/single_node.hpp"

namespace tilefold::test::transformer {
namespace {

/// Numbers that float32 cannot hold.
Tensor random_doubles(Builder& b, const Shape& shape) {
  Row values(b.random(shape).values<float>().size());
  for (double& value : values) value = static_cast<double>(b.between(-3000, 3000)) / 3001;
  return Tensor::own(shape, values);
}

Row doubles_at(const Tensor& tensor, Index first, Index count) {
  const double* values = tensor.values<double>().data() + first;
  return {values, values + count};
}

testing::AssertionResult agree_in_float64(const Tensor& actual, const Row& expected) {
  const bool is_close = actual.type() == DataType::float64 &&
                        std::ranges::equal(actual.values<double>(), expected, [](double a, double b) {
                          return a == b || std::abs(a - b) < 1e-13;
                        });
  return is_close ? testing::AssertionSuccess() : testing::AssertionFailure() << "it is not exact in float64";
}

TEST(Attention, AddsAnIntegerMask) {
  const Tensor k = floats({1, 1, 2, 1}, {0, 0}), v = floats({1, 1, 2, 1}, {0, 1}),
               q = floats({1, 1, 1, 1}, {1});
  const Tensor expected = floats_from({1, 1, 1, 1}, {1 / (1 + std::exp(2.0))});
  expect("Attention", {q, k, v, int32s({1, 2}, {-1, -3})}, {}, expected, 23);
  expect("Attention", {q, k, v, list({2, 0})}, {}, expected, 24);
  expect("Attention", {q, k, v, Tensor::own({2}, std::vector<std::uint8_t>{3, 1})}, {}, expected, 25);
}

TEST(Attention, ComputesFloat64InFloat64) {
  constexpr Index heads = 2, queries = 3, past = 2, keys = past + queries, width = 3;
  for (const bool is_boolean : {false, true}) {
    Builder b(25);
    const Tensor q = random_doubles(b, {1, heads, queries, width}), mask = random_doubles(b, {queries, keys});
    const Tensor k = random_doubles(b, {1, 1, keys, width}), v = random_doubles(b, k.shape());
    const Names ks = b.split(b.input(k), {past, queries}, 2), vs = b.split(b.input(v), {past, queries}, 2);
    const Name given =
        is_boolean ? b.op("Greater", {b.input(mask), b.constant(Tensor::own({}, Row{0}))}) : b.input(mask);
    b.node("Attention", {b.input(q), ks[1], vs[1], given, ks[0], vs[0]}, {"y", "k", "", "s"},
           {{"is_causal", 1}, {"left_window_size", 2}, {"softcap", 0.5}, {"qk_matmul_output_mode", 2}});
    for (const char* name : {"y", "k", "s"}) b.output(name);

    std::vector<Row> key_rows, value_rows;
    for (Index j = 0; j < keys; ++j) {
      key_rows.push_back(doubles_at(k, j * width, width));
      value_rows.push_back(doubles_at(v, j * width, width));
    }
    Row y, scores;
    for (Index row = 0; row < heads * queries; ++row) {
      const Index i = row % queries;
      const Attended one =
          attend(doubles_at(q, row * width, width), key_rows, value_rows, [&](Index j, double product) {
            const double bias = mask.values<double>()[i * keys + j];
            if (j > past + i || j < past + i - 2 || (is_boolean && bias <= 0)) return hidden;
            return 0.5 * std::tanh(product / std::sqrt(3.0) / 0.5) + (is_boolean ? 0 : bias);
          });
      extend(y, one.output);
      extend(scores, one.scores);
    }
    const std::vector<Tensor> outputs = b.run();
    EXPECT_TRUE(agree_in_float64(outputs[0], y));
    EXPECT_TRUE(agree(outputs[1], k, 0));
    EXPECT_TRUE(agree_in_float64(outputs[2], scores));
  }
}

TEST(Attention, ValuesMayHaveATypeOfTheirOwn) {
  Builder b(23);
  const Name zeros = b.input(floats({1, 1, 2, 1}, {0, 0}));
  const Tensor values = Tensor::own({1, 1, 2, 1}, Row{1, 2});
  b.node("Attention", {zeros, zeros, b.input(values)}, {"y", "", "v"});
  b.output("y");
  b.output("v");
  EXPECT_TRUE(agree(b.run(), std::vector{floats({1, 1, 2, 1}, {1.5, 1.5}), values}));
}

TEST(Attention, TakesLongSequencesATileAtATime) {
  constexpr Index queries = 210, keys = 600, width = 3;
  for (const std::string kind : {"plain", "causal", "window", "masked"}) {
    Builder b(25);
    // Keys grow, so that each tile raises the peak of some rows.
    const Tensor q = b.random({1, 1, queries, width}, -3, 3), v = b.random({1, 1, keys, width});
    std::vector<Row> key_rows, value_rows;
    Row all_keys;
    for (Index j = 0; j < keys; ++j) {
      const float size = 1 + static_cast<float>(j) / 100;
      extend(all_keys, key_rows.emplace_back(row_at(b.random({width}, -size, size), 0, width)));
      value_rows.push_back(row_at(v, j * width, width));
    }
    const auto sees = [&](Index i, Index j) {
      if (kind == "masked") return i != 200 && (i % 2 == 0 || j >= 300);
      return kind == "plain" || (kind == "causal" ? j <= i : j >= i - 20 && j <= i + 300);
    };
    Row mask, expected;
    for (Index i = 0; i < queries; ++i) {
      for (Index j = 0; j < keys; ++j) mask.push_back(sees(i, j) ? 0 : hidden);
      extend(expected,
             attend(row_at(q, i * width, width), key_rows, value_rows, [&](Index j, double product) {
               return product + mask[i * keys + j];
             }).output);
    }
    Names inputs{b.input(q), b.input(floats_from(v.shape(), all_keys)), b.input(v)};
    std::vector<Attr> attributes{{"scale", 1.0}, {"is_causal", kind == "causal" ? 1 : 0}};
    if (kind == "masked") inputs.push_back(b.input(floats_from({queries, keys}, mask)));
    if (kind == "window")
      attributes.insert(attributes.end(), {{"left_window_size", 20}, {"right_window_size", 300}});
    b.output(b.op("Attention", inputs, attributes));
    const CpuInfo cpu = checked(cpu_info());
    for (const std::string& isa : cpu.available)
      EXPECT_TRUE(agree(b.run({.isa = isa})[0], floats_from(q.shape(), expected))) << kind << " " << isa;
    EXPECT_TRUE(agree(b.run({.threads = 1}), b.run({.threads = 3}), 0)) << kind;
  }
}

TEST(Attention, AveragesHugeValuesOverALongSequence) {
  constexpr Index queries = 210, keys = 600;
  constexpr float huge = 1e37F;
  Builder b(25);
  const auto filled = [](Index rows, float value) {
    return floats({1, 1, rows, 1}, std::vector(rows, value));
  };
  b.output(b.op("Attention",
                {b.input(filled(queries, 1)), b.input(filled(keys, 1)), b.input(filled(keys, huge))}));
  EXPECT_TRUE(agree(b.run()[0], filled(queries, huge)));
}

TEST(Attention, ItsErrorDoesNotGrowWithTheContext) {
  constexpr Index keys = 300'000;
  for (const Index queries : {1, 3}) {
    Builder b(23);
    const Name flat = b.input(floats({1, 1, keys, 1}, std::vector<float>(keys, 0.7F)));
    b.output(b.op("Attention", {b.random_input({1, 1, queries, 1}), flat, flat}));
    EXPECT_TRUE(agree(b.run()[0], floats_from({1, 1, queries, 1}, Row(queries, 0.7))));
  }
}

TEST(Attention, AWindowOverALongContextSumsTheRightRuns) {
  constexpr Index keys = 1500, width = 19, window = 1100;
  for (const Index queries : {1, 30}) {
    Builder b(25);
    const Tensor q = b.random({1, 1, queries, width}), k = b.random({1, 1, keys, width});
    const Name both = b.input(k);
    b.output(b.op("Attention", {b.input(q), both, both, "", "", "", b.input(list({keys - 7}))},
                  {{"is_causal", 1}, {"left_window_size", static_cast<int>(window)}, {"scale", 1.0}}));
    std::vector<Row> rows(keys);
    for (Index j = 0; j < keys; ++j) rows[j] = row_at(k, j * width, width);
    Row y;
    for (Index i = 0; i < queries; ++i) {
      const Index position = keys - 7 - queries + i;
      extend(y, attend(row_at(q, i * width, width), rows, rows, [&](Index j, double product) {
                  return j > position || j < position - window ? hidden : product;
                }).output);
    }
    EXPECT_TRUE(agree(b.run()[0], floats_from(q.shape(), y)));
  }
}

TEST(RotaryEmbedding, ComputesFloat64InFloat64) {
  Builder b(23);
  const Tensor x = random_doubles(b, {1, 1, 1, 3}), cos = random_doubles(b, {2, 1}),
               sin = random_doubles(b, {2, 1});
  b.output(b.op("RotaryEmbedding",
                {b.input(x), b.constant(cos), b.constant(sin), b.input(integers({1, 1}, {1}))},
                {{"rotary_embedding_dim", 2}}));
  const Row u = doubles_at(x, 0, 3);
  const double c = cos.values<double>()[1], s = sin.values<double>()[1];
  EXPECT_TRUE(agree_in_float64(b.run()[0], {u[0] * c - u[1] * s, u[1] * c + u[0] * s, u[2]}));
}

TEST(FlexAttention, ModifiesScoresAndWeights) {
  constexpr Index heads = 4, queries = 2, keys = 3, width = 5;
  for (const bool modifies : {false, true}) {
    Builder b(23);
    const Tensor q = b.random({1, heads, queries, width}), k = b.random({1, 2, keys, width}),
                 v = b.random(k.shape());
    const Tensor bias = b.random({keys});
    const auto modifier = [&](int depth, const char* op, const Name& captured) {
      Builder body = Builder::nested(depth);
      body.append(field(11, field(1, "given")));
      body.output(body.op(op, {"given", captured}));
      return body;
    };
    std::vector<Attr> attrs;
    if (modifies)
      attrs = {{"score_mod", modifier(1, "Add", b.input(bias))},
               {"prob_mod", modifier(2, "Mul", b.scalar(2))},
               {"scale", 0.5}};
    const Tensor actual =
        b.result(b.op("ai.onnx.preview:FlexAttention", {b.input(q), b.input(k), b.input(v)}, attrs));
    Row y;
    for (Index row = 0; row < heads * queries; ++row) {
      std::vector<Row> key_rows, value_rows;
      for (Index j = row / queries / 2 * keys; std::ssize(key_rows) < keys; ++j) {
        key_rows.push_back(row_at(k, j * width, width));
        value_rows.push_back(row_at(v, j * width, width));
      }
      const Row one =
          attend(row_at(q, row * width, width), key_rows, value_rows, [&](Index j, double product) {
            return modifies ? product / 2 + bias.values<float>()[j] : product / std::sqrt(5.0);
          }).output;
      extend(y, modifies ? plus(one, one) : one);
    }
    EXPECT_TRUE(agree(actual, floats_from(q.shape(), y)));
  }
  const Tensor x = counting({1, 1, 1, 1});
  expect_refusal("ai.onnx.preview:FlexAttention", {x, x, x}, {{"is_causal", 1}}, "is_causal");
}

TEST(LinearAttention, ValueHeadsShareKeysAndEveryStateIsGivenInFloat64) {
  constexpr Index steps = 3, heads = 4, keys = 2;
  Builder b(29);
  const Tensor q = random_doubles(b, {1, steps, 2 * keys}), k = random_doubles(b, q.shape());
  const Tensor v = random_doubles(b, {1, steps, heads}), decay = random_doubles(b, v.shape()),
               beta = random_doubles(b, v.shape());
  b.node("LinearAttention", {b.input(q), b.input(k), b.input(v), "", b.input(decay), b.input(beta)},
         {"y", "last", "all"},
         {{"q_num_heads", 2}, {"kv_num_heads", 2}, {"v_num_heads", static_cast<int>(heads)}});
  for (const char* name : {"y", "last", "all"}) b.output(name);
  Row y, state(heads * keys), states;
  for (Index at = 0; at < steps * heads; ++at) {
    const Row query = doubles_at(q, at / 2 * keys, keys), key = doubles_at(k, at / 2 * keys, keys);
    double* s = &state[at % heads * keys];
    for (Index i = 0; i < keys; ++i) s[i] *= std::exp(decay.values<double>()[at]);
    const double update =
        beta.values<double>()[at] * (v.values<double>()[at] - s[0] * key[0] - s[1] * key[1]);
    for (Index i = 0; i < keys; ++i) s[i] += key[i] * update;
    y.push_back((query[0] * s[0] + query[1] * s[1]) / std::sqrt(2.0));
    extend(states, {s[0], s[1]});
  }
  const std::vector<Tensor> outputs = b.run();
  EXPECT_TRUE(agree_in_float64(outputs[0], y));
  EXPECT_TRUE(agree_in_float64(outputs[1], state));
  EXPECT_TRUE(agree_in_float64(outputs[2], states));
}

TEST(LinearAttention, SumsShortAndLongSequences) {
  const std::vector<Attr> attrs{{"q_num_heads", 2}, {"kv_num_heads", 1}, {"update_rule", "linear"}};
  for (const Index steps : {3, 30'000}) {
    const auto flat = [&](Index width, double value) {
      return floats_from({1, steps, width}, Row(steps * width, value));
    };
    Row y;
    for (Index step = 1; step <= steps; ++step) y.insert(y.end(), 2, 0.1 * static_cast<double>(step));
    expect("LinearAttention", {flat(2, 1), flat(1, 1), flat(1, 0.1)}, attrs, floats_from({1, steps, 2}, y),
           27);
  }
  const Tensor x = counting({1, 1, 2});
  const std::vector<Attr> odd{
      {"q_num_heads", 2}, {"kv_num_heads", 2}, {"update_rule", "linear"}, {"v_num_heads", 3}};
  expect_refusal("LinearAttention", {x, x, x}, odd, "multiple of 'kv_num_heads'", 29);
  expect_refusal("LinearAttention", {x, x, x}, odd, "not supported at opset 27", 27);
}

TEST(CausalConvWithState, DilatesItsTapsAndKeepsTheSamplesBetween) {
  Builder b(29);
  b.node("CausalConvWithState",
         {b.input(line({3, 4, 5})), b.constant(line({10, 1})), b.constant(row({0.5})), b.input(line({1, 2}))},
         {"y", "state"}, {{"dilation", 2}});
  b.output("y");
  b.output("state");
  EXPECT_TRUE(agree(b.run(), std::vector{line({13.5, 24.5, 35.5}), line({4, 5})}));
  expect_refusal("CausalConvWithState", {line({1}), line({1})}, {{"dilation", 0}}, "dilation", 29);
}

TEST(CausalConvWithState, ComputesFloat64InFloat64) {
  const Builder b =
      single(27, "CausalConvWithState", {Tensor::own({1, 1, 1}, Row{0.1}), Tensor::own({1, 1, 1}, Row{3})},
             {{"activation", "silu"}});
  EXPECT_TRUE(agree_in_float64(b.run()[0], {0.3 / (1 + std::exp(-0.3))}));
}

}  // namespace
}  // namespace tilefold::test::transformer
