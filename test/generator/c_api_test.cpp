// The C API's generator, against the C++ one.
#include <tilefold/tilefold.h>

#include "generator/folders.hpp"
#include "support/allocations.hpp"
#include "support/c_errors.hpp"

namespace tilefold::test {
namespace {

class CGenerator : public testing::Test {
 protected:
  ~CGenerator() override { tilefold_generator_free(generator); }

  std::string open(const tilefold_generator_options* options = nullptr) {
    tilefold_generator_free(generator);
    tilefold_error* error = tilefold_generator_open(folder.path().c_str(), options, &generator);
    return message_of(error != nullptr ? error
                                       : tilefold_generator_append(generator, prompt.data(), prompt.size()));
  }

  Tokens next(std::size_t count) {
    Tokens tokens(count);
    for (Token& token : tokens) EXPECT_EQ(message_of(tilefold_generator_next(generator, &token)), "");
    return tokens;
  }

  TinyDecoder decoder{.end_tokens = "[2, 9]"};
  TemporaryFolder folder{decoder.files()};
  tilefold_generator* generator = nullptr;
};

TEST_F(CGenerator, GeneratesWithoutAllocating) {
  ASSERT_EQ(open(), "");
  const float* scores = nullptr;
  ASSERT_EQ(message_of(tilefold_generator_scores(generator, &scores)), "");
  ASSERT_EQ(tilefold_generator_vocabulary_size(generator), 300);
  EXPECT_TRUE(agree(floats({300}, {scores, scores + 300}), floats({300}, decoder.scores(prompt))));
  EXPECT_EQ(next(5), decoder.greedy(prompt, 5));
  const std::size_t before = allocation_count();
  EXPECT_EQ(tilefold_generator_next(generator, nullptr), nullptr);
  EXPECT_EQ(allocation_count(), before);

  ASSERT_EQ(message_of(tilefold_generator_rewind(generator, 3)), "");
  std::size_t count = 0;
  const Token* tokens = tilefold_generator_tokens(generator, &count);
  EXPECT_EQ(Tokens(tokens, tokens + count), (Tokens{5, 299, 0}));
  tokens = tilefold_generator_end_tokens(generator, &count);
  EXPECT_EQ(Tokens(tokens, tokens + count), (Tokens{2, 9}));
  EXPECT_TRUE(tilefold_generator_is_end(generator, 9));
  EXPECT_FALSE(tilefold_generator_is_end(generator, 3));
}

TEST_F(CGenerator, SamplesOnceAFieldAsksForIt) {
  const std::vector<std::pair<tilefold_sampling, Sampling>> twins = {
      {{0, 0, 0, 0, 3}, {}},
      {{2, 0, 0, 0, 0}, {.repetition_penalty = 2}},
      {{0, 3, 0, 0, 4}, {.temperature = 3, .top_k = 0, .seed = 4}},
      {{0, 0, 9, 0, 0}, {.top_k = 9}},
      {{0, 0, 0, 0.9F, 0}, {.top_k = 0, .top_p = 0.9F}}};
  for (const auto& [sampling, twin] : twins) {
    Generator oracle = prompted(decoder, {.sampling = twin});
    const Tokens expected = take(oracle, 12);
    tilefold_generator_options options{};
    options.sampling = &sampling;
    ASSERT_EQ(open(&options), "");
    EXPECT_EQ(next(12), expected);
    ASSERT_EQ(open(), "");
    ASSERT_EQ(message_of(tilefold_generator_set_sampling(generator, &sampling)), "");
    EXPECT_EQ(next(12), expected);
  }
}

TEST_F(CGenerator, TakesItsOptions) {
  tilefold_plan_options planning{};
  planning.context = 20;
  tilefold_generator_options options{};
  options.plan = &planning;
  options.piece = 7;
  ASSERT_EQ(open(&options), "");
  EXPECT_EQ(tilefold_generator_context_length(generator), 20);
  next(1);
  tilefold_plan* plan = nullptr;
  ASSERT_EQ(message_of(tilefold_generator_plan(generator, &plan)), "");
  EXPECT_TRUE(tilefold_plan_caches_in_place(plan));
  EXPECT_EQ(tilefold_plan_inputs(plan, nullptr)[0].shape[1], 11 - 7);
  tilefold_plan_free(plan);

  options.node_limit = 3;
  EXPECT_TRUE(says(open(&options), {"nodes"}));
  EXPECT_EQ(generator, nullptr);
}

TEST_F(CGenerator, ReportsMistakesAndCancellation) {
  EXPECT_TRUE(says(message_of(tilefold_generator_open(nullptr, nullptr, &generator)), {"'folder' is NULL"}));
  EXPECT_TRUE(says(message_of(tilefold_generator_next(nullptr, nullptr)), {"'generator' is NULL"}));
  std::size_t count = 1;
  EXPECT_EQ(tilefold_generator_tokens(nullptr, &count), nullptr);
  EXPECT_EQ(count, 0U);

  ASSERT_EQ(open(), "");
  EXPECT_TRUE(says(message_of(tilefold_generator_append(generator, nullptr, 1)), {"'tokens' is NULL"}));
  tilefold_generator_cancel(generator);
  Token token = 1;
  tilefold_error* error = tilefold_generator_next(generator, &token);
  EXPECT_EQ(tilefold_error_code(error), TILEFOLD_ERROR_CANCELLED);
  EXPECT_EQ(token, 0);
  tilefold_error_free(error);
  tilefold_generator_resume(generator);
  EXPECT_EQ(next(2), decoder.greedy(prompt, 2));
}

}  // namespace
}  // namespace tilefold::test
