#include "reuse/cluster/cluster_plan.hpp"

#include <limits>

#include "conv/algorithms.hpp"
#include "gemm/copy.hpp"
#include "microkernels/winograd_variants.hpp"

namespace tilefold {
namespace {

/// So that a kind fits 32 bits.
constexpr Index most_tiles = Index{1} << 28;
/// Of a tile's cost. A layer that finds nothing loses about this much.
constexpr double hashing_share = 1.0 / 32;
/// Rows of the im2col matrix that are too cheap to look up one by one are taken in squares of this side.
/// It is that of the largest Winograd tile, so that such a layer finds twins in the result.
constexpr Index block_side = 6;

Index slice_channels_for(Index channels, Index granularity) {
  Index size = granularity == 0 ? channels : std::min(granularity, channels);
  while (channels % size != 0) --size;
  return size;
}

ChargedVector<std::uint32_t> kinds_of(const Tiling& tiling, const ReuseOptions& options) {
  const auto edge = [&](const TileAxis& axis, Index index) {
    const bool whole =
        axis.inputs_of(index).size() == axis.span() && axis.outputs_of(index).size() == axis.tile;
    return whole || !options.verified ? 0 : index + 1;
  };
  ChargedVector<std::uint32_t> kinds;
  for (Index tile = 0; tile < tiling.count(); ++tile) {
    const auto [image, y, x] = tiling.position(tile);
    const Index row =
        (options.scope == ClusterScope::picture ? image : 0) * (tiling.y.count + 1) + edge(tiling.y, y);
    kinds.push_back(static_cast<std::uint32_t>(row * (tiling.x.count + 1) + edge(tiling.x, x)));
  }
  return kinds;
}

ClusterCosts costs_of(const ClusterPlan& plan, bool in_place) {
  // Memory sets the pace of comparing and copying, so they hardly depend on the ISA.
  constexpr double per_element = 0.3;
  constexpr double per_call = 30;
  constexpr double look_up = 30;
  const auto rows = [&](Index count, Index elements) {
    return per_call * static_cast<double>(count) + per_element * static_cast<double>(elements);
  };
  const double patch = rows(plan.tiling.y.span(), plan.patch_size());
  const double result = rows(plan.tiling.y.tile, plan.result_size());
  const double compute = plan.exact->cycles() / static_cast<double>(plan.tiling.count() * plan.slices);
  if (in_place) return {compute, patch, result + 2 * per_call, look_up};
  // Representatives are gathered first, and every tile's results are summed afterwards.
  return {compute + 2 * patch, patch, 0, look_up + 2 * patch + 2 * result};
}

/// The exact algorithm's kind of convolution, for a batch of single tiles.
std::unique_ptr<Convolution> tile_convolution(const ClusterPlan& plan) {
  const auto unpadded = [](const Window& window) {
    return Window{window.size, window.stride, window.dilation};
  };
  const ConvShape& whole = plan.problem.shape;
  const ConvShape shape{ClusterPlan::chunk,  plan.tiling.y.span(), plan.tiling.x.span(),
                        plan.slice_channels, whole.out_channels,   1,
                        unpadded(whole.y),   unpadded(whole.x)};
  const ConvProblem problem{shape, channels_last_strides(shape, shape.in_channels)};
  std::unique_ptr<Convolution> convolution;
  for (int variant = 0; variant < winograd_variant_count && !convolution; ++variant) {
    if (winograd_variants[variant].outputs == plan.tiling.y.tile)
      convolution = make_winograd(*plan.kernels, problem, variant);
  }
  if (!convolution) convolution = make_direct(*plan.kernels, problem);
  return convolution ? std::move(convolution) : make_im2col(*plan.kernels, problem);
}

void prepare_slices(ClusterPlan& plan, const Weights& weights) {
  const ConvShape& shape = plan.problem.shape;
  const Index filter = plan.slice_channels * shape.taps();
  std::vector<float> part(static_cast<std::size_t>(shape.out_channels * filter));
  for (Index slice = 0; slice < plan.slices; ++slice) {
    for (Index channel = 0; channel < shape.out_channels; ++channel) {
      copy_block(*plan.kernels, {weights.elements() + (channel * plan.slices + slice) * filter},
                 {part.data() + channel * filter, filter, 1, filter});
    }
    std::unique_ptr<Convolution> convolution = tile_convolution(plan);
    convolution->prepare(plan.slices == 1 ? weights : Weights{.data = part.data(), .scale = weights.scale});
    plan.slice_convolutions.push_back(std::move(convolution));
  }
}

/// In floating point, as a hopeless layer's need could overflow.
double working_bytes(const ClusterPlan& plan, bool in_place) {
  constexpr double bookkeeping = 56;  // keys, leaders, lists and the table, for each tile
  const auto tiles = static_cast<double>(plan.tiling.count());
  const double common = bookkeeping * tiles + static_cast<double>(plan.hasher->scratch_bytes()) +
                        static_cast<double>(plan.tiling.input_pixels());
  if (in_place) return common + (1 + sizeof(std::int32_t)) * static_cast<double>(plan.tiling.output_pixels());
  const double floats = static_cast<double>(plan.patch_size() + 3 * plan.result_size());
  return common + (tiles + ClusterPlan::chunk) *
                      (floats * sizeof(float) + static_cast<double>(plan.slices + 1) * sizeof(void*));
}

/// Gives the store room for several runs' tiles, as far as the bytes allow.
void size_store(ClusterPlan& plan, std::size_t spare_bytes) {
  constexpr std::size_t slot_header = 16;
  const std::size_t slot_bytes =
      plan.slices * ((plan.patch_size() + plan.result_size()) * sizeof(float) + slot_header);
  const auto wanted = static_cast<std::size_t>(std::clamp<Index>(4 * plan.tiling.count(), 1024, most_tiles));
  plan.store_slots = static_cast<Index>(std::min(wanted, spare_bytes / slot_bytes));
  plan.bytes += plan.store_slots * slot_bytes;
}

/// A plan with its hasher and costs, for tiles of this side.
std::unique_ptr<ClusterPlan> draft(const KernelTable& kernels, const ConvProblem& problem,
                                   const Convolution& exact, Index side, bool in_place,
                                   const ReuseOptions& options) {
  const Tiling tiling = Tiling::of(Footprint::of(problem.shape), side, side);
  ConvProblem slice = problem;
  const Index channels = slice.shape.in_channels =
      slice_channels_for(problem.shape.in_channels, options.granularity);
  auto plan = std::make_unique<ClusterPlan>(
      ClusterPlan{&kernels, problem, &exact, tiling, problem.shape.in_channels / channels, channels, 0,
                  options.verified, options.adaptive && options.verified});
  ClusterCosts& costs = plan->costs = costs_of(*plan, in_place);
  // With no check to follow it, the hash must see the whole tile.
  const double hashing =
      options.verified ? hashing_share * costs.compute : std::numeric_limits<double>::infinity();
  plan->hasher = std::make_unique<Hasher>(kernels, slice, tiling, options.hash_bits, hashing);
  costs.overhead += plan->hasher->cycles() / static_cast<double>(tiling.count());
  return plan;
}

/// It must gain where a quarter of the tiles repeat.
bool is_hopeless(const ClusterPlan& plan) {
  return plan.adaptive && plan.costs.gain_per_hit() < 4 * plan.costs.overhead;
}

}  // namespace

std::unique_ptr<const ClusterPlan> ClusterPlan::create(const KernelTable& kernels, const ConvProblem& problem,
                                                       const Convolution& exact, const Weights& weights,
                                                       bool has_residual, const ReuseOptions& options,
                                                       float tolerance, std::size_t most_bytes) {
  const ConvShape& shape = problem.shape;
  if (shape.groups > 1 || problem.gated || !Pixels::suit(problem)) return nullptr;
  if (shape.out_pixels() == 0 || shape.out_pixels() > most_tiles) return nullptr;

  const bool in_place = slice_channels_for(shape.in_channels, options.granularity) == shape.in_channels &&
                        options.verified && !has_residual;
  std::unique_ptr<ClusterPlan> plan = draft(kernels, problem, exact, exact.tile(), in_place, options);
  if (is_hopeless(*plan) && in_place && exact.tile() == 1)
    plan = draft(kernels, problem, exact, block_side, in_place, options);
  if (is_hopeless(*plan)) return nullptr;
  plan->tolerance = tolerance;

  const double bytes = working_bytes(*plan, in_place);
  if (bytes > static_cast<double>(std::min<std::size_t>(most_bytes, max_size))) return nullptr;
  plan->bytes = static_cast<std::size_t>(bytes);
  if (options.scope == ClusterScope::runs) size_store(*plan, most_bytes - plan->bytes);
  plan->kinds = kinds_of(plan->tiling, options);
  if (!in_place) prepare_slices(*plan, weights);
  return plan;
}

std::size_t ClusterPlan::workspace_bytes() const {
  return std::max(hasher->workspace_bytes(), in_place() ? 0 : slice_convolutions[0]->workspace_bytes());
}

}  // namespace tilefold
