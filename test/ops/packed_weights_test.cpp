// Packed tables and matrices, narrow floats and sparse initializers, each against its definition.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <tilefold/cpu.hpp>

#include "support/allocations.hpp"
#include "support/single_node.hpp"

namespace tilefold::test {
namespace {

namespace onnx_type {
constexpr int uint8 = 2, e4m3fn = 17, e4m3fnuz = 18, e5m2 = 19, e5m2fnuz = 20, uint4 = 21, int4 = 22,
              e2m1 = 23, e8m0 = 24, uint2 = 25, int2 = 26, e2m3 = 27, e3m2 = 28;
}

constexpr const char* gather_op = "com.microsoft:GatherBlockQuantized";
constexpr const char* bnb_op = "com.microsoft:MatMulBnb4";

/// A tensor of ONNX's type `type`, which holds these codes as one stream of bits.
Tensor bit_stream(int type, const Shape& shape, int bits, const std::vector<int>& codes) {
  const auto width = static_cast<std::size_t>(bits);
  std::vector<std::uint8_t> bytes((codes.size() * width + 7) / 8);
  for (std::size_t bit = 0; bit < codes.size() * width; ++bit)
    bytes[bit / 8] |= static_cast<std::uint8_t>((codes[bit / width] >> bit % width & 1) << bit % 8);
  const Tensor stored = Tensor::own({}, bytes);
  return {static_cast<DataType>(type), shape, stored.bytes(), stored.owner()};
}

std::vector<int> draw_codes(Builder& net, Index count, int bits, bool is_signed = false) {
  std::vector<int> codes(static_cast<std::size_t>(count));
  for (int& code : codes)
    code = static_cast<int>(net.between(0, (1 << bits) - 1)) - (is_signed ? 1 << (bits - 1) : 0);
  return codes;
}

/// The product of A with the k by n matrix `weight(p, j)`, in double precision.
template <class Weight>
Tensor product_by_definition(const Tensor& a, Index n, const Weight& weight) {
  const Index m = a.shape()[0], k = a.shape()[1];
  std::vector<float> c;
  for (Index i = 0; i < m * n; ++i) {
    double sum = 0;
    for (Index p = 0; p < k; ++p) sum += double{a.values<float>()[i / n * k + p]} * weight(p, i % n);
    c.push_back(static_cast<float>(sum));
  }
  return floats({m, n}, c);
}

std::string last_algorithm(const Builder& net) {
  return checked(net.model().plan()).layers().back().algorithm;
}

void check_gather(int type, int bits, std::size_t gather_axis, std::size_t block_axis, bool has_zeros) {
  SCOPED_TRACE(testing::Message() << "type " << type << ", " << bits << " bits, axes " << gather_axis
                                  << block_axis);
  Builder net(21);
  const Shape shape{3, 19, 36};
  const Index per_element = type == onnx_type::uint8 ? 8 / bits : 1;
  const auto stored = [&](Shape sizes, const std::vector<int>& codes) {
    sizes[2] /= per_element;
    return net.constant(bit_stream(type, sizes, bits, codes));
  };
  Shape blocks = shape;
  blocks[block_axis] = (shape[block_axis] + 15) / 16;
  const Shape padded{blocks[0], blocks[1], (blocks[2] + per_element - 1) / per_element * per_element};
  const std::vector levels = draw_codes(net, shape[0] * shape[1] * shape[2], bits, type == onnx_type::int4);
  const std::vector zeros = draw_codes(net, padded[0] * padded[1] * padded[2], bits, type == onnx_type::int4);
  const Tensor scales = net.random(blocks);
  const Index size = shape[gather_axis];
  const std::vector<std::int64_t> picks{2, -1, size, 0, -size - 1};

  Shape result = shape;
  result[gather_axis] = std::ssize(picks);
  std::vector<float> expected;
  for (Index i = 0; i < result[0] * result[1] * result[2]; ++i) {
    Shape place{i / result[2] / result[1], i / result[2] % result[1], i % result[2]};
    const auto offset = [&](const Shape& sizes) {
      return (place[0] * sizes[1] + place[1]) * sizes[2] + place[2];
    };
    const auto pick = static_cast<Index>(picks[place[gather_axis]]);
    place[gather_axis] = (pick + 2 * size) % size;
    const int level = levels[offset(shape)];
    place[block_axis] /= 16;
    const int zero = has_zeros ? zeros[offset(padded)] : type == onnx_type::uint8 ? 1 << (bits - 1) : 0;
    const bool in_range = pick >= -size && pick < size;
    expected.push_back(in_range ? static_cast<float>(level - zero) * scales.values<float>()[offset(blocks)]
                                : 0);
  }
  const Name y = net.op(gather_op,
                        {stored(shape, levels), net.input(list(picks)), net.constant(scales),
                         has_zeros ? stored(padded, zeros) : ""},
                        {{"bits", bits},
                         {"block_size", 16},
                         {"gather_axis", static_cast<int>(gather_axis)},
                         {"quantize_axis", static_cast<int>(block_axis) - 3}});
  EXPECT_TRUE(agree(net.result(y), floats(result, expected), 0));
}

TEST(GatherBlockQuantized, TakesEveryTypeAndAxis) {
  for (const bool zeros : {false, true}) {
    for (const int bits : {2, 4, 8}) check_gather(onnx_type::uint8, bits, 0, 2, zeros);
    check_gather(onnx_type::uint8, 8, 0, 1, zeros);
    for (std::size_t axes = 0; axes < 9; ++axes)
      check_gather(axes % 2 == 0 ? onnx_type::int4 : onnx_type::uint4, 4, axes / 3, axes % 3, zeros);
  }
}

TEST(GatherBlockQuantized, TakesNarrowFloatsWithSharedHalfScales) {
  Builder net(23);
  const Name table = net.constant(bit_stream(onnx_type::e2m1, {2, 3}, 4, {1, 2, 3, 7, 12, 0}));
  const Name scale = net.op("Cast", {net.constant(floats({1, 1}, {-2}))}, {{"to", 10}});
  const Name y =
      net.op(gather_op, {table, net.input(Tensor::own<std::int32_t>({}, {1})), scale}, {{"block_size", 0}});
  EXPECT_TRUE(agree(net.result(y), typed<std::uint16_t>(DataType::float16, {0xca00, 0x4400, 0x8000}), 0));
}

TEST(GatherBlockQuantized, KeepsItsTablePackedAndAllocatesNothing) {
  constexpr Index rows = 2048, columns = 128;
  Builder net(21);
  const Name table =
      net.constant(bit_stream(onnx_type::int4, {rows, columns}, 4, draw_codes(net, rows * columns, 4)));
  net.output(net.op(gather_op, {table, net.input(list({5, 7})), net.weights({rows, 1})}));
  const std::string file = net.file();
  // A byte for each level would not fit.
  const Model model = checked(
      Model::load_from_memory(std::as_bytes(std::span(file)), {.limits = {.memory = rows * columns - 1}}));
  Session session = checked(checked(model.plan({.threads = 1})).session());
  checked(session.run(net.samples()));
  const std::size_t before = allocation_count();
  EXPECT_TRUE(session.run(net.samples()));
  EXPECT_EQ(allocation_count(), before);
}

TEST(GatherBlockQuantized, ReadsATableOfAnOuterGraph) {
  Builder outer(21), branch = Builder::nested(1);
  const Name table = outer.constant(bit_stream(onnx_type::uint4, {2, 2}, 4, {1, 2, 15, 9}));
  branch.output(
      branch.op(gather_op, {table, outer.input(list({1})), outer.constant(floats({2, 1}, {1, 2}))}));
  outer.op("com.microsoft:Gelu", {outer.scalar(0)});  // imports the domain
  const Name condition = outer.input(typed<std::uint8_t>(DataType::boolean, {1}));
  const Name y = outer.op("If", {condition}, {{"then_branch", branch}, {"else_branch", branch}});
  EXPECT_TRUE(agree(outer.result(y), floats({1, 2}, {30, 18})));
}

TEST(GatherBlockQuantized, RefusalsNameTheCause) {
  const auto refuses = [](const char* cause, const Tensor& table, const Tensor& scales,
                          const Tensor& zeros = {}, const std::vector<Attr>& attrs = {}) {
    Builder net(21);
    net.output(net.op(gather_op,
                      {net.constant(table), net.input(list({0})), net.constant(scales),
                       zeros.type() != DataType::undefined ? net.constant(zeros) : ""},
                      attrs));
    EXPECT_TRUE(says(net.error(), {"GatherBlockQuantized", cause}));
  };
  const auto codes = [](int type, int bits, const Shape& shape) {
    return bit_stream(type, shape, bits, std::vector<int>(static_cast<std::size_t>(shape[0] * shape[1])));
  };
  const Tensor table = codes(onnx_type::int4, 4, {2, 4}), scales = floats({2, 1}, {1, 1});
  refuses("2x1", table, floats({1, 1}, {1}));
  refuses("floating-point", table, integers({2, 1}, {1, 1}));
  refuses("zero points", table, scales, codes(onnx_type::int4, 4, {2, 2}));
  refuses("same type", table, scales, codes(onnx_type::uint4, 4, {2, 1}));
  refuses("'block_size'", table, scales, {}, {{"block_size", 0}});
  refuses("'bits'", table, scales, {}, {{"bits", 8}});
  refuses("axis", table, scales, {}, {{"gather_axis", 2}});
  refuses("'bits'", codes(onnx_type::uint8, 8, {2, 4}), scales, {}, {{"bits", 3}});
  refuses("uint8", counting({2, 4}), scales);
  refuses("cannot have zero points", codes(onnx_type::e5m2, 8, {2, 4}), scales,
          codes(onnx_type::e5m2, 8, {2, 1}));
}

/// FP4 has a sign, and these magnitudes in twelfths. NF4 has quantiles of the normal distribution.
double bnb_number(int type, int level) {
  constexpr double twelfths[] = {0, 0.0625, 8, 12, 4, 6, 2, 3};
  if (type == 0) return twelfths[level % 8] / (level < 8 ? 12 : -12);
  const auto quantile = [](double probability) {
    double x = 0;
    for (int step = 0; step < 20; ++step)
      x -= (std::erfc(-x / std::sqrt(2)) / 2 - probability) * std::sqrt(2 * std::numbers::pi) *
           std::exp(x * x / 2);
    return x;
  };
  constexpr double outermost = 0.9677083;
  return quantile(0.5 + (outermost - 0.5) * (level - 7) / (level < 7 ? 7 : 8)) / quantile(outermost);
}

void check_bnb(int type, int k, int n, int block, bool transposed, Index rows) {
  SCOPED_TRACE(testing::Message() << "type " << type << ", " << rows << "x" << k << "x" << n
                                  << " in blocks of " << block);
  Builder net;
  const Index bytes = (k * n + 1) / 2;
  const std::vector codes = draw_codes(net, bytes, 8);
  const Tensor a = net.random({rows, transposed ? k : n}), absmax = net.random({(k * n + block - 1) / block});
  const Name y = net.op(
      bnb_op,
      {net.input(a), net.constant(bit_stream(onnx_type::uint8, {bytes}, 8, codes)), net.constant(absmax)},
      {{"K", k},
       {"N", n},
       {"block_size", block},
       {"quant_type", type},
       {"transB", transposed ? 1 : 0},
       {"training_mode", 0}});
  std::vector<double> numbers(16);
  for (int level = 0; level < 16; ++level) numbers[level] = bnb_number(type, level);
  const Tensor expected = product_by_definition(a, transposed ? n : k, [&](Index p, Index j) {
    const Index at = transposed ? j * k + p : p * k + j;
    return -2 * numbers[codes[at / 2] >> (at % 2 == 0 ? 4 : 0) & 15] * absmax.values<float>()[at / block];
  });
  EXPECT_TRUE(agree(net.result(net.op("Mul", {y, net.scalar(-2)})), expected));
  const CpuInfo cpu = checked(cpu_info());
  for (const std::string& isa : cpu.available) EXPECT_TRUE(agree(net.run({.isa = isa})[0], expected)) << isa;
  EXPECT_EQ(last_algorithm(net).starts_with("4-bit weights"), transposed && k % 8 == 0);
}

TEST(MatMulBnb4, TakesBothTypesAndAnySizes) {
  for (const int type : {0, 1}) {
    for (const Index rows : {1, 7, 19}) {
      check_bnb(type, 128, 70, 64, true, rows);
      check_bnb(type, 40, 9, 256, true, rows);
      check_bnb(type, 21, 5, 16, true, rows);
      check_bnb(type, 32, 11, 16, false, rows);
    }
  }
}

TEST(MatMulBnb4, RefusalsNameTheCause) {
  const Tensor a = counting({1, 16}), levels = bit_stream(onnx_type::uint8, {8}, 8, std::vector<int>(8));
  const auto attrs = [](int block, int type) {
    return std::vector<Attr>{{"K", 16}, {"N", 1}, {"block_size", block}, {"quant_type", type}};
  };
  expect_refusal(bnb_op, {a, levels, row({1})}, attrs(16, 2), "'quant_type'");
  expect_refusal(bnb_op, {a, levels, row({1})}, attrs(24, 1), "'block_size'");
  expect_refusal(bnb_op, {a, levels, row({1, 1})}, attrs(16, 1), "shape 1");
  expect_refusal(bnb_op, {a, levels, row({NAN})}, attrs(16, 1), "finite");
  expect_refusal(bnb_op, {a, bit_stream(onnx_type::uint8, {1}, 8, {0}), row({1})}, attrs(16, 1), "shape 8");
  expect_refusal(bnb_op, {counting({1, 8}), levels, row({1})}, attrs(16, 1), "cannot multiply");
}

TEST(MatMulNBits, TakesTwoBitsAndGroupIndices) {
  constexpr Index k = 40, n = 7, blocks = 3;
  for (const int bits : {2, 4, 8}) {
    for (int form = 0; form < 8; ++form) {
      const bool has_zeros = form % 2 == 1, has_groups = form >= 2, shuffled = form >= 4, uneven = form >= 6;
      Builder net;
      const Index zero_bytes = (blocks * bits + 7) / 8, zeros_per_column = zero_bytes * 8 / bits;
      const std::vector levels = draw_codes(net, n * blocks * 16, bits),
                        zeros = draw_codes(net, n * zeros_per_column, bits);
      const Tensor a = net.random({3, k}), scales = net.random({n, blocks});
      std::vector<std::int32_t> groups;
      for (Index p = 0; p < k; ++p)
        groups.push_back(static_cast<std::int32_t>(uneven ? p % 3 : (shuffled ? p * 7 % k : p) / 16));
      const Name y =
          net.op("com.microsoft:MatMulNBits",
                 {net.input(a),
                  net.constant(bit_stream(onnx_type::uint8, {n, blocks, Index{2} * bits}, bits, levels)),
                  net.constant(scales),
                  has_zeros ? net.constant(bit_stream(onnx_type::uint8, {n, zero_bytes}, bits, zeros)) : "",
                  has_groups ? net.constant(Tensor::own({k}, groups)) : ""},
                 {{"K", int{k}}, {"N", int{n}}, {"bits", bits}, {"block_size", 16}});
      EXPECT_TRUE(agree(net.result(y),
                        product_by_definition(a, n,
                                              [&](Index p, Index j) {
                                                const int zero = has_zeros
                                                                     ? zeros[j * zeros_per_column + groups[p]]
                                                                     : 1 << (bits - 1);
                                                return (levels[j * blocks * 16 + p] - zero) *
                                                       double{scales.values<float>()[j * blocks + groups[p]]};
                                              })))
          << bits << " bits, form " << form;
      EXPECT_EQ(last_algorithm(net).ends_with("-bit weights"), !uneven);
    }
  }
}

TEST(MatMulNBits, EmptyWeightsLeaveOnlyTheBias) {
  expect("com.microsoft:MatMulNBits",
         {floats({2, 1}, {NAN, 1}), Tensor::own<std::uint8_t>({0, 1, 8}, {}), row({}), {}, {}, row({3, 4})},
         {{"K", 1}, {"N", 2}, {"block_size", 16}}, floats({2, 2}, {3, 4, 3, 4}));
}

/// Bit for bit, except that any NaN is as good as another.
void expect_numbers(const Tensor& actual, const std::vector<float>& expected, int type) {
  const auto same = [](float a, float b) {
    return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
  };
  EXPECT_TRUE(std::ranges::equal(actual.values<float>(), expected, same))
      << "type " << type << ": "
      << testing::PrintToString(std::vector(actual.values<float>().begin(), actual.values<float>().end()));
}

TEST(NarrowTypes, InitializersStandForTheirNumbers) {
  const auto check = [](int type, int bits, const std::vector<int>& codes,
                        const std::vector<float>& numbers) {
    Builder net(28);
    const Name stored = net.constant(bit_stream(type, {std::ssize(codes)}, bits, codes));
    net.output(net.op("Cast", {stored}, {{"to", 1}}));
    net.output(net.op("DequantizeLinear", {stored, net.input(floats({}, {1}))}));
    for (const Tensor& output : net.run()) expect_numbers(output, numbers, type);
  };
  check(onnx_type::e4m3fn, 8, {1, 0x38, 0x7e, 0x7f, 0x80, 0xc4}, {0x1p-9F, 1, 448, NAN, -0.0F, -3});
  check(onnx_type::e4m3fnuz, 8, {1, 0x40, 0x7f, 0x80}, {0x1p-10F, 1, 240, NAN});
  check(onnx_type::e5m2, 8, {1, 0x3c, 0x7b, 0xfc, 0x7d}, {0x1p-16F, 1, 57344, -INFINITY, NAN});
  check(onnx_type::e5m2fnuz, 8, {1, 0x40, 0xff, 0x80}, {0x1p-17F, 1, -57344, NAN});
  check(onnx_type::e2m1, 4, {1, 7, 11}, {0.5F, 6, -1.5F});
  check(onnx_type::e2m3, 6, {1, 8, 31, 63, 12}, {0.125F, 1, 7.5F, -7.5F, 1.5F});
  check(onnx_type::e3m2, 6, {1, 12, 63}, {0.0625F, 1, -28});
  check(onnx_type::int2, 2, {0, 1, 2, 3, 1}, {0, 1, -2, -1, 1});
  check(onnx_type::uint2, 2, {3, 2, 1}, {3, 2, 1});
}

void check_e3m2_product(Index m, Index block, bool transposed, int zero_code) {
  SCOPED_TRACE(testing::Message() << m << " rows, blocks of " << block << ", zero point " << zero_code);
  constexpr Index k = 75, n = 21;
  Builder net(28);
  const Index blocks = block == 0 ? 1 : (k + block - 1) / block;
  const std::vector<int> codes = draw_codes(net, k * n, 6);
  const std::vector<int> exponents = draw_codes(net, blocks * n, 3);
  std::vector<int> scale_codes = exponents;
  for (int& code : scale_codes) code += 120;
  const Shape scale_shape = block == 0 ? Shape{n} : transposed ? Shape{n, blocks} : Shape{blocks, n};
  Names inputs{net.constant(bit_stream(onnx_type::e3m2, transposed ? Shape{n, k} : Shape{k, n}, 6, codes)),
               net.constant(bit_stream(onnx_type::e8m0, scale_shape, 8, scale_codes))};
  if (zero_code >= 0)
    inputs.push_back(
        net.constant(bit_stream(onnx_type::e3m2, scale_shape, 6, std::vector(exponents.size(), zero_code))));
  const Name b = net.op("DequantizeLinear", inputs,
                        {{"axis", (block == 0) == transposed ? 0 : 1},
                         {"block_size", static_cast<int>(block)},
                         {"output_dtype", 1}});
  net.output(net.op("Gemm", {net.random_input({m, k}), b}, {{"transB", transposed ? 1 : 0}}));

  const auto number = [](int code) {
    const int exponent = code / 4 % 8;
    return std::ldexp((exponent > 0 ? 4 : 0) + code % 4, std::max(exponent, 1) - 5) * (code >= 32 ? -1 : 1);
  };
  const Tensor expected = product_by_definition(net.samples()[0], n, [&](Index p, Index j) {
    const Index group = block == 0 ? 0 : p / block;
    const int exponent = exponents[static_cast<std::size_t>(transposed ? j * blocks + group : group * n + j)];
    const int code = codes[static_cast<std::size_t>(transposed ? j * k + p : p * n + j)];
    return std::ldexp(number(code) - number(std::max(zero_code, 0)), exponent - 7);
  });
  const CpuInfo cpu = checked(cpu_info());
  for (const std::string& isa : cpu.available) EXPECT_TRUE(agree(net.run({.isa = isa})[0], expected)) << isa;
  EXPECT_EQ(last_algorithm(net).starts_with("FP6 weights"), block % 16 == 0 && zero_code <= 0);
}

TEST(NarrowTypes, E3m2WeightsStaySixBit) {
  for (const Index m : {1, 19}) {
    for (const Index block : {0, 8, 32, 48}) check_e3m2_product(m, block, m == 1 || block == 0, -1);
    for (const int zero_code : {0, 12}) check_e3m2_product(m, 16, false, zero_code);
  }
}

TEST(NarrowTypes, MayComeFromConstantNodesAndThroughViews) {
  for (const int type : {onnx_type::int4, onnx_type::e2m1}) {
    Builder net(28);
    const Name stored = net.op("Constant", {}, {{"value", bit_stream(type, {2, 2}, 4, {2, 4, 6, 15})}});
    const Name moved = net.op("Transpose", {net.op("Identity", {stored})});
    const std::vector<float> numbers =
        type == onnx_type::int4 ? std::vector<float>{2, 6, 4, -1} : std::vector<float>{1, 4, 2, -6};
    EXPECT_TRUE(agree(net.result(net.op("DequantizeLinear", {moved, net.input(floats({}, {1}))})),
                      floats({2, 2}, numbers), 0));
  }
}

TEST(NarrowTypes, SixBitCodesHaveAnIntegerEach) {
  Builder net(28);
  net.append(field(5, tensor_header("w", static_cast<DataType>(onnx_type::e2m3), {3}) + field(5, 1) +
                          field(5, 63) + field(5, 8)));
  EXPECT_TRUE(agree(net.result(net.op("Cast", {"w"}, {{"to", 1}})), row({0.125F, -7.5F, 1}), 0));
}

TEST(NarrowTypes, ScalesMayBePowersOfTwo) {
  const Tensor scales = bit_stream(onnx_type::e8m0, {3}, 8, {0, 127, 130});
  const Builder net = single(24, "DequantizeLinear", {Tensor::own<std::int8_t>({1, 3}, {4, 5, -6}), scales},
                             {{"output_dtype", 1}});
  EXPECT_TRUE(agree(net.run()[0], floats({1, 3}, {0x1p-125F, 5, -48}), 0));
}

TEST(NarrowTypes, QuantizingRoundsToThem) {
  const auto check = [](int type, int bits, int saturate, const std::vector<float>& x,
                        const std::vector<float>& y) {
    Builder net(28);
    const Name input = net.input(row(x)), one = net.scalar(1),
               zero = net.constant(bit_stream(type, {}, bits, {0}));
    net.output(net.op("DequantizeLinear",
                      {net.op("QuantizeLinear", {input, one, zero}, {{"saturate", saturate}}), one, zero}));
    net.output(net.op(
        "Cast", {net.op("QuantizeLinear", {input, one}, {{"saturate", saturate}, {"output_dtype", type}})},
        {{"to", 1}}));
    for (const Tensor& output : net.run()) expect_numbers(output, y, type);
  };
  check(onnx_type::int4, 4, 1, {-100, 2.5F, 3.5F, 100}, {-8, 2, 4, 7});
  check(onnx_type::uint2, 2, 1, {-1, 1.5F, 9}, {0, 2, 3});
  check(onnx_type::e2m1, 4, 0, {0.25F, 0.75F, 2.5F, 5, -99}, {0, 1, 2, 4, -6});
  check(onnx_type::e4m3fn, 8, 1, {17, 19, 0x1.8p-9F, 1000, NAN}, {16, 20, 0x1p-8F, 448, NAN});
  check(onnx_type::e4m3fn, 8, 0, {464, 465}, {448, NAN});
  check(onnx_type::e4m3fnuz, 8, 1, {-0x1p-20F, -1000}, {0, -240});
  check(onnx_type::e5m2, 8, 0, {-1e5F, 9}, {-INFINITY, 8});
}

TEST(NarrowTypes, RefusalsNameTheCause) {
  const Tensor one = floats({}, {1}), zero = bit_stream(onnx_type::e5m2, {}, 8, {0});
  expect_refusal("Mul", {one, zero}, {}, "8-bit", 24);
  expect_refusal("QuantizeLinear", {one, zero}, {}, "8-bit", 24);
  expect_refusal("QuantizeLinear", {one, one, zero}, {{"output_dtype", 3}}, "'output_dtype'", 24);
  expect_refusal("DequantizeLinear", {one, one}, {}, "cannot be float32", 24);
  EXPECT_TRUE(says(single(24, "QuantizeLinear", {one, one, zero}, {}).error(), {"output", "8-bit"}));
  EXPECT_TRUE(says(single(24, "Cast", {zero}, {{"to", 1}}).error(), {"8-bit floats", "initializers"}));
}

/// A SparseTensorProto of 2 by 3, with the values 5 and 7.
std::string sparse_proto(const Shape& index_shape, const std::vector<std::int64_t>& indices) {
  std::string places = tensor_header("", DataType::int64, index_shape);
  for (const std::int64_t index : indices) places += field(7, index);
  return field(1, tensor_header("w", DataType::float32, {2}) + float_field(4, 5) + float_field(4, 7)) +
         field(2, places) + field(3, 2) + field(3, 3);
}

TEST(SparseTensors, AreFilledWithZeros) {
  for (const std::string& proto : {sparse_proto({2}, {1, 5}), sparse_proto({2, 2}, {0, 1, 1, 2})}) {
    Builder net;
    net.append(field(15, proto));
    net.append(field(
        1, field(2, "c") + field(4, "Constant") + field(5, field(1, "sparse_value") + field(22, proto))));
    EXPECT_TRUE(agree(net.result(net.op("Add", {"w", "c"})), floats({2, 3}, {0, 10, 0, 0, 0, 14})));
  }
}

TEST(SparseTensors, RefusalsNameTheCause) {
  const auto error = [](const std::string& proto) {
    Builder net;
    net.append(field(15, proto));
    net.output("w");
    return net.error();
  };
  EXPECT_TRUE(says(error(sparse_proto({2}, {1, 6})), {"'w'", "out of range"}));
  EXPECT_TRUE(says(error(sparse_proto({2, 2}, {0, 3, 1, 2})), {"'w'", "out of range"}));
  EXPECT_TRUE(says(error(sparse_proto({1}, {1})), {"'w'", "indices for each value"}));
  EXPECT_TRUE(says(error(field(3, 2)), {"sparse", "must be a list"}));
}

}  // namespace
}  // namespace tilefold::test
