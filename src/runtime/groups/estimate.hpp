#pragma once

#include "runtime/groups/dataflow.hpp"
#include "runtime/groups/planner.hpp"

namespace tilefold {

/// How a group cuts its images.
struct Banding {
  /// Rows in a band of the last stage. Other stages take the same share of their height, so a fraction makes
  /// bands shorter in the taller images before it.
  double rows = 1;
  int lanes = 1;

  [[nodiscard]] Index band_rows(const Dataflow::Stage& stage, const Dataflow::Stage& last) const;
};

/// The cost model of a group, which grows backwards from its last layer. It follows one typical band, where
/// a `Sweep` follows them all.
class Estimate {
 public:
  Estimate(const Dataflow& flow, const GroupLimits& limits, int threads, std::size_t last, Banding banding);

  /// Adds the layer before the first. False if neither this group nor any longer one can exist.
  bool grow();
  [[nodiscard]] std::size_t first() const { return first_; }
  [[nodiscard]] Banding banding() const { return banding_; }
  /// False while a row buffer has a writer outside the group.
  [[nodiscard]] bool is_closed() const { return earliest_writer_ >= first_ && buffer_bytes_ > 0; }

  /// The bytes of the arena that are live while it runs, and its buffers' share of them.
  [[nodiscard]] Index arena_bytes() const { return whole_bytes_ + buffer_bytes(); }
  [[nodiscard]] Index buffer_bytes() const { return banding_.lanes * buffer_bytes_; }
  /// The cycles, over all threads, that it takes beyond its layers on their own. Negative where it gains.
  [[nodiscard]] double extra_cycles() const;

 private:
  /// What the stages so far ask of a root.
  struct Demand {
    ValueId root = no_value;
    Range band{};      ///< the rows that their latest bands read, in the middle of an image
    Range strip{};     ///< the rows that one lane reads of an image
    double bands = 0;  ///< how often they ask, in each image
    Index held = 0;    ///< rows in its buffer, once it has a writer
  };

  Demand& demand_on(ValueId root);
  void hold(Demand& demand, Index rows);
  /// To write and reread a byte, given each thread's working set and the total.
  [[nodiscard]] double miss_cycles(double own_bytes, double all_bytes) const;

  const Dataflow& flow_;
  const GroupLimits& limits_;
  int threads_;
  std::size_t last_;
  Banding banding_;
  std::size_t first_;
  std::size_t earliest_writer_;
  std::vector<Demand> demands_;

  Index whole_bytes_;
  Index buffer_bytes_ = 0;   ///< of one lane
  Index other_bytes_ = 0;    ///< that a lane keeps in its cache: weights, and its exits' bands
  double buffered_ = 0;      ///< bytes that pass through the buffers
  double weights_read_ = 0;  ///< bytes, beyond the first reading
  double fixed_cycles_ = 0;  ///< those that do not depend on the caches that the group fits
};

}  // namespace tilefold
