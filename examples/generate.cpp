// Continues a text, token by token, with a GPT-2 that has a key-value cache:
//
//   scripts/export_models.py build/models distilgpt2
//   generate build/models/distilgpt2 "The best way to learn" --top-k 40 --top-p 0.9 --seed 7
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>

#include <tilefold/tilefold.hpp>

#include "bpe.hpp"
#include "fail.hpp"

namespace {

using tilefold::Tensor;
using Tokens = std::vector<std::int64_t>;

constexpr const char* usage =
    "usage: generate FOLDER PROMPT [--tokens N] [--top-k K] [--top-p P] [--temperature T] [--seed S] "
    "[--threads N]\n"
    "K = 1 takes the likeliest token, and K = 0 sets no limit. P is above 0 and at most 1; T is above 0.\n";

struct Settings {
  int tokens = 40;
  int top_k = 40;
  double top_p = 0.95;
  double temperature = 1;
  std::uint32_t seed = 0;
  int threads = 0;
};

bool read_flag(Settings& settings, std::string_view flag, const std::string& text) {
  const auto read = [&](std::string_view name, auto& number) {
    std::istringstream stream(text);
    return flag == name && !text.starts_with('-') && stream >> number && stream.eof();
  };
  return read("--tokens", settings.tokens) || read("--top-k", settings.top_k) ||
         (read("--top-p", settings.top_p) && settings.top_p > 0 && settings.top_p <= 1) ||
         (read("--temperature", settings.temperature) && settings.temperature > 0) ||
         read("--seed", settings.seed) || read("--threads", settings.threads);
}

template <class T>
T checked(tilefold::Result<T> result) {
  if (!result) fail(result.error());
  return *std::move(result);
}

/// A session, and the cache of the tokens that it has read.
class Decoder {
 public:
  Decoder(const tilefold::Model& model, int threads)
      : ports_(model.inputs()), session_(checked(checked(model.plan({.threads = threads})).session())) {
    for (const tilefold::ValueInfo& port : ports_) {
      if (!port.name.starts_with("past") || port.shape.size() != 4) continue;
      cache_.push_back(Tensor::own<float>({1, port.shape[1], 0, port.shape[3]}, {}));
    }
    if (cache_.empty() || model.outputs().size() != cache_.size() + 1)
      fail("the model must give logits, and then an output for each 'past' input");
  }

  /// Returns a score for each token that could follow these, valid until the next call.
  std::span<const float> read(const Tokens& tokens) {
    Tokens positions(tokens.size());
    std::iota(positions.begin(), positions.end(), std::ssize(mask_));
    mask_.resize(mask_.size() + tokens.size(), 1);

    const auto row = [](const Tokens& values) { return Tensor::borrow({1, std::ssize(values)}, values); };
    std::vector<Tensor> inputs;
    auto past = cache_.begin();
    for (const tilefold::ValueInfo& port : ports_) {
      if (port.name == "input_ids") inputs.push_back(row(tokens));
      if (port.name == "attention_mask") inputs.push_back(row(mask_));
      if (port.name == "position_ids") inputs.push_back(row(positions));
      if (port.name.starts_with("past") && port.shape.size() == 4) inputs.push_back(*past++);
    }
    const std::span<const Tensor> outputs = checked(session_.run(inputs));
    // Outputs may be the next run's inputs, without a copy.
    cache_.assign(outputs.begin() + 1, outputs.end());
    const std::span<const float> logits = outputs[0].values<float>();
    if (logits.empty() || outputs[0].shape().empty() ||
        std::ranges::any_of(logits, [](float x) { return std::isnan(x); }))
      fail("the model gives no scores");
    return logits.last(static_cast<std::size_t>(outputs[0].shape().back()));
  }

 private:
  std::vector<tilefold::ValueInfo> ports_;
  tilefold::Session session_;
  std::vector<Tensor> cache_;
  Tokens mask_;
};

/// Draws from the k likeliest tokens, and of those from the fewest that together have probability p.
std::int64_t sample(std::span<const float> logits, const Settings& settings, std::mt19937& random) {
  std::vector<std::size_t> ranked(logits.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  const auto k =
      std::min<std::ptrdiff_t>(std::ssize(ranked), settings.top_k > 0 ? settings.top_k : std::ssize(ranked));
  std::ranges::partial_sort(ranked, ranked.begin() + k, [&](std::size_t a, std::size_t b) {
    return logits[a] != logits[b] ? logits[a] > logits[b] : a < b;
  });

  std::vector<double> totals(static_cast<std::size_t>(k));
  double total = 0;
  for (std::size_t i = 0; i < totals.size(); ++i) {
    totals[i] = total += std::exp((logits[ranked[i]] - logits[ranked[0]]) / settings.temperature);
  }
  const auto last = std::lower_bound(totals.begin(), totals.end() - 1, settings.top_p * total);
  // The standard distributions would give other texts with other libraries.
  const double draw = static_cast<double>(random()) / 0x1p32 * *last;
  const auto chosen = std::upper_bound(totals.begin(), last, draw) - totals.begin();
  return static_cast<std::int64_t>(ranked[static_cast<std::size_t>(chosen)]);
}

/// Prints and removes the whole characters of `text`. Bytes that a terminal would act on are escaped.
void print(std::string& text, bool is_last) {
  while (!text.empty()) {
    const auto [code, size, valid] = first_character(text);
    if (size > text.size() && !is_last) break;
    if (valid && (code == '\n' || code == '\t' || (code >= ' ' && code < 0x7f) || code >= 0xa0)) {
      std::fwrite(text.data(), 1, size, stdout);
      text.erase(0, size);
    } else {
      std::printf("\\x%02x", static_cast<unsigned char>(text[0]));
      text.erase(0, 1);
    }
  }
  std::fflush(stdout);
}

void generate(const std::string& folder, std::string text, const Settings& settings) {
  using Clock = std::chrono::steady_clock;
  const Tokenizer tokenizer(folder);
  Decoder decoder(checked(tilefold::Model::load(folder + "/model.onnx")), settings.threads);
  std::mt19937 random(settings.seed);

  Tokens unread = tokenizer.encode(text);
  Clock::time_point start;
  int steps = 0;
  for (; steps < settings.tokens; ++steps) {
    print(text, false);
    if (steps == 1) start = Clock::now();
    unread = {sample(decoder.read(unread), settings, random)};
    const std::string piece = tokenizer.decode(unread[0]);
    if (piece == "<|endoftext|>") break;
    text += piece;
  }
  print(text += '\n', true);
  const int timed = std::min(steps + 1, settings.tokens) - 1;
  const std::chrono::duration<double, std::milli> time = Clock::now() - start;
  if (timed > 0) std::fprintf(stderr, "%.2f ms for each token after the first\n", time.count() / timed);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  bool well_formed = argc >= 3 && argc % 2 == 1 && argv[2][0] != '\0';
  for (int i = 3; well_formed && i < argc; i += 2) well_formed = read_flag(settings, argv[i], argv[i + 1]);
  if (!well_formed) {
    std::fputs(usage, stderr);
    return 2;
  }
#ifdef __cpp_exceptions
  try {
    generate(argv[1], argv[2], settings);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
#else
  generate(argv[1], argv[2], settings);
#endif
}
