// The element-wise engine. Float32 runs as a formula on the kernel table, and all else in a wide type.
#pragma once

#include <optional>

#include "ops/context.hpp"
#include "ops/engines/convert.hpp"
#include "ops/engines/strided_loops.hpp"

namespace tilefold {

/// The inputs of an element-wise node, broadcast together.
class Broadcast {
 public:
  /// Takes the first `count` inputs. Before opset 7, the second may be lined up with `second_axis` of the
  /// first.
  Broadcast(OpContext& op, std::size_t count, std::optional<std::size_t> second_axis = {});

  /// The type of the inputs from `first` on. Throws if they differ.
  [[nodiscard]] DataType common_type(std::size_t first = 0) const;

  /// Sets a float32 output. `constants` are numbered after the node's inputs.
  Kernel compute(Formula formula, std::vector<Tensor> constants = {});

  /// Sets the output to `function(x)`, where x[i] is an element of input i as a `Wide`. It may throw.
  template <class Wide, class Function>
  Kernel map_as(DataType output_type, const Function& function) {
    return map_rows<Wide>(output_type, [function](Wide* rows, Index count) {
      for (Index i = 0; i < count; ++i) rows[i] = static_cast<Wide>(function(Elements<Wide>{rows + i}));
    });
  }

  /// As `map_as`, in the wide type that suits the last input.
  template <class Function>
  Kernel map(DataType output_type, const Function& function) {
    return with_wide_type(op_.input(views_.size() - 1).type,
                          [&]<class Wide>(Wide) { return map_as<Wide>(output_type, function); });
  }

  /// As `map`, for a function that only compares or chooses, and so needs nothing wider than float32.
  template <class Function>
  Kernel choose(DataType output_type, const Function& function) {
    const bool is_float = op_.input(views_.size() - 1).type == DataType::float32;
    return is_float ? map_as<float>(output_type, function) : map(output_type, function);
  }

 private:
  static constexpr Index row_size = 256;

  template <class Wide>
  struct Elements {
    const Wide* first;
    Wide operator[](std::size_t input) const { return first[input * row_size]; }
  };

  template <class Wide>
  Kernel map_rows(DataType output_type, std::function<void(Wide* rows, Index count)> function);
  /// Their operands are the output, and then each view. Also sets the footprints.
  Loops loops_over(const std::vector<View>& views);

  OpContext& op_;
  std::vector<View> views_;
  Shape shape_;
  bool realigned_ = false;
};

/// The inputs of a binary operator, with the attributes that lined them up before opset 7.
Broadcast two_inputs(OpContext& op);

/// The operator of a node that has a `Node::formula`.
Kernel fused_formula(OpContext& op);

}  // namespace tilefold
