#pragma once

#include "microkernels/templates/bytes.hpp"
#include "microkernels/templates/depthwise.hpp"
#include "microkernels/templates/distances.hpp"
#include "microkernels/templates/gemm.hpp"
#include "microkernels/templates/gemv_unpacked.hpp"
#include "microkernels/templates/integer_gemm.hpp"
#include "microkernels/templates/low_bit.hpp"
#include "microkernels/templates/make_arrays.hpp"
#include "microkernels/templates/planar.hpp"
#include "microkernels/templates/reductions.hpp"
#include "microkernels/templates/transpose.hpp"
#include "microkernels/templates/winograd_rows.hpp"

namespace tilefold::kernels {

/// A GEMM tile of `Rows` by `Vectors` registers.
template <int Rows, int Vectors>
struct Registers {
  static_assert(Vectors <= max_tile_vectors);
  static constexpr int rows = Rows;
  static constexpr int vectors = Vectors;
};

template <class S, int... Variant>
void fill_winograd(KernelTable& table, Indices<Variant...> /*variants*/) {
  ((table.winograd[Variant] = {&Winograd<S, Variant>::input, &Winograd<S, Variant>::output}), ...);
}

/// A base table from the shared templates. An ISA may then replace entries with kernels of its own.
template <class S, class Usual, class... Others>
KernelTable make_table(const IntegerKernel& integer) {
  KernelTable table{
      .lanes = S::lanes(),
      .gemm = {{{Usual::rows, Usual::vectors * S::lanes()}, &gemm<S, Usual::rows, Usual::vectors>},
               {{Others::rows, Others::vectors * S::lanes()}, &gemm<S, Others::rows, Others::vectors>}...},
      .gemv = &gemv<S>,
      .gemv_unpacked = &gemv_unpacked<S>,
      .depthwise = &depthwise<S>,
#ifndef TILEFOLD_WITHOUT_LOW_BIT
      .four_bit = make_low_bit_kernels<S, 4, Usual::rows * Usual::vectors>(),
      .eight_bit = make_low_bit_kernels<S, 8, Usual::rows * Usual::vectors>(),
      .coded = make_low_bit_kernels<S, 4, Usual::rows * Usual::vectors, true>(),
#endif
      .activate = &activate<S>,
      .binary = &binary<S>,
      .pool = &pool<S>,
      .softmax = &softmax<S>,
      .normalize = &normalize<S>,
      .sum = &sum<S>,
      .blend = &blend<S>,
#ifndef TILEFOLD_WITHOUT_REUSE
      .distances = &distances<S>,
#endif
      .transpose = &Transpose<S>::run,
      .peak = &peak<S, Usual::rows * Usual::vectors>,
      .integer = integer,
      .bytes = make_byte_kernels<S>(),
      .arrays = make_array_kernels<S>(),
  };
  fill_winograd<S>(table, IndicesTo<winograd_variant_count>{});
#ifndef TILEFOLD_WITHOUT_FAST_PATHS
  table.row_winograd = {&RowWinograd<S>::input, &RowWinograd<S>::output};
  table.filter_planes = &filter_planes<S>;
  table.exponentiate = &exponentiate_rows<S>;
  table.bytes.look_up = &look_up<S>;
#endif
  return table;
}

}  // namespace tilefold::kernels
