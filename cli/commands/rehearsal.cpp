#include "commands/rehearsal.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "commands/noise_probe.hpp"
#include "error.hpp"
#include "input/elements.hpp"
#include "input/sequence.hpp"

namespace tilefold::cli {
namespace {

/// Error levels off after about a hundred frames, and every trial runs them all.
constexpr std::size_t default_calibration_frames = 300;
/// Long enough that a session's data is back in the CPU's caches for most of its turn.
constexpr std::size_t frames_in_a_turn = 10;
constexpr int least_laps = 3;
constexpr double least_race_ms = 100;

double cpu_ms_of(Session& session, std::span<const std::vector<Tensor>> frames) {
  const CpuStopwatch stopwatch;
  for (const auto& frame : frames) unwrap(session.run(frame));
  return stopwatch.ms();
}

}  // namespace

Rehearsal::Rehearsal(const Arguments& arguments) : job_(arguments) {
  job_.require_support();
  Sequence sequence(job_.inputs(), arguments);
  if (!sequence.in_memory()) sequence.limit_by_default(default_calibration_frames);
  while (auto frame = sequence.next()) frames_.push_back(*std::move(frame));
  if (frames_.size() < 2 && arguments.options.reuse.mode == ReuseMode::frames)
    fail("calibrating the frame cache needs at least 2 frames");

  const std::vector<std::optional<Tensor>> first(frames_[0].begin(), frames_[0].end());
  options_ = job_.options(first);
  layers_ = job_.plan(first).layers();
  signals_.resize(job_.model().outputs().size());
  Session session = new_session({}, 1);
  for (const Tensors& frame : frames_) {
    const CpuStopwatch stopwatch;
    const auto outputs = unwrap(session.run(frame));
    exact_ms_ += stopwatch.ms() / static_cast<double>(frames());
    auto& exact = exact_.emplace_back();
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const Tensor floats = convert(outputs[output], DataType::float32);
      const auto values = floats.values<float>();
      exact.emplace_back(values.begin(), values.end());
      signals_[output].push_back(squared_distance(values, std::vector<float>(values.size())));
      if (std::isinf(signals_[output].back()))
        fail("the model's exact outputs on these frames are not all finite, so no error can be measured");
    }
  }
}

Session Rehearsal::new_session(const ReuseOptions& reuse, int threads) const {
  Options options = options_;
  options.reuse = reuse;
  options.threads = threads;
  return unwrap(unwrap(job_.model().plan(options)).session());
}

Pass Rehearsal::play(Session session, const std::function<Tensors(std::size_t)>& inputs_of) const {
  Pass pass{std::vector<Squares>(signals_.size())};
  std::vector<float> noises;
  for (std::size_t frame = 0; frame < frames(); ++frame) {
    const Tensors inputs = inputs_of(frame);
    const CpuStopwatch stopwatch;
    const auto outputs = unwrap(session.run(inputs));
    pass.cpu_ms += stopwatch.ms() / static_cast<double>(frames());
    noises.push_back(session.frame_statistics().noise);
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const Tensor floats = convert(outputs[output], DataType::float32);
      pass.distances[output].push_back(squared_distance(floats.values<float>(), exact_[frame][output]));
    }
  }
  pass.unchanged = static_cast<std::size_t>(session.frame_statistics().runs_unchanged);
  std::ranges::sort(noises);
  pass.noise = noises[noises.size() / 2];
  for (const LayerReuse& layer : unwrap(session.reuse_statistics())) pass.saved_cycles += layer.saved_cycles;
  return pass;
}

Pass Rehearsal::play(const ReuseOptions& reuse, int threads) const {
  return play(new_session(reuse, threads), [&](std::size_t frame) { return frames_[frame]; });
}

Pass Rehearsal::play_noisier(float deviation) const {
  std::mt19937 random(1);
  const auto input =
      static_cast<std::size_t>(std::ranges::find_if(frames_[0], may_be_picture) - frames_[0].begin());
  return play(new_session({}, options_.threads), [&](std::size_t frame) {
    Tensors inputs = frames_[frame];
    const Tensors& neighbour = frames_[frame > 0 ? frame - 1 : 1];
    if (input < inputs.size())
      inputs[input] = with_more_noise(inputs[input], neighbour[input], deviation, random);
    return inputs;
  });
}

Race Rehearsal::race(const ReuseOptions& reuse) const {
  Session exact = new_session({}, 1);
  Session reusing = new_session(reuse, 1);

  // Other programs still slow a turn through the caches that they share, so each counts at its fastest.
  std::vector<Race> turns((frames() + frames_in_a_turn - 1) / frames_in_a_turn, {HUGE_VAL, HUGE_VAL});
  const CpuStopwatch stopwatch;
  for (int lap = 0; lap < least_laps || stopwatch.ms() < least_race_ms; ++lap) {
    reusing.reset_reuse();
    std::span<const Tensors> rest = frames_;
    for (Race& turn : turns) {
      const auto own = rest.first(std::min(frames_in_a_turn, rest.size()));
      turn.exact_ms = std::min(turn.exact_ms, cpu_ms_of(exact, own));
      turn.reuse_ms = std::min(turn.reuse_ms, cpu_ms_of(reusing, own));
      rest = rest.subspan(own.size());
    }
  }
  Race mean;
  for (const Race& turn : turns) {
    mean.exact_ms += turn.exact_ms / static_cast<double>(frames());
    mean.reuse_ms += turn.reuse_ms / static_cast<double>(frames());
  }
  return mean;
}

}  // namespace tilefold::cli
