#pragma once

#include <optional>
#include <vector>

#include "input/picture.hpp"

namespace tilefold::cli {

/// Returns height x width x channels values. Without `crop` the whole picture is stretched to fit. With it,
/// the picture keeps its proportions, and that share of its tighter side is taken from the middle.
///
/// The filter is a triangle that widens when shrinking. Networks are trained on Pillow's pictures, so this
/// follows its bilinear mode, and torchvision's rounding of the crop.
std::vector<double> resize(const Picture& picture, Index height, Index width, std::optional<double> crop);

}  // namespace tilefold::cli
