// A session whose shapes change with every run, and whose outputs are its next inputs.
#include "support/allocations.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

/// Appends to a cache. As in an export, each layer works its shapes out from those of its input.
Model decoder(int layers) {
  Builder b;
  Name x = b.input(b.random({1, 64}), {-1, 64});
  const Name past = b.input(b.random({1, 64}), {-1, 64});
  const auto rows = [&](const Name& of) { return b.op("Gather", {b.op("Shape", {of}), b.list({0})}); };
  for (int layer = 0; layer < layers; ++layer) {
    const Name shape = b.op("Concat", {rows(x), b.list({-1})}, {{"axis", 0}});
    x = b.op("Add", {b.op("Reshape", {x, shape}), b.op("Cast", {rows(x)}, {{"to", 1}})});
  }
  // The pairs change shape only at every other step.
  const Name pairs = b.op("Slice", {past, b.list({0}), b.list({1 << 30}), b.list({0}), b.list({2})});
  x = b.op("Add", {x, b.op("Cast", {rows(pairs)}, {{"to", 1}})});
  b.output(b.op("Concat", {past, x}, {{"axis", 0}}));
  return b.model();
}

TEST(Decoding, EachStepMatchesAFreshSession) {
  const Model model = decoder(3);
  Session session = checked(checked(model.plan()).session());
  Builder numbers;
  Tensor cache = floats({0, 64}, {});
  Tensor expected = cache;
  for (const Index count : {5, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 1, 40, 1, 1, 1, 3, 1, 1}) {
    const Tensor x = numbers.random({count, 64});
    expected = run_once(model, {x, expected}, {.optimize = false})[0];
    cache = checked(session.run(std::vector{x, cache}))[0];
    ASSERT_TRUE(agree(cache, expected, 0)) << count;
  }
}

TEST(Decoding, AGrowingCacheKeepsItsMemory) {
  Session session = checked(checked(decoder(1).plan()).session());
  std::vector<Tensor> inputs{counting({1, 64}), counting({400, 64})};
  std::vector<const std::byte*> places;
  for (int step = 0; step < 30; ++step) {
    inputs[1] = checked(session.run(inputs))[0];
    places.push_back(inputs[1].bytes().data());
  }
  // The session's four plans take turns.
  for (std::size_t step = 12; step < places.size(); ++step) EXPECT_EQ(places[step], places[step - 4]) << step;
}

TEST(Decoding, SteadyShapesAreNotWorkedOutAgain) {
  const Model model = decoder(50);
  const auto allocations_of_last_plan = [&](Index growth) {
    Session session = checked(checked(model.plan()).session());
    std::size_t count = 0;
    for (Index step = 1; step <= 4; ++step) {
      const std::vector inputs{counting({2 + step * growth, 64}), counting({2 * step, 64})};
      const std::size_t before = allocation_count();
      checked(session.run(inputs));
      count = allocation_count() - before;
    }
    return count;
  };
  EXPECT_LT(allocations_of_last_plan(0), allocations_of_last_plan(1) * 2 / 3);
}

}  // namespace
}  // namespace tilefold::test
