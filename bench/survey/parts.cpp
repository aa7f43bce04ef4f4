#include "survey/parts.hpp"

namespace tilefold::bench {

void Survey::add_visit(const std::string& title, double slices, int threads, const Measure& measure) {
  visits.push_back({title, slices, [this, threads, measure] {
                      const Pin pin = pin_for(threads);
                      measure(threads);
                    }});
}

void Survey::add_visits(const std::string& title, double slices, const Measure& measure) {
  for (const int threads : thread_counts) add_visit(title, slices, threads, measure);
}

void Survey::sample_idle_power() {
  add_energy_sample(results.idle_watts, [&] { return meter.measure_idle(); });
}

void Survey::sample_energy(Row& row, bool wanted, Work work) {
  std::vector<double>& samples = row.samples["joules"];
  if (wanted) add_energy_sample(samples, [&] { return meter.joules(work); });
}

void Survey::add_energy_sample(std::vector<double>& samples, FunctionRef<std::optional<double>()> measure) {
  if (pass >= energy_passes) return;
  const double start = clock();
  if (const std::optional<double> sample = measure()) samples.push_back(*sample);
  energy_seconds += clock() - start;
}

}  // namespace tilefold::bench
