// Loads, plans and runs an ONNX file, or a packed file made from it. Fields that ONNX lacks say how: see
// `Trial`.
#include <unistd.h>
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include <tilefold/tilefold.hpp>

#include "core/hash.hpp"

namespace tilefold::fuzz {
namespace {

/// Small enough that any model within them is quick, even unoptimised and under the sanitizers.
constexpr Limits limits{.memory = 2 << 20, .nodes = 2000, .loop_trips = 20};
constexpr double most_flops = 2e7;

class Trial {
 public:
  explicit Trial(std::string_view file) {
    try {
      for (protozero::pbf_reader message(file.data(), file.size()); message.next();) {
        if (message.tag_and_type() ==
            protozero::tag_and_type(100, protozero::pbf_wire_type::length_delimited)) {
          contents_.push_back(message.get_string());
        } else if (message.tag_and_type() == protozero::tag_and_type(101, protozero::pbf_wire_type::varint)) {
          choices_ = message.get_uint64();
        } else if (message.tag_and_type() == protozero::tag_and_type(102, protozero::pbf_wire_type::varint)) {
          damage_.push_back(message.get_uint64());
        } else {
          message.skip();
        }
      }
    } catch (const protozero::exception&) {
      contents_.clear();
    }
  }

  /// The next digit of field 101.
  std::size_t choose(std::size_t count) {
    const std::size_t choice = choices_ % count;
    choices_ /= count;
    return choice;
  }

  Options options() {
    static const std::vector<std::string> isas = cpu_info()->available;
    return {.threads = 1,
            .isa = isas[isas.size() - 1 - choose(isas.size())],
            .conv = static_cast<ConvAlgorithm>(choose(7)),
            .optimize = choose(2) == 0,
            .reuse = {.mode = static_cast<ReuseMode>(choose(3))},
            .release_weights = choose(2) == 1};
  }

  /// Each input repeats the bytes of one field 100. Nothing if the inputs are too large.
  std::optional<std::vector<Tensor>> inputs(const Model& model) {
    const auto free_size = static_cast<Index>(1 + choose(9));
    std::vector<Tensor> tensors;
    double total = 0;
    for (const ValueInfo& input : model.inputs()) {
      Shape shape = input.shape;
      std::ranges::replace(shape, -1, free_size);
      auto size = static_cast<double>(size_of(input.type));
      for (const Index axis : shape) size *= static_cast<double>(axis);
      if (total += size; total > limits.memory) return {};

      const std::string_view pattern =
          tensors.size() < contents_.size() ? contents_[tensors.size()] : std::string_view();
      const auto bytes = std::make_shared<std::vector<char>>(static_cast<std::size_t>(size));
      for (std::size_t at = 0; !pattern.empty() && at < bytes->size(); at += pattern.size()) {
        pattern.copy(bytes->data() + at, bytes->size() - at);
      }
      tensors.emplace_back(input.type, shape, std::as_bytes(std::span(*bytes)), bytes);
    }
    return tensors;
  }

  /// Any field 102 has the model packed first.
  [[nodiscard]] bool packs() const { return !damage_.empty(); }

  /// Each field 102 but a 0 cuts the packed file, or changes a byte, mostly of its header or directory. The
  /// checksum is mended, or nearly all would end there.
  void damage(std::vector<char>& file) const {
    constexpr std::size_t header = 32;
    std::uint32_t directory = 0;
    std::memcpy(&directory, &file[12], sizeof directory);
    std::size_t size = file.size();
    for (const std::uint64_t damage : damage_) {
      const std::uint64_t kind = (damage >> 8) % 16;
      const std::size_t at = (damage >> 12) % (kind < 14 ? header + directory : file.size());
      file[at] = static_cast<char>(file[at] ^ damage);
      if (kind == 15) size = at;
    }
    const std::uint64_t hash = hash_of({&file[header], directory});
    std::memcpy(&file[24], &hash, sizeof hash);
    // A new vector, so that the sanitizer knows where it ends.
    file = std::vector(file.data(), file.data() + size);
  }

 private:
  std::vector<std::string> contents_;
  std::vector<std::uint64_t> damage_;
  std::uint64_t choices_ = 0;
};

void expect(bool condition) {
  if (!condition) std::abort();
}

/// Any failure is fine, as long as it is one that the library foresaw, and so names the model or an input.
template <class T>
bool succeeded(const Result<T>& result) {
  expect(result || result.error().find('\'') != std::string::npos ||
         result.error().starts_with("out of memory"));
  return static_cast<bool>(result);
}

void check_output(const Tensor& output) {
  std::size_t size = size_of(output.type());
  for (const Index axis : output.shape()) size *= static_cast<std::size_t>(axis);
  expect(size == output.bytes().size());
  // Copying has the sanitizer check that the bytes are there.
  expect(std::vector(output.bytes().begin(), output.bytes().end()).size() == size);
}

/// Empty if the model cannot be packed.
std::vector<char> packed_file(const Model& model, const Options& options) {
  // Packing waits for the disk, so the file is in memory where it can be.
  static const std::string path = (std::filesystem::exists("/dev/shm") ? "/dev/shm/" : "") +
                                  ("tilefold-fuzz-" + std::to_string(getpid()));
  if (!succeeded(model.pack(path, options))) return {};
  std::ifstream file(path, std::ios::binary);
  std::filesystem::remove(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void try_model(std::string_view file) {
  Trial trial(file);
  Options options = trial.options();
  std::vector<char> bytes(file.begin(), file.end());
  Result<Model> model = Model::load_from_memory(std::as_bytes(std::span(bytes)), {.limits = limits});
  if (!succeeded(model)) return;
  const std::optional<std::vector<Tensor>> inputs = trial.inputs(*model);
  for (std::size_t index = 0; inputs && index < inputs->size(); ++index) {
    options.shapes[model->inputs()[index].name] = (*inputs)[index].shape();
  }
  if (trial.packs()) {
    std::vector<char> packed = packed_file(*model, options);
    if (packed.empty()) return;
    trial.damage(packed);
    model = Model::load_from_memory(std::as_bytes(std::span(packed)), {.limits = limits});
    bytes = std::move(packed);
    if (!succeeded(model)) return;
    if (trial.choose(2) == 1) options = {.threads = 1};  // the file's own shapes and choices
  }
  const Result<Plan> plan = model->plan(options);
  if (!succeeded(plan) || !inputs) return;
  if (options.release_weights) {
    model = Failure{};
    bytes = std::vector<char>();
  }
  double flops = 0;
  for (const LayerInfo& layer : plan->layers()) flops += layer.flops;
  Result<Session> session = plan->session();
  if (!succeeded(session) || flops > most_flops) return;

  for (int run = 0; run < (options.reuse.mode == ReuseMode::off ? 1 : 2); ++run) {
    const Result<std::span<const Tensor>> outputs = session->run(*inputs);
    if (succeeded(outputs)) std::ranges::for_each(*outputs, check_output);
  }
}

}  // namespace
}  // namespace tilefold::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tilefold::fuzz::try_model({reinterpret_cast<const char*>(data), size});
  return 0;
}
