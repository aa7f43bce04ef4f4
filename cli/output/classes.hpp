#pragma once

#include <vector>

#include <tilefold/tensor.hpp>

#include "arguments.hpp"
#include "output/reports.hpp"

namespace tilefold::cli {

/// Ranks the first output that holds one list of scores for each batch item.
Ranking rank_classes(const std::vector<Tensor>& outputs, const Arguments& arguments);

}  // namespace tilefold::cli
