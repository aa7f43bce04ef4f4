#include "reuse/frames/frame_layer.hpp"

namespace tilefold {
namespace {

/// One busy run may be a cut between two still scenes.
constexpr int busy_runs_to_step_aside = 2;
constexpr int most_patience = 32;
/// The probe sees only what moves in one step, not what adds up over several, so it must show a clear gain.
constexpr double margin_to_return = 0.7;
/// Scattered tiles cost more each than a whole layer's do.
constexpr double scatter_factor = 1.1;

double as_double(Index count) { return static_cast<double>(count); }

}  // namespace

std::size_t FramePlan::cache_bytes() const {
  return comparison ? InputCache::bytes(*comparison->kernels, comparison->problem) : 0;
}

std::size_t FramePlan::bytes() const {
  const Index masks = tiling.input_pixels() + 2 * tiling.output_pixels() + tiling.x.inputs + tiling.count();
  return static_cast<std::size_t>(masks) + cache_bytes();
}

FrameLayer::FrameLayer(const FramePlan& plan, float* cache_memory)
    : plan_(plan),
      changed_(plan.tiling.input_pixels()),
      forced_(plan.tiling.output_pixels()),
      line_(std::max(plan.tiling.x.inputs, plan.tiling.x.outputs)),
      tiles_(plan.tiling.count()),
      wanted_(plan.tiling.output_pixels()) {
  if (const auto& comparison = plan.comparison) {
    cache_.emplace(*comparison->kernels, comparison->problem, comparison->tolerance, cache_memory);
  }
}

void FrameLayer::reset() {
  phase_ = Phase::empty;
  patience_ = 1;
  statistics_ = {};
}

void FrameLayer::begin() {
  changed_.fill(false);
  forced_.fill(phase_ == Phase::empty);
}

const float* FrameLayer::decide(const float* input, const Workers& workers) {
  const float* source = input;
  if (!cache_) {
    mark_tiles();
    phase_ = Phase::aside;
  } else if (phase_ == Phase::comparing) {
    source = compare(*cache_, input, workers);
  } else {
    mark_tiles();
    phase_ == Phase::empty ? start_comparing(*cache_, input, workers) : watch(*cache_, input, workers);
  }
  mark_outputs(plan_.tiling, tiles_, wanted_);

  const Index computed = tiles_.count();
  const double share = as_double(computed) / as_double(tiles_.size());
  ++statistics_.runs;
  statistics_.tiles += static_cast<std::uint64_t>(tiles_.size());
  statistics_.hits += static_cast<std::uint64_t>(tiles_.size() - computed);
  statistics_.saved_cycles += plan_.cycles * (1 - std::min(1.0, share * scatter_factor));
  return source;
}

void FrameLayer::mark_tiles() {
  tiles_.fill(false);
  mark_readers(plan_.tiling.over_outputs(), forced_, line_, tiles_);
  mark_readers(plan_.tiling, changed_, line_, tiles_);
  const Index count = tiles_.count();
  if (count == 0 || count == tiles_.size()) tiles_.fill(count > 0);
}

/// The share of tiles above which comparing and storing cost more than they save.
double FrameLayer::break_even(const InputCache& cache) const {
  const double pass = cache.pixels().cycles_each() * as_double(cache.pixels().count());
  return plan_.cycles / (scatter_factor * plan_.cycles + 2 * pass);
}

const float* FrameLayer::compare(InputCache& cache, const float* input, const Workers& workers) {
  statistics_.saved_cycles -= cache.pixels().cycles_each() * as_double(changed_.count());
  cache.find_moved(input, changed_, workers);
  mark_tiles();

  const bool busy = as_double(tiles_.count()) > break_even(cache) * as_double(tiles_.size());
  streak_ = busy && plan_.comparison && plan_.comparison->adaptive ? streak_ + 1 : 0;
  runs_comparing_ = std::min(runs_comparing_ + 1, most_patience);
  if (streak_ == busy_runs_to_step_aside) {
    patience_ = runs_comparing_ < most_patience ? std::min(2 * patience_, most_patience) : 1;
    phase_ = Phase::aside;
    streak_ = 0;
    tiles_.fill(true);
    cache.store_probed(input, plan_.tiling);
    return input;
  }
  if (tiles_.none()) return input;
  // These include all that have moved. The others are free to take, and that lowers the error.
  mark_private_inputs(plan_.tiling, tiles_, changed_);
  cache.store(input, changed_, workers);
  statistics_.saved_cycles -= cache.pixels().cycles_each() * as_double(changed_.count());
  return cache.data();
}

void FrameLayer::watch(InputCache& cache, const float* input, const Workers& workers) {
  ++statistics_.runs_aside;
  streak_ = cache.probe(input, plan_.tiling) < margin_to_return * break_even(cache) ? streak_ + 1 : 0;
  if (streak_ >= patience_) start_comparing(cache, input, workers);
}

/// The output is, or is about to be, that of this very input.
void FrameLayer::start_comparing(InputCache& cache, const float* input, const Workers& workers) {
  cache.restart(input, changed_, workers);
  statistics_.saved_cycles -= cache.pixels().cycles_each() * as_double(changed_.size());
  phase_ = Phase::comparing;
  streak_ = 0;
  runs_comparing_ = 0;
}

}  // namespace tilefold
