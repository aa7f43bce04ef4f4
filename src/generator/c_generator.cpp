// The C API's generator.
#include <tilefold/generator.hpp>

#include "api/c_handles.hpp"
#include "core/function_ref.hpp"

struct tilefold_generator {  // NOLINT(readability-identifier-naming): the C header names it
  tilefold::Generator generator;
};

namespace tilefold::c {
namespace {

Sampling sampling_of(const tilefold_sampling* from) {
  Sampling sampling;
  if (from == nullptr) return sampling;
  if (from->repetition_penalty != 0) sampling.repetition_penalty = from->repetition_penalty;
  if (from->temperature != 0) sampling.temperature = from->temperature;
  if (from->top_p != 0) sampling.top_p = from->top_p;
  if (from->temperature != 0 || from->top_k != 0 || from->top_p != 0) sampling.top_k = from->top_k;
  sampling.seed = from->seed;
  return sampling;
}

GeneratorOptions generator_options_of(const tilefold_generator_options* from) {
  const tilefold_generator_options own = from != nullptr ? *from : tilefold_generator_options{};
  GeneratorOptions options{.plan = plan_options_of(own.plan), .sampling = sampling_of(own.sampling)};
  if (own.piece != 0) options.piece = own.piece;
  options.limits.memory = own.memory_limit;
  if (own.node_limit != 0) options.limits.nodes = own.node_limit;
  if (own.loop_trip_limit != 0) options.limits.loop_trips = own.loop_trip_limit;
  return options;
}

/// As `attempt`, with one copy of its code for all calls.
tilefold_error* with(tilefold_generator* generator, FunctionRef<Result<>(Generator&)> call) {
  return attempt([&] { unwrap(call(given(generator, "generator")->generator)); });
}

const Token* list_tokens(std::span<const Token> tokens, std::size_t* count) {
  give(count, tokens.size());
  return tokens.data();
}

}  // namespace
}  // namespace tilefold::c

namespace c = tilefold::c;
using tilefold::Generator;
using tilefold::Result;

tilefold_error* tilefold_generator_open(const char* folder, const tilefold_generator_options* options,
                                        tilefold_generator** generator) {
  return c::create(generator, [&] {
    return c::unwrap(tilefold::Generator::open(c::given(folder, "folder"), c::generator_options_of(options)));
  });
}

void tilefold_generator_free(tilefold_generator* generator) { delete generator; }

tilefold_error* tilefold_generator_append(tilefold_generator* generator, const int32_t* tokens,
                                          size_t count) {
  return c::with(generator, [&](Generator& own) { return own.append(c::array_of(tokens, count, "tokens")); });
}

tilefold_error* tilefold_generator_next(tilefold_generator* generator, int32_t* token) {
  c::give(token, 0);
  return c::with(generator, [&](Generator& own) {
    c::give(token, c::unwrap(own.next()));
    return Result<>();
  });
}

tilefold_error* tilefold_generator_scores(tilefold_generator* generator, const float** scores) {
  c::give(scores, nullptr);
  return c::with(generator, [&](Generator& own) {
    c::give(scores, c::unwrap(own.scores()).data());
    return Result<>();
  });
}

tilefold_error* tilefold_generator_rewind(tilefold_generator* generator, ptrdiff_t length) {
  return c::with(generator, [&](Generator& own) { return own.rewind(length); });
}

tilefold_error* tilefold_generator_set_sampling(tilefold_generator* generator,
                                                const tilefold_sampling* sampling) {
  return c::with(generator, [&](Generator& own) { return own.set_sampling(c::sampling_of(sampling)); });
}

void tilefold_generator_cancel(tilefold_generator* generator) {
  if (generator != nullptr) generator->generator.cancel();
}

void tilefold_generator_resume(tilefold_generator* generator) {
  if (generator != nullptr) generator->generator.resume();
}

const int32_t* tilefold_generator_tokens(const tilefold_generator* generator, size_t* count) {
  return c::list_tokens(generator != nullptr ? generator->generator.tokens() : std::span<const int32_t>(),
                        count);
}

const int32_t* tilefold_generator_end_tokens(const tilefold_generator* generator, size_t* count) {
  return c::list_tokens(generator != nullptr ? generator->generator.end_tokens() : std::span<const int32_t>(),
                        count);
}

bool tilefold_generator_is_end(const tilefold_generator* generator, int32_t token) {
  return generator != nullptr && generator->generator.is_end(token);
}

ptrdiff_t tilefold_generator_context_length(const tilefold_generator* generator) {
  return generator != nullptr ? generator->generator.context_length() : 0;
}

ptrdiff_t tilefold_generator_vocabulary_size(const tilefold_generator* generator) {
  return generator != nullptr ? generator->generator.vocabulary_size() : 0;
}

tilefold_error* tilefold_generator_plan(const tilefold_generator* generator, tilefold_plan** plan) {
  return c::create(plan, [&] { return c::given(generator, "generator")->generator.plan(); });
}
