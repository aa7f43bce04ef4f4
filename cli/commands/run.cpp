#include <algorithm>

#include "commands/commands.hpp"
#include "commands/layer_check.hpp"
#include "error.hpp"
#include "input/elements.hpp"
#include "input/files.hpp"
#include "input/inputs.hpp"
#include "input/npy.hpp"
#include "input/sequence.hpp"
#include "job.hpp"
#include "output/classes.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

using Tensors = std::vector<Tensor>;

/// A pipe may never end, and the outputs of every step are kept.
constexpr std::size_t default_piped_frames = 1000;

/// The outputs point into the session.
Tensors run_once(Session& session, const Tensors& inputs, RunReport& report) {
  const Stopwatch stopwatch;
  const auto outputs = unwrap(session.run(inputs));
  report.total_ms += stopwatch.ms();
  return {outputs.begin(), outputs.end()};
}

/// `inputs` are those of the first step, which the sequence has already given.
Tensors run_steps(Session& session, const Tensors& inputs, Sequence& sequence, RunReport& report) {
  Tensors first;  // only their types and shapes outlive the step
  std::vector<std::vector<std::byte>> stacks(report.names.size());
  Index steps = 0;
  for (std::optional step = inputs; step; step = sequence.next(), ++steps) {
    const Tensors outputs = run_once(session, *step, report);
    report.unchanged.push_back(session.unchanged());
    if (steps == 0) first = outputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].shape() != first[i].shape()) {
        fail("cannot stack the output " + quote(report.names[i]) + ": it is " + to_string(first[i].shape()) +
             formatted(" at first, but at step %td it is ", steps) + to_string(outputs[i].shape()));
      }
      stacks[i].insert(stacks[i].end(), outputs[i].bytes().begin(), outputs[i].bytes().end());
    }
  }
  Tensors stacked;
  for (const Tensor& output : first) {
    Shape shape = output.shape();
    shape.insert(shape.begin(), steps);
    stacked.push_back(own_bytes(output.type(), shape, std::move(stacks[stacked.size()])));
  }
  return stacked;
}

/// Only outputs that show an overflow are worth the search for its layer.
void warn_of_overflow(const Job& job, const Tensors& inputs, const Tensors& outputs) {
  if (std::ranges::none_of(outputs, has_non_finite)) return;
  const auto [sentence, overflows] =
      LayerCheck(job.model(), job.options({inputs.begin(), inputs.end()})).run(inputs, 1);
  warn(overflows ? sentence : "an output is not finite, which may be an overflow in float16");
}

void save_outputs(const std::string& folder, Tensors outputs) {
  std::vector<NewFile> files;
  for (Tensor& output : outputs) {
    output = in_numpy_type(output);
    files.push_back({formatted("output_%zu.npy", files.size()), npy_header(output), output.bytes()});
  }
  write_files(folder, files);
}

std::string first_values(const Tensor& tensor) {
  constexpr std::size_t most = 10;
  const std::size_t count = std::min(element_count(tensor), most);
  const Tensor head(tensor.type(), {}, tensor.bytes().first(count * size_of(tensor.type())));
  std::vector<std::string> values;
  for (const double value : to_doubles(head)) {
    values.push_back(formatted("%.*g", is_floating(tensor.type()) ? 4 : 15, value));
  }
  if (element_count(tensor) > most) values.emplace_back("...");
  return join(values, " ");
}

void print_outputs(const RunReport& report) {
  Table table;
  for (const Tensor& output : report.outputs) {
    table.push_back(
        {report.names[table.size()], describe(output.type(), output.shape()), first_values(output)});
  }
  print_table(table, "lll");
}

void print_ranking(const Ranking& ranking) {
  for (std::size_t item = 0; item < ranking.size(); ++item) {
    if (ranking.size() > 1) print_line(formatted("%sitem %zu", item > 0 ? "\n" : "", item));
    Table table{{"class", "score", ranking[item][0].label ? "label" : ""}};
    for (const ScoredClass& scored : ranking[item]) {
      table.push_back(
          {std::to_string(scored.index), formatted("%.4f", scored.score), scored.label.value_or("")});
    }
    print_table(table, "rrl");
  }
}

std::vector<ReuseRow> reuse_rows(const Session& session) {
  const Plan plan = session.plan();
  const std::vector<LayerReuse> statistics = unwrap(session.reuse_statistics());
  std::vector<ReuseRow> rows;
  for (std::size_t i = 0; i < statistics.size(); ++i) {
    if (statistics[i].runs > 0) rows.push_back({plan.layers()[i], statistics[i]});
  }
  return rows;
}

void print_reuse(const std::vector<ReuseRow>& rows) {
  Table table{{"computed", "hits", "runs aside", "memory", "operator", "name"}};
  for (const auto& [layer, reuse] : rows) {
    table.push_back({formatted("%.1f%%", 100 * reuse.share_computed()), std::to_string(reuse.hits),
                     std::to_string(reuse.runs_aside), byte_size(reuse.bytes), layer.op, layer.name});
  }
  print_line(rows.empty() ? "\nNo layer took part in reuse" : "");
  if (!rows.empty()) print_table(table, "rrrrll");
}

void print_frame_cache(const FrameReuse& cache) {
  print_line(formatted("\nOf %s, %ju unchanged and %ju run aside; noise %.3g; cache %s",
                       counted(static_cast<std::size_t>(cache.runs), "frame").c_str(),
                       std::uintmax_t{cache.runs_unchanged}, std::uintmax_t{cache.runs_aside}, cache.noise,
                       byte_size(cache.bytes).c_str()));
}

void print_text(const RunReport& report) {
  report.top ? print_ranking(*report.top) : print_outputs(report);
  if (report.reuse) print_reuse(*report.reuse);
  if (report.frame_cache) print_frame_cache(*report.frame_cache);
  print_line(formatted("\nLoaded in %.1f ms and ran in %.3f ms (%s)", report.setup.load_ms, report.total_ms,
                       describe(report.setup).c_str()));
}

}  // namespace

void run(const Arguments& arguments) {
  Job job(arguments);
  job.require_support();
  std::optional<Sequence> sequence;
  if (arguments.sequence) sequence.emplace(job.inputs(), arguments);
  if (sequence && sequence->has_pipe()) sequence->limit_by_default(default_piped_frames);
  const Tensors first_step = sequence ? sequence->next().value() : read_all_inputs(job.inputs(), arguments);
  const Plan plan = job.plan({first_step.begin(), first_step.end()});
  Session session = unwrap(plan.session());

  RunReport report;
  report.setup = job.setup(plan);
  for (const ValueInfo& output : plan.outputs()) report.names.push_back(output.name);
  report.outputs =
      sequence ? run_steps(session, first_step, *sequence, report) : run_once(session, first_step, report);
  if (plan.precision() == Precision::float16) warn_of_overflow(job, first_step, report.outputs);
  if (arguments.options.reuse.mode != ReuseMode::off) report.reuse = reuse_rows(session);
  if (arguments.options.reuse.mode == ReuseMode::frames) report.frame_cache = session.frame_statistics();
  if (arguments.top || arguments.labels) report.top = rank_classes(report.outputs, arguments);
  if (arguments.output_dir) save_outputs(*arguments.output_dir, report.outputs);
  arguments.json ? print_json(report) : print_text(report);
}

}  // namespace tilefold::cli
