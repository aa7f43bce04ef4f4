#include <cstdio>
#include <limits>

#include <tilefold/generator.hpp>

#include "commands/commands.hpp"
#include "error.hpp"
#include "input/elements.hpp"
#include "input/files.hpp"
#include "input/npy.hpp"
#include "output/reports.hpp"
#include "output/text.hpp"
#include "stopwatch.hpp"

namespace tilefold::cli {

#ifdef TILEFOLD_WITHOUT_GENERATOR

void generate(const Arguments& /*arguments*/) {
  fail("this build has no generator; configure it with -DTILEFOLD_GENERATOR=ON");
}

#else

namespace {

std::vector<Token> decode_prompt(std::string_view content) {
  if (!is_npy(content)) fail("it is not a .npy file");
  const Tensor array = decode_npy(content);
  const Shape& shape = array.shape();
  // Tokenizers give a batch of one.
  const bool is_row = shape.size() == 1 || (shape.size() == 2 && shape[0] == 1);
  if (is_row && shape.back() == 0) fail("the prompt is empty");
  if (!is_row || is_floating(array.type()) || array.type() == DataType::boolean)
    fail("a prompt is a one-dimensional array of integers, not " + describe(array.type(), shape));
  std::vector<Token> tokens;
  for (const double value : to_doubles(array)) {
    if (value < std::numeric_limits<Token>::min() || value > std::numeric_limits<Token>::max())
      fail(formatted("the token %.0f at index %zu is outside the vocabulary", value, tokens.size()));
    tokens.push_back(static_cast<Token>(value));
  }
  return tokens;
}

std::vector<Token> read_prompt(const std::string& path) {
  const std::string content = read_file(path);
  try {
    return decode_prompt(content);
  } catch (const std::runtime_error& error) {
    fail(quote(path) + ": " + error.what());
  }
}

Generator open_generator(const Arguments& arguments, std::size_t prompt_length) {
  const GenerateOptions& asked = arguments.generation;
  GeneratorOptions options{
      .plan = arguments.options, .limits = arguments.loading.limits, .sampling = asked.sampling};
  options.sampling.top_k = asked.top_k.value_or(asked.samples ? 0 : 1);
  // The generator caps it at the model's length.
  if (options.plan.context == 0) options.plan.context = static_cast<Index>(prompt_length + asked.tokens);
  Generator generator = unwrap(Generator::open(arguments.model, options));
  if (generator.context_length() < arguments.options.context)
    warn("the context has the model's length of " + std::to_string(generator.context_length()) +
         ", which is less than --context");
  if (!generator.plan().caches_in_place())
    warn("this model's key-value cache cannot grow in place, so each token copies it and plans again");
  return generator;
}

void print_summary(const GenerateReport& report) {
  std::string line =
      counted(report.prompt_tokens, "token") + formatted(" of prompt in %.1f ms", report.prompt_ms);
  if (report.tokens.size() > 1) {
    const std::size_t decoded = report.tokens.size() - 1;
    line += formatted(", then %.1f tokens a second", 1000 * static_cast<double>(decoded) / report.decode_ms);
  }
  std::fflush(stdout);
  std::fprintf(stderr, "%s (%s)\n", line.c_str(), describe(report.setup).c_str());
}

}  // namespace

void generate(const Arguments& arguments) {
  const GenerateOptions& asked = arguments.generation;
  const std::vector<Token> prompt = read_prompt(asked.prompt);
  const Stopwatch loading;
  Generator generator = open_generator(arguments, prompt.size());
  GenerateReport report;
  {
    const Plan plan = generator.plan();
    report.setup = {plan.isa(), plan.threads(), loading.ms(), plan.precision(), arguments.options.weights};
    report.caches_in_place = plan.caches_in_place();
  }
  report.prompt_tokens = prompt.size();
  report.context = generator.context_length();

  const Stopwatch running;
  unwrap(generator.append(prompt));
  while (report.tokens.size() < asked.tokens) {
    if (std::ssize(generator.tokens()) == generator.context_length()) {
      report.stop = Stop::context;
      break;
    }
    const Token token = unwrap(generator.next());
    const double now = running.ms();
    if (report.tokens.empty()) report.prompt_ms = now;
    report.decode_ms = now - report.prompt_ms;
    if (!arguments.json) {
      std::printf(report.tokens.empty() ? "%d" : " %d", token);
      if (std::fflush(stdout) != 0) fail("cannot write to standard output");
    }
    report.tokens.push_back(token);
    if (!asked.ignore_end && generator.is_end(token)) {
      report.stop = Stop::end;
      break;
    }
  }

  if (arguments.json) {
    print_json(report);
  } else if (!report.tokens.empty()) {
    print_line("");
    print_summary(report);
  }
  if (report.stop == Stop::context)
    warn("stopped after " + counted(report.tokens.size(), "token") + ", as the context of " +
         std::to_string(report.context) + " is full");
}

#endif

}  // namespace tilefold::cli
