// When a product with low-bit weights may round its float input to int8.
#pragma once

#include <cstdint>

#include <tilefold/options.hpp>

namespace tilefold {

/// The `accuracy_level` by which a MatMulNBits allows it.
inline constexpr std::int64_t int8_accuracy_level = 4;

/// The option overrides the model.
constexpr bool takes_int8(Activations option, bool model_allows) {
  return option == Activations::automatic ? model_allows : option == Activations::int8;
}

}  // namespace tilefold
