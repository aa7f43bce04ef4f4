// Conversations with tiny decoders, against plain arithmetic on the whole text.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

#include "generator/folders.hpp"
#include "support/allocations.hpp"

namespace tilefold::test {
namespace {

struct NamedDecoder {
  const char* name;
  TinyDecoder decoder;

  friend std::ostream& operator<<(std::ostream& out, const NamedDecoder& own) { return out << own.name; }
};

class Exports : public testing::TestWithParam<NamedDecoder> {
 protected:
  const TinyDecoder& decoder = GetParam().decoder;
};

INSTANTIATE_TEST_SUITE_P(
    Generator, Exports,
    testing::Values(NamedDecoder{"Genai", {}},
                    NamedDecoder{"GenaiInt32", {.position_ids = true, .id_type = DataType::int32}},
                    NamedDecoder{"GenaiFloat16", {.float16_scores = true}},
                    NamedDecoder{"GenaiHybrid", {.hybrid = true}},
                    NamedDecoder{"Optimum", {.form = Export::optimum, .position_ids = true}},
                    NamedDecoder{"OptimumHybrid", {.form = Export::optimum, .hybrid = true}},
                    NamedDecoder{"Merged", {.form = Export::merged, .position_ids = true}}),
    testing::PrintToStringParamName());

TEST_P(Exports, GiveTheScoresOfTheWholeTextInPiecesOfAnySize) {
  const Tokens expected = decoder.greedy(prompt, 6);
  for (const Index piece : {1, 4, 10, 11, 128}) {
    Generator generator = prompted(decoder, {.piece = piece});
    EXPECT_TRUE(scores_agree(generator, decoder)) << piece;
    EXPECT_EQ(take(generator, 6), expected) << piece;
    EXPECT_TRUE(scores_agree(generator, decoder)) << piece;
  }
}

TEST_P(Exports, ContinueOverSeveralTurns) {
  Generator generator = prompted(decoder, {.piece = 4});
  Tokens text = prompt;
  for (const Tokens& turn : {Tokens{9}, {}, {1, 2, 3, 4, 5, 6, 7}, {40, 41}, {8, 8, 8}}) {
    const Tokens answer = decoder.greedy(text, 3);
    ASSERT_EQ(take(generator, 3), answer);
    ASSERT_EQ(generator.append(turn).error(), "");
    text.insert(text.end(), answer.begin(), answer.end());
    text.insert(text.end(), turn.begin(), turn.end());
    ASSERT_EQ(context_of(generator), text);
  }
  EXPECT_TRUE(scores_agree(generator, decoder));
}

TEST_P(Exports, SurviveAnyOrderOfCalls) {
  Generator generator = prompted(decoder, {.piece = 5});
  Builder numbers;
  for (int step = 0; step < 120; ++step) {
    const Index held = std::ssize(generator.tokens());
    const Index action = held == 0 ? 0 : held > 30 ? 1 : numbers.between(0, 5);
    if (action == 0) {
      const Tokens turn(static_cast<std::size_t>(numbers.between(1, 8)),
                        static_cast<Token>(numbers.between(0, 299)));
      ASSERT_EQ(generator.append(turn).error(), "");
    } else if (action <= 2) {
      const Index length = numbers.between(action == 1 ? 0 : held - 1, held);
      ASSERT_EQ(generator.rewind(length).error(), "");
      ASSERT_EQ(std::ssize(generator.tokens()), length);
    } else if (action == 3) {
      checked(generator.next());
    } else if (action == 4) {
      generator.cancel();
      static_cast<void>(generator.scores());
      generator.resume();
    } else {
      ASSERT_TRUE(scores_agree(generator, decoder)) << step;
    }
  }
}

TEST_P(Exports, FillTheContextExactly) {
  Generator generator = prompted(decoder, {.plan = {.context = 13}});
  EXPECT_EQ(take(generator, 2), decoder.greedy(prompt, 2));
  EXPECT_TRUE(
      fails(generator.next(), ErrorCode::over_limit, {"has 13 tokens", "chosen context length of 13"}));
  EXPECT_TRUE(scores_agree(generator, decoder));

  generator = checked(open_files(decoder.files(), {.plan = {.context = 1000}}));
  ASSERT_EQ(generator.context_length(), TinyDecoder::length);
  ASSERT_EQ(generator.append(Tokens(TinyDecoder::length, 3)).error(), "");
  EXPECT_TRUE(scores_agree(generator, decoder));
}

TEST(Generator, DecodesWithoutAllocating) {
  for (const Sampling& sampling :
       {Sampling{}, {.repetition_penalty = 1.2F, .top_k = 20, .top_p = 0.9F}, {.top_k = 0, .top_p = 0.5F}}) {
    for (const bool float16 : {false, true}) {
      Generator generator =
          prompted({.position_ids = true, .float16_scores = float16}, {.sampling = sampling});
      ASSERT_TRUE(generator.plan().caches_in_place());
      take(generator, 2);
      const std::size_t before = allocation_count();
      while (generator.tokens().size() < TinyDecoder::length) checked(generator.next());
      EXPECT_EQ(allocation_count(), before);
    }
  }
}

TEST(Generator, ReadsAPromptWholeIfTheModelMayDependOnItsLength) {
  for (const bool in_place : {true, false}) {
    Generator generator = prompted({}, {.plan = {.optimize = in_place}, .piece = 4});
    checked(generator.scores());
    EXPECT_EQ(generator.plan().caches_in_place(), in_place);
    EXPECT_EQ(generator.plan().inputs()[0].shape[1] == std::ssize(prompt), !in_place);
  }
}

TEST(Generator, ASeedRepeatsItsTextOnAnyThreads) {
  const Sampling sampling{.temperature = 2, .top_k = 0, .seed = 7};
  Generator generator = prompted({}, {.plan = {.threads = 1}, .sampling = sampling});
  const Tokens first = take(generator, 20);
  Generator other = prompted({}, {.plan = {.threads = 3}, .sampling = sampling});
  EXPECT_EQ(take(other, 20), first);

  const auto again = [&](const Sampling& with) {
    EXPECT_TRUE(generator.rewind(std::ssize(prompt)) && generator.set_sampling(with));
    return take(generator, 20);
  };
  EXPECT_EQ(again(sampling), first);
  EXPECT_NE(again({.temperature = 2, .top_k = 0, .seed = 8}), first);
  EXPECT_EQ(again({}), TinyDecoder().greedy(prompt, 20));
}

TEST(Generator, APenaltyCoversThePromptAndTheNewTokens) {
  Generator generator = prompted({}, {.sampling = {.repetition_penalty = 1000}});
  for (const Token token : take(generator, 30))
    EXPECT_EQ(std::ranges::count(generator.tokens(), token), 1) << token;
}

TEST(Generator, AppendsItsOwnTokens) {
  Generator generator = prompted({});
  ASSERT_EQ(generator.append(generator.tokens()).error(), "");
  Tokens twice = prompt;
  twice.insert(twice.end(), prompt.begin(), prompt.end());
  EXPECT_EQ(context_of(generator), twice);
}

TEST(Generator, GoesOnWhereAnotherThreadCancelledIt) {
  const TinyDecoder decoder;
  const Tokens text(40, 9);
  const Tokens expected = decoder.greedy(text, 4);
  Generator generator = checked(open_files(decoder.files(), {.piece = 2}));
  generator.cancel();
  ASSERT_EQ(generator.append(text).error(), "");
  EXPECT_TRUE(fails(generator.next(), ErrorCode::cancelled, {"cancelled"}));
  generator.resume();

  // The same prompt is read over and over, so that nearly every cancellation falls inside it.
  for (int round = 0; round < 10; ++round) {
    std::atomic<bool> started = false;
    std::thread other([&] {
      started.wait(false);
      generator.cancel();
    });
    Result<std::span<const float>> scores = generator.scores();
    for (; scores; scores = generator.scores()) {
      EXPECT_TRUE(generator.rewind(0) && generator.append(text));
      started = true;
      started.notify_one();
    }
    other.join();
    EXPECT_TRUE(fails(scores, ErrorCode::cancelled, {"cancelled"}));
    generator.resume();
    ASSERT_EQ(context_of(generator), text);
    ASSERT_EQ(take(generator, 4), expected);
    ASSERT_TRUE(generator.rewind(std::ssize(text)));
  }
}

TEST(Generator, StaysUsableAfterEachMistake) {
  using enum ErrorCode;
  const TinyDecoder decoder;
  Generator generator = checked(open_files(decoder.files()));
  EXPECT_TRUE(fails(generator.next(), invalid_argument, {"context is empty"}));
  EXPECT_TRUE(fails(generator.scores(), invalid_argument, {"context is empty"}));
  EXPECT_TRUE(fails(generator.append(Tokens(49, 1)), over_limit,
                    {"prompt of 49 tokens", "model's context length of 48"}));
  ASSERT_TRUE(generator.append(prompt));
  EXPECT_TRUE(fails(generator.append(Tokens(38, 1)), over_limit, {"has 11 tokens", "38 more", "48"}));
  EXPECT_TRUE(fails(generator.append(Tokens{1, 300}), invalid_argument,
                    {"token 300 at index 1", "vocabulary of 300"}));
  EXPECT_TRUE(fails(generator.append(Tokens{-1}), invalid_argument, {"token -1"}));
  EXPECT_TRUE(fails(generator.rewind(12), invalid_argument, {"12", "has 11"}));
  EXPECT_TRUE(fails(generator.rewind(-1), invalid_argument, {"-1"}));
  const std::vector<std::pair<Sampling, std::string>> wrong = {{{.repetition_penalty = 0}, "penalty"},
                                                               {{.repetition_penalty = INFINITY}, "penalty"},
                                                               {{.temperature = -1}, "temperature"},
                                                               {{.temperature = NAN}, "temperature"},
                                                               {{.top_k = -1}, "top-k"},
                                                               {{.top_p = 0}, "top-p"},
                                                               {{.top_p = 1.5}, "top-p"},
                                                               {{.top_p = NAN}, "top-p"}};
  for (const auto& [sampling, name] : wrong) {
    EXPECT_TRUE(fails(generator.set_sampling(sampling), invalid_argument, {name}));
    EXPECT_TRUE(fails(open_files({}, {.sampling = sampling}), invalid_argument, {name}));
  }
  EXPECT_EQ(context_of(generator), prompt);
  EXPECT_EQ(take(generator, 4), decoder.greedy(prompt, 4));
}

TEST(Generator, RecoversFromScoresThatAreNan) {
  for (const Export form : {Export::genai, Export::optimum}) {
    const TinyDecoder decoder{.form = form, .poison = 100};
    Generator generator = prompted(decoder);
    checked(generator.scores());
    ASSERT_TRUE(generator.append(Tokens{100, 4, 4}));
    EXPECT_TRUE(fails(generator.next(), ErrorCode::run_failed, {"NaN"}));
    EXPECT_EQ(generator.tokens().size(), prompt.size() + 3);
    ASSERT_TRUE(generator.rewind(std::ssize(prompt)));
    EXPECT_TRUE(scores_agree(generator, decoder));
  }
}

TEST(Generator, StaysUsableWhenMemoryRunsOut) {
  const TinyDecoder decoder;
  const TemporaryFolder folder(decoder.files());
  const Tokens expected = decoder.greedy(prompt, 2);
  for (std::size_t spared = 0;; spared += 1 + spared / 2) {
    Generator generator = checked(Generator::open(folder.path(), {.piece = 4}));
    ASSERT_TRUE(generator.append(prompt));
    fail_allocations(spared, false);
    const ErrorCode code = generator.scores().code();
    if (!stop_failing_allocations()) break;
    EXPECT_EQ(code, ErrorCode::out_of_memory) << spared;
    ASSERT_EQ(take(generator, 2), expected) << spared;
  }
}

}  // namespace
}  // namespace tilefold::test
