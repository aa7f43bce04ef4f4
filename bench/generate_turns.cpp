// Tilefold's side of bench/generate. It answers the requests that generation/contestant.py describes.
//
//   generate_turns FOLDER THREADS CONTEXT WEIGHTS ACTIVATIONS CACHE
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <iterator>
#include <map>
#include <sstream>
#include <stdexcept>

#include <tilefold/tilefold.hpp>

namespace {

using namespace tilefold;
using Clock = std::chrono::steady_clock;

template <class T>
T checked(Result<T> result) {
  if (!result) throw std::runtime_error(result.error());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

template <class T>
T named(const std::string& name, const std::map<std::string, T>& values) {
  if (!values.contains(name)) throw std::runtime_error("unknown setting " + name);
  return values.at(name);
}

Options plan_options(char** argv) {
  Options options{.threads = std::stoi(argv[2])};
  options.context = std::stoi(argv[3]);
  options.weights = named<WeightFormat>(argv[4], {{"stored", WeightFormat::stored},
                                                  {"float16", WeightFormat::float16},
                                                  {"int8", WeightFormat::int8},
                                                  {"fp6", WeightFormat::fp6},
                                                  {"int4", WeightFormat::int4}});
  options.activations = named<Activations>(argv[5], {{"automatic", Activations::automatic},
                                                     {"float32", Activations::float32},
                                                     {"int8", Activations::int8}});
  options.cache = named<CachePrecision>(
      argv[6], {{"automatic", CachePrecision::automatic}, {"float16", CachePrecision::float16}});
  return options;
}

/// Chooses `count` tokens after `given`, and reports them with the time that took.
void generate(Generator& generator, std::span<const Token> given, int count) {
  const Clock::time_point start = Clock::now();
  checked(generator.append(given));
  for (int i = 0; i < count; ++i) checked(generator.next());
  const std::chrono::duration<double, std::milli> time = Clock::now() - start;

  const Plan plan = generator.plan();
  std::cout << R"({"ms": )" << time.count() << R"(, "weight_bytes": )" << plan.memory().packed_weights
            << R"(, "isa": ")" << plan.isa() << R"(", "tokens": [)";
  const char* separator = "";
  for (const Token token : generator.tokens().last(static_cast<std::size_t>(count)))
    std::cout << std::exchange(separator, ", ") << token;
  std::cout << "]}\n";
}

double negative_log_likelihood(std::span<const float> scores, Token token) {
  const float top = std::ranges::max(scores);
  double total = 0;
  for (const float score : scores) total += std::exp(score - top);
  return std::log(total) + top - scores[static_cast<std::size_t>(token)];
}

void score(Generator& generator, std::span<const Token> window) {
  const std::size_t half = window.size() / 2;
  checked(generator.append(window.first(half)));
  double loss = 0;
  for (const Token& token : window.subspan(half)) {
    if (token < 0 || token >= generator.vocabulary_size())
      throw std::runtime_error("token " + std::to_string(token) + " is outside the vocabulary");
    loss += negative_log_likelihood(checked(generator.scores()), token);
    checked(generator.append({&token, 1}));
  }
  std::cout << R"({"loss": )" << loss << "}\n";
}

void serve(Generator& generator) {
  Index prompt_length = 0;
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    std::istringstream words(line);
    std::string request;
    words >> request;
    const std::vector<Token> numbers(std::istream_iterator<Token>(words), {});
    if (request == "prompt") {
      checked(generator.rewind(0));
      generate(generator, numbers, 1);
      prompt_length = std::ssize(numbers);
    } else if (request == "decode" && prompt_length > 0 && numbers.size() == 1 && numbers[0] > 0) {
      const Token first = generator.tokens()[static_cast<std::size_t>(prompt_length)];
      checked(generator.rewind(prompt_length));
      checked(generator.scores());  // or the prompt's last token would be read again in the timed part
      generate(generator, {&first, 1}, numbers[0]);
    } else if (request == "score") {
      checked(generator.rewind(0));
      score(generator, numbers);
      prompt_length = 0;
    } else {
      throw std::runtime_error("cannot answer: " + line);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 7)
      throw std::runtime_error("usage: generate_turns FOLDER THREADS CONTEXT WEIGHTS ACTIVATIONS CACHE");
    Generator generator = checked(Generator::open(argv[1], {.plan = plan_options(argv)}));
    std::cout.precision(10);
    std::cout << R"({"host_bytes": 0})" << '\n' << std::flush;
    serve(generator);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
