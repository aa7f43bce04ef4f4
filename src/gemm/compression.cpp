// The loops here run along a row of a strip, so that the compiler vectorises them across its columns.
#include "gemm/compression.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/compiler.hpp"
#include "core/error.hpp"
#include "core/float16.hpp"
#include "core/ranges.hpp"
#include "gemm/copy.hpp"
#include "gemm/low_bit_gemm.hpp"
#include "gemm/narrow_floats.hpp"

namespace tilefold {
namespace {

constexpr Index integer_block = 32;
constexpr Index strip_width = 64;
constexpr float least_scale = 0x1p-126F;

template <class T>
using StripRow = std::array<T, strip_width>;

/// The nearest float that has 11 significant bits, as a float16 has.
float with_half_precision(float number) {
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(number) + 0x1000U) & ~0x1fffU);
}

/// The magnitude of E3M2 that is nearest to `magnitude / factor`, which is from 0 to 28. Floats near the
/// shifter are as far apart as those magnitudes are.
float round_to_e3m2(float magnitude, float factor) {
  const float inverse = 1 / factor;
  const float shifter = std::max(magnitude, 0.25F * factor) * (inverse * 0x1p21F);
  return (magnitude * inverse + shifter) - shifter;
}

/// The code of such a magnitude. Adding 0.25 to a subnormal gives the number whose code is 4 more.
std::uint32_t e3m2_code(float magnitude) {
  const std::uint32_t is_subnormal =
      std::bit_cast<std::int32_t>(magnitude) < std::bit_cast<std::int32_t>(0.25F) ? ~0U : 0U;
  const float normal = magnitude + std::bit_cast<float>(is_subnormal & std::bit_cast<std::uint32_t>(0.25F));
  return (std::bit_cast<std::uint32_t>(normal) >> 21U) - ((127 - 3) << 2U) - (is_subnormal & 4U);
}

/// The bytes of each buffer in which a matrix is rounded, before it is packed.
struct Staging {
  Staging(const LowBitWeights& to, Index k, Index n)
      : width(round_up(n, strip_width)),
        depth(round_up(k, to.block)),
        levels(static_cast<std::size_t>(checked_product({depth * to.bits / 8, width}))),
        scales(static_cast<std::size_t>(depth / to.block * width) * sizeof(float)),
        fractions(to.has_fractions ? static_cast<std::size_t>(depth / narrow_slab * width) * 2 : 0),
        strip(static_cast<std::size_t>(to.block) * sizeof(StripRow<float>)) {}

  [[nodiscard]] std::size_t bytes() const { return levels + scales + fractions + strip; }

  Index width;  ///< n in whole strips
  Index depth;  ///< k in whole blocks
  std::size_t levels;
  std::size_t scales;
  std::size_t fractions;
  std::size_t strip;
};

/// Rounds a matrix a strip at a time: one block of rows, in a few columns.
class Compressor {
 public:
  /// Makes room for the levels and scales that `to` describes, and points it at them.
  Compressor(LowBitWeights& to, Index k, Index n, const Staging& staging)
      : to_(to),
        k_(k),
        n_(n),
        width_(staging.width),
        depth_(staging.depth),
        levels_(staging.levels),
        scales_(staging.scales),
        fractions_(staging.fractions),
        strip_(staging.strip) {
    // Integers are packed a column at a time, and floats a row at a time.
    to.levels = {levels_.data<std::uint8_t>(), width_, 1};
    if (to.kind == Levels::integers) to.levels = {levels_.data<std::uint8_t>(), 1, depth_};
    to.scales = {scales_.data<float>(), width_, 1};
    to.fractions = {fractions_.data<std::uint8_t>(), width_, 1};
  }

  void compress(const KernelTable& kernels, const Weights& from, Index row_stride, Index column_stride) {
    for_each_block({0, k_}, to_.block, [&](Range rows) {
      for_each_block({0, n_}, strip_width, [&](Range columns) {
        const Block strip{strip_.data<float>(), strip_width, rows.size(), columns.size()};
        if (strip.rows * strip.columns < to_.block * strip_width) std::memset(strip.data, 0, strip_.size());
        const Index first = rows.begin * row_stride + columns.begin * column_stride;
        if (from.type == DataType::float32) {
          copy_block(kernels, {from.elements() + first, row_stride, column_stride}, strip);
        } else {
          widen(from.type, {from.elements<Half>() + first, row_stride, column_stride}, strip);
        }
        float* const scales = scales_.data<float>() + rows.begin / to_.block * width_ + columns.begin;
        if (to_.kind == Levels::integers) to_integers(rows.begin, columns.begin, scales);
        if (to_.kind == Levels::float16) to_float16(kernels, rows.begin, columns.begin, scales);
        if (to_.kind == Levels::e3m2) to_fp6(rows.begin, columns.begin, scales);
      });
    });
  }

 private:
  static void widen(DataType type, HalfMatrixView from, const Block& to) {
    for (Index p = 0; p < to.rows; ++p) {
      for (Index j = 0; j < to.columns; ++j)
        to.data[p * to.row_stride + j] = widened(*submatrix(from, p, j).data, type);
    }
  }

  [[nodiscard]] float* row(Index p) const { return strip_.data<float>() + p * strip_width; }

  /// Each column's weight of the greatest magnitude, with its sign.
  [[nodiscard]] StripRow<float> peaks() const {
    // With the sign rotated to the lowest bit, integers compare as magnitudes do, and NaN is the greatest.
    StripRow<std::uint32_t> keys{};
    for (Index p = 0; p < to_.block; ++p) {
      for (std::size_t j = 0; j < strip_width; ++j)
        keys[j] = std::max(keys[j], std::rotl(std::bit_cast<std::uint32_t>(row(p)[j]), 1));
    }
    StripRow<float> peaks;
    for (std::size_t j = 0; j < strip_width; ++j) {
      peaks[j] = std::bit_cast<float>(std::rotr(keys[j], 1));
      if (!std::isfinite(peaks[j])) fail("its weights cannot be compressed, as one is ", peaks[j]);
    }
    return peaks;
  }

  /// The peak takes the lowest level. In 4 bits that is -8, which has no opposite.
  void to_integers(Index first_row, Index column, float* scales) const {
    const int bits = to_.bits;
    const std::int32_t middle = 1 << (bits - 1);
    const float lowest = bits == 4 ? -8 : -127;
    StripRow<float> inverses = peaks();
    for (std::size_t j = 0; j < strip_width; ++j) {
      scales[j] = with_half_precision(inverses[j] / lowest);
      inverses[j] = std::abs(scales[j]) >= least_scale ? 1 / scales[j] : 0;
    }
    const float offset = static_cast<float>(middle) + 0.5F;
    const auto highest = static_cast<float>(2 * middle - 1);
    for (Index p = 0; p < to_.block;) {
      std::uint8_t* const first =
          levels_.data<std::uint8_t>() + (column * depth_ + first_row + p) / (8 / bits);
      StripRow<std::uint32_t> words{};
      for (int shift = 0; shift < 32; shift += bits, ++p) {
        for (std::size_t j = 0; j < strip_width; ++j) {
          const auto level = static_cast<std::int32_t>(std::min(row(p)[j] * inverses[j] + offset, highest));
          words[j] |= static_cast<std::uint32_t>(level) << shift;
        }
      }
      const auto column_bytes = static_cast<std::size_t>(depth_ * bits / 8);
      for (std::size_t j = 0; j < strip_width; ++j)
        std::memcpy(first + j * column_bytes, &words[j], sizeof words[j]);
    }
  }

  /// A power of two takes the peak near the top of float16's range, so that no weight overflows.
  void to_float16(const KernelTable& kernels, Index first_row, Index column, float* scales) const {
    StripRow<float> inverses = peaks();
    for (std::size_t j = 0; j < strip_width; ++j) {
      const auto power = std::bit_cast<float>(std::bit_cast<std::uint32_t>(inverses[j]) & 0x7f80'0000U);
      scales[j] = std::max(power * 0x1p-14F, least_scale);
      inverses[j] = 1 / scales[j];
    }
    scale_block(kernels, {inverses.data(), 0, 1}, {row(0), strip_width, to_.block, strip_width});
    for (Index p = 0; p < to_.block; ++p) {
      auto* const to = levels_.data<std::uint16_t>() + (first_row + p) * width_ + column;
      for (Index j = 0; j < strip_width; ++j) to[j] = Float16<10>(row(p)[j]).bits;
    }
  }

  void to_fp6(Index first_row, Index column, float* scales) const {
    constexpr float largest_e3m2 = 28;
    StripRow<float> inverses = peaks();
    for (std::size_t j = 0; j < strip_width; ++j) {
      scales[j] = std::max(std::abs(inverses[j]) / largest_e3m2, least_scale);
      inverses[j] = 1 / scales[j];
    }
    for (Index p = 0; p < to_.block; p += fp6_block) {
      StripRow<float> magnitudes[fp6_block];
      for (Index i = 0; i < fp6_block; ++i) {
        for (std::size_t j = 0; j < strip_width; ++j)
          magnitudes[i][j] = std::abs(row(p + i)[j] * inverses[j]);
      }
      const StripRow<std::int32_t> best = best_fractions(magnitudes);

      auto* const fields = fractions_.data<std::uint16_t>() + (first_row + p) / narrow_slab * width_ + column;
      const auto shift = static_cast<int>(p % narrow_slab / fp6_block * 4);
      if (shift == 0) std::fill_n(fields, strip_width, 0);
      for (std::size_t j = 0; j < strip_width; ++j) fields[j] |= static_cast<std::uint16_t>(best[j] << shift);
      for (Index i = 0; i < fp6_block; ++i) {
        StripRow<std::uint8_t> codes;
        for (std::size_t j = 0; j < strip_width; ++j) {
          const float level = round_to_e3m2(magnitudes[i][j], 1 + static_cast<float>(best[j]) / 16);
          const std::uint32_t sign = std::bit_cast<std::uint32_t>(row(p + i)[j]) >> 31U;
          codes[j] = static_cast<std::uint8_t>(sign << 5U | e3m2_code(level));
        }
        copy_to(codes, levels_.data<std::uint8_t>() + (first_row + p + i) * width_ + column);
      }
    }
  }

  /// For each column, the fraction that leaves the least squared error.
  static StripRow<std::int32_t> best_fractions(const StripRow<float> (&magnitudes)[fp6_block]) {
    // An error carries its fraction in its lowest bits, so that one comparison finds both.
    StripRow<float> least;
    least.fill(INFINITY);
    for (std::int32_t fraction = 0; fraction < 16; ++fraction) {
      const float factor = 1 + static_cast<float>(fraction) / 16;
      const float inverse = 1 / factor;
      for (std::size_t j = 0; j < strip_width; ++j) {
        float squares = 0x1p-60F;  // never a denormal, which would be flushed
        TILEFOLD_UNROLL_BY(4)
        for (const StripRow<float>& some : magnitudes) {
          const float error = round_to_e3m2(some[j], factor) - some[j] * inverse;
          squares += error * error;
        }
        const auto error = std::bit_cast<std::int32_t>(squares * (factor * factor));
        least[j] = std::min(least[j], std::bit_cast<float>((error & ~15) | fraction));
      }
    }
    auto fractions = std::bit_cast<StripRow<std::int32_t>>(least);
    for (std::int32_t& fraction : fractions) fraction &= 15;
    return fractions;
  }

  const LowBitWeights& to_;
  Index k_;
  Index n_;
  Index width_;
  Index depth_;
  Buffer levels_;
  Buffer scales_;
  Buffer fractions_;
  Buffer strip_;
};

LowBitWeights description_of(WeightFormat format, Index k) {
  const Index long_block = LowBitGemm::float_group(k);
  if (format == WeightFormat::float16) return {.bits = 16, .block = long_block, .kind = Levels::float16};
  if (format == WeightFormat::fp6)
    return {.bits = 8, .block = long_block, .kind = Levels::e3m2, .has_fractions = true};
  const int bits = format == WeightFormat::int4 ? 4 : 8;
  return {.bits = bits, .block = integer_block, .zero_point = 1 << (bits - 1), .has_half_scales = true};
}

}  // namespace

TILEFOLD_COLD LowBitProduct make_compressed_product(const KernelTable& kernels, GemmShape shape,
                                                    const Weights& b, Index row_stride, Index column_stride,
                                                    float factor, WeightFormat format, bool allows_int8) {
  static constexpr float one = 1;
  const bool is_exact =
      b.type != DataType::float32 && (format == WeightFormat::stored || format == WeightFormat::float16);
  LowBitWeights weights = description_of(format, shape.k);
  if (is_exact) {
    weights = {.bits = 16,
               .block = shape.k,
               .levels = {b.elements<std::uint8_t>(), row_stride, column_stride},
               .scales = {&one, 0, 0},
               .kind = b.type == DataType::float16 ? Levels::float16 : Levels::bfloat16};
  }
  weights.factor = factor;
  std::optional<Compressor> compressor;
  const std::string origin =
      concat(is_exact ? "kept" : "compressed", " from strides ", row_stride, " ", column_stride);
  const std::size_t counted = b.cache != nullptr ? b.cache->counted_bytes() : 0;
  LowBitProduct product = make_low_bit_product(kernels, shape, weights, allows_int8, b, origin, [&] {
    if (is_exact) return;
    compressor.emplace(weights, shape.k, shape.n, Staging(weights, shape.k, shape.n));
    compressor->compress(kernels, b, row_stride, column_stride);
  });
  // The count rises only where a plan is being measured, and this form would have to be made.
  if (!is_exact && b.cache != nullptr && b.cache->counted_bytes() > counted)
    b.cache->count_staging(Staging(weights, shape.k, shape.n).bytes());
  return product;
}

}  // namespace tilefold
