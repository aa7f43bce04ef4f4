// Matrix products that bypass the register tiles: those of one column, and those of integers.
#include "support/oracle.hpp"

namespace tilefold::test::oracle {
namespace {

TEST(PlainProducts, AreExactOnSmallIntegers) {
  for_each_seed(30, [](Builder& net) {
    using enum DataType;
    const auto type = any_of<DataType>(net, {float32, float32, int32, int64, float64});
    const auto depth = any_of<Index>(net, {3, 16, 101});
    const Array a = random_integers(net, {net.between(1, 2), any_of<Index>(net, {1, 37}), depth}, -9, 9);
    const Array b = random_integers(net, {1, depth, any_of<Index>(net, {1, 1, 13})}, -9, 9);
    const Name left = laid_out(net, a, net.between(0, 1) == 1, type);
    net.output(net.op("MatMul", {left, laid_out(net, b, net.between(0, 1) == 1, type)}));
    EXPECT_TRUE(gives(net, tabulate({a.shape[0], a.shape[1], b.shape[2]}, [&](const Shape& at) {
                        double sum = 0;
                        for (Index p = 0; p < depth; ++p) sum += a[{at[0], at[1], p}] * b[{0, p, at[2]}];
                        return sum;
                      })));
  });
}

TEST(PlainProducts, SumsOfInt32Wrap) {
  const Tensor x = Tensor::own<std::int32_t>({2}, {65536, -3});
  expect("MatMul", {x, x}, {}, Tensor::own<std::int32_t>({}, {9}));
}

}  // namespace
}  // namespace tilefold::test::oracle
