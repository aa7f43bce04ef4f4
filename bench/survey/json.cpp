#include <nlohmann/json.hpp>

#include "output/text.hpp"
#include "survey/results.hpp"
#include "survey/statistics.hpp"

namespace tilefold::bench {
namespace {

using Json = nlohmann::ordered_json;

Json object_of(const Facts& facts) {
  Json object = Json::object();
  for (const auto& [key, fact] : facts) {
    if (const auto* text = std::get_if<std::string>(&fact)) {
      object[key] = cli::printable(*text);
    } else {
      object[key] = std::visit([](const auto& value) { return Json(value); }, fact);
    }
  }
  return object;
}

/// Null unless every pass gave a sample, so that all intervals have the confidence that the file states.
Json estimate_of(const std::vector<double>& samples, std::size_t passes) {
  if (samples.empty() || samples.size() != passes) return nullptr;
  const auto [median, low, high] = estimate(samples);
  return {{"median", median}, {"low", low}, {"high", high}};
}

Json object_of(const Row& row, std::size_t passes) {
  Json object = object_of(row.facts);
  for (const auto& [figure, samples] : row.samples) object[figure] = estimate_of(samples, passes);
  for (const Row& layer : row.layers) object["layers"].push_back(object_of(layer, passes));
  return object;
}

}  // namespace

std::string json_of(const Results& results) {
  Json file{{"format", "tilefold survey"}, {"version", 1}};
  file.update(object_of(results.run));
  file["passes"] = results.passes;
  const std::optional<double> level = confidence(results.passes);
  file["confidence"] = level ? Json(*level) : Json();
  file["library"] = object_of(results.library);
  file["machine"] = object_of(results.machine);
  file["warnings"] = Json::array();
  for (const auto& [kind, text] : results.warnings)
    file["warnings"].push_back(object_of(Facts{{"kind", kind}, {"text", text}}));
  file["energy"] = {{"counters", Json::array()},
                    {"idle_watts", estimate_of(results.idle_watts, results.passes)},
                    {"note", cli::printable(results.energy_note)}};
  for (const std::string& name : results.energy_counters)
    file["energy"]["counters"].push_back(cli::printable(name));
  for (const auto& [table, rows] : results.tables) {
    file[table] = Json::array();
    for (const Row& row : rows) file[table].push_back(object_of(row, results.passes));
  }
  return file.dump(1, ' ', true) + '\n';
}

}  // namespace tilefold::bench
