#include "survey/terminal.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "output/text.hpp"
#include "survey/statistics.hpp"

namespace tilefold::bench {
namespace {

constexpr const char* clear_line = "\r\x1b[K";

std::string text_of(const Row& row, const std::string& key) { return std::get<std::string>(*row.find(key)); }

}  // namespace

Progress::Progress() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (is_terminal_) std::fputs(clear_line, stderr);
}

void Progress::show(double fraction, std::size_t pass, const std::string& title) {
  constexpr int width = 30;
  const int percent = std::clamp(static_cast<int>(100 * fraction), 0, 99);
  if (is_terminal_) {
    const std::string bar(static_cast<std::size_t>(percent * width / 100), '#');
    std::fprintf(stderr, "%s[%-*s] %2d%%  pass %zu: %s", clear_line, width, bar.c_str(), percent, pass + 1,
                 title.c_str());
  } else if (pass == passes_shown_) {
    std::fprintf(stderr, "%2d%%  pass %zu\n", percent, ++passes_shown_);
  }
}

void print_summary(const Results& results) {
  cli::Table lines{{"", "threads", "median", "", results.passes > 1 ? "interval" : ""}};
  const auto add = [&](const char* table, const char* figure, const char* unit, const auto& title) {
    if (!results.tables.contains(table)) return;
    for (const Row& row : results.tables.at(table)) {
      if (!row.samples.contains(figure) || !results.suffice(row.samples.at(figure))) continue;
      const auto [median, low, high] = estimate(row.samples.at(figure));
      lines.push_back({title(row), std::to_string(std::get<std::int64_t>(*row.find("threads"))),
                       cli::formatted("%.4g", median), unit,
                       results.passes > 1 ? cli::formatted("%.4g to %.4g", low, high) : ""});
    }
  };
  const auto model = [](const Row& row) {
    return text_of(row, "name") + " on " + text_of(row, "inputs") + ", " + text_of(row, "precision");
  };
  add("peak", "gops", "GOP/s", [](const Row& row) { return "Peak, " + text_of(row, "precision"); });
  add("bandwidth", "read_gb_s", "GB/s", [](const Row& row) { return "Reading " + text_of(row, "level"); });
  add("models", "ms", "ms", model);
  add("models", "joules", "J", model);
  if (lines.size() > 1) cli::print_table(lines, "lrrll");
  if (!results.energy_counters.empty())
    cli::print_line(cli::printable("Energy is from " + cli::join(results.energy_counters, " + ") + "."));
  if (!results.energy_note.empty()) cli::print_line(cli::printable("Energy: " + results.energy_note));
  for (const Warning& warning : results.warnings) cli::print_line(cli::printable("Warning: " + warning.text));
}

}  // namespace tilefold::bench
