#pragma once

#include <optional>
#include <string_view>

#include <tilefold/tensor.hpp>

#include "onnx/narrow_types.hpp"
#include "onnx/source.hpp"
#include "onnx/wire.hpp"

namespace tilefold {

/// Throws for a type that the library lacks.
DataType read_data_type(std::int64_t code);
/// Throws for a size past the limit.
Index read_size(std::int64_t size);

struct NamedTensor {
  std::string_view name;
  Tensor tensor;
  /// If set, `tensor` is a row of bytes that hold the elements' codes.
  std::optional<NarrowForm> narrow{};
};

/// Reads the TensorProtos of one file.
class TensorReader {
 public:
  /// Borrows the source.
  explicit TensorReader(OnnxSource& source) : source_(source) {}

  /// A tensor that is left unaligned must go through `align_constants`.
  NamedTensor read(Message message, bool allows_narrow = false, bool leaves_unaligned = false);

 private:
  struct Fields;
  NamedTensor assemble_narrow(Fields& fields, const NarrowType& type);
  Tensor assemble(Fields& fields);
  FileContents external_bytes(const Fields& fields, std::size_t size);
  OnnxSource::External& external_file(std::string_view location);

  OnnxSource& source_;
};

}  // namespace tilefold
