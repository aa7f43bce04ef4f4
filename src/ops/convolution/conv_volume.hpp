// What the operators of a `VolumeProblem` share.
#pragma once

#include "conv/volume/volume.hpp"
#include "ops/engines/sliding.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {

Shape read_kernel(OpContext& op);
/// Checks the channels, and sets the output.
VolumeProblem read_problem(OpContext& op, const std::vector<AxisFootprint>& axes, bool transposed);
/// Also defers the node if its weights are not constant. A float64 node reads both as it runs, and gets
/// nothing.
std::vector<double> read_bias(const OpContext& op, std::size_t index, Index channels);
std::shared_ptr<const Convolution> prepared(const OpContext& op, std::unique_ptr<Convolution> convolution);
/// `pixels` is how often each weight is used. `complete` adds to the arguments of each run.
Kernel convolve(OpContext& op, const std::shared_ptr<const Convolution>& convolution,
                const std::vector<double>& bias, Index pixels,
                const SharedFunction<void(const RunContext&, ConvArgs&)>& complete = {});

/// Conv or ConvTranspose, and DeformConv, where every input is float64.
Kernel convolve_doubles(OpContext& op, const VolumeProblem& problem, bool transposed);
Kernel deform_doubles(OpContext& op, const VolumeProblem& problem, Index offset_groups);

}  // namespace tilefold::ops
