// The loops that every 8-bit product and convolution shares. As with floats, they differ only in how rows of
// A reach the kernel. The depth is never cut, so each sum is finished in L1.
#pragma once

#include "core/parallel.hpp"
#include "gemm/integer/output.hpp"
#include "gemm/integer/panels.hpp"

namespace tilefold {

/// Up to this many products of 255 by 255 fit in 32 bits.
inline constexpr Index max_exact_depth = 33025;

class IntegerTask;

/// A product's packed weights, and the layout of each worker's scratch.
class IntegerDriver {
 public:
  IntegerDriver(const KernelTable& kernels, const IntegerShape& shape, DataType a_type);

  /// Whether the kernel can read a row of A where it lies, if its inputs are adjacent.
  [[nodiscard]] bool reads_in_place() const;
  /// How many of `m` rows to take at once, if each brings this many elements of A into the cache.
  [[nodiscard]] Index block_rows(Index m, Index fresh_inputs) const;
  /// Makes room for blocks of this many rows, and for a copy of this many elements of A.
  void reserve(Index rows, Index copied_elements);

  /// Shares the rows among the workers. `compute` has a task multiply its share.
  void run(Range rows, const IntegerTarget& target, const Workers& workers,
           FunctionRef<void(const IntegerTask&, Range share)> compute) const;

  [[nodiscard]] IntegerPanels& panels() { return panels_; }
  [[nodiscard]] const IntegerPanels& panels() const { return panels_; }
  [[nodiscard]] static std::string algorithm() { return "int8 direct"; }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  [[nodiscard]] double cycles(Index m) const;

 private:
  friend class IntegerTask;

  [[nodiscard]] const IntegerKernel& kernel() const { return panels_.kernel(); }
  [[nodiscard]] Index element_bytes() const { return kernel().a_type == DataType::int16 ? 2 : 1; }

  const KernelTable& kernels_;
  IntegerPanels panels_;
  DataType a_type_;

  // Places in each worker's scratch.
  Index starts_at_ = 0;
  Index sums_at_ = 0;
  Index row_sums_at_ = 0;
  Index offsets_at_ = 0;
  Index copy_at_ = 0;
  Index workspace_bytes_ = 0;
};

/// One worker's columns of one run. It borrows the driver and the target.
class IntegerTask {
 public:
  IntegerTask(const IntegerDriver& driver, const IntegerTarget& target, Range columns, std::byte* scratch);

  /// Copies rows of A to the scratch, in the type that the kernel takes. `to` counts elements of the copy.
  void copy(const std::uint8_t* from, Index row_stride, Index input_stride, Index rows, Index to) const;
  /// Writes this many of A's zero point to the copy.
  void pad(Index to, Index count) const;
  [[nodiscard]] const std::byte* copied() const { return at<std::byte>(driver_.copy_at_); }

  /// The caller writes here where each row of a block starts, in elements from `a`.
  [[nodiscard]] Index* offsets() const { return at<Index>(driver_.offsets_at_); }
  /// Computes a block of rows of one group. `segments` has each segment's distance from the start of a row.
  void multiply(const void* a, const Index* segments, Range rows, Index group) const;

 private:
  template <class T>
  [[nodiscard]] T* at(Index offset) const {
    return reinterpret_cast<T*>(scratch_ + offset);
  }

  const IntegerDriver& driver_;
  const IntegerKernel& kernel_;
  IntegerOutput output_;
  Range columns_;
  std::byte* scratch_;
  std::uint8_t flip_;  ///< turns signed bytes into unsigned ones, or back, by moving them 128 levels
  std::int32_t zero_;  ///< of A as the kernel sees it
};

}  // namespace tilefold
