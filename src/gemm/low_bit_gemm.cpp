#include "gemm/low_bit_gemm.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/error.hpp"
#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"
#include "gemm/driver.hpp"
#include "gemm/long_sums.hpp"

namespace tilefold {
namespace {

/// With more rows, expanding each weight once pays for storing it.
constexpr Index most_rows_in_registers = 16;

LowBitMatrix low_bit_layout(Index k, const LowBitWeights& b) {
  // A group's sum cancels against its zero point's, so a longer one would lose more digits.
  constexpr Index longest_group = 128;
  if (b.codebook != nullptr) {
    const Index group = std::gcd(std::gcd(b.block, k), longest_group);
    return {.group = group, .groups = k / group, .codebook = b.codebook};
  }
  const Index group = b.block >= k ? even_block(k, longest_group, 8) : std::gcd(b.block, longest_group);
  const bool is_centred = b.zero_points.data == nullptr && b.real_zero_points.data == nullptr &&
                          unsigned_zero_point(b, 0, 0) == static_cast<float>(1 << (packed_bits(b) - 1));
  return {.group = group, .groups = ceil_div(k, group), .has_zero_points = !is_centred};
}

/// Prepares one row of A as `LowBitBlock` describes.
template <int Bits>
void spread_over_fields(const float* a, Index k, const LowBitMatrix& b, float* to, float* negated_sums) {
  constexpr auto factors = []<std::size_t... I>(std::index_sequence<I...>) {
    return std::array{low_bit_factor(Bits, int{I} % (32 / Bits))...};
  }(std::make_index_sequence<8>{});
  std::fill(std::copy_n(a, k, to), to + b.groups * b.group, 0.0F);
  for (Index g = 0; g < b.groups; ++g) {
    float sums[8]{};
    for (const float* end = to + b.group; to != end; to += 8) {
      for (std::size_t i = 0; i < 8; ++i) {
        sums[i] += to[i];
        to[i] *= factors[i];
      }
    }
    negated_sums[g] = -std::accumulate(sums, sums + 8, 0.0F);
  }
}

}  // namespace

LowBitGemm::LowBitGemm(const KernelTable& kernels, GemmShape shape, const LowBitWeights& b,
                       const Weights& shared, const std::string& origin, FunctionRef<void()> check)
    : m_(shape.m),
      bits_(packed_bits(b)),
      b_(low_bit_layout(shape.k, b)),
      panels_(kernels, shape.k, shape.n, b_.group) {
  const std::string form =
      concat(b.bits, "-bit ", Shape{shape.k, shape.n, b.block, b_.group, b.levels.row_stride, kernels.lanes},
             " times ", std::bit_cast<std::uint32_t>(b.factor), " ", origin);
  const Index bytes =
      checked_product({ceil_div(shape.n, panel_width()), panel_words(), sizeof(std::uint32_t)});
  packed_ = shared.packed(form, static_cast<std::size_t>(bytes), [&](const Buffer& to) {
    check();
    pack(b, shared.scale, to.data<std::uint32_t>());
  });
  b_.words = packed_->data<std::uint32_t>();
}

Index LowBitGemm::panel_words() const {
  return checked_product({b_.groups, (b_.has_zero_points ? 2 : 1) + b_.group * bits_ / 32, panel_width()});
}

const LowBitKernels& LowBitGemm::kernels() const {
  if (b_.codebook != nullptr) return panels_.kernels().coded;
  return bits_ == 4 ? panels_.kernels().four_bit : panels_.kernels().eight_bit;
}

/// The float GEMM is also the one that keeps a deep sum accurate.
bool LowBitGemm::expands_blocks() const {
  return (m_ > most_rows_in_registers && panels_.k() > 0) || is_deep(panels_.k());
}

void LowBitGemm::pack(const LowBitWeights& from, std::span<const float> scale, std::uint32_t* to) const {
  for_each_block({0, panels_.n()}, panel_width(), [&](Range panel) {
    const auto add_row = [&](const auto& value_at) {
      for (Index column = panel.begin; column < panel.begin + panel_width(); ++column, ++to) {
        const auto value = column < panel.end ? value_at(column) : 0;
        std::memcpy(to, &value, sizeof *to);
      }
    };
    for (Index first = 0; first < panels_.k(); first += b_.group) {
      const Index block = first / from.block;
      add_row([&](Index column) {
        const float factor = from.factor * (scale.empty() ? 1 : scale[static_cast<std::size_t>(column)]);
        return scale_at(from, first, column, panels_.k()) * factor;
      });
      if (b_.has_zero_points) add_row([&](Index column) { return unsigned_zero_point(from, block, column); });
      for (Index row = first; row < first + b_.group; row += 32 / bits_)
        add_row([&](Index column) { return word_of_levels(from, row, column, panels_.k()); });
    }
  });
}

void LowBitGemm::run(const float* a, float* c, const Epilogue& epilogue, const Workers& workers) const {
  if (m_ == 0 || panels_.n() == 0) return;
  const LowBitBlock whole{.b = b_, .c = c, .c_stride = panels_.n(), .epilogue = epilogue};
  const Index unit = expands_blocks() ? panels_.tile().nr : panel_width();
  const double cycles = panels_.cycles(m_);
  const Grid grid(m_, panels_.n(), unit, workers.worth_using(cycles));
  grid.run(workers, cycles, [&](Range rows, Range columns, int worker) {
    if (expands_blocks()) {
      multiply_by_blocks(a, whole, rows, columns, workers.scratch(worker));
    } else {
      multiply_in_registers(a, whole, rows, columns, workers.scratch(worker));
    }
  });
}

void LowBitGemm::multiply_in_registers(const float* a, LowBitBlock block, Range rows, Range columns,
                                       float* scratch) const {
  block.m = rows.size();
  block.n = columns.size();
  block.a = a + rows.begin * panels_.k();
  if (b_.codebook == nullptr) {
    const Index depth = b_.groups * b_.group;
    float* const sums = scratch + rows.size() * depth;
    const auto spread = bits_ == 4 ? spread_over_fields<4> : spread_over_fields<8>;
    for (Index i = 0; i < rows.size(); ++i)
      spread(block.a + i * panels_.k(), panels_.k(), b_, scratch + i * depth, sums + i * b_.groups);
    block.a = scratch;
    block.negated_sums = sums;
  }
  block.b.words += columns.begin / panel_width() * panel_words();
  block.c += rows.begin * block.c_stride + columns.begin;
  block.epilogue = shifted(block.epilogue, rows.begin, columns.begin);
  kernels().multiply(block);
}

void LowBitGemm::multiply_by_blocks(const float* a, const LowBitBlock& whole, Range rows, Range columns,
                                    float* scratch) const {
  const auto expand = [&](Range depth, Range column_block, float* to) {
    for_each_block(column_block, panels_.tile().nr, [&](Range panel) {
      const Index width = round_up(panel.size(), panels_.kernels().lanes);
      kernels().expand(b_, depth.begin, panel.begin, {to, width, depth.size(), width});
      to += width * depth.size();
    });
  };
  const PackBlock pack_b = expand;
  const Product product{.panels = &panels_,
                        .pack_b = &pack_b,
                        .b_scratch = scratch,
                        .c = whole.c,
                        .c_stride = whole.c_stride,
                        .epilogue = whole.epilogue};
  multiply(product, rows, columns, [&](Range row_block, Range depth, GemmBlock& block) {
    block.a = a + row_block.begin * panels_.k() + depth.begin;
    block.a_stride = panels_.k();
  });
}

std::string LowBitGemm::algorithm() const {
  return concat(bits_, "-bit weights", expands_blocks() ? ", expanded by blocks" : "");
}

std::size_t LowBitGemm::workspace_bytes() const {
  const Index floats = expands_blocks() ? block_scratch_size(panels_, panels_.n())
                                        : checked_product({m_, b_.groups, b_.group + 1});
  return static_cast<std::size_t>(floats) * sizeof(float);
}

}  // namespace tilefold
