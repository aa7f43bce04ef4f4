// Transposed convolution, a piece of an output row at a time. For each tap, one input row times that tap's
// weights is added to every `stride`th sum, so no zeros are inserted and nothing is scattered afterwards.
// Neighbouring taps that never meet in one output go through the kernel together.
#include <vector>

#include "conv/volume/volume.hpp"
#include "core/error.hpp"
#include "core/ranges.hpp"
#include "gemm/copy.hpp"
#include "gemm/driver.hpp"
#include "gemm/long_sums.hpp"

namespace tilefold {
namespace {

Index taps_at_once(const Window& window) {
  Index taps = window.dilation == 1 ? std::min(window.size, window.stride) : 1;
  while (window.size % taps != 0) --taps;
  return taps;
}

/// The input that this tap adds to this output; negative if there is none.
Index source_of(const AxisFootprint& axis, Index output, Index tap) {
  const Index distance = output + axis.window.pad_begin - tap * axis.window.dilation;
  const bool reaches = distance % axis.window.stride == 0 && distance / axis.window.stride < axis.inputs;
  return reaches ? distance / axis.window.stride : -1;
}

/// Whether each output meets exactly one tap, as where a layer only enlarges.
bool tiles_output(const AxisFootprint& axis) {
  const Window& window = axis.window;
  return window.size == window.stride && window.dilation == 1 && window.pad_begin == 0 &&
         axis.outputs == axis.inputs * window.stride;
}

class Transposed final : public Convolution {
 public:
  Transposed(const KernelTable& kernels, const VolumeProblem& problem)
      : kernels_(kernels),
        problem_(problem),
        depthwise_(problem.groups > 1 && problem.group_inputs() == 1 && problem.group_outputs() == 1),
        groups_(depthwise_ ? 1 : problem.groups),
        channels_(problem.out_channels / groups_),
        bundle_(depthwise_ ? 1 : taps_at_once(problem.axes[2].window)),
        piece_(even_block(problem.axes[2].outputs, std::max<Index>(4096 / channels_, 96))),
        panels_(kernels, problem.group_inputs(), bundle_ * channels_) {}

  void prepare(const Weights& weights) override {
    const std::string form = concat("transposed ", problem_.groups, " groups ", problem_.taps(), " taps by ",
                                    bundle_, " ", panels_.form());
    packed_ = weights.packed(form, packed_bytes(), [&](const Buffer& packed) {
      for (Index group = 0; group < groups_; ++group) {
        for (Index tap = 0; tap < problem_.taps(); tap += bundle_) {
          pack_bundle(weights, group, tap, packed.data<float>() + weights_at(group, tap));
        }
      }
    });
  }

  void run(const ConvArgs& args, const Workers& workers) const override {
    const Index channels = problem_.out_channels;
    const bool dense = args.output_stride == channels &&
                       (args.epilogue.residual == nullptr || args.epilogue.residual_stride == channels);
    if (dense && groups_ == 1 && !depthwise_ && std::ranges::all_of(problem_.axes, tiles_output))
      return run_tiled(args, workers);
    const Index width = problem_.axes[2].outputs;
    const Index per_row = ceil_div(width, piece_);
    const Index pieces = problem_.batch * problem_.out_pixels() / width * per_row;
    workers.parallel_for(pieces, cycles() / static_cast<double>(pieces), [&](Range share, int worker) {
      for (Index index = share.begin; index < share.end; ++index) {
        const Index begin = index % per_row * piece_;
        for (Index group = 0; group < groups_; ++group) {
          Piece piece{index / per_row,
                      {begin, std::min(begin + piece_, width)},
                      group,
                      workers.scratch(worker) + (bundle_ - 1) * channels_,
                      workers.scratch(worker) + 2 * (piece_ + bundle_) * channels_};
          accumulate(args.input_at(0), piece);
          finish(args, piece);
        }
      }
    });
  }

  [[nodiscard]] std::string algorithm() const override { return "transposed"; }
  [[nodiscard]] bool takes_bands() const override { return false; }
  [[nodiscard]] std::size_t packed_bytes() const override {
    return checked_product({groups_, problem_.taps() / bundle_, panels_.size()}) * sizeof(float);
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return checked_product({problem_.taps() > longest_run ? 3 : 2, piece_ + bundle_, channels_}) *
           sizeof(float);
  }
  [[nodiscard]] double cycles() const override {
    const Index products = groups_ * problem_.taps() / bundle_;
    return static_cast<double>(products) * panels_.cycles(problem_.batch * problem_.in_pixels());
  }

 private:
  struct Piece {
    Index row;  ///< counted through all images
    Range x;
    Index group;
    /// [x][channel], with a margin on each side for the taps of a bundle that fall outside.
    float* sums;
    /// [x][channel]. After each `longest_run` terms, the sums are carried here.
    float* totals;
    Index terms = 0;
  };

  static constexpr Index longest_run = 256;

  [[nodiscard]] Index weights_at(Index group, Index tap) const {
    return (group * problem_.taps() + tap) / bundle_ * panels_.size();
  }

  void pack_bundle(const Weights& weights, Index group, Index first_tap, float* to) const {
    const Index inputs = panels_.k();
    std::vector<float> matrix(static_cast<std::size_t>(inputs * panels_.n()));
    auto next = matrix.begin();
    for (Index input = group * inputs; input < (group + 1) * inputs; ++input) {
      for (Index tap = first_tap; tap < first_tap + bundle_; ++tap) {
        for (Index channel = 0; channel < channels_; ++channel) {
          const float scale = weights.scale.empty() ? 1 : weights.scale[group * channels_ + channel];
          *next++ =
              float_at(weights.elements() + (input * channels_ + channel) * problem_.taps() + tap) * scale;
        }
      }
    }
    if (depthwise_) {
      copy_to(matrix, to);
    } else {
      panels_.pack({matrix.data(), panels_.n(), 1}, {0, panels_.n()}, {}, reinterpret_cast<std::byte*>(to));
    }
  }

  /// With nothing to add up, each row of the output is one product, whose rows are bundles of pixels.
  void run_tiled(const ConvArgs& args, const Workers& workers) const {
    const AxisFootprint& z = problem_.axes[0];
    const AxisFootprint& y = problem_.axes[1];
    const AxisFootprint& x = problem_.axes[2];
    const Index rows = problem_.batch * z.outputs * y.outputs;
    workers.parallel_for(rows, cycles() / static_cast<double>(rows), [&](Range share, int worker) {
      float* spare = workers.scratch(worker);
      const auto repeated = [&](const float* values) -> const float* {
        if (values == nullptr) return nullptr;
        for (Index tap = 0; tap < bundle_; ++tap) spare = std::copy_n(values, channels_, spare);
        return spare - panels_.n();
      };
      Epilogue epilogue = args.epilogue;
      epilogue.bias = repeated(epilogue.bias);
      if (epilogue.activation.kind == Activation::Kind::prelu)
        epilogue.activation.slopes = repeated(epilogue.activation.slopes);
      epilogue.residual_stride = panels_.n();
      for (Index row = share.begin; row < share.end; ++row) {
        const Index plane = row / y.outputs;
        const Index tap = (plane % z.window.size * y.window.size + row % y.window.size) * bundle_;
        const Index source = plane / z.window.size * y.inputs + row % y.outputs / y.window.size;
        multiply_pixels({args.input_at(source * x.inputs * problem_.pixel_stride), problem_.pixel_stride},
                        packed_->data<float>() + weights_at(0, tap),
                        {args.output_at(row * x.outputs), panels_.n(), x.inputs, panels_.n()},
                        shifted(epilogue, row * x.inputs, 0));
      }
    });
  }

  void accumulate(const float* input, Piece& piece) const {
    const auto& [z, y, x] = problem_.axes;
    const Index margin = (bundle_ - 1) * channels_;
    std::fill_n(piece.sums - margin, piece.x.size() * channels_ + 2 * margin, 0.0F);
    for (Index tap_z = 0; tap_z < z.window.size; ++tap_z) {
      const Index from_z = source_of(z, piece.row / y.outputs % z.outputs, tap_z);
      for (Index tap_y = 0; from_z >= 0 && tap_y < y.window.size; ++tap_y) {
        const Index from_y = source_of(y, piece.row % y.outputs, tap_y);
        if (from_y < 0) continue;
        const Index row = (piece.row / y.outputs / z.outputs * z.inputs + from_z) * y.inputs + from_y;
        add_row(input + row * x.inputs * problem_.pixel_stride + piece.group * panels_.k(),
                (tap_z * y.window.size + tap_y) * x.window.size, piece);
      }
    }
    if (piece.terms <= longest_run) return;
    for (Index i = 0; i < piece.x.size() * channels_; ++i) piece.sums[i] += piece.totals[i];
  }

  void count_term(Piece& piece) const {
    const Index earlier = piece.terms++;
    if (earlier == 0 || earlier % longest_run != 0) return;
    const Index count = piece.x.size() * channels_;
    if (earlier == longest_run) std::fill_n(piece.totals, count, 0.0F);
    for (Index i = 0; i < count; ++i) carry(piece.totals[i], piece.sums[i]);
  }

  void add_row(const float* row, Index first_tap, Piece& piece) const {
    const AxisFootprint& x = problem_.axes[2];
    for (Index tap = 0; tap < x.window.size; tap += bundle_) {
      // Input i lands at i * stride - shift, counted from the start of the piece.
      const Index shift = piece.x.begin + x.window.pad_begin - tap * x.window.dilation;
      const auto first_reaching = [&](Index position) {
        return std::min(ceil_div(std::max<Index>(position + shift, 0), x.window.stride), x.inputs);
      };
      const Range inputs{first_reaching(1 - bundle_), first_reaching(piece.x.size())};
      if (inputs.size() <= 0) continue;
      count_term(piece);
      add_products({row + inputs.begin * problem_.pixel_stride, problem_.pixel_stride},
                   packed_->data<float>() + weights_at(piece.group, first_tap + tap),
                   {piece.sums + (inputs.begin * x.window.stride - shift) * channels_,
                    std::min(x.window.stride, piece_ + bundle_) * channels_, inputs.size(), panels_.n()},
                   piece.sums + piece_ * channels_);
    }
  }

  void add_products(MatrixView pixels, const float* weights, const Block& sums, float* spare) const {
    if (depthwise_) {
      const Block products{spare, sums.columns, sums.rows, sums.columns};
      kernels_.binary(BinaryOp::multiply, pixels, {weights, 0, 1}, products);
      kernels_.binary(BinaryOp::add, view_of(sums), view_of(products), sums);
      return;
    }
    multiply_pixels(pixels, weights, sums, {.residual = sums.data, .residual_stride = sums.row_stride});
  }

  void multiply_pixels(MatrixView pixels, const float* weights, const Block& to,
                       const Epilogue& epilogue) const {
    const Product product{.panels = &panels_,
                          .packed_b = weights,
                          .c = to.data,
                          .c_stride = to.row_stride,
                          .epilogue = epilogue};
    multiply(product, {0, to.rows}, {0, to.columns}, [&](Range rows, Range depth, GemmBlock& block) {
      block.a = submatrix(pixels, rows.begin, depth.begin).data;
      block.a_stride = pixels.row_stride;
    });
  }

  void finish(const ConvArgs& args, const Piece& piece) const {
    const Index pixel = piece.row * problem_.axes[2].outputs + piece.x.begin;
    const Index channel = piece.group * channels_;
    apply_epilogue(kernels_, args.epilogue_at(pixel, channel), {piece.sums, channels_},
                   {args.output_at(pixel, channel), args.output_stride, piece.x.size(), channels_});
  }

  const KernelTable& kernels_;
  VolumeProblem problem_;
  /// If so, all channels count as one group, whose weights are a plain row for each tap.
  bool depthwise_;
  Index groups_;
  Index channels_;  ///< outputs of one group
  Index bundle_;    ///< taps that are multiplied at once
  Index piece_;     ///< outputs that are summed at once
  Panels panels_;
  PackedWeights packed_;
};

}  // namespace

std::unique_ptr<Convolution> make_transposed(const KernelTable& kernels, const VolumeProblem& problem) {
  return std::make_unique<Transposed>(kernels, problem);
}

}  // namespace tilefold
