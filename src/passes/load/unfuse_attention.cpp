// Attention operators that hold other layers: a projection, whose weights a product of its own can pack, or
// graphs that modify the scores.
#include <algorithm>
#include <utility>

#include "core/build.hpp"
#include "graph/nesting.hpp"
#include "ops/internal.hpp"
#include "ops/registry.hpp"
#include "passes/attribute_reader.hpp"
#include "passes/decomposition.hpp"
#include "passes/passes.hpp"

namespace tilefold {
namespace {

using Integers = std::vector<std::int64_t>;

void append_unfused(Graph& graph, Node node);

class AttentionParts : public Decomposition {
 public:
  using Decomposition::Decomposition;

  void write_attention() {
    const ValueId product = add("MatMul", {input(0), input(1)});
    attend(input(2) == no_value ? product : add("Add", {product, input(2)}),
           {input(3), input(4), input(5), input(6)});
  }

  void write_quantized_attention() {
    const ValueId scales = add("Mul", {as_float(single(input(3))), as_float(input(4))});
    const ValueId sums = add("MatMulInteger", {input(0), input(1), input(6), input(7)});
    const ValueId projected = add("Add", {add("Mul", {as_float(sums), scales}), as_float(input(2))});
    attend(add("CastLike", {projected, input(2)}), {input(5), input(8), no_value, no_value});
  }

  /// `fuse_attention` joins the parts again, unless the modifiers do more than it knows.
  void write_flex_attention() {
    AttributeReader attributes{whole_.attributes};
    std::int64_t precision = 0;
    // By default it is the type that the modifiers take.
    for (const Body& body : bodies_of(whole_))
      precision = static_cast<std::int64_t>(body.graph->inputs[0].type);
    precision = attributes.take("softmax_precision", precision);
    const auto precise = [&](ValueId id) {
      return precision != 0 ? add("Cast", {id}, {{"to", precision}}) : id;
    };
    std::erase_if(attributes.rest, [](const Attribute& attribute) {
      return std::holds_alternative<std::shared_ptr<const Graph>>(attribute.value);
    });
    const std::size_t count = attributes.rest.size();
    const float given = attributes.take<float>("scale", 0);
    const ValueId scale =
        attributes.rest.size() < count ? constant(Tensor::own({}, std::vector{given})) : default_scale();

    // This transpose moves nothing, but fails unless there are four axes.
    const ValueId queries = add("Transpose", {input(0)}, {{"perm", Integers{0, 1, 2, 3}}});
    const ValueId keys = add("Transpose", {repeated(input(1))}, {{"perm", Integers{0, 1, 3, 2}}});
    const ValueId scores = add("MatMul", {add("Mul", {queries, add("CastLike", {scale, queries})}), keys});
    const ValueId weights = add("Softmax", {modified(precise(scores), "score_mod")});
    add("CastLike", {add("MatMul", {modified(weights, "prob_mod"), precise(repeated(input(2)))}), input(0)});
    graph_.nodes.back().attributes = std::move(attributes.rest);  // to be refused
    graph_.nodes.back().outputs = whole_.outputs;
  }

 private:
  /// Fails unless there is one element.
  ValueId single(ValueId id) { return add("Reshape", {id, list({1})}); }
  ValueId sizes(ValueId id, std::int64_t begin, std::int64_t end) {
    return add("Shape", {id}, {{"start", begin}, {"end", end}});
  }

  /// `rest` are the inputs of SelfAttention from the padding to the past's length.
  void attend(ValueId projected, std::vector<ValueId> rest) {
    rest.insert(rest.begin(), projected);
    rest.push_back(add("Shape", {input(1)}));
    rest.push_back(input(2) == no_value ? no_value : add("Shape", {input(2)}));
    Node& node =
        graph_.nodes.emplace_back(make_node(whole_.name, "SelfAttention", std::move(rest), no_value));
    node.internal = true;
    node.label = "Attention";
    node.attributes = whole_.attributes;
    node.outputs = whole_.outputs;
  }

  ValueId default_scale() {
    return add("Reciprocal", {add("Sqrt", {cast(sizes(input(0), 3, 4), DataType::float64)})});
  }

  /// Repeats each head of keys or values for the heads of queries that share it.
  ValueId repeated(ValueId heads) {
    const auto join = [&](std::initializer_list<ValueId> parts) {
      return add("Concat", parts, {{"axis", std::int64_t{0}}});
    };
    const ValueId group = add("Div", {sizes(input(0), 1, 2), sizes(input(1), 1, 2)});
    const ValueId copies = add("Expand", {add("Unsqueeze", {heads, list({2})}), join({group, list({1, 1})})});
    return add("Reshape", {copies, join({sizes(input(0), 0, 2), sizes(heads, 2, 4)})},
               {{"allowzero", std::int64_t{1}}});
  }

  ValueId modified(ValueId id, std::string_view name) {
    for (const Body& body : bodies_of(whole_)) {
      if (body.name != name) continue;
      std::vector<ValueId> arguments{id};
      for (std::size_t index = 0; index < body.graph->captures.size(); ++index)
        arguments.push_back(input(body.first_capture + index));
      const Node call = make_node(whole_.name, whole_.op, {}, graph_.add_value(whole_.name));
      for (Node& node : inline_body(graph_, *body.graph, arguments, call))
        append_unfused(graph_, std::move(node));
      return call.outputs[0];
    }
    return id;
  }
};

/// A node that is malformed stays, for its operator to report.
bool has_parts(const Node& node) {
  if (node.domain.empty() || !node.op.ends_with("Attention")) return false;
  const Definition* definition = find_definition(node);
  const auto inputs = static_cast<std::int64_t>(node.inputs.size() - node.captured);
  if (definition == nullptr || definition->function != ops::rewritten_at_load ||
      !definition->inputs.contains(inputs))
    return false;
  const std::vector<Body> bodies = bodies_of(node);
  if (node.op != "FlexAttention") return bodies.empty();
  return node.outputs.size() == 1 && std::ranges::all_of(bodies, [](const Body& body) {
           return (body.name == "score_mod" || body.name == "prob_mod") && body.graph->inputs.size() == 1 &&
                  body.graph->outputs.size() == 1;
         });
}

void append_unfused(Graph& graph, Node node) {
  if (!has_parts(node)) return graph.nodes.push_back(std::move(node));
  const std::string op = node.op;
  AttentionParts parts(graph, std::move(node));
  if (keeps("Attention") && op == "Attention") parts.write_attention();
  if (keeps("QAttention") && op == "QAttention") parts.write_quantized_attention();
  if (keeps("FlexAttention") && op == "FlexAttention") parts.write_flex_attention();
}

}  // namespace

void unfuse_attention(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) append_unfused(graph, std::move(node));
}

}  // namespace tilefold
