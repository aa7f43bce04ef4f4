#include "input/test_data.hpp"

#include <algorithm>

#include <protozero/pbf_reader.hpp>

#include "error.hpp"
#include "input/files.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

/// The names in a folder that are a prefix, a number and a suffix, in the numbers' order.
std::vector<std::string> numbered(const std::string& folder, std::string_view prefix,
                                  std::string_view suffix) {
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [&](std::string_view name) {
    if (!name.starts_with(prefix)) return true;
    name.remove_prefix(prefix.size());
    const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    return digits == 0 || name.substr(digits) != suffix;
  });
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return names;
}

struct TestTensor {
  std::string name;
  Tensor tensor;
};

std::vector<TestTensor> read_numbered(const std::string& set, const std::string& kind, std::size_t count) {
  std::vector<TestTensor> tensors;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string path = formatted("%s/%s_%zu.pb", set.c_str(), kind.c_str(), i);
    const Tensor tensor = unwrap(load_onnx_tensor(path));
    const std::string bytes = read_file(path);
    protozero::pbf_reader fields(bytes);
    const bool is_named = fields.next(8, protozero::pbf_wire_type::length_delimited);
    tensors.push_back({is_named ? fields.get_string() : "", tensor});
  }
  return tensors;
}

}  // namespace

std::vector<std::string> list_test_sets(const std::string& folder) {
  return numbered(folder, "test_data_set_", "");
}

std::vector<std::string> overridden_by(const std::string& set, const Model& model) {
  const std::size_t files = numbered(set, "input_", ".pb").size();
  const std::vector<ValueInfo>& stored = model.overridable();
  if (files <= model.inputs().size() || files > model.inputs().size() + stored.size()) return {};
  const std::size_t extra = files - model.inputs().size();
  std::vector<std::string> names;
  for (const TestTensor& given : read_numbered(set, "input", files)) {
    if (std::ranges::count(stored, given.name, &ValueInfo::name) > 0) names.push_back(given.name);
  }
  if (names.size() == extra) return names;
  names.clear();
  for (const ValueInfo& input : std::span(stored).first(extra)) names.push_back(input.name);
  return names;
}

std::vector<Tensor> read_test_tensors(const std::string& set, const std::string& kind,
                                      const std::vector<ValueInfo>& values) {
  const std::vector<TestTensor> given = read_numbered(set, kind, values.size());
  const std::size_t files = numbered(set, kind + "_", ".pb").size();
  if (files != values.size())
    fail(quote(set) + " has " + counted(files, kind) + ", but the model has " + counted(values.size(), kind));

  const auto named = [&](const ValueInfo& value) {
    return std::ranges::find(given, value.name, &TestTensor::name);
  };
  const bool by_name =
      std::ranges::all_of(values, [&](const ValueInfo& value) { return named(value) != given.end(); });
  std::vector<Tensor> tensors;
  tensors.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    tensors.push_back(by_name ? named(values[i])->tensor : given[i].tensor);
  return tensors;
}

}  // namespace tilefold::cli
