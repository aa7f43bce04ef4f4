#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <tilefold/tensor.hpp>

#include "core/platform.hpp"
#include "onnx/narrow_types.hpp"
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
  TensorReader(std::string path, FileContents file) : path_(std::move(path)), file_(std::move(file)) {}

  /// Borrows bytes to stand in for a file of external data.
  void supply(std::string_view location, std::span<const std::byte> bytes) {
    external_files_[location] = {bytes, {}};
  }

  NamedTensor read(Message message, bool allows_narrow = false);

 private:
  struct Fields;
  NamedTensor assemble_narrow(Fields& fields, const NarrowType& type);
  Tensor assemble(Fields& fields);
  FileContents external_bytes(const Fields& fields, std::size_t size);
  const FileContents& external_file(std::string_view location);

  std::string path_;
  FileContents file_;
  std::map<std::string_view, FileContents> external_files_;
};

}  // namespace tilefold
