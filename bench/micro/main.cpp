#include <charconv>
#include <cstdio>
#include <string_view>

#include "harness.hpp"
#include "microkernels/dispatch.hpp"
#include "suites.hpp"

namespace tilefold::bench {
namespace {

struct Settings {
  Options options{.threads = 1};
  std::vector<std::string> models{};
};

void print_help() {
  std::puts(
      "microbench [--threads N] [--isa NAME] [--model FILE]... [Google Benchmark's options]\n"
      "  --threads N   1 by default; 0 takes every core\n"
      "  --isa NAME    the best by default\n"
      "  --model FILE  times this ONNX file's convolutions instead of the built-in networks'\n");
  benchmark::PrintDefaultHelp();
}

int parse_count(std::string_view text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  require(error == std::errc{} && end == text.end(), quote(text), " is not a count of threads");
  return count;
}

/// Takes what Google Benchmark left, as "--name value" or "--name=value".
Settings parse(std::span<char*> arguments) {
  Settings settings;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string_view argument = *next++;
    const std::string_view name = argument.substr(0, argument.find('='));
    const auto value = [&]() -> std::string {
      if (name != argument) return std::string(argument.substr(name.size() + 1));
      require(next != arguments.end(), name, " needs a value");
      return *next++;
    };
    if (name == "--threads") {
      settings.options.threads = parse_count(value());
    } else if (name == "--isa") {
      settings.options.isa = value();
    } else if (name == "--model") {
      settings.models.push_back(value());
    } else {
      fail("unknown option ", quote(name), "; try --help");
    }
  }
  settings.options.threads = resolve_threads(settings.options.threads);
  settings.options.isa = select_kernels(settings.options.isa).isa;
  return settings;
}

void run(const Settings& settings) {
  const Options& options = settings.options;
  benchmark::AddCustomContext("isa", options.isa);
  benchmark::AddCustomContext("threads", std::to_string(options.threads));
  add_machine_benchmarks(options);
  add_kernel_benchmarks(options);
  add_gemm_benchmarks(options);
  add_integer_benchmarks(options);
  add_low_bit_benchmarks(options);
  for (const std::string& path : settings.models) add_conv_benchmarks(options, read_network(path));
  if (settings.models.empty()) {
    for (const Network& network : built_in_networks()) add_conv_benchmarks(options, network);
  }
  add_denormal_benchmarks(options);
  add_error_benchmarks(options);
  require(benchmark::RunSpecifiedBenchmarks() > 0, "no benchmark matches the filter");
  benchmark::Shutdown();
}

}  // namespace
}  // namespace tilefold::bench

int main(int argc, char** argv) {
  using namespace tilefold::bench;
  benchmark::Initialize(&argc, argv, print_help);
  try {
    run(parse({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "microbench: %s\n", error.what());
    return 1;
  }
}
