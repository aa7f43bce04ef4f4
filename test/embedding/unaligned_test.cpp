// ONNX does not align weights, so they are packed from wherever they lie.
#include "embedding/packing_layers.hpp"

namespace tilefold::test {
namespace {

TEST(UnalignedWeights, AreNotCopiedAndGiveTheSameBits) {
  const Options variants[] = {{.threads = 1},
                              {.threads = 1, .conv = ConvAlgorithm::im2col},
                              {.threads = 1, .conv = ConvAlgorithm::winograd},
                              {.threads = 1, .optimize = false}};
  for (const auto& [name, net] : float_layers()) {
    for (const Options& options : variants) {
      const std::vector<Tensor> expected = net.run(options);
      for (std::size_t shift = 0; shift < sizeof(float); ++shift) {
        SCOPED_TRACE(name + " at " + std::to_string(shift));
        const ShiftedBytes file(net.file(), shift);
        const Model model = file.load();
        const Plan plan = checked(model.plan(options));
        EXPECT_EQ(model.memory_in_use(), plan.memory().packed_weights);
        EXPECT_TRUE(agree(run_once(model, net.samples(), options), expected, 0));
      }
    }
  }
}

TEST(UnalignedWeights, AreCopiedIfARunReadsThem) {
  Builder net;
  const Name x = net.random_input({16, 16});
  const Name shared = net.weights({16, 16});
  net.output(net.op("Add", {net.op("MatMul", {x, shared}), shared}));
  net.output(net.op("MatMul", {x, net.weights({2, 16, 16})}));
  std::size_t copied = 0;
  for (std::size_t shift = 0; shift < sizeof(float); ++shift) {
    const ShiftedBytes file(net.file(), shift);
    const Model model = file.load();
    copied += model.memory_in_use();
    EXPECT_TRUE(agree(run_once(model, net.samples()), net.run(), 0));
  }
  // Each of the two is aligned at one of the four shifts.
  EXPECT_EQ(copied, sizeof(float) * 3 * (256 + 512));
}

}  // namespace
}  // namespace tilefold::test
