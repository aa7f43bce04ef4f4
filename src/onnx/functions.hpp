// A model's own functions, which the reader inlines.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "graph/graph.hpp"
#include "onnx/wire.hpp"

namespace tilefold {

using Opsets = std::map<std::string_view, std::int64_t>;

std::string_view canonical_domain(std::string_view domain);
/// From the OperatorSetIdProtos in the fields of that number.
Opsets read_opsets(Message message, std::uint32_t number);

/// What nodes may refer to: in the model, or in one call of a function.
struct Scope {
  Opsets opsets{};
  /// Those of the calling node, followed by the function's defaults.
  std::vector<Attribute> attributes{};
  const Scope* caller = nullptr;
  const char* function = nullptr;  ///< identifies it, to detect recursion

  /// 0 for a domain that is not imported.
  [[nodiscard]] std::int64_t opset_of(std::string_view domain) const;
  /// Throws if the function is already being called.
  [[nodiscard]] Scope enter(const Node& call, Message callee) const;
};

/// The FunctionProtos of a model. It counts what inlining them costs, and throws once that is past a limit,
/// as a small file could otherwise expand to fill any memory.
class Functions {
 public:
  /// `most_nodes` is for the whole model.
  Functions(Message model, std::size_t most_nodes);

  /// The function that the node calls, if it calls one.
  std::optional<Message> find(const Node& node, std::string_view overload);
  void count_node(bool inlined);
  void count_copy(const Attribute& attribute);

 private:
  void count_bytes(std::size_t bytes);

  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;  // domain, name, overload

  std::map<Key, Message> functions_;
  std::size_t most_nodes_;
  std::size_t nodes_ = 0;
  std::size_t inlined_nodes_ = 0;
  std::size_t bytes_left_;
};

}  // namespace tilefold
