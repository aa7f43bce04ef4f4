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

/// Writes figures, and keeps the lowest confidence of their intervals.
struct Figures {
  const Results& results;
  std::optional<double> least_confidence = confidence(results.passes);

  Json of(const std::vector<double>& samples) {
    if (!results.suffice(samples)) return nullptr;
    least_confidence = std::min(least_confidence, confidence(samples.size()));
    const auto [median, low, high] = estimate(samples);
    return {{"median", median}, {"low", low}, {"high", high}};
  }

  Json of(const Row& row) {
    Json object = object_of(row.facts);
    for (const auto& [figure, samples] : row.samples) object[figure] = of(samples);
    for (const Row& layer : row.layers) object["layers"].push_back(of(layer));
    return object;
  }
};

}  // namespace

std::string json_of(const Results& results) {
  Json file{{"format", "tilefold survey"}, {"version", 1}};
  file.update(object_of(results.run));
  file["passes"] = results.passes;
  file["confidence"] = nullptr;
  Figures figures{results};
  file["library"] = object_of(results.library);
  file["machine"] = object_of(results.machine);
  file["warnings"] = Json::array();
  for (const auto& [kind, text] : results.warnings)
    file["warnings"].push_back(object_of(Facts{{"kind", kind}, {"text", text}}));
  file["energy"] = {{"counters", Json::array()},
                    {"idle_watts", figures.of(results.idle_watts)},
                    {"note", cli::printable(results.energy_note)}};
  for (const std::string& name : results.energy_counters)
    file["energy"]["counters"].push_back(cli::printable(name));
  for (const auto& [table, rows] : results.tables) {
    file[table] = Json::array();
    for (const Row& row : rows) file[table].push_back(figures.of(row));
  }
  if (figures.least_confidence) file["confidence"] = *figures.least_confidence;
  return file.dump(1, ' ', true) + '\n';
}

}  // namespace tilefold::bench
