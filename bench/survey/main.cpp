#include <cstdio>
#include <exception>

#include "output/text.hpp"
#include "survey/survey.hpp"

int main(int argc, char** argv) {
  using namespace tilefold;
  try {
    const auto parsed = bench::parse_settings(argc, argv);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    const auto& settings = std::get<bench::SurveySettings>(parsed);
    const bench::Destination destination(settings, bench::utc_time("%Y%m%d-%H%M%S"));
    return bench::deliver(bench::run_survey(settings), destination);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilefold-survey: %s\n", cli::printable(error.what()).c_str());
    return 1;
  }
}
