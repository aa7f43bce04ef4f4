#include "runtime/groups/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/groups/group.hpp"

namespace tilefold {
namespace {

// These need only rank plans, so one set serves every CPU.
/// To write and reread a byte that misses L2, and again if it misses L3.
constexpr double l3_cycles = 0.2;
constexpr double memory_cycles = 0.2;
/// To reread a byte of weights, and the share of those costs that prefetching leaves.
constexpr double weight_cycles = 0.03;
constexpr double weight_share = 0.3;
constexpr double slide_cycles = 0.04;  ///< to move a byte within its buffer
/// To start a kernel on a band, and for each thread to meet the others after one that they share.
constexpr double band_cycles = 1500;
constexpr double join_cycles = 8000;

double real(Index value) { return static_cast<double>(value); }

/// The share of accesses that miss. A cache's sets fill unevenly, so misses start when it is half full.
double misses(double bytes, Index cache) { return std::clamp(2 * bytes / real(cache) - 1, 0.0, 1.0); }

}  // namespace

Index Banding::band_rows(const Dataflow::Stage& stage, const Dataflow::Stage& last) const {
  const Index nearest = std::lround(rows * real(stage.height) / real(last.height));
  return round_up(std::clamp<Index>(nearest, 1, stage.height), stage.band_unit);
}

Estimate::Estimate(const Dataflow& flow, const GroupLimits& limits, int threads, std::size_t last,
                   Banding banding)
    : flow_(flow),
      limits_(limits),
      threads_(threads),
      last_(last),
      banding_(banding),
      first_(last + 1),
      earliest_writer_(last),
      whole_bytes_(flow.live_bytes[last] - flow.ending_bytes[last]) {}

Estimate::Demand& Estimate::demand_on(ValueId root) {
  const auto found = std::find_if(demands_.rbegin(), demands_.rend(),
                                  [&](const Demand& demand) { return demand.root == root; });
  return found != demands_.rend() ? *found : demands_.emplace_back(Demand{root});
}

void Estimate::hold(Demand& demand, Index rows) {
  const Dataflow::Root& root = flow_.roots[demand.root];
  if (demand.held == 0) {
    const double bytes = real(root.bytes);
    whole_bytes_ -= root.bytes;
    buffered_ += bytes;
    // A whole image shares the caches with the one that is made from it.
    fixed_cycles_ -= bytes * miss_cycles(2 * bytes / threads_, 2 * bytes);
    earliest_writer_ = std::min(earliest_writer_, root.first);
  }
  rows = std::clamp(rows, std::max<Index>(demand.held, 1), root.height);
  buffer_bytes_ += (rows - demand.held) * root.row_bytes;
  demand.held = rows;
}

bool Estimate::grow() {
  if (first_ == 0 || last_ - first_ + 1 == most_stages) return false;
  if (first_ <= last_ && flow_.stages[first_].is_first) return false;
  const Dataflow::Stage& last = flow_.stages[last_];
  const Dataflow::Stage& stage = flow_.stages[--first_];
  if (stage.images == 0 || stage.images != last.images) return false;
  whole_bytes_ += flow_.ending_bytes[first_];

  const Index unit = stage.band_unit;
  const Index band_rows = banding_.band_rows(stage, last);
  const Dataflow::Root& root = flow_.roots[stage.root];
  const bool is_read = std::ranges::find(demands_, stage.root, &Demand::root) != demands_.end();
  Range band = Range{0, band_rows}.shifted((stage.height - band_rows) / 2);
  Range strip = share_of(stage.height, banding_.lanes, banding_.lanes / 2, unit);
  double bands = real(ceil_div(stage.height, band_rows));
  if (root.last > last_) {
    // Another lane would need a halo of an exit, while this one was still writing it.
    if (is_read) return false;
    other_bytes_ += band_rows * stage.row_bytes;
  } else {
    if (root.height == 0) return false;
    Demand& demand = demand_on(stage.root);
    const Index end = std::min(demand.band.end + unit - 1, stage.height);
    band = {std::max<Index>(end - band_rows, 0), end};
    strip = demand.strip.blocks(unit).scaled(unit).clamped(stage.height);
    bands = std::max(bands, std::min(demand.bands, real(ceil_div(stage.height, unit))));
    hold(demand, demand.band.size() + unit - 1);
    // What a buffer keeps from one band to the next is moved to its start.
    const double kept = std::max(real(demand.held) - real(stage.height) / bands, 0.0);
    fixed_cycles_ +=
        slide_cycles * kept * real(stage.row_bytes * stage.images) * std::min(bands, demand.bands);
  }
  for (const auto& [input, y] : stage.reads) {
    Demand& demand = demand_on(input);
    if (y == nullptr) continue;
    Range rows = y->reads(band);
    // A Pad that reflects or wraps needs far more at an image's edges than in its middle.
    for (const Range edge : {Range{0, 1}, {stage.height - 1, stage.height}})
      rows.end = std::max(rows.end, rows.begin + y->reads(edge).size());
    demand.band = hull(demand.band, rows);
    demand.strip = hull(demand.strip, y->reads(strip));
    demand.bands = std::max(demand.bands, bands);
  }

  // Lanes that share an image both compute the halo between them.
  const double halo =
      stage.images % banding_.lanes == 0 ? 0 : real(strip.size() * banding_.lanes) / real(stage.height) - 1;
  const double repeated = std::max(halo, 0.0) / real(stage.images);
  bands *= real(stage.images) * (1 + repeated);
  fixed_cycles_ +=
      repeated * stage.cycles + bands * (banding_.lanes == threads_ ? band_cycles : threads_ * join_cycles);
  weights_read_ += (bands - 1) * real(stage.weight_bytes);
  other_bytes_ += stage.weight_bytes;
  return true;
}

double Estimate::miss_cycles(double own_bytes, double all_bytes) const {
  return l3_cycles * misses(own_bytes, limits_.l2_bytes) +
         memory_cycles * misses(all_bytes, limits_.l3_bytes);
}

double Estimate::extra_cycles() const {
  // Threads that share a lane read each other's rows, which takes about as long as reading memory.
  const double each = banding_.lanes == threads_ ? miss_cycles(real(buffer_bytes_ + other_bytes_),
                                                               real(buffer_bytes() + other_bytes_))
                                                 : l3_cycles + memory_cycles;
  return fixed_cycles_ + buffered_ * each + weights_read_ * (weight_cycles + weight_share * each);
}

}  // namespace tilefold
