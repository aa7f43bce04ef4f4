// Winograd convolution. A block of tiles goes through all three stages while it is in cache: the input
// transform, then for each chunk of output channels one product per point and the output transform.
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "conv/algorithms.hpp"
#include "conv/float/lowered.hpp"
#include "conv/tiling.hpp"
#include "core/cpu.hpp"
#include "core/error.hpp"
#include "gemm/blocking.hpp"
#include "gemm/copy.hpp"
#include "microkernels/winograd_variants.hpp"

namespace tilefold {
namespace {

constexpr Index max_block_tiles = 192;
/// Enough to repay reading the transformed inputs again, yet few enough that the sums stay in L2.
constexpr Index chunk_channels = 64;

std::uint32_t four_marks(const std::uint8_t* marks) {
  std::uint32_t bytes = 0;
  std::memcpy(&bytes, marks, sizeof bytes);
  return bytes;
}

class Winograd final : public Convolution {
 public:
  Winograd(const KernelTable& kernels, const ConvProblem& problem, int variant)
      : kernels_(kernels),
        transforms_(kernels.winograd[variant]),
        variant_(winograd_variants[variant]),
        shape_(problem.shape),
        input_(problem.input),
        points_(Index{variant_.points()} * variant_.points()),
        tiling_(Tiling::of(Footprint::of(shape_), variant_.outputs, variant_.outputs)),
        panels_(kernels, shape_.group_inputs(), shape_.group_outputs()),
        chunk_(even_block(panels_.n(), chunk_channels, panels_.tile().nr)),
        in_stride_(round_up(panels_.k(), kernels.lanes)),
        out_stride_(round_up(std::min(chunk_, panels_.n()), kernels.lanes)),
        block_tiles_(choose_block_tiles()) {
    // Rows a multiple of 1 KiB apart would fall into few cache sets.
    if (in_stride_ % 256 == 0) in_stride_ = copied_row_stride(in_stride_);
  }

  [[nodiscard]] std::string form() const override {
    return concat(algorithm(), " ", shape_.groups, " groups ", panels_.form());
  }

  void prepare(const Weights& weights) override {
    packed_ = weights.packed(form(), packed_bytes(), [&](const Buffer& packed) {
      for (Index group = 0; group < shape_.groups; ++group) {
        for_each_block({0, panels_.n()}, chunk_, [&](Range chunk) {
          transform_filters(weights, group, chunk, packed.data<float>() + weights_at(group, chunk));
        });
      }
    });
  }

  void run(const ConvArgs& args, const Workers& workers) const override {
    const Range all = tiling_.tiles_of(args.region);
    const std::uint8_t* marks = args.region.marks;
    const Index wanted = wanted_count(marks, all);
    // Workers that share tiles each transform them, and workers that share channels each read their weights.
    const double work = cycles_to_share(workers, wanted, tiling_.count());
    const Grid grid(wanted, panels_.n(), chunk_, workers.worth_using(work), 8, 12);
    // `tiles` counts only those that are wanted.
    grid.run(workers, work, [&](Range tiles, Range columns, int worker) {
      const Index mr = panels_.tile().mr;
      const Index block_size =
          std::min(block_tiles_, even_block(tiles.size(), round_up(block_tiles_, mr), mr));
      std::array<TilePosition, max_block_tiles> block;
      Index count = 0;
      for (Index seen = marks == nullptr ? tiles.begin : 0, tile = all.begin + seen; seen < tiles.end;
           ++tile) {
        const TilePosition position = tiling_.position(tile);
        if (!is_wanted(marks, position) || seen++ < tiles.begin) continue;
        block[count++] = position;
        if (count == block_size || seen == tiles.end) {
          compute(args, std::span(block).first(count), columns, workers.scratch(worker));
          count = 0;
        }
      }
    });
  }

  [[nodiscard]] std::string algorithm() const override {
    return concat("winograd F(", variant_.outputs, ",", variant_.taps, ")");
  }
  [[nodiscard]] std::size_t packed_bytes() const override {
    return checked_product({shape_.groups, points_, panels_.size()}) * sizeof(float);
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return checked_product(
               {points_, point_stride(block_tiles_, in_stride_) + point_stride(block_tiles_, out_stride_)}) *
           sizeof(float);
  }

  [[nodiscard]] double cycles() const override {
    // Per point and vector of channels, with the cache misses that come with them.
    constexpr double input_cycles = 6.5;
    constexpr double output_cycles = 5.5;
    const double transforms = input_cycles * static_cast<double>(ceil_div(panels_.k(), kernels_.lanes)) +
                              output_cycles * static_cast<double>(ceil_div(panels_.n(), kernels_.lanes)) + 2;
    const double products = with_weight_traffic(panels_.cycles(tiling_.count()),
                                                static_cast<double>(panels_.size()) * sizeof(float));
    return static_cast<double>(shape_.groups * points_) *
           (products + static_cast<double>(tiling_.count()) * transforms);
  }

  [[nodiscard]] Index tile() const override { return variant_.outputs; }

 private:
  /// As many tiles as keep both transformed blocks in L2; but where the weights stream from further away,
  /// enough to hide that behind arithmetic.
  [[nodiscard]] Index choose_block_tiles() const {
    const Cpu& cpu = host_cpu();
    const Index mr = panels_.tile().mr;
    const auto weights = static_cast<Index>(packed_bytes());
    const Index in_l2 = cpu.l2.bytes / 2 / (points_ * (in_stride_ + out_stride_) * Index{sizeof(float)});
    const Index for_weights = weights > cpu.l3.bytes / 8 ? 60 : (weights > cpu.l2.bytes / 2 ? 24 : 12);
    const Index tiles = round_up(std::max(in_l2, for_weights), mr);
    return std::clamp<Index>(std::min(tiles, tiling_.count()), 1, max_block_tiles);
  }

  /// An odd number of cache lines, so that a tile's points fall into different sets.
  static Index point_stride(Index tiles, Index row_stride) { return copied_row_stride(tiles * row_stride); }

  [[nodiscard]] bool is_wanted(const std::uint8_t* wanted, TilePosition tile) const {
    if (wanted == nullptr) return true;
    const Index width = tiling_.x.outputs;
    const Index columns = tiling_.x.outputs_of(tile.x).size();
    const Index first = tiling_.first_output(tile);
    std::uint32_t found = 0;
    for (Index row = 0, rows = tiling_.y.outputs_of(tile.y).size(); row < rows && found == 0; ++row) {
      const std::uint8_t* marks = wanted + first + row * width;
      // Two overlapping loads cover a row, which is at most 8 wide.
      found = columns >= 4 ? four_marks(marks) | four_marks(marks + columns - 4)
                           : marks[0] | marks[columns / 2] | marks[columns - 1];
    }
    return found != 0;
  }

  [[nodiscard]] Index wanted_count(const std::uint8_t* marks, Range tiles) const {
    if (marks == nullptr) return tiles.size();
    Index count = 0;
    for (Index tile = tiles.begin; tile < tiles.end; ++tile)
      count += is_wanted(marks, tiling_.position(tile)) ? 1 : 0;
    return count;
  }

  /// Weights lie in the order of their use: [group][chunk][point][block of depth][panel].
  [[nodiscard]] Index weights_at(Index group, Range chunk) const {
    return points_ * (group * panels_.size() + chunk.begin * panels_.k());
  }

  /// Packs each tap as a matrix of its own. Every point's matrix is then a blend of those.
  void transform_filters(const Weights& weights, Index group, Range chunk, float* to) const {
    const Index k = panels_.k();
    const Index taps = shape_.taps();
    const Index width = round_up(chunk.size(), kernels_.lanes);
    const Range channels{group * panels_.n() + chunk.begin, group * panels_.n() + chunk.end};
    std::vector<float> filters(static_cast<std::size_t>(chunk.size() * taps * k));
    reorder_filters(kernels_, shape_, weights.elements(), channels, filters.data());

    std::vector<float> packed_taps(static_cast<std::size_t>(taps * k * width));
    std::vector<const float*> matrices;
    for (Index tap = 0; tap < taps; ++tap) {
      float* matrix = packed_taps.data() + tap * k * width;
      matrices.push_back(matrix);
      for_each_block({0, k}, panels_.kc(), [&](Range depth) {
        panels_.pack_block({filters.data() + tap * k, 1, taps * k}, depth, {0, chunk.size()},
                           weights.scales_of(channels), matrix + depth.begin * width);
      });
    }

    std::vector<float> factors(matrices.size());
    for (int point = 0; point < points_; ++point) {
      const WinogradRow down = winograd_filter_row(variant_, point / variant_.points());
      const WinogradRow across = winograd_filter_row(variant_, point % variant_.points());
      for (Index tap = 0; tap < taps; ++tap) {
        factors[tap] = static_cast<float>(down.at[tap / variant_.taps] * across.at[tap % variant_.taps]);
      }
      kernels_.blend(matrices.data(), factors.data(), taps, to + point * k * width, k * width);
    }
  }

  void compute(const ConvArgs& args, std::span<const TilePosition> tiles, Range columns,
               float* scratch) const {
    const auto count = std::ssize(tiles);
    // Row p of each is point p of all the tiles.
    const Block inputs{scratch, point_stride(count, in_stride_), points_, count};
    const Block sums{scratch + points_ * inputs.row_stride, point_stride(count, out_stride_), points_, count};
    for (Index group = 0; group < shape_.groups; ++group) {
      transform_inputs(args, tiles, inputs, group * panels_.k());
      for_each_block(columns, chunk_, [&](Range chunk) {
        multiply_points(inputs, packed_->data<float>() + weights_at(group, chunk), chunk.size(), sums);
        transform_outputs(args, tiles, sums, group * panels_.n() + chunk.begin, chunk.size());
      });
    }
  }

  void transform_inputs(const ConvArgs& args, std::span<const TilePosition> tiles, const Block& inputs,
                        Index first_channel) const {
    float* transformed = inputs.data;
    for (const TilePosition& tile : tiles) {
      // To the kernel, the image is only the rows under the tile, as the input may hold no others.
      const Range rows = tiling_.y.inputs_of(tile.y);
      const Index top = tile.image * input_.image + rows.begin * input_.row + first_channel;
      transforms_.input({.image = args.input_at(rows.size() > 0 ? top : args.input_origin),
                         .height = rows.size(),
                         .width = shape_.width,
                         .pixel_stride = input_.pixel,
                         .top = tiling_.y.start(tile.y) - rows.begin,
                         .left = tiling_.x.start(tile.x),
                         .channels = panels_.k(),
                         .transformed = transformed,
                         .point_stride = inputs.row_stride});
      transformed += in_stride_;
    }
  }

  void multiply_points(const Block& inputs, const float* weights, Index channels, const Block& sums) const {
    // Whole vectors, as the weights are filled out with zeros and the sums have room.
    GemmBlock block{.m = inputs.columns,
                    .n = round_up(channels, kernels_.lanes),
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

  void transform_outputs(const ConvArgs& args, std::span<const TilePosition> tiles, const Block& sums,
                         Index first_channel, Index channels) const {
    const float* transformed = sums.data;
    for (const TilePosition& tile : tiles) {
      const Index pixel = tiling_.first_output(tile);
      transforms_.output({.transformed = transformed,
                          .point_stride = sums.row_stride,
                          .channels = channels,
                          .output = args.output_at(pixel, first_channel),
                          .pixel_stride = args.output_stride,
                          .image_width = tiling_.x.outputs,
                          .rows = tiling_.y.outputs_of(tile.y).size(),
                          .columns = tiling_.x.outputs_of(tile.x).size(),
                          .epilogue = args.epilogue_at(pixel, first_channel)});
      transformed += out_stride_;
    }
  }

  const KernelTable& kernels_;
  WinogradKernels transforms_;
  WinogradVariant variant_;
  ConvShape shape_;
  ImageStrides input_;
  Index points_;  ///< in a whole tile
  Tiling tiling_;
  Panels panels_;
  Index chunk_;      ///< output channels per pass over the points
  Index in_stride_;  ///< from one tile's channels to the next's, once transformed
  Index out_stride_;
  Index block_tiles_;
  PackedWeights packed_;
};

}  // namespace

std::unique_ptr<Convolution> make_winograd(const KernelTable& kernels, const ConvProblem& problem,
                                           int variant) {
  const auto fits = [&](const Window& window) {
    return window.size == winograd_variants[variant].taps && window.stride == 1 && window.dilation == 1;
  };
  if (!fits(problem.shape.y) || !fits(problem.shape.x) || !problem.channels_last()) return nullptr;
  return std::make_unique<Winograd>(kernels, problem, variant);
}

}  // namespace tilefold
