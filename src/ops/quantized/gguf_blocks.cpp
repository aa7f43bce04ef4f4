// DequantizePacked, which decodes the block formats of GGUF files.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"
#include "ops/precision.hpp"

namespace tilefold::ops {
namespace {
namespace gguf {

/// The fields of one block. Positions count bytes, and need not be aligned.
struct Block {
  const std::uint8_t* bytes;

  [[nodiscard]] std::uint32_t word(int at) const { return bytes[at] | std::uint32_t{bytes[at + 1]} << 8U; }
  [[nodiscard]] int int8(int at) const { return bytes[at] - (bytes[at] < 128 ? 0 : 256); }
  [[nodiscard]] float single(int at) const { return std::bit_cast<float>(word(at) | word(at + 2) << 16U); }
  [[nodiscard]] float half(int at) const {
    const auto bits = static_cast<std::uint16_t>(word(at));
    float value = 0;
    widen_halves(DataType::float16, reinterpret_cast<const std::byte*>(&bits), &value, {0, 1});
    return value;
  }

  /// Code i of those that start at `at`. Each run of bytes holds that many codes in its lowest `width` bits,
  /// then as many in the next bits, and so on.
  [[nodiscard]] int code(int at, int width, int run, int i) const {
    const int planes = 8 / width;
    return bytes[at + i / (run * planes) * run + i % run] >> (i / run % planes * width) & ((1 << width) - 1);
  }
};

float times(float scale, int level) { return scale * static_cast<float>(level); }

int five_bits(Block b, int at, int i) { return b.code(at, 1, 1, i) << 4 | b.code(at + 4, 4, 16, i); }

/// Q4_K and Q5_K have a scale and a minimum of 6 bits for every 32 elements. Those of the later half keep
/// their top bits above those of the earlier.
float k_affine(Block b, int i, int level) {
  const int part = i / 32;
  const auto six_bits = [&](int which) {
    const int earlier = b.bytes[4 + 4 * which + part % 4];
    return part < 4 ? earlier & 63 : (earlier >> 6) << 4 | (b.bytes[8 + part] >> (4 * which) & 15);
  };
  return times(times(b.half(0), six_bits(0)), level) - times(b.half(2), six_bits(1));
}

int nonlinear_level(int code) {
  constexpr int levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return levels[code];
}

/// A float of a sign, two bits of exponent and one of fraction.
float times_e2m1(double scale, int code) {
  constexpr double magnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  return static_cast<float>(scale * (code > 8 ? -1 : 1) * magnitudes[code % 8]);
}

/// An unsigned float of four bits of exponent and three of fraction. Its NaN counts as 0.
double e4m3(int bits) {
  const int exponent = bits >> 3 & 15;
  return bits == 127 ? 0 : std::ldexp((bits & 7) + (exponent > 0 ? 8 : 0), std::max(exponent, 1) - 10);
}

/// A byte is a fraction in base 3, whose leading digits are read by multiplying. They lie in runs of 32, 16
/// and 4 bytes.
int ternary_digit(Block b, int i) {
  constexpr int powers[] = {1, 3, 9, 27, 81};
  const int at = i < 160 ? 0 : (i < 240 ? 32 : 48);
  const int run = i < 160 ? 32 : (i < 240 ? 16 : 4);
  const int within = i - 5 * at;
  return b.bytes[at + within % run] * powers[within / run] % 256 * 3 / 256;
}

struct Format {
  std::string_view name;
  Index elements;
  Index bytes;
  float (*element)(Block, int i);
};

constexpr Format formats[] = {
    {"gguf:q1_0", 128, 18, [](Block b, int i) { return times(b.half(0), 2 * b.code(2, 1, 1, i) - 1); }},
    {"gguf:q2_0", 64, 18, [](Block b, int i) { return times(b.half(0), b.code(2, 2, 1, i) - 1); }},
    {"gguf:q4_0", 32, 18, [](Block b, int i) { return times(b.half(0), b.code(2, 4, 16, i) - 8); }},
    {"gguf:q4_1", 32, 20, [](Block b, int i) { return times(b.half(0), b.code(4, 4, 16, i)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](Block b, int i) { return times(b.half(0), five_bits(b, 2, i) - 16); }},
    {"gguf:q5_1", 32, 24, [](Block b, int i) { return times(b.half(0), five_bits(b, 4, i)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](Block b, int i) { return times(b.half(0), b.int8(2 + i)); }},
    {"gguf:q8_1", 32, 36, [](Block b, int i) { return times(b.half(0), b.int8(4 + i)); }},
    {"gguf:q2_k", 256, 84,
     [](Block b, int i) {
       const int factors = b.bytes[i / 16];
       return times(times(b.half(80), factors & 15), b.code(16, 2, 32, i)) - times(b.half(82), factors >> 4);
     }},
    {"gguf:q3_k", 256, 110,
     [](Block b, int i) {
       const int scale = b.code(104, 2, 4, i / 16) << 4 | b.code(96, 4, 8, i / 16);
       return times(times(b.half(108), scale - 32), (b.code(0, 1, 32, i) << 2 | b.code(32, 2, 32, i)) - 4);
     }},
    {"gguf:q4_k", 256, 144, [](Block b, int i) { return k_affine(b, i, b.code(16, 4, 32, i)); }},
    {"gguf:q5_k", 256, 176,
     [](Block b, int i) { return k_affine(b, i, b.code(16, 1, 32, i) << 4 | b.code(48, 4, 32, i)); }},
    {"gguf:q6_k", 256, 210,
     [](Block b, int i) {
       return times(times(b.half(208), b.int8(192 + i / 16)),
                    (b.code(128, 2, 32, i) << 4 | b.code(0, 4, 64, i)) - 32);
     }},
    {"gguf:q8_k", 256, 292, [](Block b, int i) { return times(b.single(0), b.int8(4 + i)); }},
    {"gguf:iq4_nl", 32, 18,
     [](Block b, int i) { return times(b.half(0), nonlinear_level(b.code(2, 4, 16, i))); }},
    {"gguf:iq4_xs", 256, 136,
     [](Block b, int i) {
       const int scale = b.code(2, 2, 1, i / 32) << 4 | b.code(4, 4, 1, i / 32);
       return times(times(b.half(0), scale - 32), nonlinear_level(b.code(8, 4, 16, i)));
     }},
    {"gguf:tq1_0", 256, 54, [](Block b, int i) { return times(b.half(52), ternary_digit(b, i) - 1); }},
    {"gguf:tq2_0", 256, 66, [](Block b, int i) { return times(b.half(64), b.code(0, 2, 32, i) - 1); }},
    {"gguf:mxfp4", 32, 17,
     [](Block b, int i) { return times_e2m1(std::ldexp(1, b.bytes[0] - 127), b.code(1, 4, 16, i)); }},
    {"gguf:nvfp4", 64, 36,
     [](Block b, int i) { return times_e2m1(e4m3(b.bytes[i / 16]), b.code(4, 4, 8, i)); }},
};

constexpr std::size_t most_elements = 256;

}  // namespace gguf
}  // namespace

Kernel dequantize_packed(OpContext& op) {
  const std::string name = op.text("format");
  const gguf::Format* format = std::ranges::find(gguf::formats, name, &gguf::Format::name);
  require(format != std::end(gguf::formats), ErrorCode::unsupported,
          "attribute 'format' has the unsupported value ", quote(name));
  const DataType type = type_attribute(op, "output_dtype", DataType::float32);
  require(is_floating(type), "attribute 'output_dtype' must be floating-point, not ", type);
  const Shape shape = op.integers("shape").value_or(Shape{});
  require(!shape.empty() && shape.back() % format->elements == 0,
          "attribute 'shape' must end in a multiple of ", format->elements);
  const Index blocks = checked_product(shape) / format->elements;
  require(op.input(0).type == DataType::uint8, "the input must be uint8, not ", op.input(0).type);
  require_shape(op.input(0), {checked_product({blocks, format->bytes})});
  op.set_output(type, shape);
  return [=](const RunContext& run) {
    run.workers.parallel_for(blocks, 20 * static_cast<double>(format->elements), [&](Range share, int) {
      std::array<float, gguf::most_elements> room{};
      const std::span values(room.data(), static_cast<std::size_t>(format->elements));
      for (Index index = share.begin; index < share.end; ++index) {
        const gguf::Block block{run.input<std::uint8_t>(0) + index * format->bytes};
        for (int i = 0; float& value : values) value = format->element(block, i++);
        narrow<float>(values, type, element_at(run.outputs[0], index * format->elements, size_of(type)), 1);
      }
    });
  };
}

}  // namespace tilefold::ops
