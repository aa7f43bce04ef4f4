#include "survey/passes.hpp"

#include <algorithm>
#include <exception>

#include "output/text.hpp"
#include "survey/terminal.hpp"

namespace tilefold::bench {
namespace {

constexpr double short_slice = 0.001;

/// Says whether it succeeded.
bool pay_visit(Survey& survey, const Visit& visit) {
  try {
    visit.run();
    return true;
  } catch (const std::exception& error) {
    survey.results.warn("failed", "Part of '" + visit.title + "' failed, and was dropped: " + error.what());
    return false;
  }
}

/// A dropped visit leaves such rows. Joules alone may be missing from one that stays.
void remove_unfinished_rows(Results& results) {
  for (auto& [name, rows] : results.tables) {
    rows.remove_if([&](const Row& row) {
      return std::ranges::any_of(row.samples, [&](const auto& figure) {
        return figure.first != "joules" && !results.suffice(figure.second);
      });
    });
  }
}

void describe_energy(Survey& survey) {
  std::vector<std::string> notes = survey.meter.notes();
  if (survey.meter.window() > longest_convolution_window && survey.results.tables.contains("convolutions"))
    notes.emplace_back("The counter updates too slowly for the convolutions, so only models have joules.");
  survey.results.energy_counters = survey.meter.names();
  survey.results.energy_note = cli::join(notes, " ");
}

}  // namespace

void run_passes(Survey& survey, double seconds, Work after_each) {
  const bool is_short = survey.settings.is_short;
  std::vector<Visit> visits{{"idle power", 0, [&] { survey.sample_idle_power(); }}};
  visits.insert(visits.end(), survey.visits.begin(), survey.visits.end());
  double slices = 0;
  for (const Visit& visit : visits) slices += visit.slices;
  const double start = survey.clock() - survey.energy_seconds;
  const auto elapsed = [&] { return survey.clock() - survey.energy_seconds - start; };
  Schedule schedule(seconds, slices);
  Progress progress;
  do {
    survey.slice = is_short ? short_slice : schedule.slice();
    double done = 0;
    for (auto visit = visits.begin(); visit != visits.end();) {
      progress.show(is_short ? done / slices : elapsed() / std::max(seconds, 1.0), survey.pass, visit->title);
      done += visit->slices;
      visit = pay_visit(survey, *visit) ? visit + 1 : visits.erase(visit);
    }
    after_each();
    survey.results.passes = ++survey.pass;
  } while (!is_short && schedule.end_pass(elapsed()));
  remove_unfinished_rows(survey.results);
  describe_energy(survey);
}

}  // namespace tilefold::bench
