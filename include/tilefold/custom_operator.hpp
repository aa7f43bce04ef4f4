// Operators that the application implements. See `LoadOptions::operators`.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include <tilefold/result.hpp>
#include <tilefold/tensor.hpp>

namespace tilefold {

/// A dense, row-major array that is lent for one call. An omitted input has the type `undefined`.
template <class Byte>
struct Operand {
  DataType type = DataType::undefined;
  std::span<const Index> shape;
  std::span<Byte> bytes;

  /// The elements; empty unless T is the operand's type.
  template <class T>
  [[nodiscard]] auto values() const {
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    return std::span(reinterpret_cast<Element*>(bytes.data()),
                     data_type_of<T> == type ? bytes.size() / sizeof(T) : 0);
  }
};

/// One node of a model, as its operator sees it.
struct OperatorCall {
  /// Integers are int64 and floats are float32, each a scalar or a list. A string is a list of uint8, and in
  /// a list of strings each ends in a zero byte.
  const std::map<std::string, Tensor, std::less<>>& attributes;
  std::span<const Operand<const std::byte>> inputs;
  std::span<const Operand<std::byte>> outputs;
};

struct TensorType {
  DataType type = DataType::undefined;
  Shape shape;
};

/// Both functions run on the thread that plans or runs, and so on several threads if several sessions do.
struct CustomOperator {
  std::string domain;  ///< empty for ONNX's own
  std::string name;
  /// Gives the type and shape of each output, and may be called more than once for a plan. The call's
  /// outputs are blank. Its inputs have bytes only where those are already known, as a weight's are.
  std::function<Result<std::vector<TensorType>>(const OperatorCall&)> shapes;
  /// Writes every element of each output. It is called in every run, even if its inputs never change.
  std::function<Result<>(const OperatorCall&)> run;
};

}  // namespace tilefold
