// Products of int8 activations with low-bit weights.
#pragma once

#include "microkernels/block_dots.hpp"
#include "microkernels/templates/epilogue.hpp"

namespace tilefold::kernels {

struct QuantizedGroup {
  float scale;
  std::int32_t sum;
};

/// A group whose numbers are all smaller is scaled as if this were among them, so its scale has an inverse.
inline constexpr float least_group_peak = 0x1p-119F;

template <class D, int Rows>
void quantize_strips(const float* a, Index m, Index k, const BlockDotMatrix& b, std::int8_t* to) {
  const Index group = b.group;
  const Index groups = b.groups;
  const std::int32_t factor = b.has_zero_points ? -1 : -b.zero_point;
  for (Index first = 0; first < m; first += Rows) {
    const Index stride = lesser(Rows, m - first) * dot_step;
    const Index group_bytes = (1 + group / dot_step) * stride;
    for (Index row = 0; row < stride; row += dot_step, a += k) {
      std::int8_t* out = to + row;
      for (Index p = 0; p < k; p += group, out += group_bytes) {
        const Index count = lesser(group, k - p);
        std::int8_t levels[longest_dot_group];
        QuantizedGroup quantized;
        if (count == longest_dot_group) [[likely]] {
          quantized = D::quantize(a + p, out + stride, stride);
        } else {
          float padded[longest_dot_group]{};
          for (Index i = 0; i < count; ++i) padded[i] = a[p + i];
          quantized = D::quantize(padded, levels, dot_step);
          for (Index i = 0; i < group / dot_step; ++i)
            __builtin_memcpy(out + (i + 1) * stride, levels + i * dot_step, dot_step);
        }
        const DotGroupHeader header{quantized.sum * factor, quantized.scale};
        __builtin_memcpy(out, &header, sizeof header);
      }
    }
    to += groups * group_bytes;
  }
}

template <class D, int Bits, int MostRows>
class BlockDots {
 public:
  static void multiply(const BlockDotProduct& product) {
    const Index row_bytes = product.b.groups * (product.b.group + dot_step);
    const std::byte* panel = product.b.panels;
    for (Index column = 0; column < product.n; column += width(), panel += product.b.panel_bytes) {
      for (Index first = 0; first < product.m; first += MostRows) {
        const Index rows = lesser(MostRows, product.m - first);
        alignas(line_bytes) float totals[MostRows * 2 * S::max_lanes];
        sum_strip<MostRows>(product.b, panel, product.a + first * row_bytes, rows * dot_step, rows, totals);
        finish(product, panel, first, column, {totals, width(), rows, lesser(width(), product.n - column)});
      }
    }
  }

 private:
  using S = typename D::Floats;
  using Sum = typename D::Sum;

  TILEFOLD_INLINE static Index width() { return 2 * S::lanes(); }

  template <int Rows>
  TILEFOLD_INLINE static void sum_strip(const BlockDotMatrix& b, const std::byte* panel, const std::int8_t* a,
                                        Index stride, Index rows, float* totals) {
    for (; rows >= Rows; rows -= Rows, a += Rows * dot_step, totals += Rows * width())
      sum_tile(b, panel, a, stride, totals, IndicesTo<2 * Rows>{});
    if constexpr (Rows > 1) sum_strip<(Rows > 4 ? 4 : 1)>(b, panel, a, stride, rows, totals);
  }

  /// Sum I is row I / 2, vector I % 2.
  template <int... I>
  [[gnu::noinline]] static void sum_tile(const BlockDotMatrix& matrix, const std::byte* levels,
                                         const std::int8_t* a, Index stride, float* totals,
                                         Indices<I...> all) {
    const BlockDotMatrix b = matrix;
    (S::store(totals + I * S::lanes(), S::broadcast(0)), ...);
    levels += width() * sizeof(float);
    const std::byte* header = nullptr;
    for (Index g = 0, left = 0; g < b.groups; ++g, --left) {
      if (left == 0) {
        left = b.groups_per_block;
        header = levels;
        levels += width() * (b.has_zero_points ? 3 : 2);
        prefetch_ahead(header, width() * 3);
      }
      sum_group(b, header, levels, a, stride, totals, all, D::broadcast(correction(a, I / 2))...);
    }
  }

  TILEFOLD_INLINE static std::int32_t correction(const std::int8_t* a, int row) {
    return load_word<std::int32_t>(a + row * dot_step);
  }

  template <int... I, class... Sums>
  TILEFOLD_INLINE static void sum_group(const BlockDotMatrix& b, const std::byte* header,
                                        const std::byte*& levels, const std::int8_t*& a, Index stride,
                                        float* totals, Indices<I...> /*all*/, Sums... sums) {
    const Index lanes = S::lanes();
    if (b.has_zero_points) {
      const Sum left = D::load_zero_points(header + 2 * width());
      const Sum right = D::load_zero_points(header + 2 * width() + lanes);
      ((sums = D::multiply(sums, I % 2 == 0 ? left : right)), ...);
    }
    const std::int8_t* const a_header = a;
    a += stride;
    const std::byte* const end = levels + b.group / dot_step * Bits * width();
    do {
      prefetch_ahead(levels, Bits * width());
      const auto left = D::load(levels);
      const auto right = D::load(levels + 4 * lanes);
      if constexpr (Bits == 4) {
        add_products(a, D::low_halves(left), D::low_halves(right), sums...);
        add_products(a + 4, D::high_halves(left), D::high_halves(right), sums...);
      } else {
        add_products(a, left, right, sums...);
        add_products(a + 4, D::load(levels + 8 * lanes), D::load(levels + 12 * lanes), sums...);
      }
      a += stride;
      levels += Bits * width();
    } while (levels != end);
    const auto* scales = reinterpret_cast<const Half*>(header);
    add_scaled(a_header, S::load_halves(scales), S::load_halves(scales + lanes), totals, sums...);
  }

  template <class Levels, class... Sums>
  TILEFOLD_INLINE static void add_products(const std::int8_t* a, Levels left, Levels right, Sum& left_sum,
                                           Sum& right_sum, Sums&... others) {
    const auto four = D::broadcast(load_word<std::int32_t>(a));
    left_sum = D::dot(left_sum, left, four);
    right_sum = D::dot(right_sum, right, four);
    if constexpr (sizeof...(others) > 0) add_products(a + dot_step, left, right, others...);
  }

  template <class... Sums>
  TILEFOLD_INLINE static void add_scaled(const std::int8_t* a_header, Vec<S> left, Vec<S> right,
                                         float* totals, Sum left_sum, Sum right_sum, Sums... others) {
    const Vec<S> scale = S::broadcast(load_word<float>(a_header + offsetof(DotGroupHeader, scale)));
    S::store(totals, S::fma(D::to_floats(left_sum), S::mul(scale, left), S::load(totals)));
    totals += S::lanes();
    S::store(totals, S::fma(D::to_floats(right_sum), S::mul(scale, right), S::load(totals)));
    if constexpr (sizeof...(others) > 0)
      add_scaled(a_header + dot_step, left, right, totals + S::lanes(), others...);
  }

  TILEFOLD_INLINE static void prefetch_ahead(const std::byte* from, Index bytes) {
    constexpr Index distance = 4096;
    TILEFOLD_UNROLL
    for (Index i = 0; i < bytes; i += line_bytes) prefetch(address_of(from, distance + i));
  }

  TILEFOLD_INLINE static void finish(const BlockDotProduct& product, const std::byte* panel, Index row,
                                     Index column, const Block& totals) {
    const Epilogue epilogue = product.epilogue;
    float* const c = product.c;
    const Index c_stride = product.c_stride;
    for_each_vector<S>(totals.columns, [&](Index j, auto lanes) TILEFOLD_INLINE_LAMBDA {
      const Vec<S> factor = S::load(reinterpret_cast<const float*>(panel) + j);
      const Vec<S> bias = load_bias<S>(epilogue, column + j, lanes);
      for (Index i = 0; i < totals.rows; ++i) {
        store_pixels<S>(epilogue, row + i, column + j, 1, c, c_stride, lanes, Indices<0>{},
                        S::fma(S::load(totals.data + i * totals.row_stride + j), factor, bias));
      }
    });
  }
};

template <class D, int Rows>
const BlockDotKernels* make_block_dots() {
#ifdef TILEFOLD_WITHOUT_LOW_BIT
  return nullptr;
#else
  static constexpr BlockDotKernels kernels{D::Floats::lanes(),
                                           false,
                                           Rows,
                                           &quantize_strips<D, Rows>,
                                           &BlockDots<D, 4, Rows>::multiply,
                                           &BlockDots<D, 8, Rows>::multiply};
  return &kernels;
#endif
}

}  // namespace tilefold::kernels
