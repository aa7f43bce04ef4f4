// The part that measures whole models, and each of their layers.
#include <algorithm>
#include <cstdio>
#include <map>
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
  std::vector<ValueInfo> inputs{};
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
std::map<std::string, Shape> given_shapes(const Survey& survey, const NamedModel& named) {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, shape] : survey.settings.shapes) {
    for (const ValueInfo& input : named.inputs) {
      if (name ? *name == input.name : &input == named.inputs.data()) shapes[input.name] = shape;
    }
  }
  return shapes;
}

void check_shape_names(const Survey& survey, const std::vector<NamedModel>& models) {
  std::set<std::string> names;
  for (const NamedModel& named : models) {
    for (const ValueInfo& input : named.inputs) names.insert(input.name);
  }
  for (const auto& [name, shape] : survey.settings.shapes) {
    require(!name || names.contains(*name), "--shape names ", quote(name.value_or("")),
            ", but no model has that input");
  }
}

/// Says which inputs get a 1 on a free axis other than the first, where it is seldom meant. Empty if none do.
std::string remark_on_free_axes(const Survey& survey, const NamedModel& named) {
  const std::map<std::string, Shape> given = given_shapes(survey, named);
  std::vector<std::string> names;
  for (const ValueInfo& input : named.inputs) {
    const Shape& shape = input.shape;
    if (!given.contains(input.name) && !shape.empty() &&
        std::find(shape.begin() + 1, shape.end(), -1) != shape.end())
      names.push_back(cli::quote(input.name));
  }
  return names.empty() ? ""
                       : "The free axes of " + cli::join(names, " and ") + " were set to 1: give --shape.";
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
      Options options = survey.options(threads);
      options.precision = precision;
      options.shapes = given_shapes(survey, named);
      // This loads a copy of its own, which is gone before the next line loads another.
      const std::vector<LayerTraffic> traffic = layer_traffic(named.path, options, survey.memory);
      const Plan plan = value_of(load_model(survey, named.path).plan(options));
      ModelCase way = describe_case(named, options, plan, traffic);
      // Asking for float16 changes nothing if no layer can use it, or if the model is packed for one
      // precision. The case would then be measured twice.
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
  const Pin pin = survey.pin_for(way.options.threads);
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

/// Runs the action, and returns whether it succeeded. If it throws, the model's rows are replaced by one that
/// holds the error.
bool attempt(Survey& survey, const NamedModel& named, Work action) {
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    std::string reason = error.what();
    if (const std::string remark = remark_on_free_axes(survey, named);
        !remark.empty() && reason.find("--shape") == std::string::npos)
      reason += ". " + remark;
    const bool has_progress_bar = survey.slice > 0;
    std::fprintf(stderr, "%stilefold-survey: leaving out %s: %s\n", has_progress_bar ? "\n" : "",
                 cli::quote(named.path).c_str(), cli::printable(reason).c_str());
    survey.results.tables["models"].remove_if(
        [&](const Row& row) { return *row.find("name") == Fact(named.name); });
    survey.results.row("models", {{"name", named.name}, {"error", reason}});
    return false;
  }
}

}  // namespace

void add_models(Survey& survey) {
  const std::vector<NamedModel> all = name_models(survey.settings.models);
  std::vector<NamedModel> loaded;
  for (NamedModel named : all) {
    if (attempt(survey, named, [&] { named.inputs = load_model(survey, named.path).inputs(); }))
      loaded.push_back(named);
  }
  // A name may be meant for a model that did not load.
  if (loaded.size() == all.size()) check_shape_names(survey, loaded);
  for (const NamedModel& named : loaded) {
    std::vector<ModelCase> cases;
    if (!attempt(survey, named, [&] { cases = cases_for(survey, named); })) continue;
    if (const std::string remark = remark_on_free_axes(survey, named); !remark.empty()) {
      const std::string text =
          cli::quote(named.name) + " is timed on a shape that may mean nothing. " + remark;
      std::fprintf(stderr, "tilefold-survey: %s\n", text.c_str());
      survey.results.warn("shape", text);
    }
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
