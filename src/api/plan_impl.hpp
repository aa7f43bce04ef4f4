#pragma once

#include <vector>

#include <tilefold/model.hpp>

#include "runtime/program.hpp"

namespace tilefold {

/// A program, and what the API tells of it.
struct Plan::Impl {
  explicit Impl(Program compiled);

  Program program;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<LayerInfo> layers;
  MemoryInfo memory;
};

}  // namespace tilefold
