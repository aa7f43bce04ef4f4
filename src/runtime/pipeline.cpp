#include "runtime/pipeline.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <utility>

#include "conv/pixels.hpp"

namespace tilefold {
namespace {

constexpr std::size_t most_stages = 16;
constexpr std::size_t most_inputs = 4;  // image, weights, bias and residual

struct Stage {
  Kernel kernel;
  Window window;
  Index height = 0;  ///< of the output, as is the size of a row
  Index row_bytes = 0;
  Index weight_bytes = 0;
  Index step = 0;       ///< the most rows to compute at once
  Range inputs{};       ///< among those of the last node
  Index buffer_at = 0;  ///< in a worker's scratch
};

/// The rows of input that this many rows of output span.
Index rows_spanned(const Window& window, Index rows) { return (rows - 1) * window.stride + window.span(); }

/// Sets every stage's step to keep pace with this one of the last, and places their buffers one after
/// another. Returns where they end.
Index pace(std::span<Stage> stages, Index step, Index start) {
  stages.back().step = step;
  for (std::size_t index = stages.size() - 1; index-- > 0;) {
    Stage& stage = stages[index];
    const Stage& reader = stages[index + 1];
    const Index held = std::min(stage.height, rows_spanned(reader.window, reader.step));
    stage.step = std::min(held, reader.step * reader.window.stride);
    stage.buffer_at = round_up(start, cache_line);
    start = stage.buffer_at + held * stage.row_bytes;
  }
  return start;
}

/// One worker's way through some rows of one image.
class Flow {
 public:
  Flow(std::span<const Stage> stages, const RunContext& run, int worker, Index image)
      : stages_(stages), run_(run), worker_(run.workers.alone(worker)), timed_(worker == 0), image_(image) {}

  void compute(std::size_t index, Range rows, std::byte* output) {
    for_each_block(rows, stages_[index].step, [&](Range block) { compute_step(index, block, output); });
  }

 private:
  void compute_step(std::size_t index, Range rows, std::byte* output) {
    const Stage& stage = stages_[index];
    std::array<const std::byte*, most_inputs> inputs{};
    std::copy_n(run_.inputs.begin() + stage.inputs.begin, stage.inputs.size(), inputs.begin());
    if (index > 0) {
      const Index top = input_position(stage.window, rows.begin);
      inputs[0] = provide(index - 1, {top, top + rows_spanned(stage.window, rows.size())});
    }

    using Clock = std::chrono::steady_clock;
    const bool timed = timed_ && run_.milliseconds != nullptr;
    const auto start = timed ? Clock::now() : Clock::time_point();
    const Index above = image_ * stage.height;
    stage.kernel({inputs, {&output, 1}, worker_, run_.kernels, {}, {above + rows.begin, above + rows.end}});
    if (!timed) return;
    const double taken = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    *run_.milliseconds -= taken;
    *(run_.milliseconds - (stages_.size() - 1 - index)) += taken;
  }

  /// Brings these rows into the stage's buffer. Returns where its whole output would then start.
  std::byte* provide(std::size_t index, Range rows) {
    const Stage& stage = stages_[index];
    rows = {std::clamp<Index>(rows.begin, 0, stage.height), std::clamp<Index>(rows.end, 0, stage.height)};
    std::byte* buffer = worker_.scratch<std::byte>(0) + stage.buffer_at;
    const Range held = std::exchange(held_[index], rows);
    const Index kept = std::max<Index>(held.end - rows.begin, 0);
    if (kept > 0) {
      std::memmove(buffer, buffer + (rows.begin - held.begin) * stage.row_bytes,
                   static_cast<std::size_t>(kept * stage.row_bytes));
    }
    // An integer, as it lies before the buffer. Kernels add the rows back before they touch memory.
    const std::uintptr_t start =
        reinterpret_cast<std::uintptr_t>(buffer) -
        static_cast<std::uintptr_t>((image_ * stage.height + rows.begin) * stage.row_bytes);
    auto* output = reinterpret_cast<std::byte*>(start);  // NOLINT(performance-no-int-to-ptr)
    compute(index, {rows.begin + kept, rows.end}, output);
    return output;
  }

  std::span<const Stage> stages_;
  const RunContext& run_;
  Workers worker_;
  bool timed_;
  Index image_;
  std::array<Range, most_stages> held_{};
};

Kernel pipeline_kernel(std::vector<Stage> stages, Index images) {
  return [stages = std::move(stages), images](const RunContext& run) {
    const Index height = stages.back().height;
    run.workers.run(run.workers.count(), [&](int worker) {
      const Range share = share_of(images * height, run.workers.count(), worker);
      for (Index next = share.begin; next < share.end;) {
        const Range rows{next % height, std::min(height, next % height + share.end - next)};
        Flow(stages, run, worker, next / height).compute(stages.size() - 1, rows, run.outputs[0]);
        next += rows.size();
      }
    });
  };
}

/// Views have no nodes by now, so their readers count as those of their root.
std::vector<int> reads_of_roots(const Graph& graph) {
  std::vector<int> reads(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != no_value) ++reads[graph.values[id].root];
    }
  }
  for (const Port& output : graph.outputs) ++reads[graph.values[output.value].root];
  return reads;
}

class PipelinePlanner {
 public:
  PipelinePlanner(Program& program, Index cache_bytes)
      : program_(program), graph_(program.graph), reads_(reads_of_roots(graph_)), room_(cache_bytes / 2) {}

  /// Makes the longest pipeline that starts at this step, if any. Returns how many steps it has dealt with.
  std::size_t join_from(std::size_t first) {
    const std::span<Step> steps = std::span(program_.steps).subspan(first);
    if (steps.size() < 2 || !spills_into(steps[0], steps[1])) return 1;
    const Index images = output_of(steps[0]).shape[0];
    std::vector<Stage> stages{stage_of(steps[0])};
    for (std::size_t next = 1; next < std::min(steps.size(), most_stages); ++next) {
      if (!spills_into(steps[next - 1], steps[next])) break;
      stages.push_back(stage_of(steps[next]));
      if (fits(stages, 1) && repeats_little(stages, images)) continue;
      stages.pop_back();
      break;
    }
    const std::size_t count = stages.size();
    if (count > 1) join(steps.first(count), std::move(stages), images);
    return count;
  }

 private:
  [[nodiscard]] Node& node_of(const Step& step) const { return graph_.nodes[step.node]; }
  [[nodiscard]] Value& output_of(const Step& step) const { return graph_.values[node_of(step).outputs[0]]; }

  [[nodiscard]] bool works_by_rows(const Step& step) const {
    return step.info.row_window && node_of(step).inputs.size() <= most_inputs && output_of(step).rank() == 4;
  }

  /// Whether the reader alone reads the writer's output, and a worker's share of that would leave the cache.
  [[nodiscard]] bool spills_into(const Step& writer, const Step& reader) const {
    if (!works_by_rows(writer) || !works_by_rows(reader)) return false;
    const ValueId id = node_of(writer).outputs[0];
    const Value& value = graph_.values[id];
    return node_of(reader).inputs[0] == id && reads_[id] == 1 && value.root == id &&
           pixel_stride(value) == value.shape[1] &&
           static_cast<Index>(value.byte_size()) / program_.options.threads > room_ / 2;
  }

  [[nodiscard]] Stage stage_of(const Step& step) const {
    const Value& output = output_of(step);
    const Index weights = step.info.conv ? step.info.conv->weight_count() : 0;
    return {step.kernel, step.info.row_window.value_or(Window{}), output.shape[2],
            output.shape[1] * output.shape[3] * static_cast<Index>(size_of(output.type)),
            weights * Index{sizeof(float)}};
  }

  [[nodiscard]] bool fits(std::span<Stage> stages, Index rows) const {
    Index bytes = pace(stages, rows, 0) + rows * stages.back().row_bytes;
    for (const Stage& stage : stages) bytes += stage.weight_bytes;
    return bytes <= room_;
  }

  /// Neighbouring workers both compute the rows at their border, and one may get a row more than another.
  [[nodiscard]] bool repeats_little(std::span<const Stage> stages, Index images) const {
    const Index threads = program_.options.threads;
    Index rows = std::min(ceil_div(images * stages.back().height, threads), stages.back().height);
    for (std::size_t index = stages.size() - 1; index-- > 0;) {
      rows = std::min(stages[index].height, rows_spanned(stages[index + 1].window, rows));
    }
    return 8 * rows * threads <= 9 * images * stages.front().height;
  }

  void join(std::span<Step> steps, std::vector<Stage> stages, Index images) {
    Index rows = 1;
    while (rows < stages.back().height && fits(stages, rows + 1)) ++rows;

    Index scratch = 0;
    std::vector<ValueId>& inputs = node_of(steps.back()).inputs;
    stages.back().inputs = {0, std::ssize(inputs)};
    for (std::size_t index = 0; index < steps.size(); ++index) {
      Step& step = steps[index];
      scratch = std::max(scratch, static_cast<Index>(step.info.scratch_bytes));
      if (&step == &steps.back()) break;
      // The last node takes on the others' inputs, which keeps them alive.
      const Node& node = node_of(step);
      const Index begin = std::ssize(inputs);
      inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());
      for (const std::size_t packed : node.traits.packed_inputs) inputs[begin + packed] = no_value;
      stages[index].inputs = {begin, std::ssize(inputs)};
      output_of(step).external = true;
      step.kernel = [](const RunContext&) {};
    }
    scratch = pace(stages, rows, scratch);
    program_.scratch_bytes = std::max(program_.scratch_bytes, static_cast<std::size_t>(scratch));
    steps.back().kernel = pipeline_kernel(std::move(stages), images);
  }

  Program& program_;
  Graph& graph_;
  std::vector<int> reads_;
  Index room_;  ///< half of the cache, as its sets fill unevenly
};

}  // namespace

void plan_pipelines(Program& program, Index cache_bytes) {
  if (std::ranges::none_of(program.steps, [](const Step& step) { return step.info.row_window.has_value(); }))
    return;
  PipelinePlanner planner(program, cache_bytes);
  for (std::size_t step = 0; step < program.steps.size();) step += planner.join_from(step);
  program.arena = plan_arena(program.graph);
}

}  // namespace tilefold
