#include "support/single_node.hpp"

namespace tilefold::test::ngrams {
namespace {

/// The pool is (5), (6), (5 6), (6 5) and (5 6 5), and the output has them in reverse.
std::vector<Attr> vectorizer(const char* mode, int shortest, int skips, const Shape& starts = {0, 2, 6}) {
  Attr weights("weights", 0);
  weights.bytes = field(1, std::string("weights")) + field(20, 6);
  for (const float weight : {1.0F, 2.0F, 3.0F, 4.0F, 5.0F}) weights.bytes += float_field(7, weight);
  return {{"mode", mode},
          {"min_gram_length", shortest},
          {"max_gram_length", 3},
          {"max_skip_count", skips},
          {"pool_int64s", Shape{5, 6, 5, 6, 6, 5, 5, 6, 5}},
          {"ngram_counts", starts},
          {"ngram_indexes", Shape{4, 3, 2, 1, 0}},
          weights};
}

TEST(TfIdfVectorizer, CountsAndWeighsTheGramsOfEachRow) {
  const Tensor text = list({5, 5, 6, 7, 5});
  expect("TfIdfVectorizer", {text}, vectorizer("TF", 1, 0), row({0, 0, 1, 1, 3}));
  expect("TfIdfVectorizer", {text}, vectorizer("TF", 1, 1), row({1, 1, 2, 1, 3}));
  expect("TfIdfVectorizer", {text}, vectorizer("TF", 2, 1 << 30), row({1, 1, 2, 0, 0}));
  expect("TfIdfVectorizer", {text}, vectorizer("IDF", 1, 1), row({5, 4, 3, 2, 1}));
  expect("TfIdfVectorizer", {text}, vectorizer("TFIDF", 1, 1), row({5, 4, 6, 2, 3}));
  expect("TfIdfVectorizer", {integers({2, 1}, {5, 6})}, vectorizer("TF", 1, 0),
         floats({2, 5}, {0, 0, 0, 0, 1, 0, 0, 0, 1, 0}));
  expect("TfIdfVectorizer", {list({})}, vectorizer("TF", 1, 0), row({0, 0, 0, 0, 0}));
}

TEST(TfIdfVectorizer, RefusesBadPools) {
  const Tensor text = list({5});
  expect_refusal("TfIdfVectorizer", {text}, vectorizer("TF", 1, 0, {0, 2, 12}), "whole n-grams");
  expect_refusal("TfIdfVectorizer", {text}, vectorizer("TF", 1, 0, {0}), "twice");
  expect_refusal("TfIdfVectorizer", {text}, vectorizer("TF", 1, 0, {2, 2, 6}), "ngram_indexes");
  expect_refusal("TfIdfVectorizer", {text}, vectorizer("TF", 4, 0), "out of range");
  expect_refusal("TfIdfVectorizer", {text}, {{"pool_strings", "a"}}, "strings");
}

}  // namespace
}  // namespace tilefold::test::ngrams
