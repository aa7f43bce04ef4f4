// Continues a text, token by token:
//
//   scripts/export_models.py build/models distilgpt2
//   generate build/models/distilgpt2 "The best way to learn" --top-k 40 --top-p 0.9 --seed 7
#include <chrono>
#include <cstdio>

#include <tilefold/tilefold.hpp>

#include "text/fail.hpp"
#include "text/settings.hpp"
#include "text/tokenizer.hpp"
#include "text/unicode.hpp"

namespace {

int generate(const std::string& folder, std::string_view prompt, const Settings& settings) {
  using Clock = std::chrono::steady_clock;
  const Tokenizer tokenizer(folder + "/tokenizer.json");
  tilefold::Generator generator = checked(tilefold::Generator::open(folder, settings.options));
  checked(generator.append(tokenizer.start_tokens()));
  checked(generator.append(checked(tokenizer.encode(prompt, SpecialNames::are_tokens))));

  TextStream out;
  out.print(prompt);
  Clock::time_point start;
  int chosen = 0;
  while (chosen < settings.tokens) {
    const tilefold::Result<Token> token = generator.next();
    if (!token) {
      out.end_line();
      fail(token.error());
    }
    if (++chosen == 1) start = Clock::now();
    if (generator.is_end(*token)) break;
    out.print(tokenizer.decode(*token));
  }
  out.end_line();
  const std::chrono::duration<double, std::milli> time = Clock::now() - start;
  if (chosen > 1)
    std::fprintf(stderr, "%.2f ms for each token after the first\n", time.count() / (chosen - 1));
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings{.tokens = 40, .options = {.sampling = {.top_k = 40, .top_p = 0.95F}}};
  bool well_formed = argc >= 3 && argc % 2 == 1 && argv[2][0] != '\0';
  for (int i = 3; well_formed && i < argc; i += 2) well_formed = read_flag(settings, argv[i], argv[i + 1]);
  if (!well_formed) {
    std::fprintf(stderr, "usage: generate FOLDER PROMPT [FLAG VALUE]...\n%s", flags_usage);
    return 2;
  }
  return status_of([&] { return generate(argv[1], argv[2], settings); });
}
