// Prepared layers promise to run without allocating. This program's operator new counts its calls.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include <tilefold/kernels.hpp>

#include "kernels/layer.hpp"

namespace {

std::atomic<int> allocations = 0;

}  // namespace

// Not inlined, or GCC takes the pairing of new with free for a mistake.
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<std::size_t>(bytes, 1));
}

void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

namespace tilefold::test {
namespace {

int allocations_in(FunctionRef<Result<>()> body) {
  const int before = allocations;
  const Result<> result = body();
  const int count = allocations - before;
  EXPECT_TRUE(result) << result.error();
  return count;
}

TEST(Allocations, AreCounted) {
  EXPECT_GT(allocations_in([] { return PackedGemm::create({-1}, {}) ? Failure{} : Result<>{}; }), 0);
}

TEST(Allocations, NoneInARunOfPackedGemm) {
  const Matrix a = Random().exact(70, 70);
  const Matrix c(70, 70);
  auto packed = PackedGemm::create({70, 70, 70}, a.view(), {.threads = 2});
  ASSERT_TRUE(packed) << packed.error();
  for (const Index m : {1, 70}) {
    EXPECT_EQ(allocations_in([&] { return packed->run(m, {a.data(), 1, 70}, {c.data(), 70, 2}); }), 0);
  }
}

TEST(Allocations, NoneInARunOfConv2d) {
  for (const ConvShape& shape : {square_conv(12, 16, 16, 3), square_conv(12, 3, 16, 3),
                                 square_conv(12, 16, 16, 1), square_conv(12, 16, 32, 3, 1, 16)}) {
    const std::vector<float> weights(static_cast<std::size_t>(shape.weight_count()));
    const std::vector<float> input(static_cast<std::size_t>(shape.out_pixels() * shape.in_channels));
    std::vector<float> output(static_cast<std::size_t>(shape.out_pixels() * shape.out_channels));
    for (const ConvAlgorithm algorithm : every_algorithm) {
      auto conv = Conv2d::create(shape, {weights}, {.threads = 2, .conv = algorithm});
      ASSERT_TRUE(conv) << conv.error();
      EXPECT_EQ(allocations_in([&] { return conv->run(input, output); }), 0) << conv->algorithm();
    }
  }
}

}  // namespace
}  // namespace tilefold::test
