// The steps of one input: from an array, a folder of pictures or a video.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <tilefold/model.hpp>

#include "arguments.hpp"

namespace tilefold::cli {

struct Source {
  /// The next step, which fits the input, or nothing at the end.
  std::function<std::optional<Tensor>()> next;
  std::optional<Index> steps{};  ///< where it is known beforehand
  bool in_memory = false;
  bool is_pipe = false;
};

/// `input` and `arguments` must outlive the source. The errors of `next` do not name the path.
Source open_source(const std::string& path, const ValueInfo& input, const Arguments& arguments);

}  // namespace tilefold::cli
