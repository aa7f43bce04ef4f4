// ONNX Runtime's EmbedLayerNormalization, which sums a token's rows of two or three tables and normalises the
// sum. Its quantized twin dequantizes only the rows that it reads.
#include <algorithm>
#include <array>

#include "ops/attention/contrib.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

class Embedding {
 public:
  Embedding(OpContext& op, bool is_quantized)
      : has_segments_(op.has_input(segment_ids)),
        has_mask_(op.has_input(mask)),
        has_position_ids_(!is_quantized && op.has_input(position_ids)),
        epsilon_(op.real("epsilon", 1e-12F)) {
    if (!is_quantized) require_floats(op, {words, positions, segments, gain, shift});
    require(!has_segments_ || op.has_input(segments), "the segments' ids need their table");
    require_rank(int32_input(op, word_ids), 2, 2);
    require_rank(op.input(words), 2, 2);
    const Shape& tokens = op.input(word_ids).shape;
    batch_ = tokens[0];
    length_ = tokens[1];
    width_ = op.input(words).shape[1];
    type_ = op.input(words).type;
    if (has_segments_) require_shape(int32_input(op, segment_ids), tokens);
    if (has_mask_) require_shape(int32_input(op, mask), tokens);
    if (has_position_ids_) {
      position_count_ = int32_input(op, position_ids).count();
      if (op.input(position_ids).shape != Shape{1, length_}) require_shape(op.input(position_ids), tokens);
    }
    for (std::size_t table = words; table <= shift; ++table) {
      if (table == segments && !has_segments_) continue;
      const Value& input = op.input(table);
      if (table < gain) require_rank(input, 2, 2);
      if (table < gain) table_rows_[table - words] = input.shape[0];
      require_shape(input, table < gain ? Shape{input.shape[0], width_} : Shape{width_});
      if (is_quantized) check_quantization(op, table);
    }
    op.set_output(DataType::float32, {batch_, length_, width_});
    op.set_output(DataType::int32, {batch_}, lengths_output);
    if (is_quantized) return;
    op.set_output(DataType::float32, {batch_, length_, width_}, sum_output);
    op.ignore("mask_index_type");  // it tells shape inference whether there is such an output
  }

  [[nodiscard]] Kernel kernel(OpContext& op) const {
    return
        [self = *this, rows = Scratch<float>(op, 3 * width_)](const RunContext& run) { self.run(run, rows); };
  }

 private:
  enum Input : std::uint8_t {
    word_ids,
    segment_ids,
    words,
    positions,
    segments,
    gain,
    shift,
    mask,
    position_ids
  };
  /// How far a quantized input's scale and zero point come after it.
  static constexpr std::size_t to_scale = 6;
  static constexpr std::size_t to_zero = 11;
  static constexpr std::size_t lengths_output = 1;
  static constexpr std::size_t sum_output = 2;

  void check_quantization(const OpContext& op, std::size_t table) const {
    require((type_ == DataType::int8 || type_ == DataType::uint8) && op.input(table).type == type_ &&
                scalar_input(op, table + to_zero).type == type_,
            "the tables, the gain, the shift and their zero points must all be int8, or all uint8");
    require(scalar_input(op, table + to_scale).type == DataType::float32, "the scales must be float32");
  }

  [[nodiscard]] Index id_of(const RunContext& run, std::size_t table, Index token) const {
    if (table != positions) return run.input<std::int32_t>(table == words ? word_ids : segment_ids)[token];
    return has_position_ids_ ? run.input<std::int32_t>(position_ids)[token % position_count_]
                             : token % length_;
  }

  template <class Level>
  void dequantize(const RunContext& run, std::size_t table, Index row, float* to) const {
    const Level* levels = run.input<Level>(table) + row * width_;
    const Level zero = *run.input<Level>(table + to_zero);
    const float scale = *run.input(table + to_scale);
    for (Index i = 0; i < width_; ++i) to[i] = static_cast<float>(levels[i] - zero) * scale;
  }

  /// A quantized row is put in `spare`.
  const float* row_of(const RunContext& run, std::size_t table, Index row, float* spare) const {
    if (type_ == DataType::float32) return run.input(table) + row * width_;
    type_ == DataType::int8 ? dequantize<std::int8_t>(run, table, row, spare)
                            : dequantize<std::uint8_t>(run, table, row, spare);
    return spare;
  }

  void embed(const RunContext& run, Range tokens, float* spare) const {
    const RowNormalization how{true, epsilon_, row_of(run, gain, 0, spare + width_),
                               row_of(run, shift, 0, spare + 2 * width_)};
    float* outputs = run.output();
    float* sums = optional_output(run, sum_output);
    for (Index token = tokens.begin; token < tokens.end; ++token) {
      const auto row = [&](std::size_t table, float* to) {
        return row_of(run, table, id_of(run, table, token), to);
      };
      const Block sum{(sums != nullptr ? sums : outputs) + token * width_, 0, 1, width_};
      run.kernels.binary(BinaryOp::add, {row(words, sum.data)}, {row(positions, spare)}, sum);
      if (has_segments_) run.kernels.binary(BinaryOp::add, {sum.data}, {row(segments, spare)}, sum);
      if (outputs != nullptr) run.kernels.normalize(how, sum.data, outputs + token * width_, width_);
    }
  }

  void run(const RunContext& run, const Scratch<float>& rows) const {
    const Index tokens = batch_ * length_;
    for (std::size_t table = words; table <= (has_segments_ ? segments : positions); ++table) {
      const Index count = table_rows_[table - words];
      for (Index token = 0; token < tokens; ++token) {
        const Index id = id_of(run, table, token);
        require(id >= 0 && id < count, "id ", id, " is out of range for a table of ", count, " rows");
      }
    }
    if (width_ > 0 && (run.output() != nullptr || optional_output(run, sum_output) != nullptr)) {
      run.workers.parallel_for(tokens, 100 + static_cast<double>(width_),
                               [&](Range share, int worker) { embed(run, share, rows.data(run, worker)); });
    }
    for (Index batch = 0; optional_output(run, lengths_output) != nullptr && batch < batch_; ++batch) {
      const std::int32_t* flags = has_mask_ ? run.input<std::int32_t>(mask) + batch * length_ : nullptr;
      run.output<std::int32_t>(lengths_output)[batch] =
          has_mask_ ? static_cast<std::int32_t>(std::count(flags, flags + length_, 1)) : 0;
    }
  }

  bool has_segments_;
  bool has_mask_;
  bool has_position_ids_;
  float epsilon_;
  DataType type_ = DataType::undefined;
  Index batch_ = 0;
  Index length_ = 0;
  Index width_ = 0;
  Index position_count_ = 0;
  std::array<Index, 3> table_rows_{};
};

}  // namespace

Kernel embed_layer_normalization(OpContext& op) { return Embedding(op, false).kernel(op); }
Kernel quantized_embed_layer_norm(OpContext& op) { return Embedding(op, true).kernel(op); }

}  // namespace tilefold::ops
