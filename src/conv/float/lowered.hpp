#pragma once

#include "conv/convolution.hpp"
#include "gemm/driver.hpp"

namespace tilefold {

/// Writes the weights of some output channels as rows of [y][x][input channel], the order in which they are
/// summed.
void reorder_filters(const KernelTable& kernels, const ConvShape& shape, const float* weights, Range channels,
                     float* to);

/// A convolution as one matrix product per group: rows are output pixels, columns are output channels, and
/// depth runs over (y, x, input channel). Subclasses say how the rows reach the kernel.
class LoweredConvolution : public Convolution {
 public:
  LoweredConvolution(const KernelTable& kernels, const ConvProblem& problem);

  void prepare(const Weights& weights) override;
  void run(const ConvArgs& args, const Workers& workers) const final;
  [[nodiscard]] std::string form() const final;
  [[nodiscard]] std::size_t packed_bytes() const override;
  [[nodiscard]] double cycles() const final;

  /// Of a table of offsets on each worker's stack, which spares direct convolution any workspace.
  static constexpr Index table_size = 8192;

 protected:
  /// One worker's share of one group.
  struct Part {
    const ConvArgs* args;
    Product product;
    Index first_input;  ///< the element at which the group's channels start
    Range pixels;
    Range columns;
    float* scratch;
    std::int32_t* table;  ///< room for `table_size` offsets
    /// Lasts from one part of a run to the next, for an algorithm to note what those two hold.
    Range& in_scratch;

    [[nodiscard]] const float* input_at(Index element) const { return args->input_at(first_input + element); }
  };

  virtual void compute(Part& part) const = 0;
  /// The most pixels that a part may have.
  [[nodiscard]] virtual Index most_pixels() const { return max_size; }
  /// What it costs to bring one row to the kernel.
  [[nodiscard]] virtual double feed_cycles() const = 0;
  /// The share of the products that the kernel does not skip.
  [[nodiscard]] virtual double computed_share() const { return 1; }

  ConvProblem problem_;
  Panels panels_;

 private:
  PackedWeights packed_;
};

}  // namespace tilefold
