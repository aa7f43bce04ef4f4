// Records the operators that tests run, for scripts/check-operators.
#pragma once

#include <cstdlib>
#include <fstream>
#include <set>
#include <string>

#include "core/error.hpp"
#include "graph/nesting.hpp"
#include "onnx/reader.hpp"

namespace tilefold::test {

inline void list_operators(const Graph& graph, std::set<std::string>& lines) {
  for (const Node& node : graph.nodes) {
    lines.insert(concat(node.domain.empty() ? "ai.onnx" : node.domain, " ", node.op, " ", node.opset, "\n"));
    for (const Body& body : bodies_of(node)) list_operators(*body.graph, lines);
  }
}

/// For a model that has run without an error. If TILEFOLD_OPERATOR_LOG names a file, this reads the model
/// again, and appends "DOMAIN NAME OPSET" for each of its operators.
inline void log_operators(FunctionRef<Graph()> read) {
  const char* path = std::getenv("TILEFOLD_OPERATOR_LOG");
  if (path == nullptr) return;
  std::set<std::string> lines;
  list_operators(read(), lines);
  // Tests run side by side, and a line that is appended in one write stays whole.
  std::ofstream log(path, std::ios::app);
  for (const std::string& line : lines) log << line << std::flush;
}

}  // namespace tilefold::test
