// The frame cache. For each run it decides whether to compute nothing, what has changed, or everything
// exactly.
#include <algorithm>

#include "runtime/program.hpp"
#include "runtime/reuse/sparse_pass.hpp"

namespace tilefold {
namespace {

/// One busy run may be a cut between two still scenes.
constexpr int busy_runs_to_step_aside = 2;
/// The share of an exact run's cost that makes a run busy.
constexpr double busy_cost = 0.95;
/// To come back, the share of the picture that moves must fall to this part of what it was.
constexpr double margin_to_return = 0.6;
/// A busy spell may end without that, so now and then the cache tries anyway.
constexpr int longest_aside = 256;
/// After a spell this long, the frames are watched only now and then.
constexpr int long_spell = 20;
constexpr int runs_between_looks = 8;
static_assert(longest_aside % runs_between_looks == 0, "the run that comes back must have watched its frame");
constexpr int most_patience = 32;
/// With this share of a picture changed, there is nothing to gain.
constexpr double busy_share = 0.6;
/// What noise does to the kept images is measured once in so many runs that have changes.
constexpr std::uint64_t runs_between_noise_passes = 256;

class FrameCache final : public ReuseState {
 public:
  FrameCache(const Program& program, const FramePlan& plan)
      : program_(program), plan_(plan), sparse_(program, plan) {
    for (std::size_t index = 0; index < plan.graph.inputs; ++index) {
      if (const auto& held = plan.graph.nodes[index].held) inputs_.push_back({index, HeldInput(*held)});
      sparse_.changed(index).fill(true);
    }
  }

  void run(std::span<std::byte*> roots, const Workers& workers, FunctionRef<void(bool)> pass) override {
    roots_ = roots;
    const bool watches =
        state_.runs_aside < long_spell || state_.runs_aside % runs_between_looks == 0 || state_.streak > 0;
    double moving = watches ? 0 : 1;
    for (Input& input : inputs_) {
      if (watches) moving = std::max(moving, input.held.watch(roots[root_of(input)]));
    }
    if (state_.runs_aside > 0) consider_returning(moving);
    state_.unchanged = false;
    is_sparse_ = false;
    const bool is_aside = state_.runs_aside > 0;
    if (!is_aside) {
      for (Input& input : inputs_) roots[root_of(input)] = input.held.data();
      state_.has_outputs ? run_changes(moving, workers, pass) : run_afresh(pass);
    } else {
      pass(false);
    }
    sparse_.count_run(!is_sparse_ && !state_.unchanged, is_aside);
    ++state_.counts.runs;
    state_.counts.runs_aside += is_aside ? 1 : 0;
    state_.counts.runs_unchanged += state_.unchanged ? 1 : 0;
  }

  bool prepare(Range layers) override { return !is_sparse_ || sparse_.prepare(layers); }

  void run_layer(std::size_t layer, const RunContext& context) override {
    is_sparse_ ? sparse_.run_layer(layer, context) : program_.layers[layer].kernel(context);
  }

  void step_aside() override {
    is_sparse_ = state_.has_outputs = state_.is_filled = state_.unchanged = false;
  }

  void reset() override {
    state_ = {};
    sparse_.reset();
    for (Input& input : inputs_) input.held.reset();
  }

  [[nodiscard]] LayerReuse statistics(std::size_t layer) const override { return sparse_.statistics(layer); }
  [[nodiscard]] bool unchanged() const override { return state_.unchanged; }

  [[nodiscard]] FrameReuse frame_statistics() const override {
    FrameReuse counts = state_.counts;
    counts.bytes = plan_.all_bytes;
    counts.noise = leeway().noise;
    return counts;
  }

 private:
  struct Input {
    std::size_t index;
    HeldInput held;
  };

  struct State {
    bool has_outputs = false;  ///< whether the outputs stem from the held inputs
    bool is_filled = false;    ///< whether all the kept values do
    bool unchanged = false;
    std::uint64_t noisy_runs = 0;
    /// Runs in a row that speak for stepping aside, or for coming back.
    int streak = 0;
    int runs_aside = 0;  ///< in this spell, with the one to come; 0 while the cache is in use
    int runs_in_use = 0;
    /// How long a streak ends a spell aside. It grows while returns prove to be mistakes.
    int patience = 1;
    double busy_moving = 0;  ///< the share that was moving when it stepped aside
    FrameReuse counts{};
  };

  [[nodiscard]] ValueId root_of(const Input& input) const { return program_.graph.inputs[input.index].value; }

  /// That of the first picture with any noise.
  [[nodiscard]] Leeway leeway() const {
    const auto noisy =
        std::ranges::find_if(inputs_, [](const Input& input) { return input.held.leeway().noise > 0; });
    return noisy != inputs_.end() ? noisy->held.leeway() : Leeway{};
  }

  double make_pass(SparsePass::Kind kind, FunctionRef<void(bool)> pass) {
    is_sparse_ = true;
    sparse_.begin(kind, leeway(), roots_);
    pass(true);
    return sparse_.end();
  }

  /// Computes everything for the whole new inputs. Behind a gate it does not fill the cache, whose memory a
  /// scene that stays idle, or that moves all over, then never touches.
  void run_afresh(FunctionRef<void(bool)> pass) {
    for (Input& input : inputs_) input.held.take_all();
    state_.has_outputs = true;
    state_.is_filled || !plan_.graph.has_gate ? fill(pass) : pass(false);
  }

  void fill(FunctionRef<void(bool)> pass) {
    make_pass(SparsePass::Kind::first, pass);
    state_.is_filled = true;
  }

  void run_changes(double moving, const Workers& workers, FunctionRef<void(bool)> pass) {
    const bool is_noisy =
        std::ranges::any_of(inputs_, [](const Input& input) { return input.held.is_noisy(); });
    double passing = 0;
    const bool is_busy = moving > busy_share && !state_.is_filled;
    for (Input& input : inputs_) passing = is_busy ? 1 : std::max(passing, input.held.judge(workers));
    // With noise, all that passes the gate also passes the tolerance.
    if (is_busy || (is_noisy && passing > busy_share)) {
      run_afresh(pass);
      return consider_stepping_aside(1, moving);
    }
    const bool learns = is_noisy && state_.is_filled && plan_.graph.repeats && passing > 0 && passing < 0.5 &&
                        state_.noisy_runs++ % runs_between_noise_passes == 0;
    if (learns) {
      for (Input& input : inputs_) input.held.take_noise();
      make_pass(SparsePass::Kind::noise, pass);
    }

    bool has_changes = !plan_.graph.repeats;
    double moved = 0;  // of the pictures: another input may well feed only a few layers
    for (Input& input : inputs_) {
      const double share = input.held.take_moved(sparse_.changed(input.index));
      has_changes = has_changes || share > 0;
      if (input.held.is_picture()) moved = std::max(moved, share);
    }
    if (!has_changes) {
      state_.unchanged = !learns;
      consider_stepping_aside(0, moving);
    } else if (state_.is_filled) {
      consider_stepping_aside(make_pass(SparsePass::Kind::changes, pass), moving);
    } else if (moved > busy_share) {
      run_afresh(pass);
      consider_stepping_aside(1, moving);
    } else {
      fill(pass);
    }
  }

  void consider_stepping_aside(double cost, double moving) {
    state_.streak = cost > busy_cost && plan_.graph.is_adaptive ? state_.streak + 1 : 0;
    state_.runs_in_use = std::min(state_.runs_in_use + 1, most_patience);
    if (state_.streak < busy_runs_to_step_aside) return;
    state_.patience = state_.runs_in_use < most_patience ? std::min(2 * state_.patience, most_patience) : 1;
    state_.busy_moving = moving;
    state_.runs_aside = 1;
    state_.streak = state_.runs_in_use = 0;
    state_.has_outputs = state_.is_filled = false;
  }

  void consider_returning(double moving) {
    state_.streak = moving <= margin_to_return * state_.busy_moving ? state_.streak + 1 : 0;
    if (state_.streak >= state_.patience || ++state_.runs_aside > longest_aside)
      state_.runs_aside = state_.streak = 0;
  }

  const Program& program_;
  const FramePlan& plan_;
  SparsePass sparse_;
  std::vector<Input> inputs_;
  std::span<std::byte*> roots_;
  bool is_sparse_ = false;  ///< whether the pass in progress is
  State state_;
};

}  // namespace

std::unique_ptr<ReuseState> FramePlan::new_state(const Program& program) const {
  return std::make_unique<FrameCache>(program, *this);
}

}  // namespace tilefold
