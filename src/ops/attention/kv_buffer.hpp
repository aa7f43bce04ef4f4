// The KV cache of ONNX Runtime's operators: a buffer in which each entry of the batch has its own length.
#pragma once

#include <optional>

#include "ops/attention/heads.hpp"
#include "ops/engines/staging.hpp"

namespace tilefold::ops {

/// The keys, or the values. Their inputs are planar.
struct KvBufferShape {
  Heads fresh;
  std::optional<Heads> past{};
  /// The output that takes the cache, if any, from this element on, and how many rows each head has there.
  std::optional<std::size_t> output{};
  Index output_offset = 0;
  Index capacity = 0;
  bool is_revised = false;  ///< whether the fresh rows change on their way in
  bool slides = false;      ///< whether the output drops rows that this step still needs
  bool has_beams = false;   ///< whether rows of the past are read from other entries of the batch
  /// A quantized cache has 8 or 4 bits, and an input with one scale or one for each feature of each head.
  int bits = 0;
  std::size_t scales = 0;
  bool has_many_scales = false;

  /// Whether attention reads a copy in scratch memory, or the fresh rows where they lie. Otherwise it reads
  /// the output.
  [[nodiscard]] bool is_staged() const {
    return bits > 0 || slides || has_beams || (!output && (past || is_revised));
  }
  [[nodiscard]] bool is_borrowed() const { return !output && !is_staged(); }
  /// What attention reads.
  [[nodiscard]] View view() const;
};

/// What one run does to one entry of the batch.
struct KvStep {
  Index past;               ///< rows to take from the past
  Index added;              ///< fresh rows to put after them
  Index dropped = 0;        ///< how many of the first rows the output leaves out
  bool keeps_rest = false;  ///< whether the output's further rows are the past's, or zeros
};

struct KvBufferArgs {
  FunctionRef<KvStep(Index batch)> step_of;
  std::optional<ReviseRows> revise{};
  /// With beams, the entry of the batch that holds a row of this one's past.
  std::optional<FunctionRef<Index(Index batch, Index row)>> holder_of{};
};

class KvBuffer {
 public:
  KvBuffer(OpContext& op, KvBufferShape shape);

  /// Writes the output, and returns the first element of `KvBufferShape::view`. The steps must fit.
  [[nodiscard]] const float* update(const KvBufferArgs& args, const RunContext& run) const;

 private:
  /// One head of one entry of the batch.
  struct Line {
    const KvBufferArgs& args;
    const RunContext& run;
    Index batch;
    Index head;
    KvStep step;
  };

  void update(const Line& line) const;
  void copy_past(const Line& line, Index batch, Range rows, float* to) const;
  void append(const Line& line, float* to) const;
  void store(const Line& line, const float* rows) const;
  [[nodiscard]] MatrixView scales_of(const Line& line) const;
  [[nodiscard]] Index index_of(const Line& line) const { return line.batch * heads_ + line.head; }

  KvBufferShape shape_;
  Index heads_;
  Index width_;
  Index staged_size_;  ///< of each head
  Scratch<float> stage_;
};

}  // namespace tilefold::ops
