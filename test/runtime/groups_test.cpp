// Depth-first groups, through the public API. random_groups_test.cpp tries every kind of layer in them.
#include "core/arithmetic.hpp"
#include "support/allocations.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

constexpr Index tall = 8192;
constexpr Index wide = 32;
/// Of one image between the layers below: 32 MiB.
constexpr std::size_t image_bytes = tall * wide * 32 * sizeof(float);

/// An inverted bottleneck with a residual, whose input and output have one channel.
Builder bottleneck() {
  Builder net;
  const Name expanded = net.conv(net.random_input({1, 1, tall, wide}), {32, 1, 1, 1});
  const Name mixed = net.conv(expanded, {32, 1, 3, 3}, {{"group", 32}, {"pads", Shape{1, 1, 1, 1}}});
  net.output(net.conv(net.op("Relu", {net.op("Max", {mixed, expanded})}), {1, 32, 1, 1}));
  return net;
}

TEST(Groups, KeepLargeImagesOutOfTheArena) {
  const Builder net = bottleneck();
  const std::vector<Tensor> expected = net.run({.optimize = false});
  for (const int threads : {1, 3}) {
    const Plan plan = checked(net.model().plan({.threads = threads, .release_weights = true}));
    EXPECT_LT(plan.memory().arena, image_bytes / 2);
    Session session = checked(plan.session());
    EXPECT_TRUE(agree(checked(session.run(net.samples())), expected, 0));
  }
}

TEST(Groups, AllocateNothingAndKeepEachLayerInTheProfile) {
  const Builder net = bottleneck();
  Session session = checked(checked(net.model().plan({.threads = 1})).session());
  const std::vector<double> times = checked(session.profile(net.samples()));
  ASSERT_EQ(times.size(), 4U);
  for (const double time : times) EXPECT_GT(time, 0);

  const std::size_t before = allocation_count();
  ASSERT_TRUE(session.run(net.samples()));
  EXPECT_EQ(allocation_count(), before);
}

TEST(Groups, TheMemoryLimitAppliesToTheFinalArena) {
  const Builder net = bottleneck();
  const std::string file = net.file();
  const auto under = [&](std::size_t limit) {
    return checked(Model::load_from_memory(std::as_bytes(std::span(file)), {.limits = {.memory = limit}}));
  };
  constexpr std::size_t output_bytes = image_bytes / 32;
  EXPECT_TRUE(agree(run_once(under(2 * output_bytes), net.samples(), {.threads = 2}), net.run(), 0));
  EXPECT_TRUE(says(under(output_bytes).plan().error(), {"out of memory", "the limit is"}));
}

TEST(Groups, TakeNoMoreThanWholeImagesWhereALayerLooksFarAway) {
  for (const std::string kind : {"reflect", "wrap", "stacked"}) {
    Builder net;
    Name x = net.conv(net.input(net.random({1, 1, 1, wide}), {1, 1, tall, wide}), {32, 1, 1, 1});
    for (int layer = 0; layer < 6 && kind != "stacked"; ++layer)
      x = net.op("Pad", {x, net.list({0, 0, 300, 0, 0, 0, 300, 0})}, {{"mode", kind.c_str()}});
    if (kind == "stacked") x = net.op("Concat", {x, x}, {{"axis", 2}});
    net.output(net.conv(x, {1, 32, 1, 1}));
    for (const int threads : {1, 2, 64})
      EXPECT_LE(checked(net.model().plan({.threads = threads})).memory().arena, 3 * image_bytes)
          << kind << threads;
  }
}

TEST(Groups, HugeShapesAreRefusedBeforeTimeIsSpentOnThem) {
  for (const Shape& shape : {Shape{max_size / 64, 1, 1, 1}, {1, 1, max_size / 64, 1}}) {
    Builder net;
    const Name wider = net.conv(net.input(net.random({1, 1, 1, 1}), shape), {8, 1, 1, 1});
    net.output(net.conv(net.op("MaxPool", {wider}, {{"kernel_shape", Shape{3, 3}}, {"pads", Shape(4, 1)}}),
                        {1, 8, 1, 1}));
    const std::string file = net.file();
    const Model model =
        checked(Model::load_from_memory(std::as_bytes(std::span(file)), {.limits = {.memory = 64 << 20}}));
    EXPECT_TRUE(says(model.plan({.threads = 2}).error(), {"out of memory: a run needs"}));
  }
}

TEST(Groups, FormAmongTheLayersThatReuseLeaves) {
  const Builder net = bottleneck();
  const Options options{.threads = 1, .reuse = {.mode = ReuseMode::frames, .memory_limit = 1 << 20}};
  EXPECT_LT(checked(net.model().plan(options)).memory().arena, image_bytes / 2);
  EXPECT_TRUE(agree(net.run(options), net.run(), 0));
}

TEST(Groups, NameTheNodeThatFailsInAnyLane) {
  Builder net;
  const Name wider = net.conv(net.random_input({1, 1, tall, wide}), {32, 1, 1, 1});
  const Name whole = net.op("Cast", {wider}, {{"to", 6}});
  const Name quotient = net.op("Cast", {net.op("Div", {whole, whole})}, {{"to", 1}});
  net.output(net.conv(quotient, {1, 32, 1, 1}));
  for (const int threads : {1, 3}) {
    const Plan plan = checked(net.model().plan({.threads = threads}));
    ASSERT_LT(plan.memory().arena, image_bytes / 2);
    EXPECT_TRUE(says(checked(plan.session()).run(net.samples()).error(), {"(Div)", "zero"}));
  }
}

/// Cancels the session as soon as the group hands it any work.
class CancellingPool final : public ThreadPool {
 public:
  [[nodiscard]] int threads() const noexcept override { return 2; }
  void run(int parts, Task task) noexcept override {
    session->cancel();
    for (int part = 0; part < parts; ++part) task(part);
  }

  Session* session = nullptr;
};

TEST(Groups, StopBetweenBandsOnceCancelled) {
  const Builder net = bottleneck();
  const auto pool = std::make_shared<CancellingPool>();
  Session session = checked(checked(net.model().plan({.pool = pool})).session());
  pool->session = &session;
  // The whole model is one step, so nothing else would notice.
  EXPECT_TRUE(says(session.run(net.samples()).error(), {"the run was cancelled"}));
}

}  // namespace
}  // namespace tilefold::test
