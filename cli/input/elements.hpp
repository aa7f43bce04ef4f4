// Tensors of any type, through doubles.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <tilefold/tensor.hpp>

namespace tilefold::cli {

bool is_floating(DataType type);
std::size_t element_count(const Tensor& tensor);
/// Floats or bytes with 3 or 4 axes, which is where a camera's noise comes in.
bool may_be_picture(const Tensor& tensor);
/// "float32 1x3x224x224".
std::string describe(DataType type, const Shape& shape);

Tensor own_bytes(DataType type, Shape shape, std::vector<std::byte> bytes);

std::vector<double> to_doubles(const Tensor& tensor);
/// Rounds to the nearest value of the type. Integers saturate.
Tensor from_doubles(DataType type, Shape shape, std::span<const double> values);
Tensor convert(const Tensor& tensor, DataType type);

}  // namespace tilefold::cli
