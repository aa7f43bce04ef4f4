// The folds that keep one number for each line: sums, products and extremes, of elements or of their sizes.
#pragma once

#include "ops/engines/combine.hpp"
#include "ops/engines/reducer.hpp"

namespace tilefold {

/// Changes each element of a row of a wide type into its term.
using Terms = void (*)(DataType type, void* row, Index count);
void magnitudes(DataType type, void* row, Index count);
void squares(DataType type, void* row, Index count);

/// Folds each line of a sheet, on the kernel table. Returns false if floats lack the range for that.
using SheetFold = bool (*)(const KernelTable&, const Sheet&, float* results);
bool sum_lines(const KernelTable& kernels, const Sheet& sheet, float* results);
bool sum_squares_in_lines(const KernelTable& kernels, const Sheet& sheet, float* results);
bool largest_in_lines(const KernelTable& kernels, const Sheet& sheet, float* results);
bool smallest_in_lines(const KernelTable& kernels, const Sheet& sheet, float* results);

class PlainFold final : public Fold {
 public:
  /// Its totals have the type `wide`, as does `combine`. Float32 takes `vectors` if there are any.
  PlainFold(DataType wide, Combiner combine, Terms terms, SheetFold vectors = nullptr)
      : wide_(wide), combine_(combine), terms_(terms), vectors_(vectors) {}

  void measure(const Part& part, const Totals& totals) const override;
  void merge(const Totals& totals, const Totals& later) const override;

 private:
  DataType wide_;
  Combiner combine_;
  Terms terms_;
  SheetFold vectors_;
};

}  // namespace tilefold
