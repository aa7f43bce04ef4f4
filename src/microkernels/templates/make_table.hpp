#pragma once

#include "microkernels/templates/bytes.hpp"
#include "microkernels/templates/distances.hpp"
#include "microkernels/templates/gemv_unpacked.hpp"
#include "microkernels/templates/half_panel.hpp"
#include "microkernels/templates/integer_gemm.hpp"
#include "microkernels/templates/low_bit.hpp"
#include "microkernels/templates/make_arrays.hpp"
#include "microkernels/templates/make_layers.hpp"
#include "microkernels/templates/planar.hpp"
#include "microkernels/templates/reductions.hpp"
#include "microkernels/templates/transpose.hpp"
#include "microkernels/templates/winograd_rows.hpp"

namespace tilefold::kernels {

/// A base table from the shared templates. An ISA may then replace entries with kernels of its own.
template <class S, class Usual, class... Others>
KernelTable make_table(const IntegerKernel& integer) {
  KernelTable table;
  static_cast<LayerKernels<float>&>(table) = make_layer_kernels<S, Usual, Others...>();
  table.gemv_unpacked = &gemv_unpacked<S>;
  table.softmax = &softmax<S>;
  table.normalize = &normalize<S>;
  table.sum = &sum<S>;
  table.blend = &blend<S>;
  table.transpose = &Transpose<S>::run;
  table.peak = &peak<S, Usual::rows * Usual::vectors>;
  table.integer = integer;
  table.bytes = make_byte_kernels<S>();
  table.arrays = make_array_kernels<S>();
#ifndef TILEFOLD_WITHOUT_LOW_BIT
  table.four_bit = make_low_bit_kernels<S, 4, Usual::rows * Usual::vectors>();
  table.eight_bit = make_low_bit_kernels<S, 8, Usual::rows * Usual::vectors>();
  table.coded = make_low_bit_kernels<S, 4, Usual::rows * Usual::vectors, true>();
#endif
#ifndef TILEFOLD_WITHOUT_REUSE
  table.distances = &distances<S>;
  table.column_gaps = &column_gaps<S>;
#endif
#ifndef TILEFOLD_WITHOUT_FAST_PATHS
  table.row_winograd = {&RowWinograd<S>::input, &RowWinograd<S>::output};
  table.filter_planes = &filter_planes<S>;
  table.bytes.look_up = &look_up<S>;
#endif
#if !defined(TILEFOLD_WITHOUT_FAST_PATHS) || !defined(TILEFOLD_WITHOUT_STATE)
  table.exponentiate = &exponentiate_rows<S>;
#endif
#ifndef TILEFOLD_WITHOUT_STATE
  if constexpr (ConvertsHalves<S>) table.multiply_half_panel = &HalfPanel<S, Usual::vectors>::multiply;
#endif
  return table;
}

}  // namespace tilefold::kernels
