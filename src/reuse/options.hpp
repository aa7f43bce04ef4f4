#pragma once

#include <optional>
#include <string>

#include <tilefold/options.hpp>

namespace tilefold {

/// Throws if this build leaves reuse out.
void require_reuse();

/// Throws if a setting is out of range.
void validate(const ReuseOptions& options);

/// For a plan's convolution of this number. Nothing where the layer is to make no approximation.
std::optional<float> tolerance_of(const ReuseOptions& options, std::size_t convolution);

/// For 8-bit convolutions, which `layer_tolerances` does not list.
float integer_tolerance(const ReuseOptions& options);

bool has_noise_gate(const ReuseOptions& options);

/// These throw an `Error` that names the file.
ReuseOptions read_reuse_file(const std::string& path);
void write_reuse_file(const std::string& path, const ReuseOptions& options);

}  // namespace tilefold
