// ONNX Runtime's MultiHeadAttention, and what is left of its Attention and QAttention after their
// projections.
#include <array>
#include <limits>

#include "gemm/copy.hpp"
#include "ops/attention/attention_engine.hpp"
#include "ops/attention/contrib.hpp"
#include "ops/attention/kv_buffer.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {
namespace {

using OptionalInput = std::optional<std::size_t>;

OptionalInput given_input(const OpContext& op, std::size_t index) {
  return op.has_input(index) ? OptionalInput(index) : std::nullopt;
}

/// Where an operator has each operand. The queries are in input 0.
struct MultiHeadOperands {
  View queries{};
  std::array<KvBufferShape, 2> caches{};  ///< the keys and the values
  /// Added to the queries, and then to the keys and values that are revised.
  OptionalInput projection_bias{};
  OptionalInput padding{};
  OptionalInput score_bias{};
  /// If given, the past is a buffer of fixed size, of which this many rows are in use.
  OptionalInput past_length{};
  OptionalInput beams{};
};

class MultiHead {
 public:
  /// Sets the first output and the scores. The caches' outputs are the caller's to set.
  MultiHead(OpContext& op, MultiHeadOperands operands) : in_(std::move(operands)) {
    read_caches(op);
    shape_ = {in_.queries, in_.caches[0].view(), in_.caches[1].view()};
    shape_.check_heads();
    const Shape& q = in_.queries.shape;
    const Shape output{q[0], q[2], checked_product({q[1], shape_.values.shape[3]})};
    shape_.output = heads_from(output, 0, q[1], shape_.values.shape[3]);
    op.set_output(DataType::float32, output);
    if (in_.projection_bias) require_shape(op.input(*in_.projection_bias), {2 * q[1] * q[3] + output[2]});
    read_softmax(op);
    if (in_.beams) read_beams(op);
    if (in_.past_length && op.has_output(scores_output))
      shape_.output_keys = std::max<Index>(constant_integer(op, *in_.past_length), 0) + fresh_rows();
    op.set_output(DataType::float32, shape_.scores(), scores_output);
  }

  [[nodiscard]] Shape present_shape(std::size_t side) const {
    Shape shape = in_.caches[side].fresh.view.shape;
    shape[2] = in_.caches[side].capacity;
    return shape;
  }

  [[nodiscard]] Kernel kernel(OpContext& op) const {
    if (op.shapes_only()) return {};
    return [self = *this, engine = Attention(op, shape_), keys = KvBuffer(op, in_.caches[0]),
            values = KvBuffer(op, in_.caches[1])](const RunContext& run) {
      self.run(run, engine, keys, values);
    };
  }

 private:
  static constexpr std::size_t scores_output = 3;

  [[nodiscard]] Index fresh_rows() const { return in_.caches[0].fresh.view.shape[2]; }

  void read_caches(const OpContext& op) {
    if (const std::optional<Heads>& past = in_.caches[0].past) past_rows_ = past->view.shape[2];
    require(in_.caches[1].fresh.view.shape[2] == fresh_rows(), "the keys and the values differ in length");
    if (in_.past_length)
      require(int32_input(op, *in_.past_length).count() == 1, "'past_sequence_length' must be one number");
    for (KvBufferShape& cache : in_.caches) {
      Shape expected = cache.fresh.view.shape;
      expected[2] = past_rows_;
      if (cache.past)
        require(cache.past->view.shape == expected, "the past ", cache.past->view.shape, " must be ",
                expected);
      cache.capacity = past_rows_ + (in_.past_length ? 0 : fresh_rows());
      cache.has_beams = in_.beams.has_value();
    }
  }

  void read_softmax(OpContext& op) {
    shape_.scale = score_scale(op, in_.queries.shape[3]);
    shape_.zero_rows = ZeroRows::none;
    if (op.flag("unidirectional")) shape_.window_after = 0;
    // As in ONNX Runtime. It shows only where there are more new keys than queries.
    shape_.last_query_sees_all = true;
    // A query whose keys are all padding must not give NaN, which the next layer would spread.
    const float fill = std::max(op.real("mask_filter_value", -10000), std::numeric_limits<float>::lowest());
    if (in_.padding) shape_.masks.push_back(padding_over(op, *in_.padding, shape_.scores(), fill));
    if (in_.score_bias) shape_.masks.push_back(bias_over(op, *in_.score_bias, shape_.scores()));
    if (!in_.past_length) check_masks(shape_.keys.shape[2], shape_.keys.shape[2]);
    shape_.output_stage = ScoreStage::masked;
    shape_.hidden_score = std::numeric_limits<float>::lowest();
  }

  void check_masks(Index keys, Index most) const {
    for (const AttentionMask& mask : shape_.masks) {
      const Index columns = mask.view.shape[3];
      require(columns >= keys && columns <= most, "a mask or bias has ", columns, " columns for ", keys,
              " keys");
    }
  }

  void read_beams(const OpContext& op) {
    const Value& beams = int32_input(op, *in_.beams);
    require(in_.past_length.has_value(), "'cache_indirection' needs a past and 'past_sequence_length'");
    require_rank(beams, 3, 3);
    beam_width_ = beams.shape[1];
    require(beams.shape[0] * beam_width_ == in_.queries.shape[0] && beams.shape[2] == past_rows_,
            "'cache_indirection' ", beams.shape, " does not suit the past ", in_.caches[0].past->view.shape);
  }

  /// Returns the length of the past.
  [[nodiscard]] Index check(const RunContext& run) const {
    if (!in_.past_length) return past_rows_;
    const std::int32_t past = *run.input<std::int32_t>(*in_.past_length);
    require(past >= 0 && past <= past_rows_ - fresh_rows(), "cannot write ", fresh_rows(), " positions at ",
            past, " in a cache of ", past_rows_);
    check_masks(past + fresh_rows(), past_rows_);
    for (Index i = 0; in_.beams && i < in_.queries.shape[0] * past; ++i) {
      const std::int32_t beam = run.input<std::int32_t>(*in_.beams)[i / past * past_rows_ + i % past];
      require(beam >= 0 && beam < beam_width_, "beam ", beam, " is out of range for ", beam_width_, " beams");
    }
    return past;
  }

  void run(const RunContext& run, const Attention& engine, const KvBuffer& keys,
           const KvBuffer& values) const {
    const Index past = check(run);
    const Index hidden = in_.queries.shape[1] * in_.queries.shape[3];
    const auto bias_adder = [&](Index first) {
      return [this, &run, first](Index /*batch*/, Index head, Index /*first_row*/, const Block& rows) {
        const float* bias = run.input(*in_.projection_bias) + first + head * rows.columns;
        run.kernels.binary(BinaryOp::add, view_of(rows), {bias, 0, 1}, rows);
      };
    };
    const auto bias_queries = bias_adder(0), bias_keys = bias_adder(hidden),
               bias_values = bias_adder(2 * hidden);
    const auto step = [&](Index) { return KvStep{past, fresh_rows(), 0, true}; };
    const auto holder = [&](Index batch, Index row) {
      return batch - batch % beam_width_ + run.input<std::int32_t>(*in_.beams)[batch * past_rows_ + row];
    };
    AttentionArgs args{run.input(0), keys.update({step, bias_keys, holder}, run),
                       values.update({step, bias_values, holder}, run), run.output(),
                       optional_output(run, scores_output)};
    if (in_.projection_bias) args.revise_queries = bias_queries;
    engine.run(args, [&](Index) { return SequenceSpan{past + fresh_rows(), past}; }, run);
  }

  MultiHeadOperands in_;
  AttentionShape shape_{};
  Index past_rows_ = 0;
  Index beam_width_ = 1;
};

/// One of the `parts` in an input of [batch, positions, heads, parts, features].
Heads packed_heads(const OpContext& op, std::size_t index, Index part, Index parts) {
  const View all = planar_view(op.input(index).shape);
  require(all.rank() == 5 && all.shape[3] == parts, "input ", quote(op.input(index).name), " is ", all.shape,
          ", but must have 5 axes and hold ", parts, " parts where the inputs after it are omitted");
  return {index,
          {{all.shape[0], all.shape[2], all.shape[1], all.shape[4]},
           {all.strides[0], all.strides[2], all.strides[1], 1},
           part * all.shape[4]}};
}

}  // namespace

Kernel multi_head_attention(OpContext& op) {
  enum : std::uint8_t {
    query,
    key,
    value,
    bias,
    padding,
    score_bias,
    past_key,
    past_value,
    past_length,
    beams
  };
  require_floats(op, {query, key, value, bias, score_bias, past_key, past_value});
  require(op.has_input(past_key) == op.has_input(past_value), "the past needs both keys and values");
  require(op.has_input(key) || !op.has_input(value), "the value needs a key");
  const Index heads = head_count(op, "num_heads");
  const auto split = [&](std::size_t index) {
    return Heads{index, split_heads(planar_view(op.input(index).shape), heads)};
  };
  MultiHeadOperands in{.projection_bias = given_input(op, bias),
                       .padding = given_input(op, padding),
                       .score_bias = given_input(op, score_bias)};
  if (op.has_input(key)) require_rank(op.input(query), 3, 3);
  in.queries = (op.has_input(key) ? split(query) : packed_heads(op, query, 0, 3)).view;
  // Cross-attention is given the beams too, but all of them have the same keys.
  if (op.has_input(past_key)) in.past_length = given_input(op, past_length);
  if (op.has_input(past_key)) in.beams = given_input(op, beams);
  for (const std::size_t side : {0U, 1U}) {
    KvBufferShape& cache = in.caches[side];
    const auto part = static_cast<Index>(side);
    cache.fresh = op.has_input(value) ? split(key + side)
                  : op.has_input(key) ? packed_heads(op, key, part, 2)
                                      : packed_heads(op, query, 1 + part, 3);
    require(in.queries.shape[1] == heads && cache.fresh.view.shape[1] == heads, "the inputs must have ",
            heads, " heads");
    // Keys and values with four axes were cached by an earlier run, which added their bias.
    cache.is_revised = op.has_input(bias) && op.input(cache.fresh.input).rank() != 4;
    if (op.has_output(1 + side)) cache.output = 1 + side;
    if (!op.has_input(past_key)) continue;
    require_rank(op.input(past_key + side), 4, 4);
    cache.past = {past_key + side, planar_view(op.input(past_key + side).shape)};
  }
  const MultiHead layer(op, std::move(in));
  for (const std::size_t side : {0U, 1U})
    op.set_output(DataType::float32, layer.present_shape(side), 1 + side);
  return layer.kernel(op);
}

/// Made by `unfuse_attention`.
Kernel self_attention(OpContext& op) {
  using namespace self_attention_input;
  require_floats(op, {projected, past, score_bias});
  require(op.output_count() <= 2, "it has too many outputs");
  require(!op.flag("do_rotary"), ErrorCode::unsupported, "attribute 'do_rotary' is not supported");
  op.ignore("rotary_embedding_dim");
  const Shape& x = op.input(projected).shape;
  require(x.size() == 3 && op.input(weight_shape).count() == 2,
          "the input must have 3 axes, and the weights 2");
  require(!op.has_input(bias_shape) || op.constant_integers(bias_shape) == Shape{x[2]}, "the bias must have ",
          x[2], " elements");
  const Index heads = head_count(op, "num_heads");
  const Shape sizes = op.integers("qkv_hidden_sizes").value_or(Shape(3, x[2] / 3));
  require(sizes.size() == 3 && sizes[0] == sizes[1] && 2 * sizes[0] + sizes[2] == x[2] &&
              std::ranges::all_of(sizes, [&](Index size) { return size > 0 && size % heads == 0; }),
          "cannot split ", x[2], " columns into queries, keys and values of ", heads, " heads");
  require(sizes[0] == sizes[2] || !(op.has_input(past) || op.has_output(1)),
          "a cache needs keys and values of one size");
  const bool is_buffer = op.flag("past_present_share_buffer") && op.has_input(past);
  require(is_buffer == op.has_input(past_length),
          "'past_sequence_length' and 'past_present_share_buffer' need each other, and a past");

  MultiHeadOperands in{.queries = heads_from(x, 0, heads, sizes[0] / heads),
                       .padding = given_input(op, padding),
                       .score_bias = given_input(op, score_bias),
                       .past_length = given_input(op, past_length)};
  // A mask of one column moves all of a query's scores alike, which changes nothing.
  if (in.padding && (op.input(padding).shape == Shape{x[0], 1} || op.input(padding).shape == Shape{1, 1}))
    in.padding.reset();
  // The past and the present hold the keys and then the values.
  Shape cached{x[0], heads, 0, sizes[0] / heads};
  if (op.has_input(past)) {
    const Shape& both = op.input(past).shape;
    require(both.size() == 5 && both[0] == 2, "the past must have 5 axes, of which the first is 2, but is ",
            both);
    cached.assign(both.begin() + 1, both.end());
  }
  const Index rows = cached[2] + (is_buffer ? 0 : x[1]);
  for (const std::size_t side : {0U, 1U}) {
    KvBufferShape& cache = in.caches[side];
    const auto part = static_cast<Index>(side);
    cache.fresh = {projected, heads_from(x, (1 + part) * sizes[0], heads, sizes[1 + side] / heads)};
    if (op.has_input(past))
      cache.past = {past, {cached, planar_view(cached).strides, part * checked_product(cached)}};
    if (op.has_output(1)) cache.output = 1;
    cache.output_offset = checked_product({part, x[0], rows, sizes[0]});
  }
  const MultiHead layer(op, std::move(in));
  op.set_output(DataType::float32, {2, x[0], heads, rows, sizes[0] / heads}, 1);
  return layer.kernel(op);
}

}  // namespace tilefold::ops
