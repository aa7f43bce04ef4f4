// Threads that are slow, late or missing, and how many there are by default.
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <set>
#include <thread>
#include <utility>

#include <tilefold/kernels.hpp>

#include "core/parallel.hpp"
#include "embedding/networks.hpp"
#include "runtime/groups/group.hpp"
#include "runtime/groups/planner.hpp"
#include "support/planning.hpp"

namespace tilefold::test {
namespace {

/// Two parts, of which the second has started before the first does.
class StaggeredPool final : public ThreadPool {
 public:
  [[nodiscard]] int threads() const noexcept override { return 2; }

  void run(int /*parts*/, Task task) noexcept override {
    std::thread second(task, 1);
    while (!has_started) std::this_thread::yield();
    task(0);
    second.join();
  }

  std::atomic<bool> has_started = false;
};

TEST(Claims, ASlowWorkerTakesFewerPieces) {
  const auto pool = std::make_shared<StaggeredPool>();
  const Workers workers(Threads(Options{.pool = pool}));
  constexpr Index items = 800;
  std::vector<int> takers(items, -1);
  std::atomic<Index> done = 0;
  workers.parallel_for(items, 1e6, [&](Range range, int worker) {
    for (Index item = range.begin; item < range.end; ++item) takers[item] = takers[item] == -1 ? worker : 2;
    done += range.size();
    pool->has_started = true;
    // The second worker stalls in its first piece until all others are done.
    while (worker == 1 && done < items) std::this_thread::yield();
  });
  EXPECT_EQ(std::ranges::count(takers, 1), items / 8);
  EXPECT_EQ(std::ranges::count(takers, 0), items - items / 8);
}

TEST(Claims, TheCallerDoesWhatAStalledWorkerHasNotStarted) {
  const auto pool = checked(ThreadPool::create(2));
  const Workers workers(Threads(Options{.pool = pool}));
  std::atomic<int> arrived = 0;
  std::atomic<bool> released = false;
  std::thread other([&] {
    Workers(Threads(Options{.pool = pool})).run(2, [&](int) {
      for (++arrived; !released;) std::this_thread::yield();
    });
  });
  while (arrived < 2) std::this_thread::yield();
  std::set<std::thread::id> takers;
  int parts = 0;
  workers.run(2, [&](int) {
    takers.insert(std::this_thread::get_id());
    ++parts;
  });
  released = true;
  other.join();
  EXPECT_EQ(parts, 2);
  EXPECT_EQ(takers, std::set{std::this_thread::get_id()});
}

TEST(Claims, AGroupsPiecesGiveTheSameBitsWhoeverTakesThem) {
  Builder net;
  const std::vector<Attr> padded{{"group", 16}, {"pads", Shape{1, 1, 1, 1}}};
  const Name wide = net.conv(net.random_input({1, 1, 512, 24}), {16, 1, 1, 1});
  net.output(net.conv(net.conv(net.conv(wide, {16, 1, 3, 3}, padded), {16, 1, 3, 3}, padded), {1, 16, 1, 1}));
  const auto pool = std::make_shared<StaggeredPool>();
  Program program = compile(load_inside(net), {.pool = pool});
  program.steps = plan_steps(program, {.spare_bytes = 0});
  program.arena = plan_arena(program.graph, program.steps);
  ASSERT_EQ(program.steps.size(), 1U);
  ASSERT_EQ(program.steps[0].group->pieces, 4);

  // The second lane stalls at its first band, until the first thread has gone on to that lane's last row.
  std::atomic<bool> relieved = false;
  Kernel& last = program.layers.back().kernel;
  last = [&, kernel = last, caller = std::this_thread::get_id()](const RunContext& run) {
    kernel(run);
    pool->has_started = true;
    const bool is_caller = std::this_thread::get_id() == caller;
    if (is_caller && run.region.rows(1, 512).end == 512) relieved = true;
    while (!is_caller && !relieved) std::this_thread::yield();
  };
  Execution execution(program);
  EXPECT_TRUE(agree(execution.run(net.samples()), net.run({.threads = 1}), 0));
}

void set_thread_variable(const char* value) {
#ifdef _WIN32
  _putenv_s("OMP_NUM_THREADS", value);
#else
  setenv("OMP_NUM_THREADS", value, 1);
#endif
}

TEST(DefaultThreads, FollowOpenMpsVariable) {
  const Model model = loop_network(1).model();
  const auto threads_with = [&](const char* value, int asked = 0) {
    set_thread_variable(value);
    const int threads = checked(model.plan({.threads = asked})).threads();
    set_thread_variable("");
    return threads;
  };
  EXPECT_EQ(threads_with("1"), 1);
  EXPECT_EQ(threads_with("5,2"), 5);
  EXPECT_EQ(threads_with("5", 3), 3);
  const int usual = checked(model.plan()).threads();
  for (const char* nonsense : {"", "0", "-3", "many"}) EXPECT_EQ(threads_with(nonsense), usual) << nonsense;
}

TEST(OpenMp, GivesTheSameBitsOrIsRefused) {
  const Builder net = image_network(64);
  const Result<Plan> plan = net.model().plan({.threads = 3, .openmp = true});
  ASSERT_EQ(plan.code(), TILEFOLD_HAS_OPENMP ? ErrorCode::none : ErrorCode::unsupported);
  if (!plan) return;
  EXPECT_TRUE(agree(checked(checked(plan->session()).run(net.samples())), net.run({.threads = 1}), 0));
  EXPECT_EQ(net.model().plan({.pool = checked(ThreadPool::create(1)), .openmp = true}).code(),
            ErrorCode::invalid_argument);
}

TEST(DefaultThreads, ServeAProductWhileItsThreadEnds) {
  // The object has no members, as MinGW's GCC frees them before it runs the destructor (its bug 83562).
  static std::vector<float> sums;
  struct Multiplier {
    static void multiply() {
      constexpr Index size = 64;
      const std::vector<float> ones(size * size, 1);
      std::vector<float> product(ones.size());
      if (gemm({size, size, size}, {ones.data(), size}, {ones.data(), size}, {product.data(), size},
               {.threads = 2}))
        sums.push_back(product.back());
    }
    ~Multiplier() { multiply(); }
  };
  std::thread([] {
    thread_local const Multiplier last_to_go;
    Multiplier::multiply();
  }).join();
  EXPECT_EQ(std::exchange(sums, {}), std::vector<float>(2, 64));
}

#ifndef _WIN32
TEST(Fork, AChildRunsAndFreesItsParentsSession) {
  const Builder net = image_network();
  const std::vector<Tensor> expected = net.run({.threads = 1});
  std::optional<Session> session = session_of(net.model(), {.threads = 2});
  ASSERT_TRUE(session->run(net.samples()));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool is_right = agree(checked(session->run(net.samples())), expected, 0);
    session.reset();
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace tilefold::test
