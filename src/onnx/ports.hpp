// The inputs and outputs of a graph, as a ValueInfoProto declares them.
#pragma once

#include <string>

#include "graph/graph.hpp"
#include "onnx/wire.hpp"

namespace tilefold {

struct DeclaredPort {
  /// Its type is undefined where the file gives none, or one that is not a tensor's that the library has.
  Port port;
  /// Why a model could not give such a value to its caller. Empty if it may be able to.
  std::string complaint{};
};

DeclaredPort read_port(Message message);

}  // namespace tilefold
