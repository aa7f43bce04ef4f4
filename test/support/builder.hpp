// Builds ONNX files in memory, so that tests go through the reader and the public API as users do.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include <tilefold/model.hpp>

namespace tilefold::test {

/// Protobuf fields, encoded here so that the reader's library is not its own oracle.
std::string varint(std::uint64_t value);
std::string field(int number, std::int64_t value);
std::string field(int number, const std::string& bytes);
std::string float_field(int number, float value);
/// A TensorProto without its data.
std::string tensor_header(const std::string& name, DataType type, const Shape& shape);

/// An AttributeProto.
struct Attr {
  Attr(const char* name, int value) : Attr(name, Index{value}, 2, 3) {}
  Attr(const char* name, double value);
  Attr(const char* name, const char* value);
  Attr(const char* name, const Shape& values);
  Attr(const char* name, const Tensor& value);
  /// A nested graph.
  Attr(const char* name, const class Builder& graph);

  std::string bytes;

 private:
  Attr(const char* name, std::int64_t value, int kind, int number);
};

using Name = std::string;
using Names = std::vector<Name>;

/// A file that is removed with this object.
class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& contents);
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  /// Alone in a new folder.
  [[nodiscard]] std::string path() const { return folder_ + "/model.onnx"; }
  [[nodiscard]] const std::string& folder() const { return folder_; }

 private:
  std::string folder_;
};

Result<Model> load_bytes(const std::string& bytes);

/// Throws on a failure, which fails the test with its message.
template <class T>
T checked(Result<T> result) {
  if (!result) throw std::runtime_error(result.error());
  return *std::move(result);
}

class Builder {
 public:
  explicit Builder(int opset = 19, std::uint64_t seed = 1) : opset_(opset), state_(seed) {}

  /// For a graph `depth` levels down, whose names differ from those of the graphs around it.
  static Builder nested(int depth) {
    Builder builder;
    builder.names_ = 1000 * depth;
    return builder;
  }

  /// Both ends included. Seeded, and alike on every platform.
  Index between(Index low, Index high);
  Tensor random(const Shape& shape, float low = -1, float high = 1);

  /// Declares an input, and keeps `sample` to run with. `declared` may have free axes.
  Name input(const Tensor& sample, const Shape& declared);
  Name input(const Tensor& sample) { return input(sample, sample.shape()); }
  Name random_input(const Shape& shape) { return input(random(shape)); }
  Name constant(const Tensor& tensor);
  Name weights(const Shape& shape) { return constant(random(shape)); }
  Name scalar(float value);
  Name list(const Shape& values);

  /// `op` may start with "com.microsoft:".
  void node(const std::string& op, const Names& inputs, const Names& outputs,
            const std::vector<Attr>& attrs = {});
  Name op(const std::string& op, const Names& inputs, const std::vector<Attr>& attrs = {});
  Names split(const Name& x, const Shape& sizes, int axis);
  /// With a bias, and weights that keep values near 1. `filter` is the shape of the weights.
  Name conv(const Name& x, const Shape& filter, const std::vector<Attr>& attrs = {});
  Name batch_norm(const Name& x, Index channels);
  void output(const Name& name);
  /// Adds encoded fields to the GraphProto.
  void append(const std::string& fields) { graph_ += fields; }

  [[nodiscard]] const std::string& graph() const { return graph_; }
  [[nodiscard]] std::string file() const;
  [[nodiscard]] const std::vector<Tensor>& samples() const { return samples_; }
  [[nodiscard]] Model model() const { return checked(load_bytes(file())); }
  /// The first failure in loading, planning or running; empty if there is none.
  [[nodiscard]] std::string error() const;
  /// Each step's operators, joined by spaces.
  [[nodiscard]] std::string steps() const;
  [[nodiscard]] std::vector<Tensor> run(const Options& options = {}) const;
  /// Makes `name` the output, and returns it after checking that the unoptimised mode agrees.
  Tensor result(const Name& name);

 private:
  Name fresh() { return std::to_string(names_++) + "v"; }

  int opset_;
  std::uint64_t state_;
  int names_ = 0;
  std::string graph_;
  std::string imports_;
  std::vector<Tensor> samples_;
};

Tensor floats(const Shape& shape, const std::vector<float>& values);
Tensor integers(const Shape& shape, const std::vector<std::int64_t>& values);
/// 0, 1, 2 and so on.
Tensor counting(const Shape& shape);
/// The outputs, in memory of their own.
std::vector<Tensor> run_once(const Model& model, const std::vector<Tensor>& inputs,
                             const Options& options = {});

/// Float32 and float16 by relative L2 error, and other types, or a tolerance of 0, bit for bit.
testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);
testing::AssertionResult agree(std::span<const Tensor> actual, std::span<const Tensor> expected,
                               double tolerance = 1e-5);
testing::AssertionResult says(const std::string& message, const std::vector<std::string>& parts);

}  // namespace tilefold::test
