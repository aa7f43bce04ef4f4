#include "workloads/kernel_cases.hpp"

#include "microkernels/winograd_variants.hpp"
#include "workloads/operands.hpp"

namespace tilefold::bench {
namespace {

using Kind = Activation::Kind;

using Cases = std::vector<KernelCase>;

void add_arithmetic(Cases& cases, const std::string& name, Index multiply_adds,
                    const KernelCase::Call& call) {
  cases.push_back({name, false, 2 * static_cast<double>(multiply_adds), call});
}

/// `floats` counts those read and those written.
void add_streaming(Cases& cases, const std::string& name, Index floats, const KernelCase::Call& call) {
  cases.push_back({name, true, static_cast<double>(floats) * sizeof(float), call});
}

void add_tile(Cases& cases, const GemmKernel& kernel, RowMode mode, const char* mode_name) {
  constexpr Index segment = 32;
  constexpr Index k = 4 * segment;
  const Index m = 4 * kernel.tile.mr;
  const Index n = kernel.tile.nr;
  const bool taps = mode == RowMode::taps;
  std::vector<std::int32_t> offsets(static_cast<std::size_t>(taps ? m * k / segment : k));
  for (std::size_t i = 0; i < offsets.size(); ++i)
    offsets[i] = static_cast<std::int32_t>(taps ? i * segment : i);
  add_arithmetic(cases, concat("gemm/", Shape{kernel.tile.mr, n}, "/", mode_name), m * n * k,
                 [=](const KernelTable&, const KernelOperands& x) {
                   kernel.multiply({.m = m,
                                    .n = n,
                                    .k = k,
                                    .mode = mode,
                                    .a = x.a,
                                    .a_stride = taps ? k / segment : k,
                                    .offsets = offsets.data(),
                                    .segment = segment,
                                    .b = x.b,
                                    .c = x.c,
                                    .c_stride = n,
                                    .b_stationary = true});
                 });
}

void add_products(Cases& cases, const KernelTable& kernels) {
  for (const GemmKernel& kernel : kernels.gemm) {
    if (kernel.multiply == nullptr) continue;
    add_tile(cases, kernel, RowMode::strided, "strided");
    add_tile(cases, kernel, RowMode::taps, "taps");
    add_tile(cases, kernel, RowMode::gathered, "gathered");
  }
  constexpr Index n = 192;
  constexpr Index k = 128;
  add_arithmetic(cases, "gemv", n * k, [](const KernelTable& table, const KernelOperands& x) {
    table.gemv({.m = 1, .n = n, .k = k, .a = x.a, .a_stride = k, .b = x.b, .c = x.c, .c_stride = n},
               table.gemm[0].tile.nr);
  });
}

void add_depthwise(Cases& cases, Index taps, Index stride) {
  constexpr Index width = 28;
  constexpr Index channels = 48;
  const Index count = width / stride;
  add_arithmetic(cases, concat("depthwise/", Shape{taps, taps}, "_s", stride), count * channels * taps * taps,
                 [=](const KernelTable& table, const KernelOperands& x) {
                   table.depthwise({.input = x.a,
                                    .input_width = width,
                                    .pixel_stride = channels,
                                    .row_stride = width * channels,
                                    .rows = taps,
                                    .channels = channels,
                                    .weights = x.b,
                                    .taps = taps,
                                    .stride = stride,
                                    .first_column = -(taps / 2),
                                    .output = x.c,
                                    .output_stride = channels,
                                    .count = count,
                                    .epilogue = {.bias = x.b, .activation = relu}});
                 });
}

void add_winograd(Cases& cases, int index) {
  constexpr Index channels = 48;
  constexpr Index row = 80;  // has room for whole vectors
  const Index points = winograd_variants[index].points();
  const Index outputs = winograd_variants[index].outputs;
  const std::string name = concat("winograd/f", outputs, "_", winograd_variants[index].taps);
  add_streaming(cases, name + "/input", 2 * points * points * channels,
                [=](const KernelTable& table, const KernelOperands& x) {
                  table.winograd[index].input({.image = x.a,
                                               .height = points,
                                               .width = points,
                                               .row_stride = points * channels,
                                               .pixel_stride = channels,
                                               .channels = channels,
                                               .transformed = x.c,
                                               .point_stride = row});
                });
  add_streaming(cases, name + "/output", (points * points + outputs * outputs) * channels,
                [=](const KernelTable& table, const KernelOperands& x) {
                  table.winograd[index].output({.transformed = x.a,
                                                .point_stride = row,
                                                .channels = channels,
                                                .output = x.c,
                                                .pixel_stride = channels,
                                                .image_width = outputs,
                                                .rows = outputs,
                                                .columns = outputs,
                                                .epilogue = {.bias = x.b, .activation = relu}});
                });
}

constexpr Index side = 48;
constexpr Index area = side * side;

Block square(const KernelOperands& x) { return {x.c, side, side, side}; }

void add_activations(Cases& cases) {
  const std::pair<const char*, Activation> activations[] = {
      {"relu", relu},
      {"leaky_relu", {Kind::leaky_relu, 0.1F}},
      {"hard_swish", {Kind::hard_swish, 1.0F / 6, 0.5F}},
      {"sigmoid", {Kind::sigmoid}},
      {"silu", {Kind::silu}},
      {"gelu", {Kind::gelu}},
      {"gelu_tanh", {Kind::gelu_tanh}},
      {"tanh", {Kind::tanh}},
      {"exp", {Kind::exp}},
      {"erf", {Kind::erf}}};
  for (const auto& named : activations) {
    add_streaming(cases, concat("activate/", named.first), 2 * area,
                  [=](const KernelTable& table, const KernelOperands& x) {
                    table.activate(named.second, x.a, side, square(x));
                  });
  }
}

void add_vector_loops(Cases& cases) {
  add_streaming(cases, "binary/add", 3 * area, [](const KernelTable& table, const KernelOperands& x) {
    table.binary(BinaryOp::add, {x.a, side}, {x.b, side}, square(x));
  });
  add_streaming(cases, "pool/max_3x3_s2", 7 * area, [](const KernelTable& table, const KernelOperands& x) {
    table.pool({.input = x.a,
                .step = 2 * side,
                .height = 3,
                .width = 3,
                .row_stride = 2 * area + side,
                .pixel_stride = side},
               square(x));
  });
  add_streaming(cases, "softmax", 2 * area, [](const KernelTable& table, const KernelOperands& x) {
    table.softmax(x.a, area / 2, {x.c, area / 2, 2, area / 2});
  });
  add_streaming(cases, "sum", area,
                [](const KernelTable& table, const KernelOperands& x) { table.sum(x.a, area); });
  add_streaming(cases, "blend", 3 * area, [](const KernelTable& table, const KernelOperands& x) {
    const float* const rows[] = {x.a, x.b};
    table.blend(rows, x.a, 2, x.c, area);
  });
  add_streaming(cases, "transpose/square", 2 * area, [](const KernelTable& table, const KernelOperands& x) {
    table.transpose(x.a, side, square(x));
  });
  add_streaming(cases, "transpose/two_rows", 2 * area, [](const KernelTable& table, const KernelOperands& x) {
    table.transpose(x.a, area / 2, {x.c, 2, area / 2, 2});
  });
}

}  // namespace

void KernelCase::repeat(const KernelTable& table, const KernelOperands& operands, int times) const {
  for (int i = 0; i < times; ++i) call(table, operands);
}

std::vector<KernelCase> kernel_cases(const KernelTable& kernels) {
  Cases cases;
  add_products(cases, kernels);
  for (const Index taps : {3, 5}) {
    for (const Index stride : {1, 2}) add_depthwise(cases, taps, stride);
  }
  for (int index = 0; index < winograd_variant_count; ++index) add_winograd(cases, index);
  add_activations(cases);
  add_vector_loops(cases);
  return cases;
}

}  // namespace tilefold::bench
