// The part that measures whole models, and each of their layers.
#include <algorithm>
#include <cstdio>
#include <set>

#include <tilefold/model.hpp>

#include "input/elements.hpp"
#include "output/text.hpp"
#include "survey/parts.hpp"
#include "survey/statistics.hpp"
#include "survey/traffic.hpp"
#include "workloads/networks.hpp"
#include "workloads/operands.hpp"

namespace tilefold::bench {
namespace {

/// For a whole run, and as many again for the layers.
constexpr double model_slices = 4;

struct NamedModel {
  std::string path;
  std::string name;
};

/// A report matches models by name, which therefore leaves out where they lie. Only models that would share a
/// name go by their paths.
std::vector<NamedModel> name_models(const std::vector<std::string>& paths) {
  std::vector<NamedModel> models;
  std::set<std::string> seen;
  std::multiset<std::string> names;
  for (const std::string& path : paths) {
    if (!seen.insert(path).second) continue;
    const std::string name = model_name(path);
    models.push_back({path, name});
    names.insert(name);
  }
  for (NamedModel& model : models) {
    if (model.name.empty() || names.count(model.name) > 1) model.name = model.path;
  }
  return models;
}

Model load_model(const Survey& survey, const std::string& path) {
  return value_of(Model::load(path, {.limits = {.memory = survey.memory}}));
}

/// A shape without a name is for the first input. One with a name is for the models that have that input.
Options options_for(const Survey& survey, const Model& model, int threads, Precision precision) {
  Options options = survey.options(threads);
  options.precision = precision;
  for (const auto& [name, shape] : survey.settings.shapes) {
    for (const ValueInfo& input : model.inputs()) {
      if (name ? *name == input.name : &input == model.inputs().data()) options.shapes[input.name] = shape;
    }
  }
  return options;
}

/// Values from 0 to 1, which serve as indices too.
std::vector<Tensor> inputs_for(const Plan& plan) {
  std::vector<Tensor> inputs;
  for (const ValueInfo& input : plan.inputs()) {
    Index count = 1;
    for (const Index size : input.shape) count = size < 0 || count < 0 ? -1 : count * size;
    require(input.has_shape && count >= 0, "input ", quote(input.name), " has no fixed shape: give --shape");
    std::vector<double> values(static_cast<std::size_t>(count));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * 89 % 251) / 251;
    inputs.push_back(cli::from_doubles(input.type, input.shape, values));
  }
  return inputs;
}

/// One way to run a model.
struct ModelCase {
  Options options;
  std::vector<Tensor> inputs;
  Row blank;  ///< its facts, and those of its layers
};

ModelCase describe_case(const NamedModel& named, const Options& options, const Plan& plan,
                        const std::vector<LayerTraffic>& traffic) {
  ModelCase result{options, inputs_for(plan), {}};
  require(traffic.size() == plan.layers().size(), "its layers differ from one plan to the next");
  double flops = 0;
  double integer_flops = 0;
  for (const LayerInfo& layer : plan.layers()) {
    const auto [bytes, precision] = traffic[result.blank.layers.size()];
    // In a loop, the flops are those of one trip and the time that of all.
    const double layer_flops = layer.repeats ? 0 : layer.flops;
    flops += layer_flops;
    if (precision == DataType::int8) integer_flops += layer_flops;
    result.blank.layers.push_back({{{"name", layer.name},
                                    {"operator", layer.op},
                                    {"algorithm", layer.algorithm},
                                    {"precision", std::string(name_of(precision))},
                                    {"flops", layer_flops},
                                    {"bytes", bytes}}});
  }
  std::vector<std::string> shapes;
  for (const Tensor& input : result.inputs) shapes.push_back(to_string(input.shape()));
  const char* floats = plan.precision() == Precision::float16 ? "float16" : "float32";
  const bool mostly_integers = plan.precision() != Precision::float16 && integer_flops > flops / 2;
  result.blank.facts = {{"name", named.name},
                        {"precision", mostly_integers ? "int8" : floats},
                        {"threads", options.threads},
                        {"inputs", cli::join(shapes, ", ")}};
  return result;
}

/// Throws unless the model loads, plans and runs.
std::vector<ModelCase> cases_for(const Survey& survey, const NamedModel& named) {
  std::vector<ModelCase> cases;
  for (const Precision precision : {Precision::float32, Precision::float16}) {
    if (precision == Precision::float16 && !survey.has_float16()) continue;
    for (const int threads : survey.thread_counts) {
      const Model model = load_model(survey, named.path);
      const Options options = options_for(survey, model, threads, precision);
      // First, so that two plans are never in memory together.
      const std::vector<LayerTraffic> traffic = layer_traffic(named.path, options, survey.memory);
      const Plan plan = value_of(model.plan(options));
      ModelCase way = describe_case(named, options, plan, traffic);
      // A model may have no use for float16, or be packed for one precision.
      if (std::ranges::any_of(cases,
                              [&](const ModelCase& other) { return other.blank.facts == way.blank.facts; }))
        break;
      if (threads == survey.most_threads()) value_of(value_of(plan.session()).run(way.inputs));
      cases.push_back(std::move(way));
    }
  }
  return cases;
}

/// Layers are timed in runs of their own, so that reading the clock so often does not slow the whole.
void measure_model(Survey& survey, const Model& model, const ModelCase& way) {
  Session session = value_of(value_of(model.plan(way.options)).session());
  Row& row = survey.results.row("models", way.blank.facts);
  if (row.layers.empty()) row.layers = way.blank.layers;
  const auto run = [&] { value_of(session.run(way.inputs)); };
  row.samples["ms"].push_back(1e3 * time_work(run, model_slices * survey.slice));
  survey.sample_energy(row, true, run);

  constexpr int most_profiles = 100;
  std::vector<std::vector<double>> times(row.layers.size());
  const double end = now() + model_slices * survey.slice;
  for (int runs = 0; runs == 0 || (runs < most_profiles && now() < end); ++runs) {
    const std::vector<double> profile = value_of(session.profile(way.inputs));
    for (std::size_t i = 0; i < times.size(); ++i) times[i].push_back(profile.at(i));
  }
  for (std::size_t i = 0; i < times.size(); ++i) row.layers[i].samples["ms"].push_back(median_of(times[i]));
}

/// Says whether the action succeeded. If not, the model's error takes the place of its figures.
bool attempt(Survey& survey, const NamedModel& named, Work action) {
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%stilefold-survey: leaving out %s: %s\n", survey.slice > 0 ? "\n" : "",
                 cli::quote(named.path).c_str(), cli::printable(error.what()).c_str());
    survey.results.tables["models"].remove_if(
        [&](const Row& row) { return *row.find("name") == Fact(named.name); });
    survey.results.row("models", {{"name", named.name}, {"error", error.what()}});
    return false;
  }
}

}  // namespace

void add_models(Survey& survey) {
  for (const NamedModel& named : name_models(survey.settings.models)) {
    std::vector<ModelCase> cases;
    if (!attempt(survey, named, [&] { cases = cases_for(survey, named); })) continue;
    // Each visit loads the model anew, so only one is in memory at a time.
    const auto visit = [&survey, named, cases, works = true]() mutable {
      works = works && attempt(survey, named, [&] {
                const Model model = load_model(survey, named.path);
                for (const ModelCase& way : cases) measure_model(survey, model, way);
              });
    };
    survey.visits.push_back({"models", 2 * model_slices * static_cast<double>(cases.size()), visit});
  }
}

}  // namespace tilefold::bench
