// The element-wise engine. Float32 runs as a formula on the kernel table, and all else in dense rows.
#pragma once

#include <optional>

#include "ops/context.hpp"
#include "ops/engines/convert.hpp"
#include "ops/engines/row_kernel.hpp"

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
  /// `cycles` tells the threads of one that is slow.
  template <class Wide, class Map>
  Kernel map_as(DataType output_type, const Map& function, double cycles = 0) {
    return map_rows(output_type, data_type_of<Wide>,
                    is_predicate<Wide, Map> ? DataType::boolean : data_type_of<Wide>,
                    row_function<Wide>(function), cycles);
  }

  /// As `map_as`, in the wide type that suits the last input.
  template <class Map>
  Kernel map(DataType output_type, const Map& function, double cycles = 0) {
    return with_wide_type(op_.input(views_.size() - 1).type,
                          [&]<class Wide>(Wide) { return map_as<Wide>(output_type, function, cycles); });
  }

  /// Sets the output by a loop over rows.
  Kernel map_rows(DataType output_type, RowMap map);
  /// The same, where it reads all inputs as one type.
  Kernel map_rows(DataType output_type, DataType input_type, DataType result_type,
                  SharedFunction<void(const Rows&)> function, double cycles = 0);

 private:
  /// Their operands are the output, and then each view. Also sets the footprints.
  Loops loops_over(const std::vector<View>& views);

  OpContext& op_;
  std::vector<View> views_;
  Shape shape_;
  bool realigned_ = false;
};

/// The `cycles` of a call to the maths library.
inline constexpr double library_cycles = 20;

/// The inputs of a binary operator, with the attributes that lined them up before opset 7.
Broadcast two_inputs(OpContext& op);

/// The operator of a node that has a `Node::formula`.
Kernel fused_formula(OpContext& op);

}  // namespace tilefold
