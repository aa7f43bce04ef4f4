// Every parser of ours but the model's. The first byte picks one, in the order of `parsers`.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include <tilefold/tilefold.hpp>

#include "input/labels.hpp"
#include "input/npy.hpp"
#include "input/picture.hpp"
#include "input/stb_image.hpp"
#include "output/text.hpp"
#include "text/tokenizer.hpp"
#include "values.hpp"

// The pixels are stb's work and not ours, so every picture that passes our checks is 3 by 2.
extern "C" {
int stbi_info_from_memory(const stbi_uc*, int, int* x, int* y, int* channels) {
  *x = 3;
  *y = 2;
  return *channels = 3;
}
stbi_us* stbi_load_16_from_memory(const stbi_uc*, int, int* x, int* y, int*, int channels) {
  return new stbi_us[static_cast<std::size_t>(*x * *y * channels)]();
}
void stbi_image_free(void* samples) { delete[] static_cast<stbi_us*>(samples); }
const char* stbi_failure_reason() { return ""; }
}

namespace tilefold::fuzz {
namespace {

void expect(bool condition) {
  if (!condition) std::abort();
}

class Folder {
 public:
  Folder() { expect(mkdtemp(path.data()) != nullptr); }
  ~Folder() { std::filesystem::remove_all(path); }

  /// Returns the file's path.
  [[nodiscard]] std::string write(const std::string& name, std::string_view content) const {
    const std::string file = path + "/" + name;
    unlink(file.c_str());  // truncating would wait for the disk
    std::ofstream(file, std::ios::binary) << content;
    return file;
  }

  std::string path = std::filesystem::temp_directory_path() / "tilefold-fuzz-XXXXXX";
};

const Folder& folder() {
  static const Folder made;
  return made;
}

void npy(std::string_view content) {
  if (!cli::is_npy(content)) return;
  const Tensor tensor = cli::decode_npy(content);
  const std::string data(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  const Tensor again = cli::decode_npy(cli::npy_header(tensor) + data);
  expect(again.shape() == tensor.shape() && std::ranges::equal(again.bytes(), tensor.bytes()));
}

void onnx_tensor(std::string_view content) {
  const Result<Tensor> tensor = load_onnx_tensor(folder().write("file", content));
  if (!tensor) return;
  std::size_t size = size_of(tensor->type());
  for (const Index axis : tensor->shape()) size *= static_cast<std::size_t>(axis);
  expect(std::vector(tensor->bytes().begin(), tensor->bytes().end()).size() == size);
}

void picture(std::string_view content) {
  if (!cli::is_picture(content)) return;
  const cli::Picture decoded = cli::decode_picture(content);
  const std::uint16_t* samples = decoded.samples.get();
  expect(samples[0] + samples[decoded.height * decoded.width * decoded.channels - 1] == 0);
}

void labels(std::string_view content) {
  const std::vector<std::string> names = cli::read_labels(folder().write("file", content), 3);
  expect(names.size() == 3 && cli::printable(names[0]).find('\x1b') == std::string::npos);
}

void tuning(std::string_view content) {
  const float weight = 1;
  const Options options{.threads = 1, .tuning_file = folder().write("file", content)};
  const Result<Conv2d> layer = Conv2d::create({}, {.weights = {&weight, 1}}, options);
  expect(layer || layer.error().find(options.tuning_file) != std::string::npos);
}

void reuse_settings(std::string_view content) {
  const Result<ReuseOptions> options = load_reuse_options(folder().write("file", content));
  if (!options) return;
  const std::string copy = folder().path + "/copy";
  unlink(copy.c_str());
  expect(save_reuse_options(copy, *options) && load_reuse_options(copy));
}

/// The content is more fields of the file, which replace those before them, or else the text to encode.
void tokenizer(std::string_view content) {
  content = content.substr(0, 256);
  std::string file = R"({"pre_tokenizer":{"type":"ByteLevel"},"normalizer":{"type":"NFC"},)"
                     R"("added_tokens":[{"id":7,"content":"s1"}],"model":{"merges":["a b"],)"
                     R"("vocab":{"a":0,"b":1,"ab":2,"\u0120":3,"'":4,"s":5,"1":6}})";
  if (content.starts_with(',')) file.append(content);
  const Tokenizer words(folder().write("tokenizer.json", file + "}"));
  static_cast<void>(words.encode(content, SpecialNames::are_tokens));
}

using Parser = void (*)(std::string_view);
constexpr Parser parsers[] = {
    npy,
    onnx_tensor,
    picture,
    labels,
    tuning,
    reuse_settings,
    tokenizer,
    [](std::string_view text) { expect(cli::parse_count(text, 1, 9) <= 9); },
    [](std::string_view text) { cli::parse_channel_values(text); },
    [](std::string_view text) { cli::parse_byte_size(text); },
    [](std::string_view text) { cli::parse_named_shape(text); },
};

}  // namespace
}  // namespace tilefold::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilefold::fuzz;
  if (size == 0) return 0;
  try {
    parsers[data[0] % std::size(parsers)]({reinterpret_cast<const char*>(data) + 1, size - 1});
  } catch (const std::runtime_error& refusal) {
    // Any other exception is a fault that the parser did not foresee.
    expect(*refusal.what() != '\0');
  }
  return 0;
}
