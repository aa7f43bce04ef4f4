// How one case is timed, and how the survey's time is shared out.
#pragma once

#include <cstddef>

#include "core/function_ref.hpp"

namespace tilefold::bench {

using Work = FunctionRef<void()>;

/// Seconds on a steady clock.
double now();
void pause_for(double seconds);

/// Warms up, runs the work at least once more and for about `slice` seconds in all, and returns the seconds
/// of the median run.
double time_work(Work work, double slice);

/// Runs the work at least once and for `seconds`, and returns the seconds of the mean run.
double repeat_for(double seconds, Work work);

/// A *pass* visits every case, and times each for one *slice*. Preparing a case takes time too, and so does a
/// run that is longer than a slice, so the slice is adjusted after each pass.
class Schedule {
 public:
  static constexpr int wanted_passes = 20;

  /// A pass takes about so many `slices`.
  Schedule(double seconds, double slices);

  [[nodiscard]] double slice() const { return slice_; }
  /// Takes the time since the start, and says whether another pass fits.
  bool end_pass(double elapsed);

 private:
  double seconds_;
  double slice_;
  double elapsed_ = 0;
  int passes_ = 0;
};

}  // namespace tilefold::bench
