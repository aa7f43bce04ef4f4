// Products with weights of 4 or 8 bits, which are expanded in registers.
#pragma once

#include <cstdint>

#include "microkernels/templates/epilogue.hpp"

namespace tilefold::kernels {

template <class S>
concept LooksUp = requires { S::template look_up<0>(nullptr, nullptr); };

/// For an ISA that cannot permute by a vector of indices.
template <class S>
TILEFOLD_INLINE Vec<S> look_up_lanes(const std::uint32_t* words, int shift, const float* table) {
  float numbers[S::max_lanes];
  for (Index i = 0; i < S::lanes(); ++i) numbers[i] = table[words[i] >> shift & 15U];
  return S::load(numbers);
}

template <class S, int Bits, int MostRows, bool Coded>
class LowBit {
 public:
  static void multiply(const LowBitBlock& block) {
    const Index width = vectors * S::lanes();
    for (Index column = 0; column < block.n; column += width) {
      const Index columns = lesser(width, block.n - column);
      for (Index row = 0; row < block.m; row += MostRows) tile_of<MostRows>(block, row, column, columns);
      activate_outputs<S>(block.epilogue.activation, column,
                          {block.c + column, block.c_stride, block.m, columns});
    }
  }

  static void expand(const LowBitMatrix& b, Index first_row, Index first_column, const Block& y) {
    const Index width = vectors * S::lanes();
    for (Index j = 0; j < y.columns; j += S::lanes()) {
      const Index column = first_column + j;
      const std::uint32_t* from =
          b.words + (column / width * b.groups + first_row / b.group) * group_words(b) + column % width;
      for (Index row = 0; row < y.rows; row += b.group, from += group_words(b)) {
        expand_group(b, from, y.data + row * y.row_stride + j, y.row_stride, lesser(b.group, y.rows - row),
                     IndicesTo<fields>{});
      }
    }
  }

 private:
  static constexpr int fields = 32 / Bits;
  static constexpr int vectors = low_bit_vectors;

  /// Masks a field without shifting it down; `low_bit_factor` undoes the resulting scale. The top field is
  /// shifted, because the conversion to float would read its highest bit as a sign.
  template <int Field>
  TILEFOLD_INLINE static Vec<S> field(const LowBitMatrix& b, const std::uint32_t* words) {
    constexpr std::uint32_t ones = (1U << Bits) - 1;
    if constexpr (Coded && LooksUp<S>) {
      return S::template look_up<Bits * Field>(words, b.codebook);
    } else if constexpr (Coded) {
      return look_up_lanes<S>(words, Bits * Field, b.codebook);
    } else if constexpr (Field == fields - 1) {
      return S::template masked_bits<32 - Bits, ones>(words);
    } else {
      return S::template masked_bits<0, (ones << Bits * Field)>(words);
    }
  }

  TILEFOLD_INLINE static Index header_words(const LowBitMatrix& b) {
    return (b.has_zero_points ? 2 : 1) * vectors * S::lanes();
  }
  TILEFOLD_INLINE static Index group_words(const LowBitMatrix& b) {
    return header_words(b) + b.group / fields * vectors * S::lanes();
  }
  TILEFOLD_INLINE static Vec<S> scales(const std::uint32_t* header) {
    return S::load(reinterpret_cast<const float*>(header));
  }
  TILEFOLD_INLINE static Vec<S> zero_points(const LowBitMatrix& b, const std::uint32_t* header) {
    return b.has_zero_points ? scales(header + vectors * S::lanes()) : S::broadcast(1 << (Bits - 1));
  }

  template <int... F>
  TILEFOLD_INLINE static void expand_group(const LowBitMatrix& b, const std::uint32_t* header, float* to,
                                           Index stride, Index rows, Indices<F...> /*fields*/) {
    constexpr float factors[] = {low_bit_factor(Bits, F)...};
    const Vec<S> scale = scales(header);
    const Vec<S> offset = S::sub(S::broadcast(0), zero_points(b, header));
    const std::uint32_t* words = header + header_words(b);
    for (; rows > 0; rows -= fields, words += vectors * S::lanes(), to += fields * stride) {
      ((F < rows ? S::store(to + F * stride,
                            S::mul(Coded ? field<F>(b, words)
                                         : S::fma(field<F>(b, words), S::broadcast(factors[F]), offset),
                                   scale))
                 : void()),
       ...);
    }
  }

  template <int Rows>
  TILEFOLD_INLINE static void tile_of(const LowBitBlock& block, Index row, Index column, Index columns) {
    if constexpr (Rows > 1) {
      if (block.m - row < Rows) return tile_of<Rows - 1>(block, row, column, columns);
    }
    float totals[Rows * vectors * S::max_lanes];
    sum_tile(block, row, column, totals, IndicesTo<Rows * vectors>{});
    finish_tile(block, row, column, {totals, vectors * S::lanes(), Rows, columns});
  }

  /// Sum I is row I / vectors, vector I % vectors. Each group is summed in registers, then scaled and added
  /// to `totals`.
  template <int... I>
  [[gnu::noinline]] static void sum_tile(const LowBitBlock& block, Index row, Index column, float* totals,
                                         Indices<I...> all) {
    const LowBitMatrix b = block.b;
    const Index lanes = S::lanes();
    const std::uint32_t* header = b.words + column / (vectors * lanes) * b.groups * group_words(b);
    const float* a = block.a + row * b.groups * b.group;
    const float* negated_sums = Coded ? nullptr : block.negated_sums + row * b.groups;
    (S::store(totals + I * lanes, S::broadcast(0)), ...);
    for (Index g = 0; g < b.groups; ++g, header += group_words(b), a += b.group) {
      prefetch_ahead(header, header_words(b));
      sum_group(b, header, a, totals, all,
                Coded ? S::broadcast(0)
                      : S::mul(S::broadcast(negated_sums[I / vectors * b.groups + g]),
                               zero_points(b, header + I % vectors * lanes))...);
    }
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void sum_group(const LowBitMatrix& b, const std::uint32_t* header, const float* a,
                                        float* totals, Indices<I...> all, Sums... sums) {
    const Index lanes = S::lanes();
    const std::uint32_t* words = header + header_words(b);
    for (const float* end = a + b.group; a != end; a += fields, words += vectors * lanes) {
      prefetch_ahead(words, vectors * lanes);
      add_fields<0>(b, a, b.groups * b.group, words, all, sums...);
    }
    (S::store(totals + I * lanes,
              S::fma(sums, scales(header + I % vectors * lanes), S::load(totals + I * lanes))),
     ...);
  }

  template <int Field, int... I, class... Sums>
  TILEFOLD_INLINE static void add_fields(const LowBitMatrix& b, const float* a, Index a_stride,
                                         const std::uint32_t* words, Indices<I...> all, Sums&... sums) {
    ((sums = accumulate<S>(S::broadcast(a[I / vectors * a_stride + Field]),
                           field<Field>(b, words + I % vectors * S::lanes()), sums)),
     ...);
    if constexpr (Field + 1 < fields) add_fields<Field + 1>(b, a, a_stride, words, all, sums...);
  }

  TILEFOLD_INLINE static void prefetch_ahead(const std::uint32_t* words, Index count) {
    constexpr Index distance = 1024;
    TILEFOLD_UNROLL
    for (Index i = 0; i < count; i += floats_per_line)
      prefetch(address_of(reinterpret_cast<const float*>(words), distance + i));
  }

  [[gnu::noinline]] static void finish_tile(const LowBitBlock& block, Index row, Index column,
                                            const Block& totals) {
    for_each_vector<S>(totals.columns, [&](Index j, auto lanes) TILEFOLD_INLINE_LAMBDA {
      for (Index i = 0; i < totals.rows; ++i) {
        store_pixels<S>(block.epilogue, row + i, column + j, 1, block.c, block.c_stride, lanes, Indices<0>{},
                        S::add(S::load(totals.data + i * totals.row_stride + j),
                               load_bias<S>(block.epilogue, column + j, lanes)));
      }
    });
  }
};

/// `Sums` is the float GEMM's count of accumulators. A third of those registers hold words and masks here.
template <class S, int Bits, int Sums, bool Coded = false>
LowBitKernels make_low_bit_kernels() {
  // Looking up lane by lane takes much code, of which each further row would need a copy.
  constexpr int rows = Coded && !LooksUp<S> ? 1 : greater(1, Sums * 2 / 3 / low_bit_vectors);
  using Kernels = LowBit<S, Bits, rows, Coded>;
  return {&Kernels::multiply, &Kernels::expand};
}

}  // namespace tilefold::kernels
