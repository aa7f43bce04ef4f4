#include "conv/float/winograd_products.hpp"

#include <vector>

#include "core/cpu.hpp"
#include "gemm/blocking.hpp"
#include "gemm/driver.hpp"

namespace tilefold {
namespace {

/// Enough to repay reading the transformed inputs again, yet few enough that the sums stay in L2.
constexpr Index chunk_channels = 64;

/// An odd number of cache lines, so that a tile's points fall into different sets.
Index point_stride(Index tiles, Index row_stride) { return copied_row_stride(tiles * row_stride); }

}  // namespace

WinogradProducts::WinogradProducts(const KernelTable& kernels, Index points, GemmShape shape, Index groups,
                                   Index slack)
    : points_(points),
      tiles_(shape.m),
      groups_(groups),
      panels_(kernels, shape.k, shape.n),
      chunk_(even_block(shape.n, chunk_channels, panels_.tile().nr)),
      in_stride_(round_up(shape.k + slack, kernels.lanes)),
      out_stride_(round_up(std::min(chunk_, shape.n), kernels.lanes)),
      block_tiles_(choose_block_tiles()) {
  // Rows a multiple of 1 KiB apart would fall into few cache sets.
  if (in_stride_ % 256 == 0) in_stride_ = copied_row_stride(in_stride_);
}

/// As many tiles as keep both transformed blocks in L2; but where the weights stream from further away,
/// enough to hide that behind arithmetic.
Index WinogradProducts::choose_block_tiles() const {
  const Cpu& cpu = host_cpu();
  const auto weights = static_cast<Index>(packed_bytes());
  const Index in_l2 = cpu.l2.bytes / 2 / (points_ * (in_stride_ + out_stride_) * Index{sizeof(float)});
  const Index for_weights = weights > cpu.l3.bytes / 8 ? 60 : (weights > cpu.l2.bytes / 2 ? 24 : 12);
  const Index tiles = round_up(std::max(in_l2, for_weights), panels_.tile().mr);
  return std::clamp<Index>(std::min(tiles, tiles_), 1, max_block_tiles);
}

Index WinogradProducts::block_size(Index tiles) const {
  const Index mr = panels_.tile().mr;
  return std::min(block_tiles_, even_block(tiles, round_up(block_tiles_, mr), mr));
}

std::size_t WinogradProducts::packed_bytes() const {
  return checked_product({groups_, points_, panels_.size()}) * sizeof(float);
}

std::size_t WinogradProducts::workspace_bytes() const {
  return checked_product(
             {points_, point_stride(block_tiles_, in_stride_) + point_stride(block_tiles_, out_stride_)}) *
         sizeof(float);
}

double WinogradProducts::cycles(double transforms) const {
  const double products =
      with_weight_traffic(panels_.cycles(tiles_), static_cast<double>(panels_.size()) * sizeof(float));
  return static_cast<double>(groups_ * points_) * (products + static_cast<double>(tiles_) * transforms);
}

void WinogradProducts::pack(std::span<const float> filters, std::span<const float> scales,
                            std::span<const float> factors, float* to) const {
  const Index k = panels_.k();
  const Index taps = std::ssize(factors) / points_;
  const Index outputs = std::ssize(filters) / (taps * k);
  const Index width = round_up(outputs, panels_.kernels().lanes);
  std::vector<float> packed_taps(static_cast<std::size_t>(taps * k * width));
  std::vector<const float*> matrices(static_cast<std::size_t>(taps));
  for (Index tap = 0; tap < taps; ++tap) {
    float* matrix = packed_taps.data() + tap * k * width;
    matrices[tap] = matrix;
    for_each_block({0, k}, panels_.kc(), [&](Range depth) {
      panels_.pack_block({filters.data() + tap * k, 1, taps * k}, depth, {0, outputs}, scales,
                         matrix + depth.begin * width);
    });
  }
  for (Index point = 0; point < points_; ++point)
    panels_.kernels().blend(matrices.data(), &factors[point * taps], taps, to + point * k * width, k * width);
}

Block WinogradProducts::inputs(float* workspace, Index tiles) const {
  return {workspace, point_stride(tiles, in_stride_), points_, tiles};
}

Block WinogradProducts::sums(const Block& inputs) const {
  return {inputs.data + points_ * inputs.row_stride, point_stride(inputs.columns, out_stride_), points_,
          inputs.columns};
}

void WinogradProducts::multiply(const Block& inputs, const float* weights, Index channels,
                                const Block& sums) const {
  // Whole vectors, as the weights are filled out with zeros and the sums have room.
  GemmBlock block{.m = inputs.columns,
                  .n = round_up(channels, panels_.kernels().lanes),
                  .a_stride = in_stride_,
                  .c_stride = out_stride_,
                  .b_stationary = true,
                  .next_b = weights};
  for (Index point = 0; point < points_; ++point) {
    block.c = sums.data + point * sums.row_stride;
    for_each_block({0, panels_.k()}, panels_.kc(), [&](Range depth) {
      block.k = depth.size();
      block.a = inputs.data + point * inputs.row_stride + depth.begin;
      block.b = block.next_b;
      block.next_b += block.k * block.n;
      block.epilogue = {.residual = depth.begin > 0 ? block.c : nullptr, .residual_stride = out_stride_};
      panels_.kernel().multiply(block);
    });
  }
}

}  // namespace tilefold
