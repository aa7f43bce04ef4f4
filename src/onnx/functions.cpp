#include "onnx/functions.hpp"

#include "core/error.hpp"

namespace tilefold {
namespace {

constexpr std::size_t most_inlined_nodes = 200'000;
/// What inlining may copy, beyond the size of the file.
constexpr std::size_t most_mebibytes = 64;

}  // namespace

std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets read_opsets(Message message, std::uint32_t number) {
  Opsets opsets;
  while (message.next(number, protozero::pbf_wire_type::length_delimited)) {
    const Message entry = message.get_message();
    opsets[canonical_domain(find_text(entry, 1))] = find_integer(entry, 2).value_or(0);
  }
  return opsets;
}

std::int64_t Scope::opset_of(std::string_view domain) const {
  if (const auto found = opsets.find(domain); found != opsets.end()) return found->second;
  if (caller != nullptr) return caller->opset_of(domain);
  // ONNX Runtime's optimiser may leave out the import of its own domain, which has only one version.
  return domain == "com.microsoft" ? 1 : 0;
}

Scope Scope::enter(const Node& call, Message callee) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->caller) {
    if (scope->function == callee.data().data()) fail("function ", quote(call.op), " calls itself");
  }
  return {read_opsets(callee, 9), call.attributes, this, callee.data().data()};
}

Functions::Functions(Message model, std::size_t most_nodes)
    : most_nodes_(most_nodes), bytes_left_(model.length() + (most_mebibytes << 20)) {
  while (model.next(25, protozero::pbf_wire_type::length_delimited)) {
    const Message function = model.get_message();
    const Key key(canonical_domain(find_text(function, 10)), find_text(function, 1), find_text(function, 13));
    if (!functions_.emplace(key, function).second)
      fail("function ", quote(std::get<1>(key)), " is defined twice");
  }
}

std::optional<Message> Functions::find(const Node& node, std::string_view overload) {
  const auto found = functions_.find({node.domain, node.op, overload});
  if (found == functions_.end()) return {};
  count_bytes(found->second.length());
  return found->second;
}

void Functions::count_node(bool inlined) {
  require(++nodes_ <= most_nodes_, ErrorCode::over_limit, "it has more nodes than the limit of ",
          most_nodes_);
  require(!inlined || ++inlined_nodes_ <= most_inlined_nodes, ErrorCode::over_limit,
          "its functions expand to more than ", most_inlined_nodes, " nodes");
}

void Functions::count_copy(const Attribute& attribute) {
  std::visit(
      [&](const auto& value) {
        if constexpr (requires { value.size(); }) count_bytes(value.size() * sizeof(value[0]));
      },
      attribute.value);
  if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute.value)) {
    for (const std::string& text : *texts) count_bytes(text.size());
  }
}

void Functions::count_bytes(std::size_t bytes) {
  require(bytes <= bytes_left_, ErrorCode::over_limit, "its functions expand by more than ", most_mebibytes,
          " MiB");
  bytes_left_ -= bytes;
}

}  // namespace tilefold
