// What operators and passes tell each other about a node, so that no pass reads an attribute.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <tilefold/tensor.hpp>

#include "graph/view.hpp"
#include "microkernels/table.hpp"

namespace tilefold {

/// Which strides an operator's kernel can work with.
enum class Layout : std::uint8_t {
  planar,         ///< row-major inputs and outputs
  channels_last,  ///< the first input and the output have a `pixel_stride`; other inputs are planar
  follows,        ///< any; the output takes the axis order of the largest input
  strided,        ///< any; the outputs are planar, or the first is in `Traits::output_order`
  view,           ///< any; the outputs are `Traits::views`, and share the input's memory where they can
};

/// An operand of an instruction.
struct Term {
  std::size_t index = 0;
  bool is_result = false;  ///< whether `index` counts earlier instructions, not inputs

  friend bool operator==(const Term&, const Term&) = default;
};

/// `a op b` where there is an operator, and `activation(a)` otherwise.
struct Instruction {
  std::optional<BinaryOp> op{};
  Term a{};
  Term b{};
  Activation activation{};
};

/// Element-wise float arithmetic on broadcast inputs. The last instruction gives the output.
using Formula = std::vector<Instruction>;

/// The node computes scale * A * B, or the same with each matrix of B transposed.
struct MatrixProduct {
  float scale = 1;
  bool transposes_b = false;
};

/// What an operator says of one node, once its shapes are known.
struct Traits {
  Layout layout = Layout::planar;
  AxisOrder output_order;
  /// The one output equals the first input.
  bool identity = false;
  /// For each output, its elements in row-major order, within the first input.
  std::vector<View> views;
  /// The node computes this. `constants` are numbered after its inputs.
  Formula formula;
  std::vector<Tensor> constants;
  /// The output is the inputs, joined along this axis.
  std::optional<std::size_t> concat_axis;
  /// The node only adds these zeros: before each axis, and then after each.
  std::vector<Index> zero_pads;
  /// Inputs that, where constant, are packed when the kernel is prepared, and never read by it.
  std::vector<std::size_t> packed_inputs;

  /// The node honours a `Fusion`'s epilogue, with channels along this axis of its output.
  std::optional<std::size_t> channel_axis;
  std::optional<MatrixProduct> product;
  /// The node maps each row of its first input to a row of its output, whatever the leading axes.
  bool maps_rows = false;
  /// For a softmax.
  bool along_last_axis = false;
  bool takes_pads = false;
  bool takes_gate = false;
  bool reads_any_layout = false;
  /// For an integer layer.
  bool faster_in_float = false;
  /// Set by a per-tensor QuantizeLinear or DequantizeLinear between float32 and 8 bits, with constant scale.
  std::optional<Quantization> quantization;
  /// Set by a DequantizeLinear that has one scale for each position along an axis.
  std::optional<std::size_t> scale_axis;
};

/// What passes have merged into a node: activation(node(pad(x) * gate) * scale + shift + residual).
struct Fusion {
  std::vector<Index> pads;  ///< as `Traits::zero_pads`, or empty
  std::optional<std::size_t> gate_input;
  std::vector<float> scale;  ///< for each channel, or empty
  std::vector<float> shift;
  std::optional<std::size_t> residual_input;
  Activation activation;
  std::vector<float> slopes;  ///< for a PReLU
  /// For a formula that reads 8-bit values: one entry for each input. Otherwise empty.
  std::vector<std::optional<Quantization>> quantized_inputs;
  std::optional<Quantization> quantized_output;
};

}  // namespace tilefold
