// Running out of something, and being handed a damaged file.
#include <algorithm>

#include "embedding/networks.hpp"
#include "support/allocations.hpp"

namespace tilefold::test {
namespace {

Result<Model> load_within(const Builder& net, const Limits& limits) {
  return Model::load(TemporaryFile(net.file()).path(), {.limits = limits});
}

TEST(MemoryNeeds, AreKnownBeforeTheFirstRun) {
  const Builder net = image_network();
  const Model model = net.model();
  const std::size_t loaded = model.memory_in_use();
  const Plan plan = checked(model.plan({.threads = 2}));
  const MemoryInfo needs = plan.memory();
  EXPECT_TRUE(needs.complete);
  EXPECT_EQ(model.memory_in_use(), loaded + needs.packed_weights);
  {
    Session session = checked(plan.session());
    ASSERT_TRUE(session.run(net.samples()));
    EXPECT_EQ(model.memory_in_use(), loaded + needs.packed_weights + needs.arena + needs.workspace);
  }
  EXPECT_EQ(model.memory_in_use(), loaded + needs.packed_weights);
  EXPECT_TRUE(checked(loop_network(1).model().plan()).memory().complete);
  Builder sized_by_data;
  sized_by_data.output(sized_by_data.op("NonZero", {sized_by_data.input(counting({4}))}));
  EXPECT_FALSE(checked(sized_by_data.model().plan()).memory().complete);
}

TEST(MemoryLimit, CoversAllSessionsTogether) {
  Builder net;
  net.output(net.op("Neg", {net.input(counting({100'000}))}));
  const Plan plan = checked(checked(load_within(net, {.memory = 1'000'000})).plan({.threads = 1}));
  std::vector<Session> sessions;
  for (int count = 0; count < 2; ++count) sessions.push_back(checked(plan.session()));
  EXPECT_TRUE(says(plan.session().error(), {"out of memory", "limit is 1000000"}));
  sessions.pop_back();
  EXPECT_TRUE(plan.session());
  EXPECT_TRUE(says(checked(load_within(net, {.memory = 300'000})).plan().error(), {"a run needs 400000"}));
}

TEST(MemoryLimit, OlderPlansMakeRoomForANewShape) {
  Builder net;
  net.output(net.op("Neg", {net.input(counting({1}), {-1})}));
  Session session = session_of(checked(load_within(net, {.memory = 1'000'000})), {.threads = 1});
  for (Index size = 70'000; size < 70'006; ++size) EXPECT_TRUE(session.run(counting({size}))) << size;
}

Builder two_convolutions(Index size) {
  Builder net;
  const Name x = net.conv(net.random_input({1, 64, size, size}), {64, 64, 3, 3});
  net.output(net.conv(x, {64, 64, 3, 3}));
  return net;
}

TEST(MemoryLimit, SmallerAlgorithmsComeBeforeFailure) {
  const Builder net = two_convolutions(12);
  const Options options{.threads = 2, .conv = ConvAlgorithm::winograd_f4};
  constexpr std::size_t limit = 1'000'000;
  EXPECT_GT(checked(net.model().plan(options)).memory().packed_weights, limit);
  const Model model = checked(load_within(net, {.memory = limit}));
  EXPECT_TRUE(agree(run_once(model, net.samples(), options), net.run(), 1e-4));
}

TEST(MemoryLimit, AFailedPlanKeepsNothingAndSaysWhatWouldFit) {
  const Builder net = two_convolutions(12);
  const Options options{.threads = 2};
  const Model model = checked(load_within(net, {.memory = 100'000}));
  const std::size_t loaded = model.memory_in_use();
  const Result<Plan> refused = model.plan(options);
  EXPECT_EQ(refused.code(), ErrorCode::out_of_memory);
  EXPECT_EQ(model.memory_in_use(), loaded);
  ASSERT_TRUE(says(refused.error(), {"smallest plan needs ", "1 MiB would fit"}));

  const std::size_t needed = std::stoul(refused.error().substr(refused.error().find("needs ") + 6));
  EXPECT_TRUE(agree(run_once(checked(load_within(net, {.memory = needed})), net.samples(), options),
                    net.run(), 1e-4));
  EXPECT_THROW(session_of(checked(load_within(net, {.memory = needed / 10 * 9})), options),
               std::runtime_error);
}

TEST(MemoryLimit, CoversTheTablesOfReuse) {
  const Builder net = two_convolutions(24);
  for (const ReuseMode mode : {ReuseMode::frames, ReuseMode::cluster}) {
    const Options options{.threads = 1, .reuse = {.mode = mode}};
    const Model model = net.model();
    const Plan plan = checked(model.plan(options));
    const std::size_t planned = model.memory_in_use();
    const std::size_t before = live_bytes();
    Session session = checked(plan.session());
    for (int run = 0; run < 2; ++run) checked(session.run(net.samples()));
    // Only what grows with the layers, and not with their tensors, may go uncounted.
    EXPECT_LT(live_bytes() - before, model.memory_in_use() - planned + 8192);

    // With less room, layers go without reuse.
    const Model limited = checked(load_within(net, {.memory = 800'000}));
    EXPECT_GT(model.memory_in_use(), 800'000U);
    EXPECT_TRUE(agree(run_once(limited, net.samples(), options), net.run(), 1e-4));
  }
}

TEST(MemoryLimit, CoversAllScanOutputsTogether) {
  Builder net;
  const Name x = net.op("Neg", {net.input(counting({1000}))});
  Builder body = Builder::nested(1);
  body.input(integers({}, {0}));
  body.output(body.op("Identity", {body.input(Tensor(DataType::boolean, {}, {}))}));
  Names stacks;
  for (int count = 0; count < 8; ++count) {
    body.output(body.op("Neg", {x}));
    stacks.push_back("stack" + std::to_string(count));
  }
  net.node("Loop", {"", net.op("Less", {net.input(floats({}, {0})), net.scalar(1)})}, stacks,
           {{"body", body}});
  for (const Name& stack : stacks) net.output(stack);
  // Each stack alone would reach the limit on trips first.
  Session session =
      session_of(checked(load_within(net, {.memory = 1'000'000, .loop_trips = 50})), {.threads = 1});
  EXPECT_TRUE(says(session.run(net.samples()).error(), {"Loop", "out of memory"}));
}

TEST(MemoryLimit, CoversConstantsAndShapesFromData) {
  Builder constants;
  for (int count = 0; count < 3; ++count)
    constants.output(constants.op("ConstantOfShape", {constants.list({100'000})}));
  EXPECT_TRUE(says(checked(load_within(constants, {.memory = 1'000'000})).plan().error(),
                   {"ConstantOfShape", "limit"}));

  Builder net;
  net.output(net.op("ConstantOfShape", {net.input(integers({1}, {1}))}));
  Session session = session_of(checked(load_within(net, {.memory = 1'000'000})));
  EXPECT_TRUE(says(session.run(integers({1}, {300'000})).error(), {"ConstantOfShape", "limit"}));
  EXPECT_TRUE(session.run(integers({1}, {1000})));
}

TEST(MemoryLimit, CoversTablesThatOutgrowTheirTensors) {
  const std::vector<Name (*)(Builder&)> nodes{
      [](Builder& net) { return net.op("Pad", {net.input(counting({1})), net.list({0, 200'000})}); },
      [](Builder& net) { return net.op("Resize", {net.input(counting({2})), "", "", net.list({200'000})}); },
      [](Builder& net) {
        return net.op("DFT", {net.input(counting({1, 1, 1})), net.constant(integers({}, {70'001}))});
      },
      [](Builder& net) {
        return net.op("MaxPool", {net.input(counting({1, 1, 1}))},
                      {{"kernel_shape", Shape{100'000}}, {"pads", Shape{99'999, 99'999}}});
      },
      // Empty weights can claim any number of columns.
      [](Builder& net) {
        return net.op("Gemm",
                      {net.input(counting({1, 0})), net.constant(floats({0, 1 << 26}, {})), net.scalar(1)});
      },
  };
  for (const auto node : nodes) {
    Builder net;
    net.output(node(net));
    EXPECT_TRUE(says(checked(load_within(net, {.memory = 1'000'000})).plan().error(), {"a table", "limit"}));
  }
}

TEST(Limits, BoundNodesAndLoopTrips) {
  const Builder net = loop_network(5);
  EXPECT_TRUE(says(load_within(net, {.nodes = 3}).error(), {"more nodes", "limit of 3"}));
  Session session = session_of(checked(load_within(net, {.nodes = 4, .loop_trips = 5})));
  EXPECT_TRUE(says(session.run(loop_network(6).samples()).error(), {"Loop", "limit of 5 trips"}));
  EXPECT_TRUE(agree(checked(session.run(net.samples()))[0], floats({2}, {55, 111})));
}

/// Calls `attempt` with its first allocation failing, then its second, and so on. After the first failure,
/// those that follow either succeed or fail too. `attempt` gives whether it ended in an answer or a message.
template <class Attempt>
void fail_each_allocation(const Attempt& attempt) {
  ASSERT_TRUE(attempt());  // makes what the process keeps for good
  for (const bool for_good : {false, true}) {
    std::size_t spared = 0;
    for (bool failed = true; failed; ++spared) {
      const std::size_t before = live_bytes();
      fail_allocations(spared, for_good);
      const bool ended_well = attempt();
      failed = stop_failing_allocations();
      ASSERT_TRUE(ended_well) << "at allocation " << spared;
      ASSERT_EQ(live_bytes(), before) << "a leak at allocation " << spared;
    }
    EXPECT_GT(spared, 3U);
  }
}

template <class T>
bool lacks_memory(const Result<T>& result) {
  return result.error().find("out of memory") != std::string::npos;
}

bool same_bytes(std::span<const Tensor> a, std::span<const Tensor> b) {
  return std::ranges::equal(a, b, std::ranges::equal, &Tensor::bytes, &Tensor::bytes);
}

void fail_each_allocation_in(const Builder& net, const Options& options) {
  const TemporaryFile file(net.file());
  const std::string path = file.path();
  const std::vector<Tensor> expected = net.run(options);
  fail_each_allocation([&] {
    const Result<Model> model = Model::load(path);
    if (!model) return lacks_memory(model);
    const Result<Plan> plan = model->plan(options);
    if (!plan) return lacks_memory(plan);
    Result<Session> session = plan->session();
    if (!session) return lacks_memory(session);
    Result<std::span<const Tensor>> outputs = session->run(net.samples());
    if (!outputs && lacks_memory(outputs)) outputs = session->run(net.samples());  // the session survives
    return outputs ? same_bytes(*outputs, expected) : lacks_memory(outputs);
  });
}

TEST(FailedAllocation, InAStaticModelIsAnError) {
  Builder net;
  const Name x = net.input(net.random({1, 2, 3, 3}));
  const Name y = net.op("Relu", {net.conv(x, {2, 2, 3, 3})});
  net.output(net.op("MatMul", {net.op("Flatten", {y}), net.op("Neg", {net.weights({2, 3})})}));
  fail_each_allocation_in(net, {.threads = 1, .release_weights = true});
}

TEST(FailedAllocation, InALoopIsAnError) { fail_each_allocation_in(loop_network(2), {.threads = 1}); }

TEST(FailedAllocation, InARefusalIsAnError) {
  const std::string path = "a file that is not there.onnx";
  fail_each_allocation([&] { return !Model::load(path).error().empty(); });
}

TEST(FailedAllocation, InMakingAPoolIsAnError) {
  fail_each_allocation([] {
    const auto pool = ThreadPool::create(3);
    return pool ? (*pool)->threads() == 3 : lacks_memory(pool);
  });
}

/// The first failure in loading, planning and running with these inputs; empty if there is none.
std::string outcome(const std::string& file, const Tensor& input) {
  const Result<Model> model = Model::load_from_memory(bytes_of(file), {.limits = {.memory = 64 << 20}});
  if (!model) return model.error();
  const Result<Plan> plan = model->plan({.threads = 1});
  if (!plan) return plan.error();
  Result<Session> session = plan->session();
  return session ? session->run(input).error() : session.error();
}

TEST(DamagedModels, EndInAnAnswerOrAMessageThatNamesSomething) {
  Builder net = image_network(6);
  const std::string whole = net.file();
  std::size_t answers = 0;
  constexpr std::size_t trials = 600;
  for (std::size_t trial = 0; trial < trials; ++trial) {
    std::string file = whole;
    // The weights are most of the file, and say nothing about its structure.
    auto at = static_cast<std::size_t>(net.between(0, std::ssize(file) - 8));
    while (at > 0 && std::ranges::any_of(file.substr(at, 6), [](char byte) { return (byte & 0x80) != 0; }))
      at = static_cast<std::size_t>(net.between(0, std::ssize(file) - 8));
    const bool truncated = trial % 4 == 0;
    if (truncated) file.resize(at);
    if (!truncated) file[at] = static_cast<char>(net.between(0, trial % 2 == 0 ? 255 : 8));
    const std::string error = outcome(file, net.samples()[0]);
    answers += error.empty() ? 1 : 0;
    EXPECT_TRUE(error.empty() ? !truncated : error.find('\'') != std::string::npos) << trial << ": " << error;
  }
  EXPECT_GT(answers, 0U);
  EXPECT_LT(answers, trials / 2);
}

}  // namespace
}  // namespace tilefold::test
