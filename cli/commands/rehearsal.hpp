#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "commands/output_error.hpp"
#include "job.hpp"

namespace tilefold::cli {

/// One pass over the frames, in a new session.
struct Pass {
  std::vector<Squares> distances;  ///< from the exact outputs, for each output
  double saved_cycles = 0;
  double cpu_ms = 0;          ///< for each frame; it includes the spinning of any idle threads
  float noise = 0;            ///< the median of the gate's estimates
  std::size_t unchanged = 0;  ///< frames
};

/// CPU time for each frame.
struct Race {
  double exact_ms = 0;
  double reuse_ms = 0;
};

/// Holds the user's frames and their exact outputs, and runs the frames under each setting asked for.
class Rehearsal {
 public:
  /// `arguments` must outlive it.
  explicit Rehearsal(const Arguments& arguments);

  [[nodiscard]] std::size_t frames() const { return frames_.size(); }
  [[nodiscard]] const std::vector<LayerInfo>& layers() const { return layers_; }
  /// The size of each exact output.
  [[nodiscard]] const std::vector<Squares>& signals() const { return signals_; }
  /// On one thread.
  [[nodiscard]] double exact_ms() const { return exact_ms_; }

  [[nodiscard]] Pass play(const ReuseOptions& reuse, int threads) const;
  /// Runs exactly, with that much more noise in the first picture among the inputs.
  [[nodiscard]] Pass play_noisier(float deviation) const;
  /// Times exact runs and reuse on one thread, in turns, so that the machine's load falls on both alike.
  [[nodiscard]] Race race(const ReuseOptions& reuse) const;

 private:
  using Tensors = std::vector<Tensor>;

  [[nodiscard]] Session new_session(const ReuseOptions& reuse, int threads) const;
  [[nodiscard]] Pass play(Session session, const std::function<Tensors(std::size_t)>& inputs_of) const;

  Job job_;
  Options options_;
  std::vector<Tensors> frames_;
  std::vector<LayerInfo> layers_;
  std::vector<std::vector<std::vector<float>>> exact_;  ///< [frame][output]
  std::vector<Squares> signals_;
  double exact_ms_ = 0;
};

}  // namespace tilefold::cli
