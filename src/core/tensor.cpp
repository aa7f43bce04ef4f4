#include <algorithm>

#include <tilefold/tensor.hpp>

namespace tilefold {
namespace {

struct TypeFacts {
  DataType type;
  std::size_t size;
  std::string_view name;
};

constexpr TypeFacts type_facts[] = {
    {DataType::undefined, 0, "undefined"}, {DataType::float32, 4, "float32"},
    {DataType::float64, 8, "float64"},     {DataType::float16, 2, "float16"},
    {DataType::bfloat16, 2, "bfloat16"},   {DataType::boolean, 1, "bool"},
    {DataType::int8, 1, "int8"},           {DataType::uint8, 1, "uint8"},
    {DataType::int16, 2, "int16"},         {DataType::uint16, 2, "uint16"},
    {DataType::int32, 4, "int32"},         {DataType::uint32, 4, "uint32"},
    {DataType::int64, 8, "int64"},         {DataType::uint64, 8, "uint64"},
};

const TypeFacts& facts_of(DataType type) {
  const auto* found = std::ranges::find(type_facts, type, &TypeFacts::type);
  return found == std::end(type_facts) ? type_facts[0] : *found;
}

}  // namespace

std::size_t size_of(DataType type) { return facts_of(type).size; }

std::string_view name_of(DataType type) { return facts_of(type).name; }

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Index size : shape) {
    if (!text.empty()) text += 'x';
    text += size == -1 ? "?" : std::to_string(size);
  }
  return shape.empty() ? "scalar" : text;
}

}  // namespace tilefold
