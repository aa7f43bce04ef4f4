// Element-wise work that is no float32 formula. An operator gives a loop over dense rows of the types that it
// computes in, which the compiler vectorises. The kernel gathers and converts only the operands that need it.
#pragma once

#include <type_traits>
#include <vector>

#include "ops/context.hpp"
#include "ops/engines/strided_loops.hpp"

namespace tilefold {

/// The output overlaps no input.
struct Rows {
  const void* const* inputs;
  void* output;
  Index count;
  const KernelTable& kernels;
};

struct RowMap {
  std::vector<DataType> input_types;           ///< as `function` reads them
  DataType result_type;                        ///< as it writes them
  SharedFunction<void(const Rows&)> function;  ///< it may throw
  double cycles = 0;                           ///< for each element, beyond those of moving it
};

/// The operands of `loops` are the output and then each input.
Kernel row_kernel(OpContext& op, RowMap map, Loops loops);

/// The elements of all inputs at one position.
template <class T>
struct Elements {
  const void* const* inputs;
  Index position;

  T operator[](std::size_t input) const { return static_cast<const T*>(inputs[input])[position]; }
};

/// A function of elements gives a bool, or else something that converts to their type.
template <class T, class Map>
inline constexpr bool is_predicate = std::is_same_v<std::invoke_result_t<Map, Elements<T>>, bool>;

template <class T, class Map, class Result = std::conditional_t<is_predicate<T, Map>, std::uint8_t, T>>
void map_elements(const Map map, const void* const* __restrict inputs, void* __restrict output, Index count) {
  for (Index i = 0; i < count; ++i)
    static_cast<Result*>(output)[i] = static_cast<Result>(map(Elements<T>{inputs, i}));
}

/// A plain function takes less code than a closure.
template <class T, class Map>
void map_stateless(const Rows& rows) {
  map_elements<T>(Map(), rows.inputs, rows.output, rows.count);
}

template <class T, class Map>
SharedFunction<void(const Rows&)> row_function(const Map& map) {
  if constexpr (std::is_empty_v<Map> && std::is_default_constructible_v<Map>) {
    return &map_stateless<T, Map>;
  } else {
    // A copy stays in registers, where no store can change it, but copying anything else might allocate.
    using Held =
        std::conditional_t<std::is_trivially_copyable_v<Map>, Map, std::reference_wrapper<const Map>>;
    return [map](const Rows& rows) { map_elements<T, Held>(map, rows.inputs, rows.output, rows.count); };
  }
}

}  // namespace tilefold
