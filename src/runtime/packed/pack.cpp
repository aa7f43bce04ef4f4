#include "runtime/packed/pack.hpp"

#include <iterator>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "microkernels/dispatch.hpp"
#include "microkernels/targets.hpp"
#include "runtime/program.hpp"

namespace tilefold {
namespace {

/// Null for an ISA that this CPU lacks.
const KernelTable* own_kernels(const std::string& isa) {
  for (const KernelTable& table : available_kernels()) {
    if (isa.empty() || isa == table.isa) return &table;
  }
  return find_target(isa);
}

}  // namespace

void pack_model(const std::shared_ptr<const LoadedModel>& model, const OnnxSource& source,
                const Options& options, const std::string& path) {
  require(options.gemm == GemmProvider::native, ErrorCode::invalid_argument,
          "a model cannot be packed for BLIS, which packs weights itself in every run");
  const KernelTable* own =
      own_kernels(options.isa.empty() && model->packing ? model->packing->isa : options.isa);
  const KernelTable kernels = own != nullptr ? *own : packing_table(options.isa);
  require(own != nullptr || !options.tune, ErrorCode::invalid_argument,
          "this CPU cannot time the kernels of ", quote(options.isa),
          "; tune on the target, and pack with its tuning file");

  Options planning = options;
  planning.isa = own != nullptr ? own->isa : "";
  planning.release_weights = false;
  planning.reuse = {};
  WeightCache cache;
  const Program program = compile(model, planning, cache, &kernels);
  cache.drop_unused();

  Packing packing{.target = target_name(kernels),
                  .choices = program.choices,
                  .optimize = program.options.optimize,
                  .allow_float = program.options.allow_float,
                  .precision = program.precision,
                  .float32_layers = options.float32_layers,
                  .weights = program.options.weights,
                  .activations = program.options.activations};
  if (model->packing) copy_to(model->packing->float32_layers, std::back_inserter(packing.float32_layers));
  for (const Port& input : program.graph.inputs)
    packing.shapes[input.name] = program.graph.values[input.value].shape;
  write_packed_file(path, source, {std::move(packing), cache.stored_forms()});
}

void map_in(std::span<const StoredForm> forms, const Options& options) {
  constexpr Index stride = 64 << 10;  // what Linux maps at each fault
  constexpr double cycles_per_fault = 10'000;
  std::vector<const volatile std::byte*> probes;
  for (const StoredForm& form : forms) {
    for (Index offset = 0; offset < std::ssize(form.bytes); offset += stride)
      probes.push_back(form.bytes.data() + offset);
  }
  Workers(Threads(options)).parallel_for(std::ssize(probes), cycles_per_fault, [&](Range some, int) {
    for (Index probe = some.begin; probe < some.end; ++probe) [[maybe_unused]]
      const std::byte byte = *probes[probe];
  });
}

void find_kernels(Packing& packing, const std::string& name) {
  const KernelTable* kernels = find_target(packing.target);
  if (kernels == nullptr) {
    constexpr std::string_view weight_flags[] = {"", " --weights float16", " --weights int8",
                                                 " --weights fp6", " --weights int4"};
    constexpr std::string_view activation_flags[] = {"", " --activations float32", " --activations int8"};
    const std::string best = target_name(select_kernels());
    fail(ErrorCode::wrong_cpu, "cannot load ", quote(name), ": it was packed for ", quote(packing.target),
         ", which this CPU and build cannot run. Repack it, or its ONNX file, here or on another machine, "
         "with: ",
         "tilefold pack FILE --isa ", best,
         packing.precision == Precision::float16 ? " --precision float16" : "",
         packing.float32_layers.empty() ? "" : " --keep-float32 LAYER...",
         weight_flags[static_cast<std::size_t>(packing.weights)],
         activation_flags[static_cast<std::size_t>(packing.activations)], " --output NEW_FILE");
  }
  packing.isa = kernels->isa;
}

}  // namespace tilefold
