#include <algorithm>
#include <cmath>
#include <variant>

#include "ops/attention/attention_engine.hpp"
#include "ops/attention/float64_attention.hpp"
#include "ops/attention/kv_cache.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {
namespace {

/// The inputs of ONNX's Attention. Outputs 1 and 2 are the caches of inputs 1 and 2.
enum Input : std::uint8_t { queries, keys, values, mask, past_keys, past_values, lengths };
constexpr std::size_t scores_output = 3;

View with_four_axes(View view) {
  view.strides.insert(view.strides.begin(), 4 - view.rank(), 0);
  view.shape.insert(view.shape.begin(), 4 - view.rank(), 1);
  return view;
}

Index window_size(OpContext& op, std::string_view name) {
  const Index size = op.opset() >= 25 ? op.integer(name, -1) : -1;
  require(size >= -1, "attribute ", quote(name), " must not be below -1");
  return size == -1 ? max_size : size;
}

void read_options(OpContext& op, AttentionShape& shape) {
  shape.scale = op.has_attribute("scale") ? op.real("scale", 0)
                                          : 1 / std::sqrt(static_cast<double>(shape.queries.shape[3]));
  shape.softcap = op.real("softcap", 0);
  shape.window_before = window_size(op, "left_window_size");
  shape.window_after = window_size(op, "right_window_size");
  if (op.flag("is_causal")) shape.window_after = 0;
  const Index stage = op.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "attribute 'qk_matmul_output_mode' must be from 0 to 3");
  shape.output_stage = static_cast<ScoreStage>(stage);
  op.ignore("softmax_precision");  // it is always float32 or better

  Shape scores = shape.scores();
  op.set_output(op.input(queries).type, scores, scores_output);
  if (op.has_input(mask)) {
    // A short mask hides the keys past its end, but one of a single column was broadcast until opset 24.
    const Shape& given = op.input(mask).shape;
    if (!given.empty() && (given.back() != 1 || op.opset() >= 24))
      scores[3] = std::min(scores[3], given.back());
    shape.masks = {mask_over(op, mask, scores)};
  }
  if (op.has_input(lengths)) {
    require(op.opset() >= 24 && !op.has_input(past_keys), "'nonpad_kv_seqlen' needs opset 24 and no past");
    require(op.input(lengths).type == DataType::int64 && op.input(lengths).shape == Shape{scores[0]},
            "'nonpad_kv_seqlen' must hold an int64 for each batch");
  }
}

/// The engine takes float32, to which 16-bit floats are converted unless the values' type is another.
bool needs_float64(const OpContext& op) {
  const DataType type = real_input(op, queries).type;
  require(op.input(keys).type == type, "Q is ", type, ", but K is ", op.input(keys).type);
  return type == DataType::float64 || real_input(op, values).type != type;
}

/// Each batch's sequence, from the length of the past or from 'nonpad_kv_seqlen'.
class Lengths {
 public:
  Lengths(const OpContext& op, const AttentionShape& shape)
      : whole_{shape.keys.shape[2], op.has_input(past_keys) ? op.input(past_keys).shape[2] : 0},
        queries_(shape.queries.shape[2]),
        count_(op.has_input(lengths) ? op.input(lengths).count() : 0),
        step_(count_ > 0 ? op.input(lengths).strides[0] : 0) {}

  void check(const RunContext& run) const {
    for (Index batch = 0; batch < count_; ++batch) {
      const std::int64_t length = given(run, batch);
      require(length >= 0 && length <= whole_.keys, "a length of ", length, " does not suit ", whole_.keys,
              " keys");
    }
  }

  [[nodiscard]] SequenceSpan of(const RunContext& run, Index batch) const {
    if (count_ == 0) return whole_;
    const auto length = static_cast<Index>(given(run, batch));
    return {length, length - queries_};
  }

 private:
  [[nodiscard]] std::int64_t given(const RunContext& run, Index batch) const {
    return run.input<std::int64_t>(lengths)[batch * step_];
  }

  SequenceSpan whole_;
  Index queries_;
  Index count_;
  Index step_;
};

}  // namespace

Kernel attention(OpContext& op) {
  const bool is_wide = needs_float64(op);
  const Value& query = is_wide ? op.input(queries) : op.float_input(queries);
  const std::size_t rank = query.rank();
  require(op.input(keys).rank() == rank && op.input(values).rank() == rank,
          "Q, K and V differ in their numbers of axes");
  require(op.has_input(past_keys) == op.has_input(past_values), "the past needs both keys and values");
  const Index heads = op.integer("q_num_heads", 0);
  const Index shared_heads = op.integer("kv_num_heads", 0);
  KvCache key_cache(op, keys, past_keys, split_heads(op.input_view(keys), shared_heads));
  KvCache value_cache(op, values, past_values, split_heads(op.input_view(values), shared_heads));
  AttentionShape shape{split_heads(op.input_view(queries), heads), key_cache.view(), value_cache.view()};
  shape.check_heads();
  read_options(op, shape);
  const Shape q = shape.queries.shape;
  const Index features = shape.values.shape[3];
  op.set_output(query.type, rank == 4 ? Shape{q[0], q[1], q[2], features}
                                      : Shape{q[0], q[2], checked_product({q[1], features})});
  if (rank == 4) op.traits.output_order = heads_within_positions();
  if (op.shapes_only()) return {};

  if (op.has_output(0)) shape.output = split_heads(op.output(), q[1]);
  const Lengths sequences(op, shape);
  using Engine = std::variant<Attention, Float64Attention>;
  const Engine engine =
      is_wide ? Engine(Float64Attention(op, std::move(shape), query.type, op.input(values).type))
              : Engine(Attention(op, std::move(shape)));
  key_cache.prepare(op.info);
  value_cache.prepare(op.info);
  const auto is_wanted = [&](std::size_t index) {
    return op.has_output(index) && op.output(index).count() > 0;
  };
  return [=, has_work = is_wanted(0) || is_wanted(scores_output)](const RunContext& run) {
    sequences.check(run);
    const std::byte* all_keys = key_cache.update(run);
    const std::byte* all_values = value_cache.update(run);
    if (!has_work) return;
    std::byte* scores = run.outputs.size() > scores_output ? run.outputs[scores_output] : nullptr;
    const auto sequence_of = [&](Index batch) { return sequences.of(run, batch); };
    if (const auto* wide = std::get_if<Float64Attention>(&engine))
      return wide->run({run.inputs[queries], all_keys, all_values, run.outputs[0], scores}, sequence_of, run);
    std::get<Attention>(engine).run(
        {run.input(queries), reinterpret_cast<const float*>(all_keys),
         reinterpret_cast<const float*>(all_values), run.output(), reinterpret_cast<float*>(scores)},
        sequence_of, run);
  };
}

/// Made by `fuse_attention`, which has checked the shapes.
Kernel decomposed_attention(OpContext& op) {
  const auto& given = op.parameters<AttentionParameters>();
  const auto heads_of = [&](const View& operand) {
    View heads = with_four_axes(operand);
    if (given.batch == 1) return heads;
    heads.shape[0] = given.batch;
    heads.shape[1] /= given.batch;
    heads.strides[0] = heads.strides[1] * heads.shape[1];
    return heads;
  };
  AttentionShape shape{heads_of(op.input_view(queries)), heads_of(op.input_view(keys)),
                       heads_of(op.input_view(values))};
  if (given.transposed_keys) shape.keys = permuted(shape.keys, {0, 1, 3, 2});
  shape.scale = given.scale;
  shape.softcap = given.softcap;
  shape.zero_rows = given.replaces_nan ? ZeroRows::not_a_number : ZeroRows::none;
  for (std::size_t index = mask; index < op.input_count(); ++index) {
    AttentionMask& added = shape.masks.emplace_back(mask_over(op, index, shape.scores()));
    added.keep = given.masks[index - mask].keep;
    added.fill = given.masks[index - mask].fill;
  }
  if (op.shapes_only()) return {};

  shape.output = heads_of(op.output());
  const SequenceSpan whole{shape.keys.shape[2], 0};
  return [whole, engine = Attention(op, std::move(shape))](const RunContext& run) {
    engine.run(
        {run.input(queries), run.input(keys), run.input(values), run.output()}, [&](Index) { return whole; },
        run);
  };
}

}  // namespace tilefold::ops
