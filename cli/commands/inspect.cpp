#include "commands/commands.hpp"
#include "input/inputs.hpp"
#include "job.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

void print_values(const char* heading, const std::vector<ValueInfo>& values) {
  print_line(heading);
  Table table;
  for (const ValueInfo& value : values) table.push_back({"", value.name, describe(value)});
  print_table(table, "lll");
}

void print_layers(const Plan& plan) {
  Table table{{"", "operator", "algorithm", "output", "MFLOP", "name"}};
  for (const LayerInfo& layer : plan.layers()) {
    table.push_back({"", layer.op, layer.algorithm, to_string(layer.output_shape),
                     layer.flops > 0 ? formatted("%.2f", layer.flops / 1e6) : "", layer.name});
  }
  print_table(table, "llllrl");
}

void print_memory(const MemoryInfo& memory) {
  print_line("\nMemory");
  print_table({{"", "packed weights", byte_size(memory.packed_weights), "shared by sessions"},
               {"", "arena", byte_size(memory.arena), "per session"},
               {"", "workspace", byte_size(memory.workspace), "per session"}},
              "llrl");
}

}  // namespace

void inspect(const Arguments& arguments) {
  Job job(arguments);
  print_values("Inputs", job.model().inputs());
  if (const std::size_t count = job.model().overridable().size(); count > 0)
    print_line("  and " + counted(count, "input") + " with a stored value, such as " +
               quote(job.model().overridable()[0].name));
  print_values("\nOutputs", job.model().outputs());
  if (!job.model().unsupported().empty()) print_line("\nUnsupported operators");
  for (const std::string& line : job.model().unsupported()) print_line("  " + printable(line));
  job.require_support();

  const Plan plan = job.plan();
  std::vector<std::string> shapes;
  for (const ValueInfo& input : plan.inputs()) shapes.push_back(to_string(input.shape));
  const std::string purpose = shapes.empty() ? "" : " for " + join(shapes, ", ");
  print_line("\nLayers" + purpose + " (" + describe(job.setup(plan)) + ")");
  print_layers(plan);
  print_memory(plan.memory());
}

}  // namespace tilefold::cli
