#pragma once

#include "microkernels/templates/doubles.hpp"
#include "microkernels/templates/functions.hpp"
#include "microkernels/templates/halves.hpp"
#include "microkernels/templates/search.hpp"
#include "microkernels/templates/sheets.hpp"

namespace tilefold::kernels {

template <class S>
ArrayKernels make_array_kernels() {
  ArrayKernels kernels;
  if constexpr (has_functions) kernels.evaluate = &evaluate<S>;
  if constexpr (has_extremes) kernels.extremes = &extremes<S>;
  if constexpr (has_sum_pairs) kernels.sum_pairs = &sum_pairs<S>;
  if constexpr (has_searches) kernels.find_above = &find_above<S>;
  if constexpr (keeps("CumSum")) kernels.run_sums = &run_sums<S>;
  if constexpr (has_fast_casts && ConvertsHalves<S>) {
    kernels.from_halves = &from_halves<S>;
    kernels.to_halves = &to_halves<S>;
  }
  return kernels;
}

}  // namespace tilefold::kernels
