// The format of a packed file, which docs/embedding.md describes under "File format".
#pragma once

#include <string>
#include <vector>

#include "gemm/weights.hpp"
#include "onnx/source.hpp"
#include "runtime/packed/packing.hpp"

namespace tilefold {

/// What a packed file holds beside its ONNX model.
struct PackedContents {
  Packing packing;
  std::vector<StoredForm> forms{};
};

bool is_packed_file(const FileContents& file);

/// Narrows the source to the ONNX model within it, and gives it that model's external data. The forms refer
/// to the file. Throws an `Error` that names it.
PackedContents read_packed_file(OnnxSource& source);

/// Writes the file whole or not at all.
void write_packed_file(const std::string& path, const OnnxSource& source, const PackedContents& contents);

}  // namespace tilefold
