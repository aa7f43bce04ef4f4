// Small decoders that extend their key-value caches in each of the ways that exporters write.
#pragma once

#include "support/builder.hpp"

namespace tilefold::test {

enum class CacheKind : std::uint8_t { group_query, packed_group_query, standard, concat };

/// What makes a decoder depend on its caches' length, beyond a causal mask.
enum class Quirk : std::uint8_t {
  none,
  positions_from_shape,
  distance_bias,
  scale_from_length,
  sees_ahead,
  cache_read_again,
  slides
};

struct DecoderShape {
  CacheKind kind = CacheKind::group_query;
  Index batch = 1;
  Index heads = 4;
  Index shared_heads = 2;
  Index features = 16;
  int window = -1;
  bool has_extras = false;  ///< a soft cap, and for GroupQueryAttention sinks, norms and interleaved rotation
  Quirk quirk = Quirk::none;
  DataType cache_type = DataType::float32;  ///< float16 is for `concat`
};

/// Two layers. It takes [batch, positions, heads * features], and gives the same.
class Decoder {
 public:
  static constexpr Index longest = 400;

  explicit Decoder(const DecoderShape& shape);

  /// With its caches and its mask bound.
  [[nodiscard]] LoadOptions bindings() const { return bindings_; }
  [[nodiscard]] Result<Model> load(const LoadOptions& options) const;
  [[nodiscard]] Model model() const { return checked(load(bindings_)); }
  [[nodiscard]] const Name& output() const { return output_; }

  Tensor text(Index positions);
  /// The oracle: the whole text at once, with no state, on the unoptimised operators.
  [[nodiscard]] Tensor expected(const Tensor& text) const;

 private:
  Name project(const Name& x, Index heads);
  Name split_heads(const Name& x, Index heads);
  Name length_of(const Name& x, Index axis);
  Name additive_mask(const Name& x, const Name& past);
  Name repeated(const Name& heads);
  Name layer(const Name& x, const Name& mask, const Names& past, const Names& present);
  Name group_query(const Name& x, const Name& mask, const Names& past, const Names& present);
  Name decomposed(const Name& x, const Names& past, const Names& present);

  DecoderShape shape_;
  Builder net_{23};
  LoadOptions bindings_;
  Name output_;
  std::string file_;
};

/// Positions `begin` to `end` of [batch, positions, features].
Tensor positions_of(const Tensor& text, Index begin, Index end);

}  // namespace tilefold::test
