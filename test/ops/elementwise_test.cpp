// Functions of each element, comparisons and conversions, against the maths library and plain loops.
#include "support/oracle.hpp"

namespace tilefold::test::oracle {
namespace {

/// Floats of every size and both signs, with those that vector code must leave to the maths library.
Array hard_floats() {
  Numbers values{NAN};
  for (const float size :
       {0.0F, 1e-30F, 1e-7F, 1e-3F, 0.3F,  0.5F,   0.99999F, 1.0F, 1.5F,  1.5707964F, 2.0F,
        2.5F, 3.0F,   17.0F, 80.0F, 89.0F, 200.0F, 9000.0F,  2e6F, 1e15F, 3e38F,      INFINITY})
    values.insert(values.end(), {size, -size});
  Array array({std::ssize(values)});
  array.values = values;
  return array;
}

/// Each element by its own size, so that tiny results count too.
void expect_function(const Builder& net, const Array& exact, const char* name) {
  for (const std::string& isa : checked(cpu_info()).available) {
    const Numbers actual = wide::values_of(net.run({.isa = isa})[0]);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const double expected =
          std::abs(exact.values[i]) > 0x1p128 ? exact.values[i] * HUGE_VAL : exact.values[i];
      const bool same = actual[i] == expected || (std::isnan(actual[i]) && std::isnan(expected));
      EXPECT_TRUE(same || (std::isfinite(expected) &&
                           std::abs(actual[i] - expected) <= 1e-6 * std::abs(expected) + 1e-37))
          << name << " on " << isa << ": element " << i << " is " << actual[i] << ", not " << expected;
    }
  }
}

TEST(Elementwise, FunctionsAgreeWithTheMathsLibrary) {
  const std::pair<const char*, double (*)(double)> functions[] = {
      {"Acos", std::acos},
      {"Asin", std::asin},
      {"Atan", std::atan},
      {"Atanh", std::atanh},
      {"Ceil", std::ceil},
      {"Cos", std::cos},
      {"Cosh", std::cosh},
      {"Floor", std::floor},
      {"Log", std::log},
      {"Round", std::nearbyint},
      {"Sin", std::sin},
      {"Sinh", std::sinh},
      {"Tan", std::tan},
      {"Elu", [](double x) { return x > 0 ? x : std::expm1(x); }},
      {"Softplus", [](double x) { return x > 100 ? x : std::log1p(std::exp(x)); }},
      {"IsInf", [](double x) { return std::isinf(x) ? 1.0 : 0.0; }},
      {"IsNaN", [](double x) { return std::isnan(x) ? 1.0 : 0.0; }}};
  const Array x = hard_floats();
  for (const auto& entry : functions) {
    Builder net(21);
    // The function reads the result of another step, which it must not overwrite before it is done with it.
    net.output(net.op(entry.first, {net.op("Neg", {net.input(x.as(DataType::float32))})}));
    expect_function(net, tabulate(x.shape, [&](const Shape& place) { return entry.second(-x[place]); }),
                    entry.first);
  }
}

TEST(Elementwise, PowersAndRemaindersOfEveryPair) {
  const Array b = hard_floats();
  Array a = b;
  a.shape.push_back(1);
  for (const bool is_power : {true, false}) {
    Builder net(21);
    const Names inputs{net.input(a.as(DataType::float32)), net.input(b.as(DataType::float32))};
    net.output(is_power ? net.op("Pow", inputs) : net.op("Mod", inputs, {{"fmod", 1}}));
    const Array exact = tabulate({a.shape[0], b.shape[0]}, [&](const Shape& place) {
      return is_power ? std::pow(a[place], b[{place[1]}]) : std::fmod(a[place], b[{place[1]}]);
    });
    expect_function(net, exact, is_power ? "Pow" : "Mod");
  }
}

TEST(Elementwise, RowsOfAnyTypeBroadcastInAnyLayout) {
  using enum DataType;
  struct Binary {
    const char* op;
    double (*exact)(double, double);
    std::vector<DataType> types;
  };
  const std::vector numbers{int8, uint16, int32, uint32, int64, uint64, float16, float32, float64};
  const std::vector<Binary> all{
      {"Add", [](double a, double b) { return a + b; }, numbers},
      {"Mul", [](double a, double b) { return a * b; }, numbers},
      {"Max", [](double a, double b) { return std::max(a, b); }, numbers},
      {"Equal", [](double a, double b) { return a == b ? 1.0 : 0.0; }, numbers},
      {"Greater", [](double a, double b) { return a > b ? 1.0 : 0.0; }, numbers},
      {"LessOrEqual", [](double a, double b) { return a <= b ? 1.0 : 0.0; }, numbers},
      {"And", [](double a, double b) { return a * b; }, {boolean}},
      {"Xor", [](double a, double b) { return a != b ? 1.0 : 0.0; }, {boolean}},
      {"BitwiseOr",
       [](double a, double b) -> double { return static_cast<int>(a) | static_cast<int>(b); },
       {int8, int32, int64}}};
  for_each_seed(60, [&](Builder& net) {
    const Binary binary = any_of(net, all);
    const DataType type = any_of(net, binary.types);
    const Shape shape{net.between(1, 2), any_of<Index>(net, {1, 3, 20}), any_of<Index>(net, {1, 5, 333})};
    Shape other = shape;
    for (Index& size : other) size = any_of<Index>(net, {1, size});
    const Index low = type == int8 || type == int32 || type == int64 || is_floating(type) ? -5 : 0;
    const Array a = random_integers(net, shape, low, type == boolean ? 1 : 5);
    const Array b = random_integers(net, other, low, type == boolean ? 1 : 5);
    net.output(
        net.op(binary.op, {laid_out(net, a, net.between(0, 1) == 1, type), laid_out(net, b, false, type)}));
    EXPECT_TRUE(gives(net, tabulate(shape, [&](const Shape& at) { return binary.exact(a[at], b[at]); })))
        << binary.op;
  });
}

TEST(Elementwise, CastsToFloat16TakeTiesToEven) {
  constexpr int finite = 0x7c00;
  const auto value_of = [](Index bits) {
    const auto fraction = static_cast<double>(bits % 1024);
    return bits < 1024 ? std::ldexp(fraction, -24)
                       : std::ldexp(1024 + fraction, static_cast<int>(bits / 1024) - 25);
  };
  // Every 7th number, and the points a quarter, a half and three quarters of the way to the next.
  const Shape shape{finite / 7 + 1, 4};
  const Array x = tabulate(shape, [&](const Shape& at) {
    return -std::lerp(value_of(7 * at[0]), value_of(7 * at[0] + 1), static_cast<double>(at[1]) / 4);
  });
  Builder net(21);
  net.output(
      net.op("Cast", {net.op("Cast", {net.input(x.as(DataType::float32))}, {{"to", 10}})}, {{"to", 1}}));
  EXPECT_TRUE(gives(net, tabulate(shape, [&](const Shape& at) {
                      const Index bits = 7 * at[0] + (at[1] == 3 || (at[1] == 2 && at[0] % 2 == 1) ? 1 : 0);
                      return bits == finite ? -HUGE_VAL : -value_of(bits);
                    })));
}

TEST(Elementwise, CastsToIntegersTruncateBeyondInt32Too) {
  expect("Cast", {row({-2.9F, -0.5F, 0.9F, 7, 2147483520.0F})}, {{"to", 7}}, list({-2, 0, 0, 7, 2147483520}));
  expect("Cast", {row({-2.9F, 0x1p31F, -0x1p40F})}, {{"to", 7}}, list({-2, 2147483648, -1099511627776}));
  expect("Cast", {row({-0.0F, NAN, 0.1F})}, {{"to", 9}}, typed<std::uint8_t>(DataType::boolean, {0, 1, 1}));
}

TEST(Elementwise, QuantizationTakesAScaleForEachPositionOfAnyAxis) {
  for_each_seed(24, [](Builder& net) {
    const Shape shape{2, 5, any_of<Index>(net, {3, 16, 45})};
    const auto axis = static_cast<std::size_t>(net.between(0, 2));
    const DataType type = any_of<DataType>(net, {DataType::uint8, DataType::int8});
    const Index lowest = type == DataType::int8 ? -128 : 0;
    Array scales({shape[axis]});
    for (double& scale : scales.values) scale = any_of<double>(net, {0.25, 2, -2, 6});
    const Array zeros = random_integers(net, scales.shape, lowest, lowest + 255);
    Array x = random_integers(net, shape, -300, 300);
    sprinkle(net, x, {NAN, HUGE_VAL, -HUGE_VAL, 0x1p100, -0x1.8p23, 0x1p23});

    const Name scale = net.constant(scales.as(DataType::float32));
    const Name zero = net.constant(zeros.as(type));
    const std::vector<Attr> attrs{{"axis", static_cast<int>(axis)}};
    const Name levels = net.op("QuantizeLinear", {laid_out(net, x, false), scale, zero}, attrs);
    net.output(net.op("DequantizeLinear", {levels, scale, zero}, attrs));
    EXPECT_TRUE(gives(net, tabulate(shape, [&](const Shape& at) {
                        const double level = std::nearbyint(x[at] / scales[{at[axis]}]) + zeros[{at[axis]}];
                        const auto low = static_cast<double>(lowest);
                        return (std::fmin(std::fmax(level, low), low + 255) - zeros[{at[axis]}]) *
                               scales[{at[axis]}];
                      })));
  });
}

}  // namespace
}  // namespace tilefold::test::oracle
