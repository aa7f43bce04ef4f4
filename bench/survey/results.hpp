// What a survey has found, laid out as its file is. docs/survey.md describes that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace tilefold::bench {

using Fact = std::variant<std::string, std::int64_t, double, bool>;
using Facts = std::vector<std::pair<std::string, Fact>>;

/// One case: what it is, and a sample of each of its figures from each pass.
struct Row {
  Facts facts;
  std::map<std::string, std::vector<double>> samples{};
  std::vector<Row> layers{};  ///< of a model

  /// Null if it has no such fact.
  [[nodiscard]] const Fact* find(const std::string& key) const;
};

struct Warning {
  std::string kind;
  std::string text;

  bool operator==(const Warning&) const = default;
};

struct Results {
  Facts run;
  Facts library;
  Facts machine;
  std::size_t passes = 0;
  std::vector<Warning> warnings;
  std::vector<std::string> energy_counters;
  std::vector<double> idle_watts;
  std::string energy_note;
  std::map<std::string, std::list<Row>> tables;

  /// The row that has just these facts. The first pass creates it.
  Row& row(const std::string& table, const Facts& facts);
  /// Adds the warning, unless it is there already.
  void warn(const std::string& kind, const std::string& text);
  /// Whether these make a figure: there is one from every pass, or there are `enough_samples`.
  [[nodiscard]] bool suffice(const std::vector<double>& samples) const;
};

/// The whole file, in ASCII.
std::string json_of(const Results& results);

}  // namespace tilefold::bench
