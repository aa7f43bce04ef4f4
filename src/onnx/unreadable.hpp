// A value of a type that the library lacks, such as a string, is no fault until an output depends on it. The
// reader gives it a node that holds the complaint, and that goes if it is dead.
#pragma once

#include <string>

#include "graph/graph.hpp"

namespace tilefold {

Node unreadable_node(ValueId output, std::string complaint);

/// Throws the first complaint that is left, in nested graphs too.
void check_readable(const Graph& graph);

}  // namespace tilefold
