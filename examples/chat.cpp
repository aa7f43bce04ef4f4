// Chats with a model whose turns are in ChatML, such as SmolLM2. Each line of input is a message.
//
//   scripts/export_language.py build/models smollm2-360m-int4
//   chat build/models/smollm2-360m-int4
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <deque>

#include <tilefold/tilefold.hpp>

#include "text/fail.hpp"
#include "text/settings.hpp"
#include "text/tokenizer.hpp"
#include "text/unicode.hpp"

namespace {

using tilefold::Failure;
using tilefold::Generator;
using tilefold::Index;
using tilefold::Result;

/// The default of SmolLM2's chat template.
constexpr const char* default_system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";

void note(const std::string& text) { std::fprintf(stderr, "[%s]\n", text.c_str()); }

Tokens operator+(Tokens left, const Tokens& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// While one lives, Ctrl-C cancels the generator. At other times it ends the program.
class CancelOnInterrupt {
 public:
  explicit CancelOnInterrupt(Generator& generator) {
    target = &generator;
    previous_ = std::signal(SIGINT, [](int) { target.load()->cancel(); });
  }
  ~CancelOnInterrupt() {
    std::signal(SIGINT, previous_);
    target.load()->resume();
  }
  CancelOnInterrupt(const CancelOnInterrupt&) = delete;
  CancelOnInterrupt& operator=(const CancelOnInterrupt&) = delete;

 private:
  static inline std::atomic<Generator*> target;
  void (*previous_)(int);
};

/// The context is the system's turn, and then exchanges: a turn of the user's and one of the assistant's.
/// A turn is "<|im_start|>ROLE\nTEXT<|im_end|>\n".
class Chat {
 public:
  Chat(const std::string& folder, const std::string& system, const Settings& settings)
      : tokenizer_(folder + "/tokenizer.json"),
        turn_start_(mark("<|im_start|>")),
        turn_end_(mark("<|im_end|>")),
        closing_(Tokens{turn_end_} + checked(tokenizer_.encode("\n", SpecialNames::are_text))),
        generator_(checked(Generator::open(folder, settings.options))),
        longest_answer_(settings.tokens) {
    if (!system.empty()) checked(generator_.append(checked(open_turn("system", system)) + closing_));
    system_length_ = length();
  }

  /// Prints the answer. A message that is refused leaves the conversation as it was.
  Result<> reply(const std::string& message) {
    const Result<Tokens> turn = open_turn("user", message);
    if (!turn) return Failure{turn.error()};
    const Tokens question = *turn + closing_ + checked(open_turn("assistant", ""));
    const Index most = capacity() - system_length_ - 1;
    if (std::ssize(question) > most) {
      return Failure{"the message takes " + std::to_string(question.size()) + " tokens, but the context of " +
                     std::to_string(generator_.context_length()) + " has room for " +
                     std::to_string(std::max<Index>(most, 0))};
    }
    make_room(std::ssize(question) + std::min(longest_answer_, generator_.context_length() / 4));

    const Index start = length();
    checked(generator_.append(question));
    answer();
    checked(generator_.append(closing_));
    exchanges_.push_back(length() - start);
    return {};
  }

 private:
  [[nodiscard]] Token mark(std::string_view name) const {
    const std::optional<Token> token = tokenizer_.added_token(name);
    if (!token) fail("the model is not made for ChatML: its tokenizer lacks " + quote(name));
    return *token;
  }

  /// Only this adds marks, so that a text cannot end its own turn.
  Result<Tokens> open_turn(const std::string& role, const std::string& text) const {
    const Result<Tokens> tokens = tokenizer_.encode(role + '\n' + text, SpecialNames::are_text);
    return tokens ? Tokens{turn_start_} + *tokens : tokens;
  }

  [[nodiscard]] Index length() const { return std::ssize(generator_.tokens()); }
  /// Where an answer must stop, so that its turn can still be closed.
  [[nodiscard]] Index capacity() const { return generator_.context_length() - std::ssize(closing_); }

  /// Forgets the oldest exchanges. The model has to read the others again, so at least half go at once.
  void make_room(Index wanted) {
    if (length() + wanted <= capacity() || exchanges_.empty()) return;
    Index kept = length() - system_length_;
    const Index most = std::min(kept / 2, capacity() - system_length_ - wanted);
    for (; kept > most && !exchanges_.empty(); exchanges_.pop_front()) kept -= exchanges_.front();
    const Tokens recent(generator_.tokens().end() - kept, generator_.tokens().end());
    checked(generator_.rewind(system_length_));
    checked(generator_.append(recent));
    note("the context is full, so the oldest turns are forgotten");
  }

  void answer() {
    const CancelOnInterrupt interruptible(generator_);
    const Index limit = length() + std::min(longest_answer_, capacity() - length());
    TextStream out;
    while (length() < limit) {
      const Result<Token> token = generator_.next();
      if (token && *token != turn_end_ && !generator_.is_end(*token)) {
        out.print(tokenizer_.decode(*token));
        continue;
      }
      out.end_line();
      if (token) {
        checked(generator_.rewind(length() - 1));  // every turn gets the same closing
      } else if (token.code() == tilefold::ErrorCode::cancelled) {
        note("cancelled");
      } else {
        fail(token.error());
      }
      return;
    }
    out.end_line();
    note(limit == capacity() ? "cut short, as the context is full" : "cut short by --tokens");
  }

  Tokenizer tokenizer_;
  Token turn_start_;
  Token turn_end_;
  Tokens closing_;
  Generator generator_;
  Index longest_answer_;
  Index system_length_ = 0;
  std::deque<Index> exchanges_;  ///< their lengths, oldest first
};

/// Nothing at the end of the input. A line ends in LF, CR or both.
std::optional<std::string> read_line() {
  static int previous = 0;
  std::string line;
  for (int c = 0; (c = std::getchar()) != EOF;) {
    if (std::exchange(previous, c) == '\r' && c == '\n') continue;
    if (c == '\n' || c == '\r') return line;
    // UTF-16 has such bytes, and is otherwise often valid as UTF-8.
    if (c == 0) fail("the input has a zero byte, so it is not text in UTF-8");
    line += static_cast<char>(c);
  }
  return line.empty() ? std::nullopt : std::optional(line);
}

/// Without the blanks around it, or the byte-order mark with which a file may start.
std::string trimmed(std::string line) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
  line.erase(line.find_last_not_of(" \t") + 1);
  return line.erase(0, line.find_first_not_of(" \t"));
}

int converse(Chat& chat) {
  const bool is_typed = isatty(STDIN_FILENO) != 0;
  int status = 0;
  for (long number = 1;; ++number) {
    if (is_typed) std::fputs("> ", stderr);
    const std::optional<std::string> line = read_line();
    if (!line) return status;
    const std::string message = trimmed(*line);
    if (message.empty()) continue;
    if (const Result<> done = chat.reply(message); !done) {
      note("line " + std::to_string(number) + " is left out: " + done.error());
      status = 1;
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings{.tokens = 512,
                    .options = {.sampling = {.temperature = 0.2F, .top_k = 40, .top_p = 0.9F}}};
  std::string system = default_system;
  bool well_formed = argc >= 2 && argc % 2 == 0 && argv[1][0] != '-';
  for (int i = 2; well_formed && i < argc; i += 2) {
    if (std::string_view(argv[i]) == "--system") {
      system = argv[i + 1];
    } else {
      well_formed = read_flag(settings, argv[i], argv[i + 1]);
    }
  }
  if (!well_formed) {
    std::fprintf(stderr, "usage: chat FOLDER [FLAG VALUE]...\n  --system TEXT\n%s", flags_usage);
    return 2;
  }
  return status_of([&] {
    Chat chat(argv[1], system, settings);
    return converse(chat);
  });
}
