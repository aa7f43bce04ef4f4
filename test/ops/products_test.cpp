// MatMul, Einsum and ONNX Runtime's fused products, against sums over every index.
#include <algorithm>
#include <map>
#include <numeric>

#include "support/builder.hpp"

namespace tilefold::test {
namespace {

/// Einstein summation by brute force. An axis of size 1 repeats.
Tensor summed(const Names& terms, const std::vector<Tensor>& operands, const std::string& result) {
  std::map<char, Index> sizes;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    for (std::size_t axis = 0; axis < terms[i].size(); ++axis) {
      Index& size = sizes.try_emplace(terms[i][axis], 1).first->second;
      if (size == 1) size = operands[i].shape()[axis];
    }
  }
  Shape shape;
  for (const char label : result) shape.push_back(sizes[label]);
  Index count = 1;
  for (const auto& [label, size] : sizes) count *= size;

  std::vector<double> sums(counting(shape).values<float>().size());
  std::map<char, Index> at;
  const auto offset = [&](const std::string& term, const Shape& axes) {
    Index flat = 0;
    for (std::size_t axis = 0; axis < term.size(); ++axis)
      flat = flat * axes[axis] + at[term[axis]] % axes[axis];
    return static_cast<std::size_t>(flat);
  };
  for (Index point = 0; point < count; ++point) {
    Index rest = point;
    for (const auto& [label, size] : sizes) at[label] = std::exchange(rest, rest / size) % size;
    double product = 1;
    for (std::size_t i = 0; i < terms.size(); ++i)
      product *= operands[i].values<float>()[offset(terms[i], operands[i].shape())];
    sums[offset(result, shape)] += product;
  }
  return floats(shape, {sums.begin(), sums.end()});
}

TEST(Einsum, RandomEquationsMatchTheSum) {
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    Builder b(19, seed);
    Shape sizes(5);
    for (Index& size : sizes) size = b.between(seed % 10 == 0 ? 0 : 1, 4);
    Names terms(static_cast<std::size_t>(b.between(1, 3))), inputs;
    std::string equation, result;
    for (std::string& term : terms) {
      Shape shape;
      for (Index axes = b.between(0, 4); axes > 0; --axes) {
        const Index letter = b.between(0, 4);
        term += static_cast<char>('a' + letter);
        shape.push_back(sizes[letter]);
        if (result.find(term.back()) == Name::npos && b.between(0, 1) == 1)
          result.insert(static_cast<std::size_t>(b.between(0, std::ssize(result))), 1, term.back());
      }
      equation += (inputs.empty() ? "" : ", ") + term;
      inputs.push_back(b.random_input(shape));
    }
    equation += "->" + result;
    EXPECT_TRUE(agree(b.result(b.op("Einsum", inputs, {{"equation", equation.c_str()}})),
                      summed(terms, b.samples(), result)))
        << equation;
  }
}

TEST(Einsum, EllipsesBroadcastAndAnImplicitOutputIsSorted) {
  Builder b;
  const Names inputs{b.random_input({2, 1, 3, 4}), b.random_input({5, 4, 6})};
  EXPECT_TRUE(agree(b.result(b.op("Einsum", inputs, {{"equation", "...zj,...jA"}})),
                    summed({"pqzj", "qjA"}, b.samples(), "pqAz")));
}

TEST(Einsum, RefusesABadEquation) {
  for (const char* equation :
       {"ij", "ij,jk,k", "i,jk", "ij,jk->ii", "ij,jk->x", "ij,j.k", "ii,jk", "ij,kj", "i?,?k"}) {
    Builder b;
    b.output(b.op("Einsum", {b.random_input({2, 3}), b.random_input({3, 4})}, {{"equation", equation}}));
    EXPECT_TRUE(says(b.error(), {"Einsum"})) << equation;
  }
}

TEST(BatchedMatMul, ReadsTransposedViewsInPlace) {
  Builder b;
  const Name left = b.op("Transpose", {b.random_input({2, 19, 5, 33})}, {{"perm", Shape{0, 2, 1, 3}}});
  const Name right = b.op("Transpose", {b.random_input({1, 21, 5, 33})}, {{"perm", Shape{0, 2, 3, 1}}});
  EXPECT_TRUE(agree(b.result(b.op("MatMul", {left, right})), summed({"bihd", "bjhd"}, b.samples(), "bhij")));
  EXPECT_EQ(b.steps(), "MatMul");
  EXPECT_TRUE(agree(b.run({.threads = 3}), b.run({.threads = 1}), 0));
}

TEST(BatchedMatMul, IntegersAreExact) {
  constexpr std::int64_t large = (std::int64_t{1} << 60) + 1;
  Builder b;
  const Names inputs{b.input(integers({2, 1, 2}, {large, 2, -3, 4})), b.input(integers({2}, {1, 5}))};
  EXPECT_TRUE(agree(b.result(b.op("MatMul", inputs)), integers({2, 1}, {large + 10, 17})));
}

TEST(FusedMatMul, TransposesAndScales) {
  struct Form {
    const char* attribute;
    Shape a, b;
    Names terms;
  };
  for (const Form& form :
       {Form{"transA", {2, 4, 3}, {4, 5}, {"bki", "kj"}}, Form{"transB", {2, 3, 4}, {5, 4}, {"bik", "jk"}},
        Form{"transBatchA", {3, 2, 4}, {2, 4, 5}, {"ibk", "bkj"}},
        Form{"transBatchB", {2, 3, 4}, {4, 2, 5}, {"bik", "kbj"}}}) {
    Builder b;
    const Tensor right = b.random(form.b);
    const Name y = b.op("com.microsoft:FusedMatMul", {b.random_input(form.a), b.constant(right)},
                        {{form.attribute, 1}, {"alpha", 0.5}});
    EXPECT_TRUE(agree(b.result(y), summed({form.terms[0], form.terms[1], ""},
                                          {b.samples()[0], right, floats({}, {0.5})}, "bij")))
        << form.attribute;
  }
}

TEST(FusedGemm, ActivatesAfterItsBias) {
  for (const bool constant_bias : {true, false}) {
    Builder b;
    const Tensor bias = floats({2}, {1, -8});
    const Name y = b.op("com.microsoft:FusedGemm",
                        {b.input(floats({1, 2}, {1, 2})), b.constant(counting({2, 2})),
                         constant_bias ? b.constant(bias) : b.input(bias)},
                        {{"activation", "LeakyRelu"}, {"activation_alpha", 0.5}});
    EXPECT_TRUE(agree(b.result(b.op("Add", {y, b.scalar(1)})), floats({1, 2}, {6, 0.5})));
  }
}

TEST(FusedGemm, TakesEveryActivationThatIsFusedIntoIt) {
  const auto activated = [](const std::vector<Attr>& attributes) {
    Builder b;
    b.output(b.op("com.microsoft:FusedGemm",
                  {b.input(floats({1, 1}, {1})), b.constant(floats({1, 2}, {-1, 3}))}, attributes));
    return b;
  };
  const auto gives = [&](const std::vector<Attr>& attributes, float low, float high) {
    return agree(activated(attributes).run()[0], floats({1, 2}, {low, high}));
  };
  const Attr alpha("activation_alpha", 2.0);
  EXPECT_TRUE(gives({{"activation", "Elu"}, alpha}, -1.264241F, 3));
  EXPECT_TRUE(gives({{"activation", "Selu"}, alpha, {"activation_gamma", 0.5}}, -0.632121F, 1.5));
  EXPECT_TRUE(gives({{"activation", "Softplus"}}, 0.313262F, 3.048587F));
  EXPECT_TRUE(gives({{"activation", "Softsign"}}, -0.5, 0.75));
  EXPECT_TRUE(gives({{"activation", "ThresholdedRelu"}, alpha, {"alpha", -1.0}}, 0, 0));
  EXPECT_EQ(activated({{"activation", "Relu"}}).steps(), "Gemm+Relu");
  EXPECT_TRUE(says(activated({{"activation", "Neg"}}).error(), {"FusedGemm", "'activation'"}));
}

}  // namespace
}  // namespace tilefold::test
