// ONNX Runtime's GroupQueryAttention: one node that normalises, rotates, caches and attends. The lengths of
// the sequences are read as it runs, so a plan needs only the shape of the cache.
#include <algorithm>
#include <array>

#include "ops/attention/attention_engine.hpp"
#include "ops/attention/contrib.hpp"
#include "ops/attention/kv_buffer.hpp"
#include "ops/attention/rotate_row.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

class GroupQuery {
 public:
  explicit GroupQuery(OpContext& op) {
    require_floats(op, {query, key, value, cosines, sines, bias, sinks, query_gain, key_gain});
    read_heads(op);
    read_lengths(op);
    read_window(op);
    read_rotation(op);
    read_norms(op);
    read_cache(op, 0, "k_quant_type");
    read_cache(op, 1, "v_quant_type");
    read_softmax(op);
    set_outputs(op);
  }

  [[nodiscard]] Kernel kernel(OpContext& op) const {
    return
        [self = *this, engine = Attention(op, shape_), keys = KvBuffer(op, caches_[0]),
         values = KvBuffer(op, caches_[1])](const RunContext& run) { self.run(run, engine, keys, values); };
  }

 private:
  enum Input : std::uint8_t {
    query,
    key,
    value,
    past_key,
    past_value,
    last_positions,
    total_length,
    cosines,
    sines,
    position_ids,
    bias,
    sinks,
    key_scale,
    value_scale,
    query_gain,
    key_gain,
    query_lengths
  };
  static constexpr std::size_t scores_output = 3;

  /// How many tokens one entry of the batch had before this run, and how many of the queries are not padding.
  struct Tokens {
    Index before;
    Index fresh;
  };

  void read_heads(OpContext& op) {
    const Index heads = head_count(op, "num_heads");
    const Index shared = head_count(op, "kv_num_heads");
    require(op.has_input(key) == op.has_input(value), "the key and the value must be given together");
    require_rank(op.input(query), 3, 3);
    const Shape& q = op.input(query).shape;
    const Index all = op.has_input(key) ? heads : heads + 2 * shared;
    require(q[2] > 0 && q[2] % all == 0, "cannot split ", q, " into ", all, " heads");
    batch_ = q[0];
    queries_ = q[1];
    features_ = q[2] / all;
    shape_.queries = heads_from(q, 0, heads, features_);
    for (const std::size_t side : {0U, 1U}) {
      Heads& fresh = caches_[side].fresh;
      if (!op.has_input(key)) {
        fresh = {query,
                 heads_from(q, (heads + static_cast<Index>(side) * shared) * features_, shared, features_)};
        continue;
      }
      // A layer that shares another's cache brings no keys of its own.
      require_rank(op.input(key), 3, 3);
      appends_ = op.input(key).shape[1] > 0 || queries_ == 0;
      const Shape expected{batch_, appends_ ? queries_ : 0, checked_product({shared, features_})};
      require_shape(op.input(key + side), expected);
      fresh = {key + side, heads_from(expected, 0, shared, features_)};
    }
  }

  void read_lengths(const OpContext& op) {
    require(int32_input(op, last_positions).count() == batch_,
            "'seqlens_k' must have an entry for each batch");
    require(int32_input(op, total_length).count() == 1, "'total_sequence_length' must be one number");
    has_query_lengths_ = op.has_input(query_lengths);
    if (has_query_lengths_) require_shape(int32_input(op, query_lengths), {batch_});
    require(op.has_input(past_key) == op.has_input(past_value), "the past needs both keys and values");
    if (!op.has_input(past_key)) return;
    require_rank(op.input(past_key), 4, 4);
    past_rows_ = op.input(past_key).shape[2];
  }

  void read_window(OpContext& op) {
    const bool is_causal = op.flag("causal", true);
    window_ = op.integer("local_window_size", -1);
    require(window_ == -1 || (window_ >= 0 && is_causal),
            "attribute 'local_window_size' must be -1, or a size if it is causal");
    if (is_causal) shape_.window_after = 0;
    if (window_ >= 0) shape_.window_before = window_ - 1;  // the window counts the query's own token
    slides_ = op.flag("sliding_window_cache");
    require(!slides_ || (window_ > 0 && window_ <= past_rows_ && appends_),
            "a sliding cache needs new keys, and a past that has room for a positive 'local_window_size'");
    require(!has_query_lengths_ || (is_causal && appends_),
            "'query_seqlens' needs causal attention and new keys");
  }

  void read_rotation(OpContext& op) {
    interleaved_ = op.flag("rotary_interleaved");
    if (!op.flag("do_rotary")) return;
    require(op.has_input(cosines) && op.has_input(sines), "'do_rotary' needs 'cos_cache' and 'sin_cache'");
    const Value& table = op.input(cosines);
    require_rank(table, 2, 2);
    require_shape(op.input(sines), table.shape);
    table_rows_ = table.shape[0];
    pairs_ = table.shape[1];
    require(pairs_ > 0 && 2 * pairs_ <= features_, "cannot rotate ", 2 * pairs_, " of ", features_,
            " features");
    if (!op.has_input(position_ids)) return;
    const Value& ids = op.input(position_ids);
    require(
        ids.type == DataType::int64 && ids.rank() == 2 && ids.shape[0] == batch_ && ids.shape[1] >= queries_,
        "'position_ids' must hold an int64 for each query, but is ", ids.type, " ", ids.shape);
    id_stride_ = ids.shape[1];
  }

  void read_norms(OpContext& op) {
    normalizes_ = op.has_input(query_gain);
    require(normalizes_ == op.has_input(key_gain),
            "'q_norm_weight' and 'k_norm_weight' must be given together");
    const float epsilon = op.real("qk_norm_epsilon", 1e-6F);
    epsilons_ = {op.real("q_norm_epsilon", epsilon), op.real("k_norm_epsilon", epsilon)};
    if (normalizes_) require_shape(op.input(query_gain), {features_});
    if (normalizes_) require_shape(op.input(key_gain), {features_});
    caches_[0].is_revised = normalizes_ || pairs_ > 0;
  }

  /// `side` is 0 for the keys and 1 for the values.
  void read_cache(OpContext& op, std::size_t side, std::string_view attribute) {
    KvBufferShape& cache = caches_[side];
    const Index shared = cache.fresh.view.shape[1];
    const std::string_view quantization = op.choice(attribute, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    const Index bits = op.integer("kv_cache_bit_width", 0);
    DataType type = DataType::float32;
    if (quantization != "NONE") {
      require(bits == 8 || (bits == 4 && features_ % 2 == 0),
              "attribute 'kv_cache_bit_width' must be 8, or 4 for heads of an even size");
      require(op.has_input(past_key) && op.has_input(key_scale + side),
              "a quantized cache needs a past and scales");
      type = bits == 8 ? DataType::int8 : DataType::uint8;
      cache.bits = static_cast<int>(bits);
      cache.scales = key_scale + side;
      cache.has_many_scales = quantization == "PER_CHANNEL";
      const Index count = cache.has_many_scales ? shared * features_ : 1;
      require(op.float_input(cache.scales).count() == count, "a ", quantization, " cache needs ", count,
              " scale(s)");
    }
    require(cache.bits > 0 || !op.has_input(key_scale + side), "a scale needs attribute '", attribute, "'");
    cache.slides = slides_;
    if (op.has_output(1 + side)) cache.output = 1 + side;
    if (!op.has_input(past_key + side)) return;
    const Value& past = op.input(past_key + side);
    require(past.type == type, "the cache is ", past.type, ", which does not suit the query and '", attribute,
            "'");
    require_shape(past, {batch_, shared, past_rows_, cache.bits == 4 ? features_ / 2 : features_});
    cache.past = {past_key + side, planar_view(past.shape)};
  }

  void read_softmax(OpContext& op) {
    shape_.scale = score_scale(op, features_);
    shape_.softcap = op.real("softcap", 0);
    shape_.zero_rows = ZeroRows::none;
    is_smooth_ = op.integer("smooth_softmax", -1) == 1;
    has_sinks_ = op.has_input(sinks);
    if (has_sinks_) require_shape(op.input(sinks), {shape_.queries.shape[1]});
    if (op.has_input(bias)) shape_.masks = {bias_over(op, bias, shape_.queries.shape)};
    const Index stage = op.integer("qk_output", 0);
    require(stage >= 0 && stage <= 2, "attribute 'qk_output' must be from 0 to 2");
    require(!op.has_output(scores_output) || (stage > 0 && !slides_),
            "the scores need attribute 'qk_output', and a cache that does not slide");
    shape_.output_stage = stage == 1 ? ScoreStage::masked : ScoreStage::softmax;
    shape_.hidden_score = 0;
  }

  void set_outputs(OpContext& op) {
    const Shape output{batch_, queries_, shape_.queries.shape[1] * features_};
    shape_.output = heads_from(output, 0, shape_.queries.shape[1], features_);
    // This comes first, so that later layers have their shapes even if the cache's depends on data.
    op.set_output(DataType::float32, output);
    capacity_ = past_rows_ + (appends_ && !slides_ ? queries_ : 0);
    if (!slides_ && (op.has_output(1) || op.has_output(2) || op.has_output(scores_output))) {
      shape_.output_keys = std::max<Index>(constant_integer(op, total_length), 0);
      capacity_ = std::max(past_rows_, shape_.output_keys);
    }
    for (KvBufferShape& cache : caches_) {
      cache.capacity = capacity_;
      cache.is_revised = cache.is_revised && appends_;
      Shape present = cache.past ? cache.past->view.shape : cache.fresh.view.shape;
      present[2] = capacity_;
      if (cache.output)
        op.set_output(cache.past ? op.input(cache.past->input).type : DataType::float32, present,
                      *cache.output);
    }
    require(op.has_input(past_key) || capacity_ == (appends_ ? queries_ : 0), "'total_sequence_length' is ",
            capacity_, ", but there is no past and the keys are ", caches_[0].fresh.view.shape);
    shape_.keys = caches_[0].view();
    shape_.values = caches_[1].view();
    shape_.check_heads();
    op.set_output(DataType::float32, shape_.scores(), scores_output);
  }

  [[nodiscard]] Tokens tokens_of(const RunContext& run, Index batch) const {
    const Index all = Index{run.input<std::int32_t>(last_positions)[batch]} + 1;
    const Index fresh =
        has_query_lengths_ ? run.input<std::int32_t>(query_lengths)[batch] : std::min(queries_, all);
    return {all - fresh, fresh};
  }

  /// How many of the latest tokens the cache holds. A sliding one drops all but the window when it is full.
  [[nodiscard]] Index resident(Index tokens) const {
    if (!slides_ || tokens <= capacity_) return tokens;
    return tokens - round_up(tokens - capacity_, capacity_ - window_ + 1);
  }

  [[nodiscard]] KvStep step_of(const RunContext& run, Index batch) const {
    const auto [before, fresh] = tokens_of(run, batch);
    if (!appends_) return {before + fresh, 0};
    if (slides_) return {resident(before), fresh, resident(before) + fresh - resident(before + fresh)};
    // Padding is cached too, unless its extent was given.
    return {before, has_query_lengths_ ? fresh : std::min(queries_, capacity_ - before)};
  }

  [[nodiscard]] SequenceSpan sequence_of(const RunContext& run, Index batch) const {
    const auto [before, fresh] = tokens_of(run, batch);
    const Index first = resident(before);
    return {first + fresh, first, has_query_lengths_ ? fresh : queries_, before - first};
  }

  /// The row of the rotary tables. A first prompt counts on from the first id, as ONNX Runtime specifies.
  [[nodiscard]] std::int64_t position_of(const RunContext& run, Index batch, Index row) const {
    if (id_stride_ == 0) return tokens_of(run, batch).before + row;
    const std::int64_t* ids = run.input<std::int64_t>(position_ids);
    const bool is_first_prompt = !has_query_lengths_ && *run.input<std::int32_t>(total_length) == queries_;
    return is_first_prompt ? std::min<std::int64_t>(ids[0], table_rows_) + row
                           : ids[batch * id_stride_ + row];
  }

  void check(const RunContext& run, Index batch) const {
    const std::int64_t all = std::int64_t{run.input<std::int32_t>(last_positions)[batch]} + 1;
    const std::int32_t total = *run.input<std::int32_t>(total_length);
    require(all >= 0 && all <= total && all <= max_size, "'seqlens_k' gives ", all,
            " tokens, but 'total_sequence_length' is ", total);
    if (has_query_lengths_) {
      const std::int32_t fresh = run.input<std::int32_t>(query_lengths)[batch];
      require(fresh >= 0 && fresh <= queries_ && fresh <= all, "'query_seqlens' gives ", fresh, " of ",
              queries_, " queries, in a sequence of ", all);
    }
    const Index past = step_of(run, batch).past;
    require(past <= past_rows_, "'seqlens_k' needs ", past, " tokens of the past, which has ", past_rows_);
    for (const AttentionMask& mask : shape_.masks)
      require(mask.view.shape[3] >= all, "'attention_bias' has ", mask.view.shape[3], " columns for ", all,
              " keys");
    const Index rotated = pairs_ > 0 ? sequence_of(run, batch).queries : 0;
    for (Index row = 0; row < rotated; ++row) {
      const std::int64_t position = position_of(run, batch, row);
      require(position >= 0 && position < table_rows_, "position ", position, " is out of range for ",
              table_rows_, " rows");
    }
  }

  /// `side` is 0 for queries and 1 for keys.
  void normalize_and_rotate(const RunContext& run, std::size_t side, Index batch, Index first,
                            const Block& rows) const {
    const Index count = std::min(rows.rows, sequence_of(run, batch).queries - first);
    for (Index i = 0; i < count; ++i) {
      float* row = rows.data + i * rows.row_stride;
      if (normalizes_)
        run.kernels.normalize({false, epsilons_[side], run.input(query_gain + side)}, row, row, features_);
      if (pairs_ == 0) continue;
      const Index entry = static_cast<Index>(position_of(run, batch, first + i)) * pairs_;
      rotate_row(run.input(cosines) + entry, run.input(sines) + entry, pairs_, interleaved_, row);
    }
  }

  void run(const RunContext& run, const Attention& engine, const KvBuffer& keys,
           const KvBuffer& values) const {
    for (Index batch = 0; batch < batch_; ++batch) check(run, batch);
    const auto reviser = [&](std::size_t side) {
      return [this, &run, side](Index batch, Index /*head*/, Index first, const Block& rows) {
        normalize_and_rotate(run, side, batch, first, rows);
      };
    };
    const auto revise_queries = reviser(0), revise_keys = reviser(1);
    const auto step = [&](Index batch) { return step_of(run, batch); };
    AttentionArgs args{run.input(query), keys.update({step, revise_keys}, run), values.update({step}, run),
                       run.output(), optional_output(run, scores_output)};
    if (normalizes_ || pairs_ > 0) args.revise_queries = revise_queries;
    // A smooth softmax adds 1 to its denominator, as a sink of 0 does.
    if (has_sinks_ || is_smooth_) args.sinks = has_sinks_ ? run.input(sinks) : zero_row;
    args.sink_step = has_sinks_ ? 1 : 0;
    engine.run(args, [&](Index batch) { return sequence_of(run, batch); }, run);
  }

  AttentionShape shape_{};
  std::array<KvBufferShape, 2> caches_{};
  Index batch_ = 0;
  Index queries_ = 0;
  Index features_ = 0;
  Index past_rows_ = 0;
  Index capacity_ = 0;
  Index window_ = -1;
  Index pairs_ = 0;  ///< 0 if nothing is rotated
  Index table_rows_ = 0;
  Index id_stride_ = 0;  ///< 0 if there are no position ids
  std::array<float, 2> epsilons_{};
  bool appends_ = true;
  bool slides_ = false;
  bool has_query_lengths_ = false;
  bool interleaved_ = false;
  bool normalizes_ = false;
  bool has_sinks_ = false;
  bool is_smooth_ = false;
};

}  // namespace

Kernel group_query_attention(OpContext& op) {
  const GroupQuery layer(op);
  return op.shapes_only() ? Kernel() : layer.kernel(op);
}

}  // namespace tilefold::ops
