#include "survey/settings.hpp"

#include <tilefold/tilefold.h>

#include <CLI/CLI.hpp>

#include "error.hpp"
#include "survey/parts.hpp"
#include "values.hpp"

namespace tilefold::bench {

std::variant<SurveySettings, int> parse_settings(int argc, const char* const* argv) {
  SurveySettings settings;
  std::vector<std::string> shapes;
  std::vector<std::string> names;
  for (const Part& part : parts) names.emplace_back(part.name);

  CLI::App app("Measures what this machine can do, and writes one JSON file.", "tilefold-survey");
  app.set_version_flag("--version", std::string("tilefold-survey ") + tilefold_version());
  app.add_option("MODEL", settings.models, "ONNX or packed models, to be timed layer by layer");
  app.add_option("--output", settings.output, "The file to write; by default a new survey-DATE-TIME.json");
  app.add_option("--label", settings.label, "What a report calls this run; by default the CPU's name");
  CLI::Option* seconds = app.add_option("--seconds", settings.seconds,
                                        "About how long to take, beside the time for energy; 300 by default");
  app.add_flag("--short", settings.is_short, "One quick pass over small cases, as a check")
      ->excludes(seconds);
  app.add_option("--threads", settings.threads, "The most threads to use; by default every usable core");
  app.add_option("--isa", settings.isa, "The instruction set; by default the best");
  app.add_option("--only", settings.only, "Measure only this part; may be repeated")
      ->allow_extra_args(false)
      ->check(CLI::IsMember(names));
  app.add_option("--shape", shapes, "[NAME=]1x3x224x224, for the models' inputs; may be repeated")
      ->allow_extra_args(false);
  app.add_option("--sysfs", settings.sysfs, "The folder that describes sensors and caches; /sys by default")
      ->check(CLI::ExistingDirectory);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  if (!(settings.seconds >= 1 && settings.seconds <= 86400)) cli::fail("--seconds must be from 1 to 86400");
  for (const std::string& shape : shapes) settings.shapes.push_back(cli::parse_named_shape(shape));
  return settings;
}

}  // namespace tilefold::bench
