#include "arrays.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "calls.hpp"

namespace tilefold::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr std::array<std::pair<DataType, Code>, 12> numpy_types{{
    {DataType::float32, Code::Float},
    {DataType::float16, Code::Float},
    {DataType::float64, Code::Float},
    {DataType::int64, Code::Int},
    {DataType::int32, Code::Int},
    {DataType::int16, Code::Int},
    {DataType::int8, Code::Int},
    {DataType::uint8, Code::UInt},
    {DataType::uint16, Code::UInt},
    {DataType::uint32, Code::UInt},
    {DataType::uint64, Code::UInt},
    {DataType::boolean, Code::Bool},
}};

DataType type_of(nb::dlpack::dtype dtype) {
  for (const auto& [type, code] : numpy_types) {
    if (dtype.code == static_cast<std::uint8_t>(code) && dtype.bits == 8 * size_of(type)) return type;
  }
  return DataType::undefined;
}

/// To the nearest, and to even on a tie.
std::uint16_t to_bfloat16(float value) {
  constexpr std::uint16_t not_a_number = 0x7FC0;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? not_a_number
                           : static_cast<std::uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/// What every new array needs of NumPy, looked up once and never released.
struct Numpy {
  Numpy() {
    const nb::object module = nb::module_::import_("numpy");
    empty = nb::object(module.attr("empty")).release();
    for (const auto& [type, code] : numpy_types)
      dtypes.at(static_cast<std::size_t>(type)) = module.attr("dtype")(std::string(name_of(type))).release();
  }

  nb::handle empty;
  std::array<nb::handle, static_cast<std::size_t>(DataType::bfloat16)> dtypes;
};

}  // namespace

Tensor tensor_of(const DenseArray& array, DataType wanted) {
  Tensor tensor(type_of(array.dtype()), Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                {static_cast<const std::byte*>(array.data()), array.nbytes()});
  if (wanted != DataType::bfloat16 || tensor.type() != DataType::float32) return tensor;
  const auto rounded = std::make_shared<std::vector<std::uint16_t>>(array.size());
  std::ranges::transform(tensor.values<float>(), rounded->begin(), to_bfloat16);
  return {wanted, tensor.shape(), std::as_bytes(std::span(*rounded)), rounded};
}

NewArray::NewArray(DataType type, const Shape& shape) {
  // The GIL guards it. Python may hand that over within the constructor, so a static's own lock could
  // deadlock.
  static const Numpy* numpy = nullptr;
  if (numpy == nullptr) numpy = new Numpy;
  array = numpy->empty(shape, numpy->dtypes.at(static_cast<std::size_t>(type)));
  const auto view = nb::cast<WritableArray>(array, false);
  bytes = {static_cast<std::byte*>(view.data()), view.nbytes()};
}

nb::object copy_of(const Tensor& tensor) {
  const bool widens = tensor.type() == DataType::bfloat16;
  const NewArray copy(widens ? DataType::float32 : tensor.type(), tensor.shape());
  if (widens) {
    const std::span halves(reinterpret_cast<const std::uint16_t*>(tensor.bytes().data()),
                           tensor.bytes().size() / 2);
    std::ranges::transform(halves, reinterpret_cast<std::uint32_t*>(copy.bytes.data()),
                           [](std::uint32_t half) { return half << 16; });
  } else {
    std::copy_n(tensor.bytes().data(), tensor.bytes().size(), copy.bytes.data());
  }
  return copy.array;
}

DataType type_named(const std::string& name) {
  for (const auto& [type, code] : numpy_types) {
    if (name_of(type) == name) return type;
  }
  fail("no tensor of NumPy's and Tilefold's has the type " + name);
}

}  // namespace tilefold::python
