#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <tilefold/custom_operator.hpp>
#include <tilefold/reuse.hpp>
#include <tilefold/types.hpp>

namespace tilefold {

class ThreadPool;

/// The bytes of a model's external data files, by the location that the model names.
using ExternalData = std::map<std::string, std::span<const std::byte>>;

/// What a model may ask for. Past a limit, the call that would pass it fails.
struct Limits {
  /// Bytes of tensors, packed weights, arenas and workspace that the model, its plans and their sessions may
  /// hold together. The mapped file is not counted. Plans take smaller algorithms to stay within it. 0 is the
  /// machine's memory, or the process's limit on data.
  std::size_t memory = 0;
  /// Nodes in the file, with those of nested graphs.
  std::size_t nodes = 1'000'000;
  /// How often one node may run its bodies in a run, those nested in them included.
  Index loop_trips = 1'000'000;
};

/// An output that is the value of an input in the next run. Each session holds its own, so runs neither take
/// the input nor return the output.
struct StateBinding {
  std::string input;
  std::string output;
  /// For a key-value cache: the axis of its positions, along which it grows from none. With -1 it keeps its
  /// shape, and starts as zeros.
  int axis = -1;
  /// Empty takes the input's declared shape, with 1 for each free axis. The size along `axis` is ignored.
  Shape shape{};
};

struct LoadOptions {
  /// Stands in for files in the model's folder. Its bytes are borrowed, as those of
  /// `Model::load_from_memory`.
  ExternalData external{};
  /// Inputs and outputs, by name, whose axis 1 is to come last: NHWC for the model's NCHW.
  std::vector<std::string> channels_last{};
  Limits limits{};
  /// Names from `Model::overridable`. Their stored values are dropped, and they become inputs like any other.
  std::vector<std::string> overridden{};
  /// Values inside the model, by name, that are to be outputs too. They follow the model's own.
  std::vector<std::string> extra_outputs{};
  /// These take the place of any operator or function of the same domain and name.
  std::vector<CustomOperator> operators{};
  /// Reads only the ONNX model that a packed file holds, which any CPU can use, as to pack it again.
  bool ignore_packing = false;
  /// Where all that reads a float input is one QuantizeLinear to 8 bits, takes those bytes instead, as a
  /// `FrameConverter` can make them. `ValueInfo::quantization` then gives their scale and zero point.
  bool quantized_inputs = false;
  std::vector<StateBinding> state{};
  /// An input that the session fills with ones: [batch, the caches' positions and the run's]. The run's are
  /// counted along axis 1 of its first input.
  std::string attention_mask{};
  /// Outputs of [batch, positions, features], by name, of which only the last position is to be computed.
  std::vector<std::string> last_position{};
};

enum class GemmProvider : std::uint8_t { native, blis };

/// A forced algorithm is used wherever it applies, and the automatic choice elsewhere.
enum class ConvAlgorithm : std::uint8_t {
  automatic,
  direct,
  im2col,
  winograd,     ///< the variant that suits the layer
  winograd_f2,  ///< F(2,3)
  winograd_f4,  ///< F(4,3) and F(4,5)
  winograd_f6,  ///< F(6,3)
};

enum class Precision : std::uint8_t { float32, float16 };

/// How the float matrices of a model's products are held. Kernels expand them as they multiply.
enum class WeightFormat : std::uint8_t { stored, float16, int8, fp6, int4 };

/// What weights of 4 or 8 bits are multiplied with. `automatic` is int8 where the model has
/// `accuracy_level` 4.
enum class Activations : std::uint8_t { automatic, float32, int8 };

/// `automatic` is float16 if the model's caches are, or if products round their activations or weights to 8
/// bits or fewer.
enum class CachePrecision : std::uint8_t { automatic, float32, float16 };

/// How a model, a convolution or a matrix product is to run.
struct Options {
  /// 0 takes all of `pool`, or else `OMP_NUM_THREADS`, or else the usable cores, less little ones that would
  /// not help, within the CPU quota. 1 starts no thread. Results do not depend on it.
  int threads = 0;
  /// One of `CpuInfo::available`; empty takes the best, or the one that the model was packed for.
  std::string isa{};
  GemmProvider gemm = GemmProvider::native;
  ConvAlgorithm conv = ConvAlgorithm::automatic;
  /// Shapes of model inputs, by name. An unnamed input keeps its declared shape, with 1 for each free axis.
  /// If the model cannot be that small, or declares no shape, the input stays open until a run supplies it.
  std::map<std::string, Shape> shapes{};
  /// False runs each node on its own, in ONNX's layout: slow, and the oracle for the optimiser.
  bool optimize = true;
  /// Bytes of larger weights and of one thread's workspace that convolutions may take, together, beyond what
  /// direct convolution needs. A layer whose best algorithm does not fit takes the best that does.
  std::size_t memory_budget = std::numeric_limits<std::size_t>::max();
  /// Times each convolution's algorithms while planning, instead of trusting the cost model.
  bool tune = false;
  /// Choices saved by `Plan::save_tuning`. Layers that the file lacks are chosen as usual.
  std::string tuning_file{};
  ReuseOptions reuse{};
  /// Runs parallel work instead of the pool that the library shares among all plans.
  std::shared_ptr<ThreadPool> pool{};
  /// The plan keeps only what its runs read, so dropping the `Model` frees the original weights, and its file
  /// or bytes are then no longer needed. Sessions of such a plan refuse inputs of other shapes.
  bool release_weights = false;
  /// Lets a quantized convolution run in float where that is faster. Results then depend on the CPU.
  bool allow_float = false;
  /// Starts each session's stream of random numbers, from which the model's random operators draw.
  std::uint64_t seed = 0;
  /// Sizes of free axes, by the names in `ValueInfo::axis_names`, for the inputs that `shapes` leaves out.
  std::map<std::string, Index> axes{};
  /// Runs parallel work on OpenMP's threads, for a program that has them anyway. It is slow on busy cores.
  bool openmp = false;
  /// Float16 lets a model's layers compute in 16 bits, where the CPU can. `Plan::precision` says if they do.
  /// Values and partial sums over 65,504 then overflow. Inputs and outputs keep their types.
  Precision precision = Precision::float32;
  /// Layers that stay in float32 all the same, by the name of a node or of its output.
  std::vector<std::string> float32_layers{};
  WeightFormat weights = WeightFormat::stored;
  Activations activations = Activations::automatic;
  /// How many positions the key-value caches of `LoadOptions::state` have room for. 0 is 2,048.
  Index context = 0;
  CachePrecision cache = CachePrecision::automatic;
  /// Asked wherever `Session::cancel` takes effect, by any of the threads that do the run. Once it returns
  /// true, that run fails as cancelled. It must be quick, and must not throw.
  std::function<bool()> should_stop{};
};

}  // namespace tilefold
