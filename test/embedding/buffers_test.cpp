// Memory that the application owns: the model's bytes, and those of inputs and outputs.
#include <algorithm>
#include <array>

#include "embedding/networks.hpp"
#include "support/allocations.hpp"

namespace tilefold::test {
namespace {

std::span<std::byte> room_in(std::vector<float>& values) { return std::as_writable_bytes(std::span(values)); }

/// From NCHW to NHWC.
Tensor interleaved(const Tensor& planes) {
  const Shape& shape = planes.shape();
  const Index channels = shape[1];
  const Index pixels = shape[2] * shape[3];
  std::vector<float> values;
  for (Index pixel = 0; pixel < shape[0] * pixels; ++pixel) {
    for (Index channel = 0; channel < channels; ++channel) {
      values.push_back(
          planes.values<float>().data()[(pixel / pixels * channels + channel) * pixels + pixel % pixels]);
    }
  }
  return floats({shape[0], shape[2], shape[3], channels}, values);
}

TEST(ModelInMemory, RunsAsItsFileDoesAtAnyAlignment) {
  const Builder net = image_network(8);
  for (std::size_t shift = 0; shift < 4; ++shift) {
    const std::string file = std::string(shift, ' ') + net.file();
    const Model model = checked(Model::load_from_memory(bytes_of(file).subspan(shift)));
    EXPECT_TRUE(agree(run_once(model, net.samples()), net.run(), 0));
  }
  EXPECT_TRUE(says(Model::load_from_memory({}).error(), {"in memory", "empty"}));
}

TEST(ModelInMemory, TakesExternalDataOnlyFromTheCaller) {
  Builder net;
  net.append(field(5, tensor_header("w", DataType::uint8, {2}) + field(14, 1) +
                          field(13, field(1, "location") + field(2, "data"))));
  net.output("w");
  const std::string file = net.file();
  const std::string data = "ab";
  EXPECT_TRUE(says(Model::load_from_memory(bytes_of(file)).error(), {"'data'", "not supplied"}));
  const Model model =
      checked(Model::load_from_memory(bytes_of(file), {.external = {{"data", bytes_of(data)}}}));
  EXPECT_EQ(run_once(model, {})[0].values<std::uint8_t>()[1], 'b');
}

TEST(TensorInMemory, OutlivesItsBytes) {
  std::string file = tensor_header("x", DataType::uint8, {2}) + field(9, "ab");
  const Tensor tensor = checked(load_onnx_tensor_from_memory(bytes_of(file)));
  std::ranges::fill(file, '\xff');
  EXPECT_TRUE(agree(tensor, Tensor::own({2}, std::vector<std::uint8_t>{'a', 'b'})));
  EXPECT_FALSE(load_onnx_tensor_from_memory(bytes_of(file)));
}

TEST(ReleasedWeights, OutliveTheModelsBytes) {
  for (const Builder& net : {image_network(8), loop_network(3)}) {
    // Only aligned weights are borrowed, and each is aligned at one of the shifts.
    for (std::size_t shift = 0; shift < 4; ++shift) {
      std::string file = std::string(shift, ' ') + net.file();
      const Plan plan = checked(
          checked(Model::load_from_memory(bytes_of(file).subspan(shift))).plan({.release_weights = true}));
      std::ranges::fill(file, '\x7f');
      Session session = checked(plan.session());
      EXPECT_TRUE(agree(checked(session.run(net.samples())), net.run(), 0));
    }
  }
}

TEST(ReleasedWeights, AreFreedWithTheModel) {
  Builder net;
  const Name y =
      net.op("Conv", {net.random_input({1, 64, 2, 2}), net.op("Neg", {net.weights({64, 64, 1, 1})})});
  net.output(net.op("Gemm", {net.op("Flatten", {y}), net.op("Neg", {net.weights({256, 32})})}));
  constexpr std::size_t originals = (64 * 64 + 256 * 32) * sizeof(float);
  for (const bool release : {false, true}) {
    std::optional model = net.model();
    const Plan plan = checked(model->plan({.release_weights = release}));
    EXPECT_EQ(plan.memory().original_weights, release ? 0 : originals);
    const std::size_t before = live_bytes();
    model.reset();
    EXPECT_EQ(before - live_bytes() >= originals, release);
  }
}

TEST(ReleasedWeights, FixTheShapes) {
  Builder net = image_network(8);
  Session session = session_of(net.model(), {.release_weights = true});
  EXPECT_TRUE(says(session.run(net.random({2, 3, 8, 8})).error(), {"'x0'", "1x3x8x8", "released"}));
  EXPECT_TRUE(agree(checked(session.run(net.samples())), net.run(), 0));

  Builder open;
  open.output(open.conv(open.input(open.random({1, 1, 5, 5}), {1, 1, -1, -1}), {1, 1, 3, 3}));
  EXPECT_TRUE(says(open.model().plan({.release_weights = true}).error(), {"'x0'", "needs a shape"}));
}

TEST(OutputBuffers, ReceiveEveryKindOfOutput) {
  Builder net;
  const Name x = net.input(counting({2, 3}));
  const Name y = net.op("Neg", {x});
  for (const Name& output : {y, y, x, net.split(y, {1, 1}, 0)[1], net.op("Flatten", {y}), net.scalar(7),
                             net.op("Reshape", {y, net.input(integers({1}, {6}))})}) {
    net.output(output);
  }
  const std::vector<Tensor> expected = net.run({.optimize = false});
  for (const ReuseMode mode : {ReuseMode::off, ReuseMode::frames}) {
    Session session = session_of(net.model(), {.reuse = {.mode = mode}});
    std::vector stores(expected.size(), std::vector<float>(8, 99));
    std::vector<std::span<std::byte>> buffers;
    for (std::vector<float>& store : stores) buffers.push_back(room_in(store));

    const std::span<const Tensor> outputs = checked(session.run(net.samples(), buffers));
    EXPECT_TRUE(agree(outputs, expected, 0));
    for (std::size_t index = 0; index < stores.size(); ++index) {
      EXPECT_EQ(outputs[index].values<float>().data(), stores[index].data());
      EXPECT_EQ(stores[index][expected[index].values<float>().size()], 99);
      std::ranges::fill(stores[index], 5);
    }
    EXPECT_TRUE(agree(checked(session.run(net.samples())), expected, 0));
    EXPECT_EQ(stores, std::vector(stores.size(), std::vector<float>(8, 5))) << "the session kept a buffer";
  }
}

TEST(OutputBuffers, AreChecked) {
  Builder net;
  const Name x = net.input(counting({4}));
  net.output(net.op("Neg", {x}));
  net.output(net.op("NonZero", {x}));
  Session session = session_of(net.model());
  std::vector<float> store(32, 1);
  const std::span<std::byte> all = room_in(store);
  const auto error = [&](const std::vector<std::span<std::byte>>& buffers) {
    return session.run(std::vector{Tensor::borrow({4}, std::span(store).first(4))}, buffers).error();
  };
  EXPECT_TRUE(says(error({}), {"2 output(s)", "not 0"}));
  EXPECT_TRUE(says(error({all.subspan(16, 12), all.subspan(64)}), {"holds 12 bytes", "takes 16"}));
  EXPECT_TRUE(says(error({all.subspan(16, 16), all.subspan(64, 24)}), {"holds 24 bytes", "takes 32"}));
  EXPECT_TRUE(says(error({all.subspan(17, 16), all.subspan(64)}), {"aligned"}));
  EXPECT_TRUE(says(error({all.subspan(12, 16), all.subspan(64)}), {"overlaps 'x0'"}));
  EXPECT_TRUE(says(error({all.subspan(56, 16), all.subspan(64)}), {"overlaps"}));
  EXPECT_EQ(error({all.subspan(16, 16), all.subspan(32, 32)}), "");
}

TEST(ChannelsLast, InputsAndOutputsNeedNoCopy) {
  Builder net;
  const Name x = net.random_input({2, 24, 5, 7});
  const Name y = net.conv(x, {8, 24, 3, 3});
  // An output declares its shape: a type, a tensor's type, a shape and four free axes.
  const std::string axes = field(1, "") + field(1, "") + field(1, "") + field(1, "");
  net.append(field(12, field(1, y) + field(2, field(1, field(1, 1) + field(2, axes)))));
  const std::string file = net.file();
  const Model model = checked(Model::load_from_memory(bytes_of(file), {.channels_last = {x, y}}));
  EXPECT_EQ(model.inputs()[0].shape, (Shape{2, 5, 7, 24}));
  Session session = session_of(model);
  EXPECT_EQ(session.plan().layers().size(), 1U);

  std::vector<float> pixels(2UL * 3 * 5 * 8);
  ASSERT_TRUE(session.run(std::vector{interleaved(net.samples()[0])}, std::array{room_in(pixels)}));
  EXPECT_TRUE(agree(floats({2, 3, 5, 8}, pixels), interleaved(net.run({.optimize = false})[0])));
}

TEST(ChannelsLast, NamesAreChecked) {
  Builder net;
  net.output(net.op("Neg", {net.input(counting({2, 3}))}));
  const std::string file = net.file();
  EXPECT_TRUE(says(Model::load_from_memory(bytes_of(file), {.channels_last = {"z"}}).error(),
                   {"no input or output 'z'"}));
  EXPECT_TRUE(says(Model::load_from_memory(bytes_of(file), {.channels_last = {"x0"}}).error(),
                   {"'x0'", "three axes"}));
}

TEST(Allocations, AStaticRunMakesNoneOnAnyThreads) {
  const Builder net = image_network();
  const std::vector<Tensor> expected = net.run({.threads = 1});
  std::vector<float> scores(10);
  std::vector<float> map(expected[1].values<float>().size());
  const std::array buffers{room_in(scores), room_in(map)};
  for (const Options& options :
       {Options{.threads = 1}, Options{.threads = 2}, Options{.pool = checked(ThreadPool::create(3))}}) {
    Session session = session_of(net.model(), options);
    const std::size_t before = allocation_count();
    const bool succeeded = session.run(net.samples()) && session.run(net.samples(), buffers);
    EXPECT_EQ(allocation_count(), before);
    EXPECT_TRUE(succeeded);
    EXPECT_TRUE(agree(floats({1, 10}, scores), expected[0], 0));
  }
}

}  // namespace
}  // namespace tilefold::test
