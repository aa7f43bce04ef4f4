#include <numbers>

#include "ops/ml_nodes.hpp"

namespace tilefold::test {
namespace {

/// A classifier whose scores, before the transform, are its input.
MlNode transformed(const char* transform, const Numbers& scores) {
  return {"LinearClassifier",
          {float_tensor({3}, scores)},
          {float_list("coefficients", {1, 0, 0, 0, 1, 0, 0, 0, 1}),
           {"classlabels_ints", Shape{4, 5, 6}},
           {"post_transform", transform}}};
}

TEST(PostTransforms, FollowTheirDefinitions) {
  constexpr double e = std::numbers::e;
  const auto scores = [](const Numbers& values) { return float_tensor({1, 3}, values); };
  EXPECT_TRUE(transformed("NONE", {1, 3, 2}).gives({list({5}), scores({1, 3, 2})}));
  EXPECT_TRUE(
      transformed("SOFTMAX", {1000, 1001, 0}).gives({list({5}), scores({1 / (1 + e), e / (1 + e), 0})}));
  EXPECT_TRUE(transformed("LOGISTIC", {-1, 50, 60}).gives({list({6}), scores({1 / (1 + e), 1, 1})}));
  EXPECT_TRUE(
      transformed("SOFTMAX_ZERO", {-2, 0, -1}).gives({list({6}), scores({1 / (1 + e), 0, e / (1 + e)})}));
  EXPECT_TRUE(transformed("SOFTMAX_ZERO", {0, 0, 0}).gives({list({4}), scores(Numbers(3, 1.0 / 3))}));
  // The normal distribution's quantiles, to the accuracy of ONNX's approximation.
  const auto below = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; };
  EXPECT_TRUE(transformed("PROBIT", {below(-1), 0.5, below(2)}).gives({list({6}), scores({-1, 0, 2})}, 1e-3));
  EXPECT_TRUE(transformed("TANH", {0, 0, 0}).refuses("'TANH'"));
}

TEST(LinearModels, TakeAnyNumericInput) {
  const std::vector<Attr> attrs{float_list("coefficients", {1, 2, 3, 4, 5, 0, -1, 0, 1, 0}),
                                float_list("intercepts", {0.5, 10}),
                                {"targets", 2}};
  const Numbers x{1, 1, 1, 1, 1, 2, 0, -1, 3, 0};
  for (const Tensor& input :
       {float_tensor({2, 5}, x), Tensor::own({2, 5}, x), integers({2, 5}, {x.begin(), x.end()})}) {
    EXPECT_TRUE(MlNode("LinearRegressor", {input}, attrs).gives({floats({2, 2}, {15.5, 10, 11.5, 13})}));
  }
  EXPECT_TRUE(MlNode("LinearRegressor", {row({1, 2})}, attrs).refuses("2 features"));
  EXPECT_TRUE(MlNode("LinearRegressor", {counting({1, 1, 5})}, attrs).refuses("at most 2 axes"));
  EXPECT_TRUE(MlNode("LinearRegressor", {counting({5})}, changed(attrs, {float_list("intercepts", {1})}))
                  .refuses("'intercepts'"));
}

TEST(LinearModels, SumInFloat64) {
  EXPECT_TRUE(MlNode("LinearRegressor", {Tensor::own({2}, Numbers{1e10 + 1, 1e10})},
                     {float_list("coefficients", {1, -1})})
                  .gives({floats({1, 1}, {1})}, 0));
  constexpr Index length = 100'000;
  EXPECT_TRUE(MlNode("LinearRegressor", {float_tensor({length}, Numbers(length, 0.1))},
                     {float_list("coefficients", Numbers(length, 1))})
                  .gives({floats({1, 1}, {10'000})}, 1e-7));
}

TEST(LinearModels, OneRowServesTwoClasses) {
  EXPECT_TRUE(MlNode("LinearClassifier", {floats({2, 1}, {0, 3})},
                     {float_list("coefficients", {1}),
                      float_list("intercepts", {-1}),
                      {"classlabels_ints", Shape{5, 9}},
                      {"multi_class", 0}})
                  .gives({list({5, 9}), floats({2, 2}, {1, -1, -2, 2})}));
}

TEST(LinearModels, StringLabelsLeaveOnlyTheScores) {
  const std::vector<Attr> attrs{float_list("coefficients", {1, 2}),
                                string_list("classlabels_strings", {"cat", "dog"})};
  EXPECT_TRUE(MlNode("LinearClassifier", {row({3})}, attrs).refuses("train it on class numbers"));
  EXPECT_TRUE(MlNode("LinearClassifier", {row({3})}, attrs, {"y"}).gives({floats({1, 2}, {3, 6})}));
  EXPECT_TRUE(MlNode("LinearClassifier", {row({3})}, {attrs[0]}).refuses("'classlabels_ints'"));
}

TEST(SupportVectorMachines, RegressWithEachKernel) {
  const std::vector<Attr> attrs{{"n_supports", 2},
                                float_list("support_vectors", {1, 0, -1, 2}),
                                float_list("coefficients", {2, -1}),
                                float_list("rho", {0.25}),
                                float_list("kernel_params", {0.5, 1, 3})};
  // The sample's products with the vectors are 2 and -4, and its squared distances from them 2 and 18.
  const Tensor x = row({2, -1});
  const std::vector<std::pair<const char*, double>> kernels{{"LINEAR", 2 * 2 + 4},
                                                            {"POLY", 2 * 8 + 1},
                                                            {"RBF", 2 * std::exp(-1) - std::exp(-9)},
                                                            {"SIGMOID", 2 * std::tanh(2) - std::tanh(-1)}};
  for (const auto& [name, sum] : kernels) {
    EXPECT_TRUE(MlNode("SVMRegressor", {x}, changed(attrs, {{"kernel_type", name}}))
                    .gives({float_tensor({1, 1}, {sum + 0.25})}))
        << name;
  }
  EXPECT_TRUE(MlNode("SVMRegressor", {floats({2, 2}, {2, -1, -2, 1})}, changed(attrs, {{"one_class", 1}}))
                  .gives({floats({2, 1}, {1, -1})}));
  EXPECT_TRUE(MlNode("SVMRegressor", {x}, {attrs[2], attrs[3]}).gives({floats({1, 1}, {5.25})}));
  EXPECT_TRUE(MlNode("SVMRegressor", {x}, changed(attrs, {{"n_supports", 3}})).refuses("'support_vectors'"));
  EXPECT_TRUE(
      MlNode("SVMRegressor", {x}, changed(attrs, {{"n_supports", 0}})).refuses("counts no support vectors"));
  EXPECT_TRUE(MlNode("SVMRegressor", {x}, changed(attrs, {float_list("rho", {})})).refuses("'rho'"));
  EXPECT_TRUE(MlNode("SVMRegressor", {x}, changed(attrs, {float_list("kernel_params", {1})}))
                  .refuses("'kernel_params'"));
}

TEST(SupportVectorMachines, ClassifyByVotesBetweenPairs) {
  const std::vector<Attr> attrs{{"classlabels_ints", Shape{4, 5, 6}},
                                {"vectors_per_class", Shape{1, 2, 1}},
                                float_list("support_vectors", {1, 2, 3, 4}),
                                float_list("coefficients", {1, -1, -2, -3, 5, 6, 7, -8}),
                                float_list("rho", {0.5, 0, 2})};
  const Numbers decisions{1 - 2 - 6 + 0.5, 5 - 12, 12 + 21 - 32 + 2};
  const auto classifier = [&](const std::vector<Attr>& changes) {
    return MlNode("SVMClassifier", {row({1})}, changed(attrs, changes));
  };
  EXPECT_TRUE(classifier({}).gives({list({5}), float_tensor({1, 3}, decisions)}));

  // Where each pair's odds are the ratio of two probabilities, coupling finds those.
  const Numbers p{0.2, 0.7, 0.1};
  const Numbers offsets{std::log(p[1] / p[0]) + decisions[0], std::log(p[2] / p[0]) + decisions[1],
                        std::log(p[2] / p[1]) + decisions[2]};
  EXPECT_TRUE(classifier({float_list("prob_a", {-1, -1, -1}), float_list("prob_b", offsets)})
                  .gives({list({5}), float_tensor({1, 3}, p)}, 5e-3));

  EXPECT_TRUE(classifier({{"classlabels_ints", Shape{4, 5}},
                          {"vectors_per_class", Shape{2, 2}},
                          float_list("coefficients", {1, 1, 1, -1}),
                          float_list("rho", {1})})
                  .gives({list({4}), floats({1, 2}, {-3, 3})}));
  EXPECT_TRUE(MlNode("SVMClassifier", {row({2})},
                     {attrs[0], float_list("coefficients", {1, -1, 3}), float_list("rho", {1})})
                  .gives({list({6}), floats({1, 3}, {3, -1, 7})}));
  EXPECT_TRUE(classifier({float_list("prob_a", {1, 1, 1})}).refuses("'prob_b'"));
  EXPECT_TRUE(classifier({float_list("rho", {1})}).refuses("'rho'"));
  EXPECT_TRUE(classifier({float_list("coefficients", {1})}).refuses("'coefficients'"));
  EXPECT_TRUE(classifier({{"vectors_per_class", Shape{2, 2}}}).refuses("'vectors_per_class'"));
  EXPECT_TRUE(classifier({{"vectors_per_class", Shape{5, -1, 0}}}).refuses("'vectors_per_class'"));
}

TEST(Preprocessing, Scaler) {
  const std::vector<Attr> attrs{float_list("offset", {1, -1}), float_list("scale", {0.5})};
  EXPECT_TRUE(
      MlNode("Scaler", {integers({2, 2}, {3, 3, 0, -1})}, attrs).gives({floats({2, 2}, {1, 2, -0.5, 0})}));
  EXPECT_TRUE(
      MlNode("Scaler", {Tensor::own({2}, Numbers{1 + 0x1p-40, 0})}, attrs).gives({row({0x1p-41, 0.5})}, 0));
  EXPECT_TRUE(MlNode("Scaler", {row({0x1p24})}, {float_list("offset", {-1}), float_list("scale", {3})})
                  .gives({row({0x3p24})}, 0));
  EXPECT_TRUE(MlNode("Scaler", {floats({0, 2}, {})}, attrs).gives({floats({0, 2}, {})}));
  EXPECT_TRUE(MlNode("Scaler", {counting({2, 3})}, attrs).refuses("'offset'"));
}

TEST(Preprocessing, NormalizerAndBinarizer) {
  const Tensor x = floats({2, 2}, {-4, 3, 0, 0});
  for (const auto& [norm, divisor] : {std::pair("MAX", 3.0), {"L1", 7}, {"L2", 5}}) {
    EXPECT_TRUE(MlNode("Normalizer", {x}, {{"norm", norm}})
                    .gives({float_tensor({2, 2}, {-4 / divisor, 3 / divisor, 0, 0})}));
  }
  EXPECT_TRUE(MlNode("Binarizer", {row({1, 1.5, NAN})}, {{"threshold", 1.0}}).gives({row({0, 1, 0})}));
  EXPECT_TRUE(MlNode("Binarizer", {list({0, 5})}, {}).gives({list({0, 1})}));
}

TEST(Preprocessing, Imputer) {
  const Attr reals = float_list("imputed_value_floats", {7, 8});
  const Tensor x = floats({2, 2}, {NAN, 0, 1, NAN});
  EXPECT_TRUE(MlNode("Imputer", {x}, {reals, {"replaced_value_float", double{NAN}}})
                  .gives({floats({2, 2}, {7, 0, 1, 8})}));
  EXPECT_TRUE(MlNode("Imputer", {row({2, 0})}, {reals}).gives({row({2, 8})}));
  constexpr std::int64_t large = (std::int64_t{1} << 60) + 1;
  EXPECT_TRUE(MlNode("Imputer", {list({large, -1})},
                     {{"imputed_value_int64s", Shape{3}}, {"replaced_value_int64", -1}})
                  .gives({list({large, 3})}));
  EXPECT_TRUE(MlNode("Imputer", {list({1, 2})}, {reals}).refuses("'imputed_value_int64s'"));
  EXPECT_TRUE(MlNode("Imputer", {counting({3})}, {reals}).refuses("has 2 values, but needs 3"));
}

TEST(Preprocessing, FeaturesAreSelectedAndJoined) {
  EXPECT_TRUE(MlNode("ArrayFeatureExtractor", {counting({2, 3}), list({2, 0})}, {})
                  .gives({floats({2, 2}, {2, 0, 5, 3})}));
  EXPECT_TRUE(MlNode("ArrayFeatureExtractor", {list({7, 8}), integers({3, 1}, {1, 1, 0})}, {})
                  .gives({integers({1, 3}, {8, 8, 7})}));
  EXPECT_TRUE(MlNode("ArrayFeatureExtractor", {counting({2, 3}), list({3})}, {}).refuses("index 3"));
  const std::vector<Tensor> parts{integers({2, 1}, {7, 8}), counting({2, 3})};
  EXPECT_TRUE(MlNode("FeatureVectorizer", parts, {{"inputdimensions", Shape{2, 2}}})
                  .gives({floats({2, 4}, {7, 0, 0, 1, 8, 0, 3, 4})}));
  EXPECT_TRUE(MlNode("FeatureVectorizer", {row({1, 2}), row({3})}, {}).gives({floats({1, 3}, {1, 2, 3})}));
  EXPECT_TRUE(
      MlNode("FeatureVectorizer", parts, {{"inputdimensions", Shape{2, -2}}}).refuses("'inputdimensions'"));
  EXPECT_TRUE(MlNode("FeatureVectorizer", {parts[0], row({3})}, {}).refuses("2 rows"));
}

TEST(Preprocessing, OneHotEncoder) {
  const Attr categories("cats_int64s", Shape{5, 0});
  EXPECT_TRUE(MlNode("OneHotEncoder", {row({5.5, -0.5, 3, NAN})}, {categories})
                  .gives({floats({4, 2}, {1, 0, 0, 1, 0, 0, 0, 0})}));
  EXPECT_TRUE(MlNode("OneHotEncoder", {integers({1, 1}, {0})}, {categories, {"zeros", 0}})
                  .gives({floats({1, 1, 2}, {0, 1})}));
  EXPECT_TRUE(MlNode("OneHotEncoder", {list({0, 1})}, {categories, {"zeros", 0}}).refuses("element 1"));
  EXPECT_TRUE(MlNode("OneHotEncoder", {list({0})}, {string_list("cats_strings", {"a"})})
                  .refuses("number the categories"));
}

TEST(Preprocessing, LabelEncoder) {
  const std::vector<Attr> attrs{float_list("keys_floats", {0, NAN, 2, 2}),
                                {"values_int64s", Shape{1, 2, 3, 4}}};
  EXPECT_TRUE(MlNode("LabelEncoder", {row({-0.0, -NAN, 2, 2.5})}, attrs).gives({list({1, 2, 4, -1})}));
  EXPECT_TRUE(MlNode("LabelEncoder", {row({9})}, changed(attrs, {{"default_int64", 7}})).gives({list({7})}));
  constexpr std::int64_t large = std::int64_t{1} << 60;
  const auto exact = [](const Numbers& values) { return typed(DataType::float64, values); };
  EXPECT_TRUE(MlNode("LabelEncoder", {list({large, large + 1})},
                     {{"keys_tensor", list({large + 1})},
                      {"values_tensor", exact({0.1})},
                      {"default_tensor", exact({0.2})}})
                  .gives({exact({0.2, 0.1})}));
  EXPECT_TRUE(MlNode("LabelEncoder", {list({1})}, attrs).refuses("its keys are float32"));
  const auto refuses = [&](const Attr& change, const char* cause) {
    return MlNode("LabelEncoder", {row({1})}, changed(attrs, {change})).refuses(cause);
  };
  EXPECT_TRUE(refuses({"values_int64s", Shape{1}}, "4 keys, but 1 values"));
  EXPECT_TRUE(refuses({"keys_int64s", Shape{1}}, "more than one list of keys"));
  EXPECT_TRUE(refuses({"default_tensor", row({1})}, "'default_tensor'"));
  EXPECT_TRUE(refuses(string_list("values_strings", {"a"}), "strings"));
}

TEST(ZipMap, GivesThePlainScores) {
  const Tensor scores = counting({3, 2});
  EXPECT_TRUE(MlNode("ZipMap", {scores}, {{"classlabels_int64s", Shape{9, 5}}}).gives({scores}));
  EXPECT_TRUE(
      MlNode("ZipMap", {scores}, {string_list("classlabels_strings", {"cat", "dog"})}).gives({scores}));
  EXPECT_TRUE(MlNode("ZipMap", {scores}, {{"classlabels_int64s", Shape{9}}}).refuses("1 labels"));
}

}  // namespace
}  // namespace tilefold::test
