// Matching `--shape` and `--input` to a model's inputs.
#pragma once

#include <optional>
#include <vector>

#include <tilefold/model.hpp>

#include "arguments.hpp"
#include "error.hpp"
#include "input/stream.hpp"
#include "output/text.hpp"

namespace tilefold::cli {

/// The model's inputs, with the shapes of `--shape` in place of the declared ones.
std::vector<ValueInfo> shaped_inputs(const Model& model, const std::vector<NamedShape>& shapes);

/// One entry for each of `inputs`: its file's tensor, which fits it, or nothing if no file is given for it.
std::vector<std::optional<Tensor>> read_inputs(const std::vector<ValueInfo>& inputs,
                                               const Arguments& arguments);

/// The same, where every input needs a file.
std::vector<Tensor> read_all_inputs(const std::vector<ValueInfo>& inputs, const Arguments& arguments);
/// Only the paths of those files.
std::vector<std::string> all_input_paths(const std::vector<ValueInfo>& inputs, const Arguments& arguments);

/// An array as it is, or a picture as `input` takes it; with `--sequence`, as one step.
Tensor decode_input(const std::string& path, Stream& stream, const ValueInfo& input,
                    const Arguments& arguments);
/// In a `sequence`, the tensor has one more leading axis.
bool fits_input(const Tensor& tensor, const ValueInfo& input, bool sequence);
/// Converts it to the input's type, or throws if it does not fit.
Tensor fit_to_input(const Tensor& tensor, const ValueInfo& input, bool sequence);

/// Calls `action`, and puts the path in any error.
template <class Action>
auto naming_path(const std::string& path, const Action& action) {
  try {
    return action();
  } catch (const std::runtime_error& error) {
    fail("cannot use " + (path == "-" ? "standard input" : quote(path)) + ": " + error.what());
  }
}

/// "float32 ?x3x224x224".
std::string describe(const ValueInfo& value);

}  // namespace tilefold::cli
