#include "reuse/cluster/hasher.hpp"

#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "conv/algorithms.hpp"
#include "conv/pixels.hpp"

namespace tilefold {
namespace {

constexpr double cycles_per_bit = 1.5;

/// Reads every `gap`-th input of each tile.
Window sampling(const TileAxis& axis, Index gap) {
  Window window{ceil_div(axis.span(), gap), axis.step(), gap, axis.window.pad_begin, 0};
  window.pad_end = std::max<Index>(axis.start(axis.count - 1) + window.span() - axis.inputs, 0);
  return window;
}

template <class Bit>
std::uint32_t key_of(const float* projections, Index bits, const Bit& bit) {
  std::uint32_t key = 0;
  for (Index index = 0; index < bits; ++index) key = key << 1 | bit(projections[index]);
  return key;
}

}  // namespace

Hasher::Hasher(const KernelTable& kernels, const ConvProblem& problem, const Tiling& tiling, int bits,
               double cycles_per_tile)
    : tiling_(tiling), shape_(problem.shape) {
  shape_.out_channels = bits;
  const Index widest_gap = ceil_div(std::max(tiling.y.span(), tiling.x.span()), 2);
  for (Index gap = 1; gap <= widest_gap; ++gap) {
    shape_.y = sampling(tiling.y, gap);
    shape_.x = sampling(tiling.x, gap);
    const Index vector_products = shape_.taps() * shape_.in_channels * ceil_div(bits, kernels.lanes);
    if (static_cast<double>(vector_products) / 2 <= cycles_per_tile) break;
  }
  const ConvProblem projection{shape_, problem.input};
  projection_ = make_banded(kernels, projection);
  if (!projection_) projection_ = make_direct(kernels, projection);
  if (!projection_) projection_ = make_im2col(kernels, projection);

  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): results must repeat
  std::vector<float> weights(static_cast<std::size_t>(shape_.weight_count()));
  for (float& weight : weights) weight = static_cast<float>(random()) * 0x1p-31F - 1;
  projection_->prepare({.data = weights.data()});
}

Hasher::Scratch::Scratch(const Hasher& hasher)
    : projections(checked_product({hasher.shape_.out_pixels(), hasher.shape_.out_channels}) * sizeof(float)),
      wanted(static_cast<std::size_t>(hasher.shape_.out_pixels())) {}

std::size_t Hasher::scratch_bytes() const {
  return checked_product({shape_.out_pixels(), shape_.out_channels * Index{sizeof(float)} + 1});
}

/// Sampling may leave room for a window more than there are tiles.
Index Hasher::pixel_of(Index tile) const {
  const auto [image, y, x] = tiling_.position(tile);
  return (image * shape_.out_height() + y) * shape_.out_width() + x;
}

double Hasher::cycles() const {
  return projection_->cycles() + cycles_per_bit * static_cast<double>(tiling_.count() * shape_.out_channels);
}

void Hasher::mark_samples(std::span<const std::int32_t> tiles, Mask& pixels) const {
  pixels.fill(false);
  std::uint8_t* marks = pixels.edit();
  for (const Index tile : tiles) {
    const TilePosition at = tiling_.position(tile);
    for (Index tap_y = 0; tap_y < shape_.y.size; ++tap_y) {
      const Index y = input_position(shape_.y, at.y, tap_y);
      for (Index tap_x = 0; tap_x < shape_.x.size && inside(y, shape_.height); ++tap_x) {
        const Index x = input_position(shape_.x, at.x, tap_x);
        if (inside(x, shape_.width)) marks[(at.image * shape_.height + y) * shape_.width + x] = 1;
      }
    }
  }
}

float Hasher::step_for(float distance) const {
  // Weights have a variance of a third. Each bit then differs with a chance of about one in 2 * bits.
  const float spread = distance * std::sqrt(static_cast<float>(shape_.taps() * shape_.in_channels) / 3);
  const float step = 2 * static_cast<float>(shape_.out_channels) * spread;
  // A power of two, so that it seldom changes between runs.
  return std::isnormal(step) ? std::exp2(std::ceil(std::log2(step))) : 1;
}

void Hasher::hash(const float* input, float step, std::span<const std::int32_t> tiles, Scratch& scratch,
                  std::span<std::uint32_t> keys, const Workers& workers) const {
  const Index bits = shape_.out_channels;
  auto* projections = scratch.projections.data<float>();
  ConvArgs args{.input = input, .output = projections, .output_stride = bits};
  if (tiles.size() < keys.size()) {
    std::ranges::fill(scratch.wanted, 0);
    for (const Index tile : tiles) scratch.wanted[pixel_of(tile)] = 1;
    args.region.marks = scratch.wanted.data();
  }
  projection_->run(args, workers);

  const auto sign = [](float projection) { return projection > 0 ? 1U : 0U; };
  const auto parity = [per_step = step > 0 ? 1 / step : 0](float projection) {
    // Adding this leaves the nearest whole number in the lowest bits.
    return std::bit_cast<std::uint32_t>(projection * per_step + 0x1.8p23F) & 1U;
  };
  const bool dense = shape_.out_pixels() == tiling_.count();
  workers.parallel_for(std::ssize(tiles), cycles_per_bit * static_cast<double>(bits),
                       [&](Range share, int /*worker*/) {
                         for (const Index tile : tiles.subspan(share.begin, share.size())) {
                           const float* own = projections + (dense ? tile : pixel_of(tile)) * bits;
                           keys[tile] = step > 0 ? key_of(own, bits, parity) : key_of(own, bits, sign);
                         }
                       });
}

}  // namespace tilefold
