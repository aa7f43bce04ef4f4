// From a picture to the tensor that a model takes.
#pragma once

#include <tilefold/model.hpp>

#include "arguments.hpp"
#include "input/picture.hpp"

namespace tilefold::cli {

Tensor picture_to_tensor(const Picture& picture, const ValueInfo& input, const PictureOptions& options);

}  // namespace tilefold::cli
