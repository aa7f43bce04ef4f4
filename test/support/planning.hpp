// A model as the library holds it, for tests that count its packed weights.
#pragma once

#include "onnx/reader.hpp"
#include "runtime/execution.hpp"
#include "support/builder.hpp"

namespace tilefold::test {

inline std::shared_ptr<const LoadedModel> load_inside(const Builder& net) {
  const TemporaryFile file(net.file());
  return std::make_shared<const LoadedModel>(file.path(), read_onnx_model(file.path()));
}

}  // namespace tilefold::test
