#include <filesystem>

#include "onnx/reader.hpp"
#include "runtime/program.hpp"
#include "support/allocations.hpp"
#include "support/builder.hpp"

namespace tilefold::test {
namespace {

Session session_of(const Builder& net, const Options& options = {}) {
  return checked(checked(net.model().plan(options)).session());
}

/// Has a free batch, height and width.
Builder flexible_net() {
  Builder net;
  const Name x = net.input(net.random({1, 8, 9, 9}), {-1, 8, -1, -1});
  net.output(net.batch_norm(net.conv(x, {16, 8, 1, 1}), 16));
  return net;
}

TEST(Sessions, AStaticRunAllocatesNothing) {
  Builder net;
  const Name x = net.conv(net.random_input({1, 3, 48, 48}), {16, 3, 3, 3});
  const Name pooled = net.op("MaxPool", {net.conv(x, {16, 16, 3, 3})}, {{"kernel_shape", Shape{3, 3}}});
  const Name resized = net.op("Resize", {pooled, "", "", net.list({1, 16, 46, 46})}, {{"mode", "linear"}});
  const Name joined = net.op("Concat", {net.op("Softmax", {resized}), net.op("Floor", {x})}, {{"axis", 1}});
  const Name flat = net.op("Flatten", {net.op("GlobalAveragePool", {net.op("Tanh", {joined})})});
  const Name picked = net.op("Gather", {flat, net.input(integers({2}, {3, 1}))}, {{"axis", 1}});
  net.output(net.op("ReduceMin", {net.op("MatMul", {picked, net.weights({2, 5})})}));
  for (const int threads : {1, 2}) {
    const std::size_t at_start = allocation_count();
    Session session = session_of(net, {.threads = threads});
    const std::size_t before = allocation_count();
    const bool succeeded = session.run(net.samples()) && session.run(net.samples());
    EXPECT_EQ(allocation_count(), before);
    EXPECT_GT(before, at_start);
    EXPECT_TRUE(succeeded);
  }
}

TEST(Sessions, BadInputsAreNamed) {
  Builder net;
  net.output(net.op("Relu", {net.input(counting({1, 2}), {-1, 2})}));
  Session session = session_of(net);
  const Tensor four = counting({4});
  EXPECT_TRUE(says(session.run(std::span<const Tensor>()).error(), {"'x0'", "not 0"}));
  EXPECT_TRUE(says(session.run(integers({1, 2}, {1, 2})).error(), {"'x0'", "float32", "int64"}));
  EXPECT_TRUE(says(session.run(counting({1, 3})).error(), {"'x0'", "?x2", "1x3"}));
  EXPECT_TRUE(says(session.run({DataType::float32, {-1, 2}, four.bytes()}).error(), {"'x0'", "negative"}));
  EXPECT_TRUE(says(session.run({DataType::float32, {1, 2}, four.bytes()}).error(), {"'x0'", "16 bytes"}));
  EXPECT_TRUE(says(session.run({DataType::float32, {1, 2}, four.bytes().subspan(1, 8)}).error(),
                   {"'x0'", "aligned"}));
  EXPECT_TRUE(says(net.model().plan({.shapes = {{"y", {1}}}}).error(), {"no input 'y'"}));
  EXPECT_TRUE(says(net.model().plan({.shapes = {{"x0", {2, 3}}}}).error(), {"'x0'", "2x3"}));
  EXPECT_TRUE(agree(checked(session.run(counting({3, 2})))[0], counting({3, 2})));
}

TEST(Sessions, ModelsGiveDeclaredShapesAndPlansConcreteOnes) {
  const Model model = flexible_net().model();
  EXPECT_EQ(model.inputs()[0].shape, (Shape{-1, 8, -1, -1}));
  EXPECT_FALSE(model.outputs()[0].has_shape);
  EXPECT_EQ(checked(model.plan()).outputs()[0].shape, (Shape{1, 16, 1, 1}));
  EXPECT_EQ(checked(model.plan({.shapes = {{"x0", {2, 8, 3, 4}}}})).outputs()[0].shape, (Shape{2, 16, 3, 4}));
}

TEST(Sessions, NewShapesPlanAgainAndRecentPlansAreKept) {
  Builder net = flexible_net();
  const Model model = net.model();
  Session session = checked(checked(model.plan()).session());
  for (const Index size : {5, 9, 2, 7, 11, 3, 5, 11}) {
    const Tensor x = net.random({size % 3, 8, size, size + 1});
    EXPECT_TRUE(agree(checked(session.run(x)), run_once(model, {x}, {.optimize = false})));
    EXPECT_EQ(session.plan().inputs()[0].shape, x.shape());
  }
  const Tensor recent = net.random({2, 8, 5, 6});
  const std::size_t before = allocation_count();
  const bool succeeded = static_cast<bool>(session.run(recent));
  EXPECT_EQ(allocation_count(), before);
  EXPECT_TRUE(succeeded);
}

TEST(Sessions, PlansShareTheirPackedWeights) {
  Builder net = flexible_net();
  const TemporaryFile file(net.file());
  const auto model = std::make_shared<const LoadedModel>(file.path(), read_onnx_model(file.path()));
  const Program first = compile(model, {.shapes = {{"x0", {1, 8, 24, 24}}}});
  EXPECT_EQ(model->packed_weights.size(), 1U);
  const Program second = recompile(first, std::vector{net.random({2, 8, 24, 24})});
  EXPECT_EQ(model->packed_weights.size(), 1U);
}

TEST(Sessions, AModelTooLargeForOnePixelPlansOnItsFirstRun) {
  for (const char* attribute : {"group", "sparkle"}) {
    Builder net;
    net.output(net.conv(net.input(net.random({1, 1, 5, 5}), {1, 1, -1, -1}), {1, 1, 3, 3}, {{attribute, 1}}));
    const Result<Plan> plan = net.model().plan();
    ASSERT_EQ(static_cast<bool>(plan), attribute == std::string("group")) << plan.error();
    if (!plan) continue;
    EXPECT_EQ(plan->inputs()[0].shape, (Shape{1, 1, -1, -1}));
    EXPECT_EQ(net.run()[0].shape(), (Shape{1, 1, 3, 3}));
  }
}

TEST(Sessions, ShapesThatDependOnDataAreSettledEachRun) {
  Builder net;
  const Name x = net.op("Relu", {net.input(counting({6}))});
  const Name shaped = net.op("Reshape", {x, net.input(integers({2}, {2, 3}))});
  net.output(net.op("ReduceSum", {shaped, net.list({1})}));
  net.output(net.op("Neg", {x}));
  Session session = session_of(net);
  const Plan plan = session.plan();
  std::vector<bool> dynamic;
  for (const LayerInfo& layer : plan.layers()) dynamic.push_back(layer.algorithm == "dynamic");
  EXPECT_EQ(dynamic, (std::vector{false, true, true, false}));

  const auto run = [&](Index rows) {
    return session.run(std::vector{counting({6}), integers({2}, {rows, -1})});
  };
  EXPECT_TRUE(agree(checked(run(2))[0], floats({2, 1}, {3, 12})));
  EXPECT_TRUE(says(run(4).error(), {"model.onnx", "myReshape", "cannot reshape"}));
  EXPECT_TRUE(agree(checked(run(3))[0], floats({3, 1}, {1, 5, 9})));
}

TEST(Sessions, WeightsMayComeWithTheRun) {
  const auto build = [](bool as_input) {
    Builder net;
    const Name x = net.op("Tanh", {net.random_input({1, 9, 6, 7})});
    const Tensor filter = net.random({5, 9, 3, 3});
    const Name y = net.op("Conv", {x, as_input ? net.input(filter) : net.constant(filter)});
    net.output(net.op("Relu", {net.split(y, {2, 3}, 1)[1]}));
    net.output(y);
    return net;
  };
  EXPECT_TRUE(agree(build(true).run(), build(false).run()));
  EXPECT_EQ(checked(build(true).model().plan()).outputs()[0].shape, (Shape{1, 3, 4, 5}));
}

TEST(Sessions, ABadIndexFailsOnlyItsRun) {
  Builder net;
  net.output(net.op("Gather", {net.constant(counting({3})), net.input(integers({1}, {0}))}));
  Session session = session_of(net);
  EXPECT_TRUE(says(session.run(integers({1}, {3})).error(), {"myGather", "index 3"}));
  EXPECT_TRUE(agree(checked(session.run(integers({1}, {-1})))[0], floats({1}, {2})));
}

TEST(Sessions, OutputsCanBeFedBack) {
  Builder net;
  const Name a = net.input(floats({1}, {1}));
  const Name b = net.input(floats({1}, {1}));
  net.output(b);
  net.output(net.op("Add", {a, b}));
  Session session = session_of(net);
  std::span<const Tensor> state = net.samples();
  for (int step = 0; step < 5; ++step) state = checked(session.run(state));
  EXPECT_TRUE(agree(state, std::vector{floats({1}, {8}), floats({1}, {13})}));
}

TEST(Sessions, AnOutputOutlivesTheInputThatItEquals) {
  Builder net;
  net.output(net.op("Identity", {net.input(counting({2}))}));
  Session session = session_of(net);
  std::vector<float> input{0, 1};
  const std::span<const Tensor> outputs = checked(session.run(Tensor::borrow({2}, input)));
  input[1] = 7;
  EXPECT_TRUE(agree(outputs[0], counting({2})));
}

TEST(Sessions, AProfileTimesEachLayer) {
  const Builder net = flexible_net();
  Session session = session_of(net);
  const std::vector<double> milliseconds = checked(session.profile(net.samples()));
  EXPECT_EQ(milliseconds.size(), session.plan().layers().size());
  EXPECT_EQ(session.plan().inputs()[0].shape, net.samples()[0].shape());
}

TEST(Sessions, SavedChoicesAreReadOnce) {
  const Builder net = flexible_net();
  const TemporaryFile place("");
  const std::string path = place.folder() + "/choices";
  ASSERT_TRUE(checked(net.model().plan()).save_tuning(path));
  Session session = session_of(net, {.tuning_file = path});
  ASSERT_TRUE(std::filesystem::remove(path));
  EXPECT_TRUE(agree(checked(session.run(net.samples())), net.run()));
}

TEST(Arena, ALongChainReusesTwoBlocks) {
  Builder net;
  Name y = net.input(counting({1000}));
  const Names reverse{net.list({-1}), net.list({-2000}), net.list({0}), net.list({-1})};
  for (int link = 0; link < 10'000; ++link) {
    y = net.op("Neg", {net.op("Slice", {y, reverse[0], reverse[1], reverse[2], reverse[3]})});
  }
  net.output(y);
  Session session = session_of(net);
  EXPECT_EQ(session.plan().memory().arena, 2U * 4032);
  EXPECT_TRUE(agree(checked(session.run(net.samples()))[0], counting({1000})));
}

TEST(Arena, LargeValuesAreNotLeftBehindGaps) {
  // The third value does not fit the gap that the first leaves, unless the second lies out of the way.
  constexpr Index mib = 1 << 20;
  Graph graph;
  for (const Index size : {8 * mib, mib, 9 * mib}) {
    graph.values.emplace_back().set_shape(DataType::uint8, {size});
    graph.values.back().root = graph.values.size() - 1;
  }
  const std::vector<Step> steps{{{}, {0, 1}}, {{}, {1, 2}}};
  const ArenaLayout layout = plan_arena(graph, steps);
  EXPECT_EQ(layout.size, std::size_t{10 * mib});
  EXPECT_EQ(layout.offsets, (std::vector<std::size_t>{0, 9 * mib, 0}));
}

TEST(Arena, APinnedValueSharesWithNoOther) {
  Graph graph;
  std::vector<Step> steps;
  for (ValueId id = 0; id < 5; ++id) {
    Value& value = graph.values.emplace_back();
    value.set_shape(DataType::float32, {16});
    value.root = id;
    steps.emplace_back().roots = {id};
  }
  EXPECT_EQ(plan_arena(graph, steps).size, 64U);
  graph.values[2].pinned = true;
  EXPECT_EQ(plan_arena(graph, steps).offsets, (std::vector<std::size_t>{64, 64, 0, 64, 64}));
}

}  // namespace
}  // namespace tilefold::test
