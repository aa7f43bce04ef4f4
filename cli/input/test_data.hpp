// ONNX's test-data folders: test_data_set_N/{input,output}_N.pb.
#pragma once

#include <string>
#include <vector>

#include <tilefold/model.hpp>

namespace tilefold::cli {

/// In the order of their numbers.
std::vector<std::string> list_test_sets(const std::string& folder);

/// Files beyond the model's inputs override stored values: those that they name, or else the first.
std::vector<std::string> overridden_by(const std::string& set, const Model& model);

/// One tensor for each value: by name if the files name them all, and otherwise in order. `kind` is "input"
/// or "output".
std::vector<Tensor> read_test_tensors(const std::string& set, const std::string& kind,
                                      const std::vector<ValueInfo>& values);

}  // namespace tilefold::cli
