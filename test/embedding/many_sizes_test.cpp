// A session that has seen many sizes must be as able as a new one.
#include <algorithm>

#include "support/allocations.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

Builder free_sized(Index channels, Index filter, bool is_dynamic) {
  Builder net;
  Name x = net.input(net.random({1, channels, 2, 2}), {1, channels, -1, -1});
  if (is_dynamic) {
    const Name peak = net.op("ReduceMax", {x, net.list({1, 2, 3})}, {{"keepdims", 0}});
    x = net.op("Compress", {x, net.op("Greater", {peak, net.scalar(-1e30F)})}, {{"axis", 0}});
  }
  net.output(net.conv(x, {channels, channels, filter, filter}, {{"auto_pad", "SAME_UPPER"}}));
  return net;
}

Session limited_session(const std::string& file, std::size_t limit, const Shape& first) {
  const Model model =
      checked(Model::load_from_memory(std::as_bytes(std::span(file)), {.limits = {.memory = limit}}));
  return checked(checked(model.plan({.threads = 1, .shapes = {{model.inputs()[0].name, first}}})).session());
}

/// To within a sixteenth, the least limit under which a new session runs the input.
std::size_t least_limit(const std::string& file, const Tensor& input) {
  for (std::size_t limit = 2 * input.bytes().size();; limit += limit / 16) {
    try {
      checked(limited_session(file, limit, input.shape()).run(input));
      return limit;
    } catch (const std::runtime_error& error) {
      if (!says(error.what(), {"memory"})) throw;
    }
  }
}

TEST(ManySizes, ASizeThatFitsAloneFitsAfterOthers) {
  for (const bool is_dynamic : {false, true}) {
    Builder net = free_sized(32, 3, is_dynamic);
    const std::string file = net.file();
    const Tensor large = net.random({1, 32, 40, 40});
    Session session = limited_session(file, least_limit(file, large), {1, 32, 2, 2});
    for (const Index size : {2, 6, 16, 30}) checked(session.run(net.random({1, 32, size, size})));
    EXPECT_TRUE(agree(checked(session.run(large))[0], run_once(net.model(), {large})[0], 1e-4));

    EXPECT_TRUE(says(session.run(net.random({1, 32, 80, 80})).error(), {"memory"}));
    EXPECT_TRUE(session.reuse_statistics());
    EXPECT_EQ(session.plan().inputs().size(), 1U);
    EXPECT_TRUE(agree(checked(session.run(large))[0], run_once(net.model(), {large})[0], 1e-4));
  }
}

TEST(ManySizes, AnOutputFedBackOutlivesThePlanThatIsDropped) {
  Builder net;
  const Name x = net.input(floats({1}, {3}), {-1});
  net.output(
      net.op("Concat", {x, net.op("ReduceMax", {net.op("Tile", {x, net.list({1000})})})}, {{"axis", 0}}));
  const std::string file = net.file();
  const Tensor start = floats({100}, std::vector<float>(100, 3));
  Session session = limited_session(file, 600'000, start.shape());
  std::span<const Tensor> state = checked(session.run(start));
  for (int step = 0; step < 3; ++step) state = checked(session.run(state));
  EXPECT_TRUE(agree(state[0], floats({104}, std::vector<float>(104, 3)), 0));
}

TEST(ManySizes, OldPlansMakeRoomForTheCopyOfAnOutputFedBack) {
  Builder net;
  net.output(net.op("Neg", {net.input(floats({1}, {3}), {-1})}));
  const std::string file = net.file();
  // There is room for three arenas, but not for the copy as well.
  Session session = limited_session(file, 1'400'000, {100'002});
  const Tensor start = net.random({100'000});
  checked(session.run(net.random({100'001})));
  EXPECT_TRUE(agree(checked(session.run(checked(session.run(start))))[0], start, 0));
}

/// Allocations stand in for time: whatever grew with the sizes seen would be copied or searched.
TEST(ManySizes, NeitherPlanningNorRunningGrowsWithTheSizesSeen) {
  for (const bool is_dynamic : {false, true}) {
    Builder net = free_sized(4, 1, is_dynamic);
    net.output(net.conv(net.model().inputs()[0].name, {4, 4, 1, 1}));
    Session session = checked(checked(net.model().plan({.threads = 1})).session());
    const auto allocations_for = [&](Index width) {
      const Tensor input = net.random({1, 4, 2, width});
      const std::size_t before = allocation_count();
      checked(session.run(input));
      return allocation_count() - before;
    };
    for (Index width = 100; width < 108; ++width) allocations_for(width);
    const auto early = std::pair{allocations_for(99), allocations_for(99)};
    for (Index width = 108; width < 200; ++width) allocations_for(width);
    EXPECT_EQ((std::pair{allocations_for(99), allocations_for(99)}), early);
  }
}

}  // namespace
}  // namespace tilefold::test
