#include "reuse/input_cache.hpp"

#include <algorithm>

namespace tilefold {
namespace {

/// True for NaN too.
bool exceeds(float square, float limit) { return !(square <= limit); }

void mark_exceeding(const float* __restrict squares, float limit, std::uint8_t* __restrict marks,
                    Index count) {
  for (Index i = 0; i < count; ++i) marks[i] = exceeds(squares[i], limit) ? 1 : 0;
}

Index probe_count(const Tiling& tiling) { return std::clamp<Index>(tiling.count() / 64, 8, 24); }

/// Calls `visit(pixels)` on each row of the input of one of the sampled tiles.
template <class Visit>
void for_each_probed_row(const Tiling& tiling, Index sample, const Visit& visit) {
  const TilePosition tile = tiling.position(scattered(sample, tiling.count()));
  const Range rows = tiling.y.reads(tile.y);
  const Range columns = tiling.x.reads(tile.x);
  for (Index y = rows.begin; y < rows.end; ++y) {
    const Index first = (tile.image * tiling.y.inputs + y) * tiling.x.inputs;
    visit(Range{first + columns.begin, first + columns.end});
  }
}

}  // namespace

InputCache::InputCache(const KernelTable& kernels, const ConvProblem& problem, float tolerance)
    : pixels_(kernels, problem),
      allowance_(tolerance * tolerance * static_cast<float>(problem.shape.in_channels)),
      copy_(pixels_.extent() * sizeof(float)),
      drift_(pixels_.count() * sizeof(float)) {}

std::size_t InputCache::bytes(const KernelTable& kernels, const ConvProblem& problem) {
  const InputPixels pixels(kernels, problem);
  return (pixels.extent() + pixels.count()) * sizeof(float);
}

float InputCache::limit(const float* input) const { return allowance_ * pixels_.mean_square(input); }

void InputCache::find_moved(const float* input, Mask& changed, const Workers& workers) {
  if (changed.none()) return;
  const float most = limit(input);
  auto* drift = drift_.data<float>();
  std::uint8_t* marks = changed.edit();
  workers.parallel_for(pixels_.count(), pixels_.cycles_each() / 2, [&](Range share, int /*worker*/) {
    for_each_wanted_run(marks, share, [&](Range run) { pixels_.compare(input, data(), run, drift); });
    mark_exceeding(drift + share.begin, most, marks + share.begin, share.size());
  });
}

void InputCache::store(const float* input, const Mask& pixels, const Workers& workers) {
  workers.parallel_for(pixels_.count(), pixels_.cycles_each() / 2, [&](Range share, int /*worker*/) {
    for_each_wanted_run(pixels.marks(), share, [&](Range run) {
      pixels_.copy(input, copy_.data<float>(), run);
      std::fill_n(drift_.data<float>() + run.begin, run.size(), 0.0F);
    });
  });
}

double InputCache::probe(const float* input, const Tiling& tiling) {
  const float most = limit(input);
  auto* drift = drift_.data<float>();
  Index moved_tiles = 0;
  for (Index sample = 0; sample < probe_count(tiling); ++sample) {
    bool moved = false;
    for_each_probed_row(tiling, sample, [&](Range row) {
      if (moved) return;
      pixels_.compare(input, data(), row, drift);
      moved = std::any_of(drift + row.begin, drift + row.end,
                          [&](float square) { return exceeds(square, most); });
    });
    moved_tiles += moved ? 1 : 0;
  }
  store_probed(input, tiling);
  return static_cast<double>(moved_tiles) / static_cast<double>(probe_count(tiling));
}

void InputCache::store_probed(const float* input, const Tiling& tiling) {
  for (Index sample = 0; sample < probe_count(tiling); ++sample) {
    for_each_probed_row(tiling, sample, [&](Range row) { pixels_.copy(input, copy_.data<float>(), row); });
  }
}

}  // namespace tilefold
