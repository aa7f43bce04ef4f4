#include <cstdio>
#include <exception>

#include "output/text.hpp"
#include "survey/destination.hpp"
#include "survey/survey.hpp"
#include "survey/terminal.hpp"

int main(int argc, char** argv) {
  using namespace tilefold;
  try {
    const auto parsed = bench::parse_settings(argc, argv);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    const auto& settings = std::get<bench::SurveySettings>(parsed);
    const bench::Destination destination(settings, bench::utc_time("%Y%m%d-%H%M%S"));
    bench::Results results = bench::run_survey(settings);
    const std::string path = destination.write(bench::json_of(results));
    bench::print_summary(results);
    cli::print_line("Wrote " + cli::printable(path));
    for (const bench::Row& model : results.tables["models"]) {
      if (model.find("error") != nullptr) return 1;
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilefold-survey: %s\n", cli::printable(error.what()).c_str());
    return 1;
  }
}
