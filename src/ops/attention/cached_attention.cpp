// The operator that `cache_attention` makes. It has checked the shapes.
#include "ops/attention/cache_engine.hpp"
#include "ops/attention/heads.hpp"

namespace tilefold::ops {
namespace {

/// `count` heads of an operand, from head `first` on.
View heads_of(const View& operand, Index first, Index count, Index features) {
  View heads = split_heads(operand, operand.shape[2] / features);
  heads.shape[1] = count;
  heads.offset = first * heads.strides[1];
  return heads;
}

}  // namespace

Kernel cached_attention(OpContext& op) {
  if (op.shapes_only()) return {};
  const auto& layer = op.parameters<CachedAttentionParameters>();
  const Index shared = layer.keys[1];
  const Index first_key = layer.is_packed ? layer.heads : 0;
  const Index first_value = layer.is_packed ? first_key + shared : 0;
  CacheEngine::Operands operands{
      heads_of(op.input_view(cached_input::queries), 0, layer.heads, layer.keys[3]),
      heads_of(op.input_view(cached_input::keys), first_key, shared, layer.keys[3]),
      heads_of(op.input_view(cached_input::values), first_value, shared, layer.values[3]),
      heads_of(op.output(), 0, layer.heads, layer.values[3])};
  op.info.algorithm = concat(layer.format.type, " cache");
  return [engine = CacheEngine(op, layer, std::move(operands))](const RunContext& run) { engine.run(run); };
}

}  // namespace tilefold::ops
