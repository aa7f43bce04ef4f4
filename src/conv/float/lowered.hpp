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
  [[nodiscard]] bool heeds_rows() const final { return !problem_.gated; }

 protected:
  /// One worker's share of one group.
  struct Part {
    const ConvArgs* args;
    Product product;
    const float* input;  ///< the group's first channel
    const float* gate;
    Range pixels;
    Range columns;
    float* scratch;
    /// Lasts from one run of wanted pixels to the next, for an algorithm to note what its scratch holds.
    Range& rows_in_scratch;
  };

  virtual void compute(Part& part) const = 0;
  /// What it costs to bring one row to the kernel.
  [[nodiscard]] virtual double feed_cycles() const = 0;

  ConvProblem problem_;
  Panels panels_;

 private:
  PackedWeights packed_;
};

}  // namespace tilefold
