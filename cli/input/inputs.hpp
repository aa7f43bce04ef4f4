// Matching `--shape` and `--input` to a model's inputs.
#pragma once

#include <optional>
#include <vector>

#include <tilefold/model.hpp>

#include "arguments.hpp"

namespace tilefold::cli {

/// The model's inputs, with the shapes of `--shape` in place of the declared ones.
std::vector<ValueInfo> shaped_inputs(const Model& model, const std::vector<NamedShape>& shapes);

/// One entry for each of `inputs`: its file's tensor, which fits it, or nothing if no file is given for it.
/// With `--sequence`, each tensor has a leading axis more.
std::vector<std::optional<Tensor>> read_inputs(const std::vector<ValueInfo>& inputs,
                                               const Arguments& arguments);

/// The same, where every input needs a file.
std::vector<Tensor> read_all_inputs(const std::vector<ValueInfo>& inputs, const Arguments& arguments);

/// "float32 ?x3x224x224".
std::string describe(const ValueInfo& value);

}  // namespace tilefold::cli
