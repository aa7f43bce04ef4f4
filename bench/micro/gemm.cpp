// Whole matrix products, in turns with BLIS where the build has it.
#include "gemm/gemm.hpp"

#include <tilefold/cpu.hpp>

#include "harness.hpp"
#include "suites.hpp"
#include "workloads/products.hpp"

namespace tilefold::bench {
namespace {

struct Product : Matrices {
  [[nodiscard]] Gemm prepare(const Options& options, bool packed) const {
    const Backend backend = select_backend(options);
    return packed ? Gemm(backend, shape, {.data = b.data()}, shape.n, 1) : Gemm(backend, shape);
  }

  void run(const Gemm& driver, const Workers& workers) const {
    driver.run({.m = shape.m,
                .a = {a.data(), shape.k},
                .b = {b.data(), shape.n},
                .c = c.data(),
                .c_stride = shape.n},
               workers);
  }
};

void report(State& state, const Options& options, const Product& product, const Gemm& driver,
            double seconds) {
  report_flops(state, options, flops_of(product.shape), seconds);
  state.counters["packed_bytes"] = static_cast<double>(driver.packed_bytes());
  state.counters["workspace_bytes"] = static_cast<double>(driver.workspace_bytes());
  state.SetLabel(driver.algorithm());
}

void time_beside_blis(State& state, const Options& options, GemmShape shape, bool packed) {
  const Product product{{shape}};
  const Gemm native = product.prepare(options, packed);
  const Workers workers(options.threads, native.workspace_bytes());
  const auto run_native = [&] { product.run(native, workers); };
  if (!value_of(cpu_info()).blis)
    return report(state, options, product, native, take_turns(state, {run_native})[0]);

  const Gemm blis = product.prepare({.isa = options.isa, .gemm = GemmProvider::blis}, false);
  const Workers blis_workers(options.threads, blis.workspace_bytes());
  const std::vector<double> seconds =
      take_turns(state, {run_native, [&] { product.run(blis, blis_workers); }});
  report(state, options, product, native, seconds[0]);
  state.counters["blis_gflops"] = flops_of(product.shape) / seconds[1] / 1e9;
  state.counters["over_blis"] = seconds[1] / seconds[0];
}

void time_cold(State& state, const Options& options, GemmShape shape) {
  const Product product{{shape}};
  std::vector<Gemm> copies{product.prepare(options, true)};
  Rotation rotation(true, copies[0].packed_bytes());
  while (copies.size() < rotation.copies()) copies.push_back(product.prepare(options, true));
  const Workers workers(options.threads, copies[0].workspace_bytes());
  const auto run = [&] { product.run(copies[rotation.current()], workers); };
  report(state, options, product, copies[0], take_turns(state, {run}, [&] { rotation.advance(); })[0]);
}

}  // namespace

void add_gemm_benchmarks(const Options& options) {
  for (const GemmShape shape : gemm_shapes) {
    const std::string name = concat("gemm/", Shape{shape.m, shape.n, shape.k});
    add(name + "/packed", [=](State& state) { time_beside_blis(state, options, shape, true); });
    add(name + "/unpacked", [=](State& state) { time_beside_blis(state, options, shape, false); });
    add(name + "/cold", [=](State& state) { time_cold(state, options, shape); });
  }
}

}  // namespace tilefold::bench
