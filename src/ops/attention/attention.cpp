#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/attention/attention_engine.hpp"
#include "ops/attention/heads.hpp"
#include "ops/attention/kv_cache.hpp"
#include "ops/environment.hpp"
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

Shape scores_shape(const AttentionShape& shape) {
  return {shape.queries.shape[0], shape.queries.shape[1], shape.queries.shape[2], shape.keys.shape[2]};
}

void check_heads(const AttentionShape& shape) {
  const Shape& q = shape.queries.shape;
  const Shape& k = shape.keys.shape;
  const Shape& v = shape.values.shape;
  require(k[0] == q[0] && k[1] > 0 && q[1] % k[1] == 0 && k[3] == q[3] &&
              std::equal(k.begin(), k.end() - 1, v.begin()),
          "queries ", q, ", keys ", k, " and values ", v, " do not suit each other");
}

AttentionMask mask_over(const OpContext& op, std::size_t index, const Shape& scores) {
  const bool is_boolean = op.input(index).type == DataType::boolean;
  const Value& value = is_boolean ? op.input(index) : op.float_input(index);
  require(broadcast_shape(value.shape, scores) == scores, "the mask ", value.shape, " does not broadcast to ",
          scores);
  return {index,
          {scores, broadcast_strides(value, scores)},
          is_boolean,
          true,
          -std::numeric_limits<float>::infinity()};
}

Index window_size(OpContext& op, std::string_view name) {
  const Index size = op.opset() >= 25 ? op.integer(name, -1) : -1;
  require(size >= -1, "attribute ", quote(name), " must not be below -1");
  return size == -1 ? max_size : size;
}

void read_options(OpContext& op, AttentionShape& shape) {
  shape.scale = op.real("scale", 1 / std::sqrt(static_cast<float>(shape.queries.shape[3])));
  shape.softcap = op.real("softcap", 0);
  shape.window_before = window_size(op, "left_window_size");
  shape.window_after = window_size(op, "right_window_size");
  if (op.flag("is_causal")) shape.window_after = 0;
  const Index stage = op.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "attribute 'qk_matmul_output_mode' must be from 0 to 3");
  shape.output_stage = static_cast<ScoreStage>(stage);
  op.ignore("softmax_precision");

  Shape scores = scores_shape(shape);
  op.set_output(DataType::float32, scores, scores_output);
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

}  // namespace

Kernel attention(OpContext& op) {
  const std::size_t rank = op.float_input(queries).rank();
  require(op.float_input(keys).rank() == rank && op.float_input(values).rank() == rank,
          "Q, K and V differ in their numbers of axes");
  require(op.has_input(past_keys) == op.has_input(past_values), "the past needs both keys and values");
  const Index heads = op.integer("q_num_heads", 0);
  const Index shared_heads = op.integer("kv_num_heads", 0);
  KvCache key_cache(op, keys, past_keys, split_heads(op.input_view(keys), shared_heads));
  KvCache value_cache(op, values, past_values, split_heads(op.input_view(values), shared_heads));
  AttentionShape shape{split_heads(op.input_view(queries), heads), key_cache.view(), value_cache.view()};
  check_heads(shape);
  if (op.has_input(past_keys)) shape.first_position = op.input(past_keys).shape[2];
  read_options(op, shape);
  const Shape q = shape.queries.shape;
  const Index features = shape.values.shape[3];
  op.set_output(DataType::float32, rank == 4 ? Shape{q[0], q[1], q[2], features}
                                             : Shape{q[0], q[2], checked_product({q[1], features})});
  if (rank == 4) op.traits.output_order = heads_within_positions();
  if (op.shapes_only()) return {};

  if (op.has_output(0)) shape.output = split_heads(op.output(), q[1]);
  const Index key_count = shape.keys.shape[2];
  const Attention engine(*op.environment().backend().kernels, std::move(shape));
  op.info = engine.info();
  key_cache.prepare(op.info);
  value_cache.prepare(op.info);
  const Index length_step = op.has_input(lengths) ? op.input(lengths).strides[0] : 0;
  const auto is_wanted = [&](std::size_t index) {
    return op.has_output(index) && op.output(index).count() > 0;
  };
  return [=, has_work = is_wanted(0) || is_wanted(scores_output),
          has_lengths = op.has_input(lengths)](const RunContext& run) {
    AttentionArgs args{run.input(queries), key_cache.update(run), value_cache.update(run), run.output()};
    if (run.outputs.size() > scores_output) args.scores = run.output(scores_output);
    if (has_lengths) args.lengths = run.input<std::int64_t>(lengths);
    args.length_step = length_step;
    for (Index batch = 0; has_lengths && batch < q[0]; ++batch) {
      const std::int64_t length = args.lengths[batch * length_step];
      require(length >= 0 && length <= key_count, "a length of ", length, " does not suit ", key_count,
              " keys");
    }
    if (has_work) engine.run(args, run);
  };
}

/// Made by `fuse_attention`, which has checked the shapes.
Kernel decomposed_attention(OpContext& op) {
  const auto& given = op.parameters<AttentionParameters>();
  AttentionShape shape{with_four_axes(op.input_view(queries)), with_four_axes(op.input_view(keys)),
                       with_four_axes(op.input_view(values))};
  if (given.transposed_keys) shape.keys = permuted(shape.keys, {0, 1, 3, 2});
  shape.scale = given.scale;
  shape.softcap = given.softcap;
  shape.zero_rows = given.replaces_nan ? ZeroRows::not_a_number : ZeroRows::none;
  for (std::size_t index = mask; index < op.input_count(); ++index) {
    AttentionMask& added = shape.masks.emplace_back(mask_over(op, index, scores_shape(shape)));
    added.keep = given.masks[index - mask].keep;
    added.fill = given.masks[index - mask].fill;
  }
  if (op.shapes_only()) return {};

  shape.output = with_four_axes(op.output());
  const Attention engine(*op.environment().backend().kernels, std::move(shape));
  op.info = engine.info();
  return [=](const RunContext& run) {
    engine.run({run.input(queries), run.input(keys), run.input(values), run.output()}, run);
  };
}

}  // namespace tilefold::ops
