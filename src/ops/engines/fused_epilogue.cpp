#include "ops/engines/fused_epilogue.hpp"

namespace tilefold {

FusedEpilogue::FusedEpilogue(const Fusion& fusion, const std::vector<double>& bias, Index residual_stride)
    : bias_(fusion.shift),
      residual_input_(fusion.residual_input),
      residual_stride_(residual_stride),
      activation_(fusion.activation),
      slopes_(fusion.slopes) {
  if (bias_.empty()) bias_.resize(bias.size());
  for (std::size_t channel = 0; channel < bias.size(); ++channel) {
    bias_[channel] += static_cast<float>(bias[channel] * (fusion.scale.empty() ? 1 : fusion.scale[channel]));
  }
}

Epilogue FusedEpilogue::bind(const RunContext& run, Index first) const {
  Epilogue epilogue{
      .bias = bias_.empty() ? nullptr : bias_.data(),
      .residual = residual_input_ ? run.input_at(*residual_input_, first * residual_stride_) : nullptr,
      .residual_stride = residual_stride_,
      .activation = activation_};
  epilogue.activation.slopes = slopes_.data();
  return epilogue;
}

}  // namespace tilefold
