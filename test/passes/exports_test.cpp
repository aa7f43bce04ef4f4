// What exported models bring: other floating-point types, free sizes, great length, and awkward corners.
#include <cmath>
#include <numeric>

#include "support/planning.hpp"

namespace tilefold::test {
namespace {

Name cast(Builder& net, const Name& x, DataType type) {
  return net.op("Cast", {x}, {{"to", static_cast<int>(type)}});
}

Tensor converted(const Tensor& tensor, DataType type) {
  Builder net;
  return net.result(cast(net, net.input(tensor), type));
}

/// Its numbers are the same in every type.
Builder small_net(DataType type, bool weights_are_inputs = false) {
  Builder net;
  const auto tensor = [&](const Shape& shape) {
    return converted(converted(net.random(shape), DataType::bfloat16), type);
  };
  const auto weights = [&](const Shape& shape) {
    return weights_are_inputs ? net.input(tensor(shape)) : net.constant(tensor(shape));
  };
  Name y =
      net.op("Conv", {net.input(tensor({1, 3, 6, 6}), {-1, 3, 6, 6}), weights({8, 3, 3, 3}), weights({8})});
  y = net.op("MaxPool", {net.op("Relu", {y})}, {{"kernel_shape", Shape{2, 2}}});
  y = net.op("ConvTranspose", {y, weights({8, 2, 2, 2})});
  net.output(
      net.op("Tanh", {net.op("MatMul", {net.op("Softmax", {net.op("Flatten", {y})}), weights({32, 5})})}));
  return net;
}

TEST(FloatTypes, EachPassesThroughFloat32Kernels) {
  const Tensor expected = small_net(DataType::float32).run()[0];
  for (const auto& [type, tolerance] :
       {std::pair(DataType::float16, 1e-2), std::pair(DataType::bfloat16, 1e-1),
        std::pair(DataType::float64, 1e-5)}) {
    for (const bool deferred : {false, true}) {
      const Tensor output = small_net(type, deferred).run()[0];
      EXPECT_EQ(output.type(), type);
      EXPECT_TRUE(
          agree(converted(output, DataType::float32), expected, deferred ? tolerance : tolerance / 10))
          << name_of(type);
    }
  }
}

TEST(FloatTypes, AHalfGraphIsItsFloat32TwinBetweenTwoCasts) {
  const Builder half = small_net(DataType::float16);
  const Builder full = small_net(DataType::float32);
  EXPECT_EQ(half.steps(), "Cast " + full.steps() + " Cast");
  EXPECT_TRUE(agree(half.run()[0], converted(full.run()[0], DataType::float16), 0));
}

TEST(FloatTypes, HalfWeightsAreConvertedAndPackedOnce) {
  const auto model = load_inside(small_net(DataType::float16));
  const Program first = compile(model, {});
  const std::size_t forms = model->packed_weights.size();
  const Program second = compile(model, {.shapes = {{"x0", {2, 3, 6, 6}}}});
  EXPECT_GE(forms, 3U);
  EXPECT_EQ(model->packed_weights.size(), forms);
}

TEST(FloatTypes, EveryHalfWidensAsItDoesThroughADouble) {
  std::vector<std::uint16_t> bits(65536);
  std::iota(bits.begin(), bits.end(), 0);
  for (const DataType type : {DataType::float16, DataType::bfloat16}) {
    Builder net;
    const Name x = net.constant({type, {65536}, std::as_bytes(std::span(bits))});
    net.output(cast(net, x, DataType::float32));
    net.output(cast(net, x, DataType::float64));
    const std::vector<Tensor> outputs = net.run();
    for (std::size_t i = 0; i < bits.size(); ++i) {
      const double direct = outputs[0].values<float>()[i];
      const double wide = outputs[1].values<double>()[i];
      ASSERT_TRUE(std::isnan(wide) ? std::isnan(direct) : direct == wide) << name_of(type) << " " << i;
    }
  }
}

TEST(FloatTypes, ACastStillRounds) {
  Builder net;
  const Name half = cast(net, net.input(floats({2}, {2049, 1e6})), DataType::float16);
  EXPECT_TRUE(agree(net.result(cast(net, net.op("Neg", {half}), DataType::float32)),
                    floats({2}, {-2048, -std::numeric_limits<float>::infinity()}), 0));
}

TEST(FloatTypes, DoubleArithmeticStaysExact) {
  Builder net;
  const Name x = net.input(Tensor::own<double>({1, 1}, {3}));
  const Name y = net.op("Add", {net.op("Softmax", {x}), net.constant(Tensor::own<double>({}, {0x1p-40}))});
  EXPECT_TRUE(agree(net.result(y), Tensor::own<double>({1, 1}, {1 + 0x1p-40}), 0));
}

TEST(ExternalData, MayComeFromTheCaller) {
  Builder net;
  const auto entry = [](const char* key, const char* value) {
    return field(13, field(1, key) + field(2, value));
  };
  net.append(field(5, tensor_header("w", DataType::float32, {2}) + entry("location", "../weights") +
                          entry("offset", "4") + field(14, 1)));
  net.output("w");
  const TemporaryFile file(net.file());
  const std::vector<float> data{1, 2, 3};
  const auto load = [&](const char* location, std::size_t bytes) {
    return Model::load(file.path(), {.external = {{location, std::as_bytes(std::span(data)).first(bytes)}}});
  };
  EXPECT_TRUE(agree(run_once(checked(load("../weights", 12)), {})[0], floats({2}, {2, 3})));
  EXPECT_TRUE(says(load("../weights", 11).error(), {"'w'", "past the end"}));
  EXPECT_TRUE(says(load("other", 12).error(), {"'w'", "outside the model's folder"}));
}

TEST(EmptyTensors, AnEmptyBatchPassesThroughLayers) {
  for (const DataType type : {DataType::float32, DataType::float16}) {
    const Tensor output = run_once(small_net(type).model(), {Tensor(type, {0, 3, 6, 6}, {})})[0];
    EXPECT_EQ(output.shape(), (Shape{0, 5}));
  }
}

TEST(FreeSizes, AlternatingPacksNothingAgain) {
  Builder net;
  Name y = net.input(net.random({1, 32, 1, 1}), {-1, 32, -1, -1});
  for (const Index size : {3, 1, 5}) y = net.conv(y, {32, 32, size, size}, {{"auto_pad", "SAME_UPPER"}});
  net.output(net.op("ConvTranspose", {y, net.weights({32, 4, 2, 2})}, {{"strides", Shape{2, 2}}}));
  const auto model = load_inside(net);
  const Program first = compile(model, {.shapes = {{"x0", {1, 32, 48, 48}}}});
  const auto visit = [&](std::initializer_list<Shape> shapes) {
    for (const Shape& shape : shapes) recompile(first, std::vector{Tensor(DataType::float32, shape, {})});
    return model->packed_weights.size();
  };
  EXPECT_EQ(visit({{2, 32, 48, 48}, {1, 32, 44, 52}, {1, 32, 64, 64}, {1, 32, 40, 40}, {1, 32, 60, 96}}), 4U);
  // So small an image may call for other algorithms, whose forms are then packed once.
  const std::size_t forms = visit({{1, 32, 2, 2}});
  EXPECT_EQ(visit({{1, 32, 48, 48}, {1, 32, 2, 2}, {1, 32, 64, 64}, {1, 32, 2, 2}}), forms);
}

TEST(FreeSizes, ASessionKeepsOnlyItsLatestPlans) {
  Builder net;
  net.output(net.op("Neg", {net.input(counting({1}), {-1})}));
  Session session = checked(checked(net.model().plan()).session());
  // Holding each plan keeps its address from being used again.
  const auto plan_for = [&](Index size) {
    checked(session.run(counting({size})));
    return session.plan();
  };
  const Plan first = plan_for(2);
  plan_for(3);
  EXPECT_EQ(&plan_for(2).layers(), &first.layers());
  for (std::size_t more = 0; more < most_plans; ++more) plan_for(10 + static_cast<Index>(more));
  EXPECT_NE(&plan_for(2).layers(), &first.layers());
}

TEST(LongChains, OfEveryKindGiveTheirResult) {
  constexpr int rounds = 2500;
  Builder net;
  Name y = net.input(counting({1, 1, 2, 2}));
  const Name one = net.scalar(1);
  const Name half = net.constant(floats({1, 1, 1, 1}, {0.5}));
  const Attr swap{"perm", Shape{0, 1, 3, 2}};
  for (int round = 0; round < rounds; ++round) {
    y = net.op("Relu", {net.op("Add", {y, one})});
    y = net.op("Add", {net.op("Conv", {y, half}), net.op("Conv", {y, half})});
    y = net.op("Transpose", {net.op("Identity", {net.op("Transpose", {y}, {swap})})}, {swap});
  }
  net.output(y);
  EXPECT_TRUE(agree(net.run({.threads = 1})[0],
                    floats({1, 1, 2, 2}, {rounds, rounds + 1, rounds + 2, rounds + 3}), 0));
}

TEST(Corners, ZeroPaddingTakesPartInAMaximum) {
  Builder net;
  const Name padded =
      net.op("Pad", {net.input(floats({1, 1, 3}, {-1, -2, -3})), net.list({0, 0, 1, 0, 0, 1})});
  EXPECT_TRUE(agree(net.result(net.op("MaxPool", {padded}, {{"kernel_shape", Shape{2}}})),
                    floats({1, 1, 4}, {0, -1, -2, 0})));
}

TEST(Corners, DepthwisePaddingMayBeWiderThanTheInput) {
  Builder net;
  const Name y =
      net.op("Conv", {net.input(floats({1, 2, 1, 1}, {1, 10})), net.constant(counting({2, 1, 1, 2}))},
             {{"group", 2}, {"pads", Shape{0, 3, 1, 1}}});
  EXPECT_TRUE(agree(net.result(y), floats({1, 2, 2, 4}, {0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 30, 20, 0, 0, 0, 0})));
}

TEST(Corners, AGroupedConvolutionAddsAWholeConstant) {
  Builder net;
  const Name y = net.op("Conv", {net.input(counting({1, 4, 1, 2})), net.constant(counting({2, 2, 1, 1}))},
                        {{"group", 2}});
  EXPECT_TRUE(agree(net.result(net.op("Add", {y, net.constant(floats({1, 2, 1, 2}, {100, 200, 300, 400}))})),
                    floats({1, 2, 1, 2}, {102, 203, 326, 431})));
}

TEST(Corners, EmptyScalesLeaveResizeToItsSizes) {
  Builder net(11);
  const Name empty = net.constant(floats({0}, {}));
  EXPECT_TRUE(agree(net.result(net.op("Resize", {net.input(counting({2})), empty, empty, net.list({4})})),
                    floats({4}, {0, 0, 1, 1})));
}

}  // namespace
}  // namespace tilefold::test
