#include "survey/results.hpp"

#include <algorithm>

#include "survey/statistics.hpp"

namespace tilefold::bench {

const Fact* Row::find(const std::string& key) const {
  for (const auto& [name, fact] : facts) {
    if (name == key) return &fact;
  }
  return nullptr;
}

Row& Results::row(const std::string& table, const Facts& facts) {
  std::list<Row>& rows = tables[table];
  for (Row& known : rows) {
    if (known.facts == facts) return known;
  }
  return rows.emplace_back(Row{facts});
}

void Results::warn(const std::string& kind, const std::string& text) {
  const Warning warning{kind, text};
  if (std::ranges::find(warnings, warning) == warnings.end()) warnings.push_back(warning);
}

bool Results::suffice(const std::vector<double>& samples) const {
  return !samples.empty() && samples.size() >= std::min(passes, enough_samples);
}

}  // namespace tilefold::bench
