// Pack and Unpack, which store small codes as a stream of bits along one axis.
#include <algorithm>
#include <bit>
#include <limits>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Each group of codes is the digits of one number, which takes `width` bits. Low digits and bits come first.
struct Coding {
  std::uint64_t radix;
  Index group;
  int width;
  int word_bits;

  [[nodiscard]] Index words_for(Index codes) const {
    const std::int64_t words = (std::int64_t{ceil_div(codes, group)} * width + word_bits - 1) / word_bits;
    require(words <= max_size, "the output is too large");
    return static_cast<Index>(words);
  }

  /// Calls `visit(word, shift, place)` for each bit of a group's number.
  template <class Visit>
  void for_each_bit(Index number, const Visit& visit) const {
    for (int place = 0; place < width; ++place) {
      const std::int64_t bit = std::int64_t{number} * width + place;
      visit(static_cast<Index>(bit / word_bits), static_cast<int>(bit % word_bits), place);
    }
  }
};

Coding read_coding(OpContext& op, DataType storage) {
  require(storage == DataType::uint8 || storage == DataType::uint32, "words must be uint8 or uint32, not ",
          storage);
  const int word_bits = storage == DataType::uint8 ? 8 : 32;
  require(op.has_attribute("bits") != (op.has_attribute("radix") || op.has_attribute("group_size")),
          "it needs either attribute 'bits', or 'radix' and 'group_size'");
  if (op.has_attribute("bits")) {
    const Index bits = op.integer("bits");
    require(bits >= 1 && bits <= 8, "attribute 'bits' must lie between 1 and 8");
    return {std::uint64_t{1} << bits, 1, static_cast<int>(bits), word_bits};
  }
  const Index radix = op.integer("radix");
  const Index group = op.integer("group_size");
  require(radix >= 2 && radix <= 256, "attribute 'radix' must lie between 2 and 256");
  require(group > 0, "attribute 'group_size' must be positive");
  std::int64_t numbers = 1;
  for (Index digit = 0; digit < group; ++digit, numbers *= radix) {
    require(numbers <= std::numeric_limits<std::int64_t>::max() / radix, "a group must fit in 63 bits");
  }
  return {static_cast<std::uint64_t>(radix), group, static_cast<int>(std::bit_width(wrapping(numbers - 1))),
          word_bits};
}

template <class Word>
void pack_lines(const Coding& coding, const Lines& lines, Index words, const RunContext& run) {
  std::fill_n(run.output<Word>(), lines.count() * words, Word{});
  for (Index line = 0; line < lines.count(); ++line) {
    const std::uint8_t* codes = run.input<std::uint8_t>(0) + lines.start(line);
    Word* stream = run.output<Word>() + lines.start(line, words);
    for_each_block({0, lines.size}, coding.group, [&](Range digits) {
      std::uint64_t number = 0;
      for (Index i = digits.end; i-- > digits.begin;) {
        const std::uint64_t code = codes[i * lines.inner];
        require(code < coding.radix, "code ", code, " is not below ", coding.radix);
        number = number * coding.radix + code;
      }
      coding.for_each_bit(digits.begin / coding.group, [&](Index word, int shift, int place) {
        stream[word * lines.inner] |= static_cast<Word>((number >> place & 1U) << shift);
      });
    });
  }
}

template <class Word>
void unpack_lines(const Coding& coding, const Lines& lines, Index words, const RunContext& run) {
  for (Index line = 0; line < lines.count(); ++line) {
    const Word* stream = run.input<Word>(0) + lines.start(line, words);
    std::uint8_t* codes = run.output<std::uint8_t>() + lines.start(line);
    for_each_block({0, lines.size}, coding.group, [&](Range digits) {
      std::uint64_t number = 0;
      coding.for_each_bit(digits.begin / coding.group, [&](Index word, int shift, int place) {
        number |= (std::uint64_t{stream[word * lines.inner]} >> shift & 1U) << place;
      });
      for (Index i = digits.begin; i < digits.begin + coding.group; ++i, number /= coding.radix) {
        if (i < digits.end) codes[i * lines.inner] = static_cast<std::uint8_t>(number % coding.radix);
      }
      require(number == 0, "a group holds a number of more than ", coding.group, " digits");
    });
  }
}

}  // namespace

Kernel pack(OpContext& op) {
  const Value& input = op.input(0);
  require(input.type == DataType::uint8, "the codes must be uint8, not ", input.type);
  const DataType storage = type_attribute(op, "output_type", DataType::uint8);
  const Coding coding = read_coding(op, storage);
  const std::size_t axis = resolve_axis(op.integer("axis", -1), input.rank());
  Shape shape = input.shape;
  const Index words = shape[axis] = coding.words_for(shape[axis]);
  op.set_output(storage, shape);
  return [=, lines = Lines(input.shape, axis)](const RunContext& run) {
    (storage == DataType::uint8 ? pack_lines<std::uint8_t> : pack_lines<std::uint32_t>)(coding, lines, words,
                                                                                        run);
  };
}

Kernel unpack(OpContext& op) {
  const Value& input = op.input(0);
  const DataType storage = input.type;
  const Coding coding = read_coding(op, storage);
  const std::size_t axis = resolve_axis(op.integer("axis", -1), input.rank());
  const Index count = constant_integer(op, 1);
  Shape shape = input.shape;
  const Index words = std::exchange(shape[axis], count);
  require(count >= 0 && coding.words_for(count) == words, words, " words do not hold exactly ", count,
          " codes");
  op.set_output(DataType::uint8, shape);
  return [=, lines = Lines(shape, axis)](const RunContext& run) {
    (storage == DataType::uint8 ? unpack_lines<std::uint8_t> : unpack_lines<std::uint32_t>)(coding, lines,
                                                                                            words, run);
  };
}

}  // namespace tilefold::ops
