#include "survey/results.hpp"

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

}  // namespace tilefold::bench
