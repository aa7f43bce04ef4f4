#pragma once

#include "ops/attention/attention_shape.hpp"
#include "ops/engines/staging.hpp"

namespace tilefold {

/// ONNX's Attention for the types that the engine cannot take. It is a plain loop in float64.
class Float64Attention {
 public:
  /// The keys, the output and the scores have the type of the queries.
  Float64Attention(OpContext& op, AttentionShape shape, DataType query_type, DataType value_type);

  /// The last two may be null.
  struct Args {
    const std::byte* queries;
    const std::byte* keys;
    const std::byte* values;
    std::byte* output;
    std::byte* scores;
  };
  void run(const Args& args, SequenceOf sequence_of, const RunContext& context) const;

 private:
  void run_query(const Args& args, const RunContext& context, int worker, Index row, Range visible) const;

  AttentionShape shape_;
  DataType query_type_;
  DataType value_type_;
  /// The length of each of a worker's three rows.
  Index width_;
  Scratch<double> rows_;
};

}  // namespace tilefold
