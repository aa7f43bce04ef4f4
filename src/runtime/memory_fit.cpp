#include "runtime/memory_fit.hpp"

#include <algorithm>

#include "core/platform.hpp"

namespace tilefold {
namespace {

constexpr Economy smallest{.room = 0, .least_arena = true};

/// What a plan that is larger than it must be may bring the account to. A limit on the process's data also
/// counts the stacks of threads, the rest of the heap and its gaps, which the account cannot see.
std::size_t comfortable_limit(const Recipe& recipe) {
  const std::size_t limit = recipe.model->account->limit();
  const std::uint64_t data = data_limit();
  if (data == physical_memory()) return limit;
  constexpr std::uint64_t other_heap = 15 << 20;
  const std::uint64_t stack = recipe.options.pool ? 1 << 20 : 8 << 20;  // OpenMP's have the system's default
  const std::uint64_t unseen =
      other_heap + stack * static_cast<std::uint64_t>(recipe.options.threads - 1) + data / 32;
  return std::min(limit, static_cast<std::size_t>(data - std::min(data, unseen)));
}

/// Nothing if the program, or a session of it, does not fit.
std::optional<Program> attempt(const Recipe& recipe, const Economy& economy, std::size_t limit) {
  const MemoryAccount& account = *recipe.model->account;
  try {
    Program program = build_program(recipe, economy);
    if (account.used() + program.session_bytes.total() <= limit) return program;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  recipe.cache.drop_unused();
  return {};
}

/// What the smallest program would leave of the limit; nothing if it does not fit now.
std::optional<std::size_t> measure_slack(const Recipe& recipe, bool has_bodies_to_defer) {
  const MemoryAccount& account = *recipe.model->account;
  try {
    WeightCache tally(&recipe.cache);
    const Program program = build_program(recipe, smallest, &tally);
    const std::size_t held = account.used() + tally.counted_bytes();
    const std::size_t session = program.session_bytes.total();
    if (held + session <= account.limit()) return account.limit() - held - session;
    // Other sessions may end, and a model may be dropped, before this plan gets a session.
    require(held <= account.limit() && tally.counted_bytes() + session <= account.limit(),
            ErrorCode::out_of_memory, recipe.name, ": out of memory: the smallest plan ",
            describe_need(program, held));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory || !has_bodies_to_defer) throw;
  }
  return {};
}

}  // namespace

Program build_within_limit(const Recipe& recipe) {
  if (!recipe.model->account || !recipe.model->account->is_limited()) return build_program(recipe);
  recipe.cache.drop_unused();
  const bool has_bodies_to_defer = std::ranges::any_of(recipe.model->graph.nodes, is_control_flow);
  if (const std::optional<std::size_t> slack = measure_slack(recipe, has_bodies_to_defer)) {
    const std::size_t limit = recipe.model->account->limit();
    const std::size_t comfortable = comfortable_limit(recipe);
    const std::size_t spare = *slack - std::min(*slack, limit - comfortable);
    // What faster algorithms leave goes to the arena, where it buys faster groups.
    for (const Economy& economy : {Economy{spare / 4 * 3}, Economy{spare / 4}, smallest}) {
      if (std::optional<Program> program =
              attempt(recipe, economy, economy.least_arena ? limit : comfortable))
        return std::move(*program);
    }
  }
  return build_program(recipe, {.room = 0, .least_arena = true, .defers_bodies = true});
}

std::string describe_need(const Program& program, std::size_t other_bytes) {
  const SessionBytes& session = program.session_bytes;
  const std::size_t total = other_bytes + session.total();
  constexpr std::size_t mebibyte = 1 << 20;
  return concat("needs ", total, " bytes (", other_bytes, " for weights and all else in use, ",
                session.state > 0
                    ? concat(session.state, " for a session's state, whose caches grow with the context, ")
                    : "",
                session.arena + session.reuse, " for a session's tensors, and ", session.workspace,
                " for the workspace of ", program.options.threads, " thread(s)), and the limit is ",
                memory_limit(), "; a limit of ", (total + mebibyte - 1) / mebibyte, " MiB would fit");
}

}  // namespace tilefold
