// The parts that measure matrix products: the race of loop orders, and the precisions.
#include "workloads/products.hpp"

#include <tilefold/loop_order.hpp>

#include "gemm/half_gemm.hpp"
#include "gemm/low_bit_product.hpp"
#include "survey/blis.hpp"
#include "survey/parts.hpp"
#include "survey/sizes.hpp"
#include "workloads/layers.hpp"

namespace tilefold::bench {
namespace {

/// A language model's layer, on a prompt and on one token. Halving K leaves whole blocks of low-bit weights.
constexpr GemmShape precision_shapes[] = {{128, 1536, 512}, {1, 4096, 1024}};

Row& record_product(Survey& survey, GemmShape shape, const std::string& variant, const std::string& precision,
                    int threads, double seconds) {
  Row& row = survey.results.row("gemm", {{"m", shape.m},
                                         {"n", shape.n},
                                         {"k", shape.k},
                                         {"variant", variant},
                                         {"precision", precision},
                                         {"threads", threads}});
  row.samples["gops"].push_back(flops_of(shape) / seconds / 1e9);
  return row;
}

MatrixView a_of(const Matrices& x) { return {x.a.data(), x.shape.k}; }
MatrixView b_of(const Matrices& x) { return {x.b.data(), x.shape.n}; }
GemmOutput c_of(const Matrices& x) { return {x.c.data(), x.shape.n}; }

double time_packed(const Survey& survey, const Matrices& x, const Options& options) {
  PackedGemm packed = value_of(PackedGemm::create(x.shape, b_of(x), options));
  return survey.seconds_of([&] { value_of(packed.run(x.shape.m, a_of(x), c_of(x))); });
}

double time_provider(const Survey& survey, const Matrices& x, Options options, GemmProvider provider) {
  options.gemm = provider;
  const double seconds =
      survey.seconds_of([&] { value_of(gemm(x.shape, a_of(x), b_of(x), c_of(x), options)); });
  // BLIS's threads spin for a while, on the cores that the next contestant needs.
  if (provider == GemmProvider::blis && options.threads > 1) pause_for(0.02);
  return seconds;
}

struct Contestant {
  std::string name;
  std::function<double(const Matrices&, const Options&)> time;
};

/// "planned" comes first. All but "packed" are given a plain B in every run.
std::vector<Contestant> contestants(const Survey& survey, bool with_blis) {
  const auto provided = [&survey](GemmProvider provider) {
    return [&survey, provider](const Matrices& x, const Options& options) {
      return time_provider(survey, x, options, provider);
    };
  };
  std::vector<Contestant> all{{"planned", provided(GemmProvider::native)},
                              {"packed", [&survey](const Matrices& x, const Options& options) {
                                 return time_packed(survey, x, options);
                               }}};
  for (const LoopOrder order : loop_orders) {
    all.push_back(
        {std::string(loop_order_name(order)), [&survey, order](const Matrices& x, const Options& options) {
           return survey.seconds_of(
               [&] { value_of(gemm(order, x.shape, a_of(x), b_of(x), c_of(x), options)); });
         }});
  }
  if (with_blis) all.push_back({"blis", provided(GemmProvider::blis)});
  return all;
}

/// They take turns on the same operands, and another goes first in each pass.
void race(Survey& survey, const std::vector<Contestant>& all, GemmShape shape, int threads) {
  const Matrices x{shape};
  std::vector<double> seconds(all.size());
  for (std::size_t turn = 0; turn < all.size(); ++turn) {
    const std::size_t i = (survey.pass + turn) % all.size();
    seconds[i] = all[i].time(x, survey.options(threads));
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    Row& row = record_product(survey, shape, all[i].name, "float32", threads, seconds[i]);
    row.samples["over_planned"].push_back(seconds[0] / seconds[i]);
  }
}

double time_float16(const Survey& survey, const Matrices& x, int threads) {
  const HalfGemm product(survey.kernels, x.shape, {.data = x.b.data()}, x.shape.n, 1);
  const Buffer a = halves_of(x.a);
  const Buffer c = halves_of(x.c);
  const Workers workers(threads);
  return survey.seconds_of([&] { product.run(x.shape.m, a.data<Half>(), c.data<Half>(), {}, workers); });
}

double time_int8(const Survey& survey, GemmShape shape, int threads) {
  const ConvOperands pointwise{{1, 1, shape.m, shape.k, shape.n}};
  QuantizedLayer layer = pointwise.prepare_int8(survey.options(threads));
  return survey.seconds_of([&] { pointwise.run(layer); });
}

void compare_precisions(Survey& survey, GemmShape shape, int threads) {
  const Matrices x{shape};
  const double in_float32 = time_packed(survey, x, survey.options(threads));
  const auto record = [&](const std::string& precision, double seconds) {
    Row& row = record_product(survey, shape, "constant weights", precision, threads, seconds);
    row.samples["over_float32"].push_back(in_float32 / seconds);
  };
  record("float32", in_float32);
  if (survey.has_float16()) record("float16", time_float16(survey, x, threads));
  record("int8", time_int8(survey, shape, threads));
  for (const int bits : {8, 4}) {
    for (const bool in_int8 : {false, true}) {
      const LowBitProduct product =
          make_low_bit_product(survey.kernels, shape, x.low_bit_weights(bits, false), in_int8);
      if (in_int8 && !product.algorithm.ends_with("int8 activations")) continue;
      const Workers workers(threads, product.workspace_bytes);
      record(concat("int", bits, " weights", in_int8 ? ", int8 activations" : ""),
             survey.seconds_of([&] { product.run(x.a.data(), x.c.data(), {}, workers); }));
    }
  }
}

}  // namespace

void add_gemm(Survey& survey) {
  survey.results.library.emplace_back("blis_kernels", blis_kernels());
  // BLIS aborts if it cannot allocate its buffers, or start its threads.
  const bool has_room = survey.memory >> 20 >= 96 + 16 * static_cast<std::size_t>(survey.most_threads());
  const bool has_blis = !blis_kernels().empty();
  if (has_blis && !has_room) {
    survey.results.warn("blis", "BLIS is left out, as memory is short.");
  } else if (blis_kernels() == "generic") {
    survey.results.warn("blis",
                        "BLIS runs its generic kernels on this CPU, so it is a weak rival. "
                        "BLIS_ARCH_TYPE can name others.");
  }
  const std::vector<Contestant> all = contestants(survey, has_blis && has_room);
  for (const GemmShape shape : shrunk(gemm_shapes, survey.most_flops)) {
    survey.add_visits("matrix products", static_cast<double>(all.size()),
                      [=, &survey](int threads) { race(survey, all, shape, threads); });
  }
}

void add_precisions(Survey& survey) {
  for (const GemmShape shape : shrunk(precision_shapes, survey.most_flops))
    survey.add_visits("precisions", 7,
                      [=, &survey](int threads) { compare_precisions(survey, shape, threads); });
}

}  // namespace tilefold::bench
