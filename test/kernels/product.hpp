// The operands of a matrix product, in any layout, and its result in float64.
#pragma once

#include <algorithm>
#include <string>

#include "kernels/cases.hpp"

namespace tilefold::test {

/// A matrix that is stored by rows or by columns, which may be spread out, repeated or in reverse.
class RandomOperand {
 public:
  RandomOperand(Random& random, Index rows, Index columns, bool exact = true) : storage_(0, 0) {
    const bool transposed = random.chance();
    const Index step = random.pick({1, 1, 1, 2});
    const Index lines = transposed ? columns : rows;
    const Index length = std::max<Index>(0, ((transposed ? rows : columns) - 1) * step + 1);
    storage_ = exact ? random.exact(lines, length, random.gap()) : random.reals(lines, length, random.gap());
    view_ = {storage_.data(), storage_.stride(), step};
    const Index direction = lines > 0 ? random.pick({1, 1, 1, 1, 1, 1, 0, -1}) : 1;
    if (direction < 0) view_.data += (lines - 1) * view_.row_stride;
    view_.row_stride *= direction;
    if (transposed) std::swap(view_.row_stride, view_.column_stride);
  }

  [[nodiscard]] const MatrixView& view() const { return view_; }

 private:
  Matrix storage_;
  MatrixView view_;
};

struct RandomProduct {
  GemmShape shape;
  RandomOperand a;
  RandomOperand b;

  RandomProduct(Random& random, GemmShape size, bool exact = true)
      : shape(size), a(random, size.m, size.k, exact), b(random, size.k, size.n, exact) {}

  [[nodiscard]] double at(Index i, Index j) const {
    const MatrixView& left = a.view();
    const MatrixView& right = b.view();
    double sum = 0;
    for (Index p = 0; p < shape.k; ++p) {
      sum += double{left.data[i * left.row_stride + p * left.column_stride]} *
             right.data[p * right.row_stride + j * right.column_stride];
    }
    return sum;
  }

  [[nodiscard]] std::string name() const { return concat("m, n, k = ", Shape{shape.m, shape.n, shape.k}); }
};

}  // namespace tilefold::test
