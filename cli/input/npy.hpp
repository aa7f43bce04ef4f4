// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include <tilefold/tensor.hpp>

namespace tilefold::cli {

bool is_npy(std::string_view content);
Tensor decode_npy(std::string_view content);
/// NumPy has no bfloat16, so that is widened to float32.
std::string encode_npy(const Tensor& tensor);

}  // namespace tilefold::cli
