#include "reuse/frames/input_cache.hpp"

#include <algorithm>
#include <array>
#include <utility>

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
  const Range rows = tiling.y.inputs_of(tile.y);
  const Range columns = tiling.x.inputs_of(tile.x);
  for (Index y = rows.begin; y < rows.end; ++y) {
    const Index first = (tile.image * tiling.y.inputs + y) * tiling.x.inputs;
    visit(Range{first + columns.begin, first + columns.end});
  }
}

}  // namespace

InputCache::InputCache(const KernelTable& kernels, const ConvProblem& problem, float tolerance, float* memory)
    : pixels_(kernels, problem),
      mean_square_(pixels_),
      allowance_(tolerance * tolerance * static_cast<float>(problem.shape.in_channels)),
      copy_(memory),
      drift_(memory + pixels_.extent()) {}

std::size_t InputCache::bytes(const KernelTable& kernels, const ConvProblem& problem) {
  const InputPixels pixels(kernels, problem);
  return round_up((pixels.extent() + pixels.count()) * Index{sizeof(float)}, cache_line);
}

void InputCache::measure_drift(const float* input, const std::uint8_t* marks, Range pixels) {
  const auto compare = [&](Range run) { pixels_.compare(input, copy_, run, drift_); };
  if (!pixels_.is_channels_last()) {
    for_each_marked_run(marks, pixels, compare);
    return;
  }
  // The copy is cold, and runs are too short for the CPU to fetch ahead, so each waits in a queue while it
  // loads.
  constexpr Index piece_pixels = 6;
  std::array<Range, 8> queue{};
  std::size_t next = 0;
  for_each_marked_run(marks, pixels, [&](Range run) {
    for_each_block(run, piece_pixels, [&](Range piece) {
      for (Index pixel = piece.begin; pixel < piece.end; ++pixel) pixels_.prefetch(copy_, pixel);
      compare(std::exchange(queue[next++ % queue.size()], piece));
    });
  });
  std::ranges::for_each(queue, compare);
}

void InputCache::find_moved(const float* input, Mask& changed, const Workers& workers) {
  if (changed.none()) return;
  const float most = allowance_ * mean_square_.of(input, changed.marks());
  std::uint8_t* marks = changed.edit();
  workers.parallel_for(pixels_.count(), pixels_.cycles_each() / 2, [&](Range share, int /*worker*/) {
    measure_drift(input, marks, share);
    mark_exceeding(drift_ + share.begin, most, marks + share.begin, share.size());
  });
}

void InputCache::store(const float* input, const Mask& pixels, const Workers& workers) {
  workers.parallel_for(pixels_.count(), pixels_.cycles_each() / 2, [&](Range share, int /*worker*/) {
    for_each_marked_run(pixels.marks(), share, [&](Range run) {
      pixels_.copy(input, copy_, run);
      std::fill_n(drift_ + run.begin, run.size(), 0.0F);
    });
  });
}

void InputCache::restart(const float* input, Mask& pixels, const Workers& workers) {
  pixels.fill(true);
  store(input, pixels, workers);
  mean_square_.of(input);
}

double InputCache::probe(const float* input, const Tiling& tiling) {
  const float most = allowance_ * mean_square_.of(input);
  Index moved_tiles = 0;
  for (Index sample = 0; sample < probe_count(tiling); ++sample) {
    bool moved = false;
    for_each_probed_row(tiling, sample, [&](Range row) {
      if (moved) return;
      pixels_.compare(input, data(), row, drift_);
      moved = std::any_of(drift_ + row.begin, drift_ + row.end,
                          [&](float square) { return exceeds(square, most); });
    });
    moved_tiles += moved ? 1 : 0;
  }
  store_probed(input, tiling);
  return static_cast<double>(moved_tiles) / static_cast<double>(probe_count(tiling));
}

void InputCache::store_probed(const float* input, const Tiling& tiling) {
  for (Index sample = 0; sample < probe_count(tiling); ++sample) {
    for_each_probed_row(tiling, sample, [&](Range row) { pixels_.copy(input, copy_, row); });
  }
}

}  // namespace tilefold
