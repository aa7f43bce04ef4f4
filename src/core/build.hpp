// What a small build keeps. Code that these rule out is left for the linker to drop.
#pragma once

#include <algorithm>
#include <string_view>

namespace tilefold {

#ifdef TILEFOLD_WITHOUT_REUSE
inline constexpr bool has_reuse = false;
#else
inline constexpr bool has_reuse = true;
#endif

#ifdef TILEFOLD_WITHOUT_PACKING
inline constexpr bool has_packing = false;
#else
inline constexpr bool has_packing = true;
#endif

#ifdef TILEFOLD_WITHOUT_CUSTOM_OPERATORS
inline constexpr bool has_custom_operators = false;
#else
inline constexpr bool has_custom_operators = true;
#endif

#ifdef TILEFOLD_WITHOUT_FLOAT16
inline constexpr bool has_float16 = false;
#else
inline constexpr bool has_float16 = true;
#endif

#ifdef TILEFOLD_WITHOUT_STATE
inline constexpr bool has_state = false;
#else
inline constexpr bool has_state = true;
#endif

#ifdef TILEFOLD_WITHOUT_COMPRESSION
inline constexpr bool has_compression = false;
#else
inline constexpr bool has_compression = true;
#endif

/// Code that only makes some models faster.
#ifdef TILEFOLD_WITHOUT_FAST_PATHS
inline constexpr bool has_fast_paths = false;
#else
inline constexpr bool has_fast_paths = true;
#endif

/// Names, each followed by a comma, or empty for all operators.
#ifdef TILEFOLD_OPERATORS
inline constexpr std::string_view chosen_operators = TILEFOLD_OPERATORS;
#else
inline constexpr std::string_view chosen_operators;
#endif

/// Whether `op` is among `names`, each of which is followed by a comma.
constexpr bool lists(std::string_view names, std::string_view op) {
  for (std::string_view rest = names; !rest.empty();) {
    const std::size_t length = std::min(rest.find(','), rest.size() - 1);
    if (rest.substr(0, length) == op) return true;
    rest.remove_prefix(length + 1);
  }
  return false;
}

/// The chosen operators, and those that passes may put in their place.
constexpr bool keeps(std::string_view op) {
  if (chosen_operators.empty() || op == "Identity" || op == "Cast" || lists(chosen_operators, op))
    return true;
  if (op == "Split" || op == "Squeeze") return lists(chosen_operators, "SplitToSequence");
  return (op == "Concat" || op == "Unsqueeze") && lists(chosen_operators, "ConcatFromSequence");
}

inline constexpr bool has_control_flow = keeps("If") || keeps("Loop") || keeps("Scan");
inline constexpr bool has_bodies = has_control_flow || keeps("SequenceMap");
inline constexpr bool has_self_attention = keeps("Attention") || keeps("QAttention");
inline constexpr bool has_sequences =
    keeps("SequenceEmpty") || keeps("SequenceConstruct") || keeps("SplitToSequence");
inline constexpr bool has_integer_layers =
    keeps("DequantizeLinear") || keeps("ConvInteger") || keeps("MatMulInteger");
inline constexpr bool has_fast_bytes = has_fast_paths && has_integer_layers;
inline constexpr bool has_quantization = has_integer_layers || keeps("QuantizeLinear") || keeps("LSTM");

}  // namespace tilefold
