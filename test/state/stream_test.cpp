// State of a fixed shape, as a streaming audio model has.
#include "support/allocations.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

/// state' = state / 2 + x, and y = -state'. The state is its first input and its first output.
struct Filter {
  Filter() {
    net.output(next);
    net.output(y);
    file = net.file();
  }

  [[nodiscard]] Result<Model> load(const LoadOptions& options) const {
    return Model::load_from_memory(std::as_bytes(std::span(file)), options);
  }
  [[nodiscard]] Session session(const Options& options = {}) const {
    return checked(checked(checked(load({.state = {{state, next}}})).plan(options)).session());
  }

  Builder net;
  Name state = net.input(floats({1, 2}, {0, 0}), {-1, 2});
  Name x = net.input(floats({1, 2}, {0, 0}), {-1, 2});
  Name next = net.op("Add", {net.op("Mul", {state, net.scalar(0.5F)}), x});
  Name y = net.op("Neg", {next});
  std::string file;
};

const Tensor sample = floats({1, 2}, {4, 8});

TEST(State, IsHiddenAndCarriedFromRunToRun) {
  const Filter filter;
  Session session = filter.session();
  ASSERT_EQ(session.plan().inputs().size(), 1U);
  ASSERT_EQ(session.plan().outputs().size(), 1U);
  EXPECT_EQ(session.plan().inputs()[0].name, filter.x);
  EXPECT_EQ(session.plan().outputs()[0].name, filter.y);
  EXPECT_TRUE(agree(checked(session.run(sample))[0], floats({1, 2}, {-4, -8}), 0));
  EXPECT_TRUE(agree(checked(session.run_named({{filter.x, sample}}))[0], floats({1, 2}, {-6, -12}), 0));

  std::vector<float> own(2);
  const std::span<std::byte> buffer = std::as_writable_bytes(std::span(own));
  const std::size_t before = allocation_count();
  ASSERT_TRUE(session.run({&sample, 1}, {&buffer, 1}));
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(own, (std::vector<float>{-7, -14}));
  EXPECT_TRUE(says(session.run_named({{filter.x, sample}}, {filter.next}).error(), {"no output"}));
}

TEST(State, CanBeReadSetAndReset) {
  const Filter filter;
  Session session = filter.session();
  checked(session.run(sample));
  const Tensor saved = checked(session.state(filter.state));
  checked(session.run(sample));
  EXPECT_TRUE(agree(saved, sample, 0));
  ASSERT_TRUE(session.set_state(filter.state, floats({1, 2}, {2, 2})));
  EXPECT_TRUE(agree(checked(session.run(sample))[0], floats({1, 2}, {-5, -9}), 0));
  session.reset_state();
  EXPECT_TRUE(agree(checked(session.run(sample))[0], floats({1, 2}, {-4, -8}), 0));

  EXPECT_TRUE(says(session.set_state(filter.state, floats({2}, {1, 1})).error(), {filter.state, "1x2"}));
  EXPECT_TRUE(says(session.state(filter.x).error(), {filter.x, "not bound"}));
  EXPECT_TRUE(says(session.rewind(1).error(), {"cannot rewind"}));
}

TEST(State, TakesItsFreeAxesFromThePlanAndKeepsThem) {
  const Filter filter;
  const Tensor pair = floats({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(filter.session({.shapes = {{filter.state, {2, 2}}, {filter.x, {2, 2}}}}).run(pair));

  Session session = filter.session();
  checked(session.run(sample));
  EXPECT_FALSE(session.run(pair));
  EXPECT_TRUE(agree(checked(session.state(filter.state)), sample, 0));
}

TEST(State, OutlastsReleasedWeightsAndTheFrameCache) {
  const Filter filter;
  for (const Options& options : {Options{.release_weights = true}, Options{.reuse = {ReuseMode::frames}}}) {
    Session session = filter.session(options);
    checked(session.run(sample));
    EXPECT_TRUE(agree(checked(session.run(sample))[0], floats({1, 2}, {-6, -12}), 0));
  }
}

TEST(State, RefusesBindingsThatDoNotSuitTheModel) {
  const Filter f;
  const auto error = [&](const std::vector<StateBinding>& state, const std::string& mask = {}) {
    return f.load({.state = state, .attention_mask = mask}).error();
  };
  EXPECT_TRUE(says(error({{"h", f.next}}), {"no input", "'h'"}));
  EXPECT_TRUE(says(error({{f.state, "h"}}), {"no output", "'h'"}));
  EXPECT_TRUE(says(error({{f.state, f.next}, {f.state, f.y}}), {f.state, "twice"}));
  EXPECT_TRUE(says(error({{f.state, f.next, 2}}), {"no axis 2"}));
  EXPECT_TRUE(says(error({{f.state, f.next, 1}}), {"cannot grow"}));
  EXPECT_TRUE(says(error({{f.state, f.next, -1, {1, 3}}}), {"must have shape", "1x3"}));
  EXPECT_TRUE(says(error({{f.state, f.next}}, f.x), {"only beside a key-value cache"}));
  EXPECT_TRUE(says(checked(checked(checked(f.load({})).plan()).session()).rewind(0).error(), {"no state"}));
}

}  // namespace
}  // namespace tilefold::test
