// What the generator's tests share.
#pragma once

#include <filesystem>
#include <fstream>

#include "support/builder.hpp"
#include "support/tiny_decoder.hpp"

namespace tilefold::test {

using Export = TinyDecoder::Export;

inline const Tokens prompt = {5, 299, 0, 17, 17, 140, 33, 8, 250, 61, 7};

/// Is removed with this object.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const Files& files) {
    for (const auto& [name, contents] : files) {
      const std::filesystem::path file = path() + "/" + name;
      std::filesystem::create_directories(file.parent_path());
      std::ofstream(file, std::ios::binary) << contents;
    }
  }

  [[nodiscard]] std::string path() const { return parent_.folder() + "/tiny"; }

 private:
  TemporaryFile parent_{""};
};

inline Result<Generator> open_files(const Files& files, const GeneratorOptions& options = {}) {
  return Generator::open(TemporaryFolder(files).path(), options);
}

inline Generator prompted(const TinyDecoder& decoder, const GeneratorOptions& options = {}) {
  Generator generator = checked(open_files(decoder.files(), options));
  EXPECT_EQ(generator.append(prompt).error(), "");
  return generator;
}

inline Tokens take(Generator& generator, int count) {
  Tokens tokens;
  while (std::ssize(tokens) < count) tokens.push_back(checked(generator.next()));
  return tokens;
}

inline Tokens context_of(const Generator& generator) {
  return {generator.tokens().begin(), generator.tokens().end()};
}

/// Whether its scores are those of its whole context.
inline testing::AssertionResult scores_agree(Generator& generator, const TinyDecoder& decoder) {
  const Shape shape = {TinyDecoder::vocabulary};
  return agree(Tensor::borrow(shape, checked(generator.scores())),
               floats(shape, decoder.scores(context_of(generator))), decoder.float16_scores ? 1e-3 : 2e-5);
}

template <class T>
testing::AssertionResult fails(const Result<T>& result, ErrorCode code,
                               const std::vector<std::string>& parts) {
  if (result.code() != code)
    return testing::AssertionFailure()
           << "the code is " << static_cast<int>(result.code()) << ": " << result.error();
  return says(result.error(), parts);
}

}  // namespace tilefold::test
