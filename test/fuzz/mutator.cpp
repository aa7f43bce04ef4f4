// Changes one field of an ONNX file and mends the lengths around it. Changes to raw bytes would nearly all
// end in the reader.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using Wire = protozero::pbf_wire_type;

enum class Kind : std::uint8_t { bytes, model, graph, node, attribute, port, type, tensor_type, shape, flat };

/// What a field holds, by the numbers of onnx.proto. A `flat` message has no message in it.
Kind kind_of(Kind parent, std::uint32_t number) {
  switch (parent) {
    case Kind::model: return number == 7 ? Kind::graph : number == 8 ? Kind::flat : Kind::bytes;
    case Kind::graph:
      if (number == 11 || number == 12) return Kind::port;
      return number == 1 ? Kind::node : number == 5 ? Kind::flat : Kind::bytes;
    case Kind::node: return number == 5 ? Kind::attribute : Kind::bytes;
    case Kind::attribute: return number == 5 ? Kind::flat : number == 6 ? Kind::graph : Kind::bytes;
    case Kind::port: return number == 2 ? Kind::type : Kind::bytes;
    case Kind::type: return Kind::tensor_type;
    case Kind::tensor_type: return Kind::shape;
    case Kind::shape: return Kind::flat;
    default: return Kind::bytes;
  }
}

struct Field {
  std::uint32_t number = 0;
  Wire wire = Wire::varint;
  Kind kind = Kind::bytes;
  std::uint64_t integer = 0;
  std::string bytes{};
  std::vector<Field> fields{};
};

std::vector<Field> parse(protozero::pbf_reader message, Kind kind, int depth = 0) {
  std::vector<Field> fields;
  while (message.next()) {
    Field& field = fields.emplace_back(Field{message.tag(), message.wire_type()});
    switch (field.wire) {
      case Wire::varint: field.integer = message.get_uint64(); break;
      case Wire::fixed32: field.integer = message.get_fixed32(); break;
      case Wire::fixed64: field.integer = message.get_fixed64(); break;
      default:
        field.kind = depth < 32 ? kind_of(kind, field.number) : Kind::bytes;
        if (field.kind == Kind::bytes) field.bytes = message.get_string();
        if (field.kind != Kind::bytes) field.fields = parse(message.get_message(), field.kind, depth + 1);
    }
  }
  return fields;
}

std::string encode(const std::vector<Field>& fields) {
  std::string text;
  protozero::pbf_writer writer(text);
  for (const Field& field : fields) {
    switch (field.wire) {
      case Wire::varint: writer.add_uint64(field.number, field.integer); break;
      case Wire::fixed32: writer.add_fixed32(field.number, static_cast<std::uint32_t>(field.integer)); break;
      case Wire::fixed64: writer.add_fixed64(field.number, field.integer); break;
      default:
        writer.add_string(field.number, field.kind == Kind::bytes ? field.bytes : encode(field.fields));
    }
  }
  return text;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t count) { return random_() % count; }

  void mutate(std::vector<Field>& model) {
    places_.clear();
    list(model, Kind::model);
    if (places_.empty()) return;
    const Place place = places_[below(places_.size())];
    std::vector<Field>& siblings = *place.siblings;
    Field& field = siblings[place.index];
    const auto position = siblings.begin() + static_cast<std::ptrdiff_t>(place.index);
    switch (below(field.kind == Kind::bytes ? 12 : 3)) {
      case 0: siblings.erase(position); break;
      case 1: siblings.insert(position, Field(field)); break;
      case 2: field = Field(like(place)); break;
      default: field.wire == Wire::length_delimited ? change_bytes(field.bytes) : change_number(field);
    }
  }

 private:
  struct Place {
    std::vector<Field>* siblings;
    std::size_t index;
    Kind parent;
  };

  /// Numbers are listed thrice, as they reach deepest.
  void list(std::vector<Field>& fields, Kind parent) {
    for (std::size_t index = 0; index < fields.size(); ++index) {
      Field& field = fields[index];
      if (parent == Kind::graph && field.number == 12 && below(4) != 0) continue;  // outputs matter little
      const bool numeric = field.wire != Wire::length_delimited || field.number == 100;
      places_.insert(places_.end(), numeric ? 3 : 1, {&fields, index, parent});
      list(field.fields, field.kind);
    }
  }

  /// Any field that could stand in this place.
  const Field& like(const Place& place) {
    const Field& field = (*place.siblings)[place.index];
    std::ranges::shuffle(places_, random_);
    const Place found = *std::ranges::find_if(places_, [&](const Place& other) {
      return other.parent == place.parent && (*other.siblings)[other.index].number == field.number;
    });
    return (*found.siblings)[found.index];
  }

  std::uint64_t integer() {
    constexpr int powers[] = {7, 12, 16, 20, 24, 29, 31, 32, 36, 39, 40, 62, 63};
    if (below(3) != 0) return below(2) == 0 ? below(4) : below(24) - 5;
    const std::uint64_t large = (std::uint64_t{1} << powers[below(std::size(powers))]) + below(3) - 1;
    return below(4) == 0 ? -large : large;
  }

  std::uint32_t float_bits() {
    using Float = std::numeric_limits<float>;
    constexpr float values[] = {
        0, 1, 0.5F, 3, 1e-9F, 1e5F, 3e9F, 1e19F, Float::max(), Float::infinity(), Float::quiet_NaN()};
    return std::bit_cast<std::uint32_t>(values[below(std::size(values))] * (below(3) == 0 ? -1.0F : 1.0F));
  }

  void change_number(Field& field) {
    const bool steers_trial = field.number == 101 || field.number == 102;
    field.integer = steers_trial ? random_() : field.wire == Wire::fixed32 ? float_bits() : integer();
  }

  void change_bytes(std::string& bytes) {
    const std::size_t width = below(2) == 0 ? 4 : 8;
    if (bytes.size() >= width && bytes.size() % width == 0 && below(4) != 0) {
      const std::uint64_t value = width == 4 && below(2) == 0 ? float_bits() : integer();
      std::memcpy(&bytes[below(bytes.size() / width) * width], &value, width);
      return;
    }
    const std::size_t size = bytes.size();
    bytes.resize(size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
  }

  std::mt19937 random_;
  std::vector<Place> places_;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  Mutator mutator(seed);
  if (mutator.below(16) == 0) return LLVMFuzzerMutate(data, size, most);
  try {
    std::vector<Field> model = parse({reinterpret_cast<const char*>(data), size}, Kind::model);
    mutator.mutate(model);
    const std::string file = encode(model);
    if (file.size() > most) return size;
    std::ranges::copy(file, data);
    return file.size();
  } catch (const protozero::exception&) {
    return LLVMFuzzerMutate(data, size, most);
  }
}
