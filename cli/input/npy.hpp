// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include <tilefold/tensor.hpp>

namespace tilefold::cli {

bool is_npy(std::string_view content);
Tensor decode_npy(std::string_view content);
/// NumPy has no bfloat16, so that is widened to float32. Any other tensor is returned as it is.
Tensor in_numpy_type(const Tensor& tensor);
/// What comes before the bytes of such a tensor in its file.
std::string npy_header(const Tensor& tensor);

}  // namespace tilefold::cli
