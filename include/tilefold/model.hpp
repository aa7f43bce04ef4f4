// Loading, planning and running ONNX models. No function here throws, prints or aborts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tilefold/export.h>
#include <tilefold/options.hpp>
#include <tilefold/result.hpp>
#include <tilefold/tensor.hpp>
#include <tilefold/thread_pool.hpp>

namespace tilefold {

/// An input or output of a model.
struct ValueInfo {
  std::string name;
  DataType type = DataType::undefined;
  Shape shape;            ///< -1 on an axis that is free, or known only after a run
  bool has_shape = true;  ///< false where not even the number of axes is known
  /// One for each axis: the name that the model gives a free one, such as "batch", or else empty.
  std::vector<std::string> axis_names{};
  std::optional<Quantization> quantization{};  ///< see `LoadOptions::quantized_inputs`
  /// For a model's output that the file has as the maps of a ZipMap: the class number of each column.
  std::vector<std::int64_t> classes{};
};

/// What a model says of itself. Texts are as the file has them, and may hold any bytes.
struct ModelMetadata {
  std::string producer;
  std::string producer_version;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::int64_t version = 0;
  std::map<std::string, std::string> properties;  ///< ONNX's `metadata_props`
  std::string graph_description{};
};

struct NamedInput {
  std::string_view name;
  Tensor tensor;
};

/// One layer of a plan: an operator with whatever was fused into it.
struct LayerInfo {
  std::string name;
  std::string op;         ///< such as "Conv+Add+Relu"
  std::string algorithm;  ///< empty where there is only one
  Shape output_shape;
  double flops = 0;                 ///< by the operator's definition; 0 where not counted
  std::optional<ConvShape> conv{};  ///< for a convolution whose shape is known when planning
  /// The layers inside an If, Loop or Scan follow it, one level deeper.
  int depth = 0;
  std::string body{};    ///< the graph that holds it, such as "then_branch"; empty at depth 0
  bool repeats = false;  ///< whether it lies in a loop, where `flops` is for one trip
};

/// Bytes, with those of nested graphs. Sessions share the weights; each has its own arena and workspace.
struct MemoryInfo {
  std::size_t packed_weights = 0;
  std::size_t arena = 0;
  std::size_t workspace = 0;
  /// The unpacked weights that the plan holds, in the mapped file or in memory.
  std::size_t original_weights = 0;
  /// False if runs take more: for layers whose shapes depend on data, or for reuse, up to its own limit.
  bool complete = true;
};

/// A value of the model, as a layer computed it.
struct TracedValue {
  std::size_t layer = 0;  ///< among `Plan::layers`
  /// The same in every plan of the model. A name that functions repeat ends in "#2" and so on.
  std::string name;
  Tensor tensor;
};

class Plan;
class Session;

/// A graph and its weights. Thread-safe; copies refer to the same model.
class TILEFOLD_API Model {
 public:
  /// Reads an ONNX file, or maps one that `pack` wrote.
  static Result<Model> load(const std::string& path, const LoadOptions& options = {});
  /// Borrows the bytes of such a file, which must outlive the model, and its plans and sessions unless they
  /// have `Options::release_weights`. It opens no file.
  static Result<Model> load_from_memory(std::span<const std::byte> bytes, const LoadOptions& options = {});

  /// The inputs that a run must supply, in order: those without a stored value.
  [[nodiscard]] const std::vector<ValueInfo>& inputs() const;
  [[nodiscard]] const std::vector<ValueInfo>& outputs() const;
  /// The inputs that have a stored value, which `LoadOptions::overridden` lets a run supply instead.
  [[nodiscard]] const std::vector<ValueInfo>& overridable() const;
  /// How many nodes round their input to 8 bits, or allow that, at a scale that they take from the data.
  /// Each makes the results of two correct runtimes differ more.
  [[nodiscard]] std::size_t dynamic_quantizations() const;
  /// One line for each operator that this build lacks. A model with any loads, but cannot be planned.
  [[nodiscard]] const std::vector<std::string>& unsupported() const;
  /// The operators that a small build must keep to load and run this model.
  [[nodiscard]] const std::set<std::string>& operators() const;
  /// The bytes that now count against `Limits::memory`.
  [[nodiscard]] std::size_t memory_in_use() const;
  [[nodiscard]] const ModelMetadata& metadata() const;
  /// The ISA that its file was packed for; empty for an ONNX file.
  [[nodiscard]] const std::string& packed_for() const;

  Result<Plan> plan(const Options& options = {}) const;

  /// Plans, and writes the model with that plan's choices and packed weights to one file, whole or not at
  /// all. `Options::isa` may name an ISA that this CPU lacks.
  Result<> pack(const std::string& path, const Options& options = {}) const;

 private:
  struct Impl;
  explicit Model(std::shared_ptr<const Impl> impl);
  std::shared_ptr<const Impl> impl_;
};

/// Every decision for one set of input shapes and options. Immutable, and keeps what it needs of its model.
class TILEFOLD_API Plan {
 public:
  Result<Session> session() const;

  [[nodiscard]] const std::vector<ValueInfo>& inputs() const;
  [[nodiscard]] const std::vector<ValueInfo>& outputs() const;
  [[nodiscard]] const std::vector<LayerInfo>& layers() const;
  [[nodiscard]] MemoryInfo memory() const;
  [[nodiscard]] std::string isa() const;
  [[nodiscard]] int threads() const;
  /// Float16 if any layer computes in it, or may once a run has planned it. `Options::precision` only allows
  /// that.
  [[nodiscard]] Precision precision() const;

  /// Whether attention appends to the key-value caches where they lie, so that their growth needs no new
  /// plan.
  [[nodiscard]] bool caches_in_place() const;

  /// Saves each convolution's algorithm, for `Options::tuning_file`.
  Result<> save_tuning(const std::string& path) const;

 private:
  friend class Model;
  friend class Session;
  struct Impl;
  explicit Plan(std::shared_ptr<const Impl> impl);
  std::shared_ptr<const Impl> impl_;
};

/// The memory for running a plan. Use one per thread.
class TILEFOLD_API Session {
 public:
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Takes the inputs in the order of `Model::inputs`, and returns the outputs, which are valid until the
  /// session's next run. Inputs of new shapes make it plan again; otherwise nothing is allocated, except by
  /// layers whose shapes depend on data, and once for outputs that are passed back as inputs.
  Result<std::span<const Tensor>> run(std::span<const Tensor> inputs);
  Result<std::span<const Tensor>> run(const Tensor& input) { return run({&input, 1}); }
  /// The same, with each output in the caller's buffer, which must be large enough, aligned to its elements,
  /// and apart from the inputs and the other buffers. The tensors returned lie at the starts of the buffers.
  Result<std::span<const Tensor>> run(std::span<const Tensor> inputs,
                                      std::span<const std::span<std::byte>> outputs);
  /// Takes the inputs in any order. Returns the outputs that are named, in that order, or all if none is.
  Result<std::span<const Tensor>> run_named(std::span<const NamedInput> inputs,
                                            std::span<const std::string_view> outputs = {});
  Result<std::span<const Tensor>> run_named(std::initializer_list<NamedInput> inputs,
                                            std::initializer_list<std::string_view> outputs = {}) {
    return run_named(std::span(inputs.begin(), inputs.size()), std::span(outputs.begin(), outputs.size()));
  }

  /// Makes the run in progress fail before its next layer, and later runs at once, until `resume`. These
  /// three may be called from any thread.
  void cancel();
  void resume();
  [[nodiscard]] bool cancelled() const;

  /// Runs, and returns the milliseconds spent in each of `plan().layers()`, apart from the layers inside it.
  Result<std::vector<double>> profile(std::span<const Tensor> inputs);
  /// The same, for a caller who wants the outputs too.
  Result<std::span<const Tensor>> profile(std::span<const Tensor> inputs, std::vector<double>& milliseconds);

  /// Runs, and returns a copy of all that the layers write, in their order. It is slow, and needs the memory.
  Result<std::vector<TracedValue>> trace(std::span<const Tensor> inputs);

  /// Whether the latest run found nothing new in its inputs, and so returned the outputs of the run before.
  /// Only the frame cache does that.
  [[nodiscard]] bool unchanged() const;
  [[nodiscard]] FrameReuse frame_statistics() const;
  /// Forgets all that reuse has kept and counted, as a new session would.
  void reset_reuse();
  /// One entry for each of `plan().layers()`.
  Result<std::vector<LayerReuse>> reuse_statistics() const;

  /// How many positions the key-value caches of `LoadOptions::state` hold. A run that fails changes no state.
  [[nodiscard]] Index positions() const;
  /// Drops all but the caches' first positions. State that is no cache can go back only to 0.
  Result<> rewind(Index positions);
  /// Empties the caches, and sets all other state to zeros.
  void reset_state();
  /// A copy of the state that is bound to this input, and a new value for it. It must be no cache.
  Result<Tensor> state(std::string_view input) const;
  Result<> set_state(std::string_view input, const Tensor& value);

  /// The plan of the latest run.
  [[nodiscard]] Plan plan() const;

 private:
  friend class Plan;
  struct Impl;
  explicit Session(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

/// Reads a file that holds one ONNX TensorProto.
TILEFOLD_API Result<Tensor> load_onnx_tensor(const std::string& path);
/// The same from bytes, which are copied.
TILEFOLD_API Result<Tensor> load_onnx_tensor_from_memory(std::span<const std::byte> bytes);

}  // namespace tilefold
