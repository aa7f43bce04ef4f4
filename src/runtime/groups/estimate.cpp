#include "runtime/groups/estimate.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/groups/group.hpp"

namespace tilefold {
namespace {

// Cycles for each byte. They need only rank plans, so one set serves every CPU.
/// To write a byte and read it again, beyond the time in L2: in L3, and in memory beyond that.
constexpr double l3_cycles = 0.2;
constexpr double memory_cycles = 0.2;
/// To read weights again for each band: this much from L2, and this share of the above, as they are
/// prefetched.
constexpr double near_weight_cycles = 0.03;
constexpr double weight_share = 0.3;
constexpr double slide_cycles = 0.04;

// Cycles for each band: to start its kernel, or for each thread if they share it and must meet afterwards.
constexpr double band_cycles = 1500;
constexpr double join_cycles = 8000;

double real(Index value) { return static_cast<double>(value); }

/// The share of accesses that miss. A cache's sets fill unevenly, so misses start when it is half full.
double misses(double bytes, Index cache) { return std::clamp(2 * bytes / real(cache) - 1, 0.0, 1.0); }

}  // namespace

Index Pace::band_rows(const Dataflow::Stage& stage, const Dataflow::Stage& last) const {
  const Index nearest = std::lround(rows * real(stage.height) / real(last.height));
  return round_up(std::clamp<Index>(nearest, 1, stage.height), stage.band_unit);
}

Draft::Draft(const Dataflow& flow, const GroupLimits& limits, int threads, std::size_t last, Pace pace)
    : flow_(flow),
      limits_(limits),
      threads_(threads),
      last_(last),
      pace_(pace),
      first_(last + 1),
      earliest_writer_(last),
      whole_bytes_(flow.live_bytes[last] - flow.ending_bytes[last]) {}

Draft::Demand& Draft::demand_on(ValueId root) {
  const auto found = std::find_if(demands_.rbegin(), demands_.rend(),
                                  [&](const Demand& demand) { return demand.root == root; });
  return found != demands_.rend() ? *found : demands_.emplace_back(Demand{root});
}

void Draft::hold(Demand& demand, Index rows) {
  const Dataflow::Root& root = flow_.roots[demand.root];
  if (demand.held == 0) {
    const double bytes = real(root.bytes);
    whole_bytes_ -= root.bytes;
    buffered_ += bytes;
    // A whole image shares the caches with the one that is made from it.
    fixed_cycles_ -= bytes * traffic(2 * bytes / threads_, 2 * bytes);
    earliest_writer_ = std::min(earliest_writer_, root.first);
  }
  rows = std::clamp(rows, std::max<Index>(demand.held, 1), root.height);
  buffer_bytes_ += (rows - demand.held) * root.row_bytes;
  demand.held = rows;
}

bool Draft::grow() {
  if (first_ == 0 || last_ - first_ + 1 == most_stages) return false;
  const Dataflow::Stage& last = flow_.stages[last_];
  const Dataflow::Stage& stage = flow_.stages[--first_];
  if (stage.images == 0 || stage.images != last.images) return false;
  whole_bytes_ += flow_.ending_bytes[first_];

  const Index unit = stage.band_unit;
  const Index band_rows = pace_.band_rows(stage, last);
  const Dataflow::Root& root = flow_.roots[stage.root];
  const bool is_read = std::ranges::find(demands_, stage.root, &Demand::root) != demands_.end();
  Range band = Range{0, band_rows}.shifted((stage.height - band_rows) / 2);
  Range slice = share_of(stage.height, pace_.lanes, pace_.lanes / 2, unit);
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
    slice = demand.slice.blocks(unit).scaled(unit).clamped(stage.height);
    bands = std::max(bands, std::min(demand.bands, real(ceil_div(stage.height, unit))));
    hold(demand, end - demand.band.begin);
    // What a buffer keeps from one band to the next is moved to its start.
    const double kept = std::max(real(demand.held) - real(stage.height) / bands, 0.0);
    fixed_cycles_ +=
        slide_cycles * kept * real(stage.row_bytes * stage.images) * std::min(bands, demand.bands);
  }
  for (const Dataflow::Read& read : stage.reads) {
    Demand& demand = demand_on(read.root);
    if (read.rows == nullptr) continue;
    demand.band = hull(demand.band, read.rows->reads(band));
    demand.slice = hull(demand.slice, read.rows->reads(slice));
    demand.bands = std::max(demand.bands, bands);
  }

  // Lanes that share an image both compute the halo between them.
  const double halo =
      stage.images % pace_.lanes == 0 ? 0 : real(slice.size() * pace_.lanes) / real(stage.height) - 1;
  const double repeated = std::max(halo, 0.0) / real(stage.images);
  bands *= real(stage.images) * (1 + repeated);
  fixed_cycles_ +=
      repeated * stage.cycles + bands * (pace_.lanes == threads_ ? band_cycles : threads_ * join_cycles);
  weights_read_ += (bands - 1) * real(stage.weight_bytes);
  other_bytes_ += stage.weight_bytes;
  return true;
}

double Draft::traffic(double own_bytes, double all_bytes) const {
  return l3_cycles * misses(own_bytes, limits_.l2_bytes) +
         memory_cycles * misses(all_bytes, limits_.l3_bytes);
}

double Draft::extra_cycles() const {
  // Threads that share a lane read each other's rows, which takes about as long as reading memory.
  const double each = pace_.lanes == threads_
                          ? traffic(real(buffer_bytes_ + other_bytes_), real(buffer_bytes() + other_bytes_))
                          : l3_cycles + memory_cycles;
  return fixed_cycles_ + buffered_ * each + weights_read_ * (near_weight_cycles + weight_share * each);
}

}  // namespace tilefold
