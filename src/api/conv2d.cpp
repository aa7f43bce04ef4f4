#include <algorithm>
#include <functional>
#include <vector>

#include <tilefold/kernels.hpp>

#include "api/guarded.hpp"
#include "conv/planner.hpp"
#include "core/build.hpp"
#include "core/error.hpp"
#include "reuse/cluster/cluster_layer.hpp"
#include "reuse/options.hpp"

namespace tilefold {
namespace {

void check_size(std::string_view name, std::span<const float> values, Index expected) {
  require(std::ssize(values) == expected, "the convolution's ", name, " should have ", expected,
          " values, not ", values.size());
}

bool overlap(std::span<const float> a, std::span<const float> b) {
  constexpr std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

std::unique_ptr<const ClusterPlan> plan_clusters(const ConvProblem& problem, const Convolution& exact,
                                                 const ConvParameters& parameters, const Options& options) {
  const ReuseOptions& reuse = options.reuse;
  if (reuse.mode == ReuseMode::off) return nullptr;
  require_reuse();
  validate(reuse);
  require(reuse.mode == ReuseMode::cluster, "the frame cache needs a session, as it must own the output");
  const std::optional<float> tolerance = tolerance_of(reuse, 0);
  if (!has_reuse || !tolerance) return nullptr;
  return ClusterPlan::create(*select_backend(options).kernels, problem, exact,
                             {.data = parameters.weights.data()}, parameters.has_residual, reuse, *tolerance,
                             reuse.memory_limit);
}

}  // namespace

struct Conv2d::Impl {
  ConvShape shape;
  std::unique_ptr<const Convolution> convolution;
  std::vector<float> bias;
  std::vector<float> slopes;
  Activation activation;
  Workers workers;
  std::unique_ptr<const ClusterPlan> cluster_plan;
  std::unique_ptr<ClusterLayer> clusters;
};

Conv2d::Conv2d(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Conv2d::Conv2d(Conv2d&&) noexcept = default;
Conv2d& Conv2d::operator=(Conv2d&&) noexcept = default;
Conv2d::~Conv2d() = default;

Result<Conv2d> Conv2d::create(const ConvShape& shape, const ConvParameters& parameters,
                              const Options& options) {
  return guarded([&] {
    validate(shape);
    check_size("weights", parameters.weights, shape.weight_count());
    if (!parameters.bias.empty()) check_size("bias", parameters.bias, shape.out_channels);

    auto impl = std::make_unique<Impl>();
    impl->shape = shape;
    impl->bias.assign(parameters.bias.begin(), parameters.bias.end());
    impl->activation = parameters.activation;
    if (const Activation& given = parameters.activation; given.kind == Activation::Kind::prelu) {
      require(given.slopes != nullptr, "a prelu activation needs slopes");
      impl->slopes.assign(given.slopes, given.slopes + shape.out_channels);
      impl->activation.slopes = impl->slopes.data();
    }
    const ImageStrides input =
        parameters.planar_input ? planar_strides(shape) : channels_last_strides(shape, shape.in_channels);
    impl->convolution = ConvPlanner(options).prepare({shape, input}, {.data = parameters.weights.data()});
    std::size_t scratch_bytes = impl->convolution->workspace_bytes();
    impl->cluster_plan = plan_clusters({shape, input}, *impl->convolution, parameters, options);
    if (has_reuse && impl->cluster_plan) {
      impl->clusters = std::make_unique<ClusterLayer>(*impl->cluster_plan);
      scratch_bytes = std::max(scratch_bytes, impl->cluster_plan->workspace_bytes());
    }
    impl->workers = Workers(Threads(options), scratch_bytes);
    return Conv2d(std::move(impl));
  });
}

Result<> Conv2d::run(std::span<const float> input, std::span<float> output, std::span<const float> residual) {
  return guarded([&] {
    const ConvShape& shape = impl_->shape;
    check_size("input", input, shape.batch * shape.height * shape.width * shape.in_channels);
    check_size("output", output, shape.out_pixels() * shape.out_channels);
    if (!residual.empty()) check_size("residual", residual, std::ssize(output));
    require(!overlap(output, input) && !overlap(output, residual),
            "the convolution's output overlaps its input or residual");
    const ConvArgs args{.input = input.data(),
                        .output = output.data(),
                        .output_stride = shape.out_channels,
                        .epilogue = {.bias = impl_->bias.empty() ? nullptr : impl_->bias.data(),
                                     .residual = residual.empty() ? nullptr : residual.data(),
                                     .residual_stride = shape.out_channels,
                                     .activation = impl_->activation}};
    const bool clustered =
        has_reuse && impl_->clusters && (residual.empty() || !impl_->cluster_plan->in_place());
    clustered ? impl_->clusters->run(args, impl_->workers) : impl_->convolution->run(args, impl_->workers);
  });
}

std::string Conv2d::algorithm() const { return impl_->convolution->algorithm(); }
std::size_t Conv2d::packed_bytes() const { return impl_->convolution->packed_bytes(); }
std::size_t Conv2d::workspace_bytes() const { return impl_->convolution->workspace_bytes(); }

void Conv2d::reset_reuse() {
  if (has_reuse && impl_->clusters) impl_->clusters->reset();
}

LayerReuse Conv2d::reuse_statistics() const {
  return has_reuse && impl_->clusters ? impl_->clusters->statistics() : LayerReuse{};
}

}  // namespace tilefold
