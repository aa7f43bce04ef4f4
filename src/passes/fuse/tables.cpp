// A byte has 256 values, so any element-wise function of one tensor of bytes is a table.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>

#include "core/denormals.hpp"
#include "microkernels/dispatch.hpp"
#include "ops/engines/formula_kernel.hpp"
#include "ops/internal.hpp"
#include "passes/passes.hpp"
#include "passes/patterns.hpp"

namespace tilefold {
namespace {

constexpr Index byte_values = 256;
using Table = std::vector<std::uint8_t>;

Table identity_table() {
  Table table(byte_values);
  std::iota(table.begin(), table.end(), 0);
  return table;
}

/// A value, as a table of the bytes of another.
struct Derivation {
  ValueId source;
  Table table;
};

class Tabulator {
 public:
  explicit Tabulator(const Graph& graph) : graph_(graph) {}

  void visit(Node& node) {
    if (node.formula.empty() || !node.fusion.quantized_output || node.fusion.quantized_inputs.empty()) return;
    const std::optional<Derivation> found = derive(node);
    if (!found) return;
    const Value& output = graph_.values[node.outputs[0]];
    derived_.emplace(node.outputs[0], *found);
    node.fusion = {};
    make_internal(node, "LookUp", {found->source}, TableParameters{found->table, output.type});
    node.traits.layout = Layout::follows;
    node.traits.identity =
        output.type == graph_.values[found->source].type && found->table == identity_table();
  }

 private:
  using Numbers = std::array<float, byte_values>;

  static Block block_of(Numbers& numbers) { return {numbers.data(), 0, 1, byte_values}; }

  /// Nothing unless each input is a single number or a function of the same bytes.
  [[nodiscard]] std::optional<Derivation> derive(const Node& node) const {
    const FlushDenormals flush;
    ValueId source = no_value;
    std::vector<Numbers> inputs(node.inputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const ValueId id = node.inputs[index];
      const Value& input = graph_.values[id];
      const std::optional<Quantization>& quantization = node.fusion.quantized_inputs[index];
      if (!quantization) {
        if (!input.constant || input.count() != 1) return {};
        std::memcpy(inputs[index].data(), input.constant->bytes().data(), sizeof(float));
        inputs[index].fill(inputs[index][0]);
        continue;
      }
      const auto known = derived_.find(id);
      const Derivation from = known != derived_.end() ? known->second : Derivation{id, identity_table()};
      if ((source != no_value && from.source != source) ||
          input.shape != graph_.values[node.outputs[0]].shape)
        return {};
      source = from.source;
      kernels_.bytes.dequantize(from.table.data(), 0, *quantization, block_of(inputs[index]));
    }
    Table table(byte_values);
    kernels_.bytes.quantize(compute(node.formula, inputs).data(), 0, node.fusion.quantized_output.value(),
                            {table.data(), 0, 1, byte_values});
    return Derivation{source, std::move(table)};
  }

  [[nodiscard]] Numbers compute(const Formula& formula, const std::vector<Numbers>& inputs) const {
    std::vector<Numbers> results(formula.size());
    const auto view = [&](Term term) {
      return MatrixView{(term.is_result ? results : inputs)[term.index].data(), 0};
    };
    for (std::size_t index = 0; index < formula.size(); ++index) {
      const Instruction& step = formula[index];
      const MatrixView a = view(step.a);
      const MatrixView b = step.reads_b() ? view(step.b) : a;
      if (step.op) {
        kernels_.binary(*step.op, a, b, block_of(results[index]));
      } else if (has_functions && step.function) {
        evaluate_rows(kernels_, *step.function, a, b, block_of(results[index]));
      } else {
        kernels_.activate(step.activation, a.data, 0, block_of(results[index]));
      }
    }
    return results.back();
  }

  const Graph& graph_;
  /// The scalar ones, so that the tables do not depend on the ISA.
  const KernelTable& kernels_ = available_kernels().back();
  std::map<ValueId, Derivation> derived_;
};

struct TableFuser : Patterns {
  using Patterns::Patterns;

  void visit(Node& node) const {
    if (!node.internal || node.op != "LookUp") return;
    Node* layer = sole_producer(node.inputs[0]);
    if (!kind_of<kind::IntegerLayer>(layer) || !layer->fusion.quantized_output ||
        !layer->fusion.table.empty())
      return;
    layer->fusion.table = std::any_cast<TableParameters>(&node.parameters)->table;
    layer->label += "+" + node.label;
    take_place_of(node, *layer);
  }
};

}  // namespace

void fuse_tables(Graph& graph) {
  Tabulator tabulator(graph);
  for (Node& node : graph.nodes) tabulator.visit(node);
  if (std::ranges::none_of(graph.nodes,
                           [](const Node& node) { return node.internal && node.op == "LookUp"; }))
    return;
  bypass_identities(graph);
  fuse_with<TableFuser>(graph);
}

}  // namespace tilefold
