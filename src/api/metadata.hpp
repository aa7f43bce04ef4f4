#pragma once

#include <string_view>

#include <tilefold/model.hpp>

namespace tilefold {

/// From the bytes of a ModelProto that has loaded.
ModelMetadata read_metadata(std::string_view model);

}  // namespace tilefold
