// Products with 4-bit and 8-bit weights, in turns with the same product in float32. All weights are cold.
#include <vector>

#include "gemm/gemm.hpp"
#include "gemm/low_bit_product.hpp"
#include "harness.hpp"
#include "suites.hpp"
#include "workloads/products.hpp"

namespace tilefold::bench {
namespace {

/// A language model's layer, from one token to a prompt, and a small model's.
constexpr GemmShape low_bit_shapes[] = {
    {1, 4096, 4096}, {4, 4096, 4096}, {16, 4096, 4096}, {17, 4096, 4096}, {128, 4096, 4096},
    {1, 3072, 768},  {1, 1536, 576},  {128, 1536, 576}, {1, 576, 1536},   {128, 576, 1536}};

std::size_t bytes_of(const Gemm& layer) { return layer.packed_bytes(); }
std::size_t bytes_of(const LowBitProduct& layer) { return layer.packed_bytes; }

template <class Layer>
class ColdCopies {
 public:
  explicit ColdCopies(FunctionRef<Layer()> prepare) : copies_{prepare()}, rotation_(true, bytes_of(get())) {
    while (copies_.size() < rotation_.copies()) copies_.push_back(prepare());
  }

  [[nodiscard]] const Layer& get() const { return copies_.front(); }
  [[nodiscard]] const Layer& current() const { return copies_[rotation_.current()]; }
  void advance() { rotation_.advance(); }

 private:
  std::vector<Layer> copies_;
  Rotation rotation_;
};

void time_beside_float(State& state, const Options& options, GemmShape shape, int bits, bool zero_points,
                       bool allows_int8) {
  const Backend backend = select_backend(options);
  const Matrices x{shape};
  const LowBitWeights weights = x.low_bit_weights(bits, zero_points);
  ColdCopies<LowBitProduct> low(
      [&] { return make_low_bit_product(*backend.kernels, shape, weights, allows_int8); });
  ColdCopies<Gemm> full([&] { return Gemm(backend, shape, {.data = x.b.data()}, shape.n, 1); });
  const Workers workers(options.threads, std::max(low.get().workspace_bytes, full.get().workspace_bytes()));
  const GemmArgs args{.m = shape.m, .a = {x.a.data(), shape.k}, .c = x.c.data(), .c_stride = shape.n};

  const std::vector<double> seconds =
      take_turns(state,
                 {[&] { low.current().run(x.a.data(), x.c.data(), {}, workers); },
                  [&] { full.current().run(args, workers); }},
                 [&] {
                   low.advance();
                   full.advance();
                 });
  report_flops(state, options, flops_of(shape), seconds[0]);
  report_bytes(state, static_cast<double>(low.get().packed_bytes), seconds[0]);
  state.counters["over_float32"] = seconds[1] / seconds[0];
  state.counters["packed_bytes"] = static_cast<double>(low.get().packed_bytes);
  state.SetLabel(low.get().algorithm);
}

}  // namespace

void add_low_bit_benchmarks(const Options& options) {
  for (const GemmShape shape : low_bit_shapes) {
    for (const bool int8 : {false, true}) {
      const std::string name = concat(int8 ? "low_bit_dots/" : "low_bit/", Shape{shape.m, shape.n, shape.k});
      add(name + "/int4", [=](State& state) { time_beside_float(state, options, shape, 4, false, int8); });
      add(name + "/int4_zero_points",
          [=](State& state) { time_beside_float(state, options, shape, 4, true, int8); });
      add(name + "/int8", [=](State& state) { time_beside_float(state, options, shape, 8, false, int8); });
    }
  }
}

}  // namespace tilefold::bench
