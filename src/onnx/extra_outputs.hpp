#pragma once

#include <string>

#include "graph/graph.hpp"

namespace tilefold {

/// Makes a value of a graph that has just been read an output too, unless it is one. Where functions repeat a
/// name, the later values are "name#2" and so on. Throws if the graph has no such value.
void add_extra_output(Graph& graph, const std::string& name);

}  // namespace tilefold
