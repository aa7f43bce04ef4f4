#include "support/tiny_decoder.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/builder.hpp"

namespace tilefold::test {
namespace {

using Export = TinyDecoder::Export;

constexpr int layers = 2;
constexpr int heads = 2;
constexpr Index head_size = 16;
constexpr Index width = heads * head_size;

struct Weights {
  Builder numbers;
  Tensor tokens = numbers.random({TinyDecoder::vocabulary, width});
  Tensor positions = numbers.random({TinyDecoder::length, width});
  Tensor head = numbers.random({width, TinyDecoder::vocabulary});
  std::array<std::array<Tensor, 3>, layers> projections;  ///< of queries, keys and values

  Weights() {
    for (auto& layer : projections)
      std::ranges::generate(layer, [&] { return numbers.random({width, width}, -0.5, 0.5); });
  }
};

/// A ValueInfoProto, where an axis is a number or a name.
std::string port(const Name& name, DataType type, const Names& axes) {
  std::string shape;
  for (const Name& axis : axes)
    shape += field(1, axis[0] <= '9' ? field(1, std::stoi(axis)) : field(2, axis));
  return field(1, name) + field(2, field(1, field(1, static_cast<int>(type)) + field(2, shape)));
}

class Exporter {
 public:
  explicit Exporter(const TinyDecoder& decoder) : decoder_(decoder), genai_(decoder.form == Export::genai) {}

  std::string file() {
    Builder net;
    declare_inputs(net);
    Names names = {"last_scores"};
    for (int layer = 0; layer < layers && decoder_.form != Export::no_cache; ++layer)
      names.insert(names.end(), {present(layer, "key"), present(layer, "value")});
    if (decoder_.hybrid) names.emplace_back("present_sum.0");
    if (decoder_.form == Export::merged) {
      std::array branches = {Builder::nested(1), Builder::nested(2)};
      for (const bool with_past : {false, true}) {
        Builder& branch = branches[with_past ? 1 : 0];
        for (const Name& name : body(branch, with_past, !with_past)) branch.output(name);
      }
      net.node("If", {"use_cache_branch"}, names,
               {{"then_branch", branches[1]}, {"else_branch", branches[0]}});
    } else {
      const Names values = body(net, decoder_.form != Export::no_cache, true);
      for (std::size_t i = 0; i < names.size(); ++i) net.node("Identity", {values[i]}, {names[i]});
    }
    const DataType type = decoder_.float16_scores ? DataType::float16 : DataType::float32;
    const Name logits = genai_ ? "scores" : "logits";
    net.node("Cast", {names[0]}, {logits}, {{"to", static_cast<int>(type)}});
    for (std::size_t i = 1; i < names.size(); ++i) net.output(names[i]);
    net.append(field(
        12, port(logits, type, {"batch_size", "sequence_length", std::to_string(TinyDecoder::vocabulary)})));
    return net.file();
  }

 private:
  [[nodiscard]] Name ids() const { return genai_ ? "text" : "input_ids"; }
  [[nodiscard]] Name past(int layer, const Name& kind) const {
    return genai_ ? kind + std::to_string(layer) + ".old"
                  : "past_key_values." + std::to_string(layer) + "." + kind;
  }
  [[nodiscard]] Name present(int layer, const Name& kind) const {
    return genai_ ? "new." + kind + std::to_string(layer) : "present." + std::to_string(layer) + "." + kind;
  }

  void declare_inputs(Builder& net) const {
    const auto input = [&](const Name& name, DataType type, const Names& axes) {
      net.append(field(11, port(name, type, axes)));
    };
    input(ids(), decoder_.id_type, {"batch_size", "sequence_length"});
    input("attention_mask", decoder_.id_type, {"batch_size", "total_sequence_length"});
    if (decoder_.position_ids) input("position_ids", decoder_.id_type, {"batch_size", "sequence_length"});
    for (int layer = 0; layer < layers && decoder_.form != Export::no_cache; ++layer) {
      for (const char* kind : {"key", "value"})
        input(past(layer, kind), DataType::float32,
              {"batch_size", std::to_string(heads), "past_sequence_length",
               genai_ ? "kv_cache_dim" : std::to_string(head_size)});
    }
    if (decoder_.hybrid) input("past_sum.0", DataType::float32, {"batch_size", "1", std::to_string(width)});
    if (decoder_.form == Export::merged) input("use_cache_branch", DataType::boolean, {"1"});
  }

  static Name length_of(Builder& net, const Name& x) {
    return net.op("Gather", {net.op("Shape", {x}), net.constant(integers({}, {1}))});
  }

  /// These two return the result, and the new keys and values.
  Names group_query(Builder& net, int layer, const Names& qkv) const {
    const Attr to_int32("to", static_cast<int>(DataType::int32));
    const Name ones = net.op("ReduceSum", {net.op("Cast", {"attention_mask"}, {{"to", 7}}), net.list({1})},
                             {{"keepdims", 0}});
    const Name last = net.op("Cast", {net.op("Sub", {ones, net.list({1})})}, {to_int32});
    const Name total = net.op("Cast", {length_of(net, "attention_mask")}, {to_int32});
    const Names outputs = {qkv[0] + ".out", qkv[1] + ".out", qkv[2] + ".out"};
    net.node("com.microsoft:GroupQueryAttention",
             {qkv[0], qkv[1], qkv[2], past(layer, "key"), past(layer, "value"), last, total}, outputs,
             {{"num_heads", heads}, {"kv_num_heads", heads}});
    return outputs;
  }

  Names decomposed(Builder& net, int layer, Names qkv, bool with_past, bool causal) const {
    const Attr swap_heads("perm", Shape{0, 2, 1, 3});
    for (Name& part : qkv)
      part =
          net.op("Transpose", {net.op("Reshape", {part, net.list({0, 0, heads, head_size})})}, {swap_heads});
    if (with_past) {
      qkv[1] = net.op("Concat", {past(layer, "key"), qkv[1]}, {{"axis", -2}});
      qkv[2] = net.op("Concat", {past(layer, "value"), qkv[2]}, {{"axis", -2}});
    }
    Name scores = net.op("MatMul", {qkv[0], net.op("Transpose", {qkv[1]}, {{"perm", Shape{0, 1, 3, 2}}})});
    scores = net.op("Mul", {scores, net.scalar(1 / std::sqrt(float{head_size}))});
    if (causal) {
      const Name total = length_of(net, "attention_mask");
      const auto range_from = [&](const Name& first) {
        return net.op("Range", {first, total, net.constant(integers({}, {1}))});
      };
      const Name rows =
          net.op("Unsqueeze", {range_from(net.op("Sub", {total, length_of(net, ids())})), net.list({1})});
      const Name ahead = net.op("Greater", {range_from(net.constant(integers({}, {0}))), rows});
      scores = net.op("Add", {scores, net.op("Where", {ahead, net.scalar(-3e38F), net.scalar(0)})});
    }
    const Name mixed = net.op("MatMul", {net.op("Softmax", {scores}), qkv[2]});
    return {net.op("Reshape", {net.op("Transpose", {mixed}, {swap_heads}), net.list({0, 0, width})}), qkv[1],
            qkv[2]};
  }

  /// Returns the scores, and then the state.
  Names body(Builder& net, bool with_past, bool causal) const {
    const auto clean = weights_.tokens.values<float>();
    std::vector<float> table(clean.begin(), clean.end());
    if (decoder_.poison >= 0) table[static_cast<std::size_t>(decoder_.poison * width)] = NAN;
    Name x = net.op("Gather", {net.constant(floats(weights_.tokens.shape(), table)), ids()});
    if (decoder_.position_ids)
      x = net.op("Add", {x, net.op("Gather", {net.constant(weights_.positions), "position_ids"})});
    Names outputs(1);
    for (int layer = 0; layer < layers; ++layer) {
      Names qkv;
      for (const Tensor& matrix : weights_.projections[static_cast<std::size_t>(layer)])
        qkv.push_back(net.op("MatMul", {x, net.constant(matrix)}));
      const Names results =
          genai_ ? group_query(net, layer, qkv) : decomposed(net, layer, qkv, with_past, causal);
      x = net.op("Tanh", {net.op("Sub", {results[0], x})});
      outputs.insert(outputs.end(), {results[1], results[2]});
    }
    if (decoder_.hybrid) {
      x = net.op("Add", {net.op("CumSum", {x, net.constant(integers({}, {1}))}), "past_sum.0"});
      outputs.push_back(net.op("Slice", {x, net.list({-1}), net.list({1 << 30}), net.list({1})}));
    }
    outputs[0] = net.op("MatMul", {x, net.constant(weights_.head)});
    return outputs;
  }

  const TinyDecoder& decoder_;
  bool genai_;
  Weights weights_;
};

using Row = std::vector<double>;

Row product(const Row& x, const Tensor& matrix) {
  const auto values = matrix.values<float>();
  Row y(values.size() / x.size());
  for (std::size_t i = 0; i < values.size(); ++i) y[i % y.size()] += x[i / y.size()] * values[i];
  return y;
}

Row attend(const Row& query, const std::vector<Row>& keys, const std::vector<Row>& values) {
  Row result(width);
  for (std::size_t first = 0; first < width; first += head_size) {
    const std::size_t end = first + head_size;
    double total = 0;
    for (std::size_t position = 0; position < keys.size(); ++position) {
      double score = 0;
      for (std::size_t c = first; c < end; ++c) score += query[c] * keys[position][c];
      const double weight = std::exp(score / std::sqrt(double{head_size}));
      total += weight;
      for (std::size_t c = first; c < end; ++c) result[c] += weight * values[position][c];
    }
    for (std::size_t c = first; c < end; ++c) result[c] /= total;
  }
  return result;
}

}  // namespace

Files TinyDecoder::files() const {
  const std::string model = Exporter(*this).file();
  const std::string limit = std::to_string(length);
  if (form == Export::genai) {
    return {{"decoder.onnx", model}, {"genai_config.json", R"({
  "model": {
    "context_length": )" + limit + R"(,
    "decoder": {
      "session_options": {"provider_options": []},
      "filename": "decoder.onnx",
      "head_size": 16,
      "inputs": {"input_ids": "text", "past_key_names": "key%d.old", "past_value_names": "value%d.old"},
      "outputs": {"logits": "scores", "present_key_names": "new.key%d", "present_value_names": "new.value%d"}
    },
    "eos_token_id": )" + end_tokens + R"(
  },
  "search": {"do_sample": true, "top_k": 50, "top_p": 1.0}
})"}};
  }
  const std::string rest = R"(, "rope_scaling": null, "eos_token_id": )" + end_tokens + "}";
  if (form == Export::merged)
    return {{"onnx/decoder_model_merged.onnx", model}, {"config.json", R"({"n_positions": )" + limit + rest}};
  return {{"model.onnx", model}, {"config.json", R"({"max_position_embeddings": )" + limit + rest}};
}

std::vector<float> TinyDecoder::scores(const Tokens& text) const {
  static const Weights weights;
  std::array<std::vector<Row>, layers> keys, values;
  Row last(width);
  for (std::size_t position = 0; position < text.size(); ++position) {
    Row x(width);
    for (std::size_t c = 0; c < width; ++c) {
      x[c] = weights.tokens.values<float>()[static_cast<std::size_t>(text[position]) * width + c];
      if (position_ids) x[c] += weights.positions.values<float>()[position * width + c];
    }
    for (std::size_t layer = 0; layer < layers; ++layer) {
      keys[layer].push_back(product(x, weights.projections[layer][1]));
      values[layer].push_back(product(x, weights.projections[layer][2]));
      const Row mixed = attend(product(x, weights.projections[layer][0]), keys[layer], values[layer]);
      for (std::size_t c = 0; c < width; ++c) x[c] = std::tanh(mixed[c] - x[c]);
    }
    for (std::size_t c = 0; c < width; ++c) last[c] = x[c] + (hybrid ? last[c] : 0);
  }
  const Row exact = product(last, weights.head);
  return {exact.begin(), exact.end()};
}

Tokens TinyDecoder::greedy(Tokens text, int count) const {
  for (int i = 0; i < count; ++i) {
    const std::vector<float> all = scores(text);
    text.push_back(static_cast<Token>(std::ranges::max_element(all) - all.begin()));
  }
  return {text.end() - count, text.end()};
}

}  // namespace tilefold::test
