#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>

#include "commands/commands.hpp"
#include "commands/tolerance_search.hpp"
#include "error.hpp"
#include "input/elements.hpp"
#include "input/inputs.hpp"
#include "input/sequence.hpp"
#include "job.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

using Tensors = std::vector<Tensor>;

/// The relative L2 error of one output, over all frames.
struct ErrorSums {
  double gaps = 0;
  double squares = 0;

  void add(std::span<const float> actual, std::span<const float> exact) {
    if (actual.size() != exact.size()) gaps = std::numeric_limits<double>::infinity();
    for (std::size_t i = 0; i < std::min(actual.size(), exact.size()); ++i) {
      const double gap = double{actual[i]} - exact[i];
      gaps += gap * gap;
      squares += double{exact[i]} * exact[i];
    }
  }
  [[nodiscard]] double error() const {
    return std::isnan(gaps) ? std::numeric_limits<double>::infinity()
           : gaps == 0      ? 0
                            : std::sqrt(gaps / squares);
  }
};

/// Runs the user's frames, exactly at first and then under each setting asked for.
class Rehearsal {
 public:
  explicit Rehearsal(const Arguments& arguments)
      : arguments_(arguments), job_(arguments_), reuse_(arguments.options.reuse) {
    arguments_.sequence = true;
    if (reuse_.mode == ReuseMode::off) reuse_.mode = ReuseMode::frames;
    job_.require_support();
    inputs_ = read_all_inputs(job_.inputs(), arguments_);
    steps_ = count_steps(inputs_);
    if (steps_ < 2 && reuse_.mode == ReuseMode::frames)
      fail("calibrating the frame cache needs at least 2 frames");

    Session session = new_session({});
    layers_ = session.plan().layers();
    exact_ms_ =
        play(session, [&](std::size_t /*step*/, std::size_t /*output*/, std::span<const float> values) {
          if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
            fail("the model's exact outputs on these frames are not all finite, so no error can be measured");
          exact_.emplace_back(values.begin(), values.end());
        });
  }

  [[nodiscard]] double exact_ms() const { return exact_ms_; }

  [[nodiscard]] std::vector<bool> adjustable() const {
    std::vector<bool> matters;
    for (const LayerInfo& layer : layers_) {
      // Reuse leaves the layers inside control flow alone, and has no setting for them.
      if (layer.conv && layer.depth == 0)
        matters.push_back(layer.conv->groups == 1 || layer.conv->group_inputs() > 1);
    }
    return matters;
  }

  [[nodiscard]] ReuseOptions options_for(const Tolerances& tolerances) const {
    ReuseOptions options = reuse_;
    options.tolerance.reset();
    options.layer_tolerances = tolerances;
    return options;
  }

  Trial measure(const Tolerances& tolerances) {
    Session session = new_session(options_for(tolerances));
    std::vector<ErrorSums> sums(job_.model().outputs().size());
    Trial trial{tolerances};
    trial.ms = play(session, [&](std::size_t step, std::size_t output, std::span<const float> values) {
      sums[output].add(values, exact_[step * sums.size() + output]);
    });
    for (const ErrorSums& output : sums) trial.error = std::max(trial.error, output.error());
    for (const LayerReuse& layer : unwrap(session.reuse_statistics()))
      trial.saved_cycles += layer.saved_cycles;
    return trial;
  }

 private:
  Session new_session(const ReuseOptions& reuse) {
    arguments_.options.reuse = reuse;
    const Tensors first = step_of(inputs_, 0);
    return unwrap(job_.plan({first.begin(), first.end()}).session());
  }

  /// Returns the mean time of a frame.
  double play(Session& session,
              const std::function<void(std::size_t, std::size_t, std::span<const float>)>& take) {
    double ms = 0;
    for (Index step = 0; step < steps_; ++step) {
      const Tensors frame = step_of(inputs_, step);
      const Stopwatch stopwatch;
      const auto outputs = unwrap(session.run(frame));
      ms += stopwatch.ms();
      for (std::size_t output = 0; output < outputs.size(); ++output) {
        const Tensor floats = convert(outputs[output], DataType::float32);
        take(static_cast<std::size_t>(step), output, floats.values<float>());
      }
    }
    return ms / static_cast<double>(steps_);
  }

  Arguments arguments_;
  Job job_;
  ReuseOptions reuse_;
  Tensors inputs_;
  Index steps_ = 0;
  std::vector<LayerInfo> layers_;
  std::vector<std::vector<float>> exact_;  ///< [step][output]
  double exact_ms_ = 0;
};

void show_progress(std::string_view line) {
  print_line(line);
  std::fflush(stdout);
}

std::vector<std::string> row_of(const std::string& label, const Trial& trial, double exact_ms) {
  return {label, formatted("%.3g%%", 100 * trial.error), formatted("%.3f", trial.ms),
          formatted("%.2fx", exact_ms / trial.ms)};
}

}  // namespace

void calibrate(const Arguments& arguments) {
  show_progress("Running the frames exactly");
  Rehearsal rehearsal(arguments);
  const std::vector<bool> adjustable = rehearsal.adjustable();
  const auto first_layer = static_cast<std::size_t>(std::ranges::find(adjustable, true) - adjustable.begin());
  if (first_layer == adjustable.size()) fail("the model has no convolution that reuse could approximate");

  ToleranceSearch search(adjustable, arguments.max_error,
                         [&](const Tolerances& tolerances) { return rehearsal.measure(tolerances); });
  show_progress("Trying one tolerance for all layers");
  const double exact_ms = rehearsal.exact_ms();
  Table table{{"tolerance", "error", "ms a frame", "speed"},
              row_of("off", {.tolerances = {}, .ms = exact_ms}, exact_ms)};
  for (const Trial& trial : search.sweep()) {
    table.push_back(row_of(formatted("%g", trial.tolerances[first_layer].value_or(0)), trial, exact_ms));
  }
  search.refine([](std::size_t done, std::size_t total) {
    show_progress(formatted("Adjusting layers: %zu of %zu", done, total));
  });

  const std::optional<Trial>& best = search.best();
  if (best) table.push_back(row_of("by layer", *best, exact_ms));
  print_line("");
  print_table(table, "lrrr");
  unwrap(
      save_reuse_options(arguments.output, best ? rehearsal.options_for(best->tolerances) : ReuseOptions{}));
  print_line(best ? "\nSaved the last row's settings in " + quote(arguments.output)
                  : "\nNothing within the error gains, so " + quote(arguments.output) + " turns reuse off");
  if (best && best->ms >= exact_ms) {
    print_line("They were no faster than reuse off in this run: allow more error, or leave reuse off");
  }
}

}  // namespace tilefold::cli
