#include "input/inputs.hpp"

#include <algorithm>
#include <filesystem>

#include "error.hpp"
#include "input/elements.hpp"
#include "input/files.hpp"
#include "input/npy.hpp"
#include "input/picture_input.hpp"
#include "output/text.hpp"

namespace tilefold::cli {
namespace {

using Inputs = std::vector<ValueInfo>;

struct NamedFile {
  std::optional<std::string> name;
  std::string path;
};

std::string list_names(const Inputs& inputs) {
  std::vector<std::string> names;
  for (const ValueInfo& input : inputs) names.push_back(quote(input.name));
  return names.empty() ? "none" : join(names, ", ");
}

/// One entry for each input. Named items go to their inputs, and the others fill the gaps in order.
template <class Item>
std::vector<const Item*> assign(const Inputs& inputs, const std::vector<Item>& items,
                                const std::string& option) {
  std::vector<const Item*> assigned(inputs.size());
  for (const Item& item : items) {
    if (!item.name) continue;
    const auto input = std::ranges::find(inputs, *item.name, &ValueInfo::name);
    if (input == inputs.end()) {
      fail("the model has no input " + quote(*item.name) + "; it has " + list_names(inputs));
    }
    const Item*& slot = assigned[static_cast<std::size_t>(input - inputs.begin())];
    if (slot != nullptr) fail(option + " names " + quote(*item.name) + " twice");
    slot = &item;
  }
  for (const Item& item : items) {
    if (item.name) continue;
    const auto gap = std::ranges::find(assigned, nullptr);
    if (gap == assigned.end()) {
      fail(option + " has " + counted(items.size(), "value") + ", but the model has " +
           counted(inputs.size(), "input") + ": " + list_names(inputs));
    }
    *gap = &item;
  }
  return assigned;
}

/// Names and paths may both contain '=', so the model and the file system decide where to split.
NamedFile split_name(const std::string& argument, const Inputs& inputs) {
  std::optional<NamedFile> named;
  for (const ValueInfo& input : inputs) {
    if (!argument.starts_with(input.name + "=")) continue;
    named = NamedFile{input.name, argument.substr(input.name.size() + 1)};
    if (path_exists(named->path)) return *named;
  }
  const auto equals = argument.find('=');
  if (equals == std::string::npos || path_exists(argument)) return {std::nullopt, argument};
  if (named) return *named;
  if (path_exists(argument.substr(equals + 1)))
    return {argument.substr(0, equals), argument.substr(equals + 1)};
  fail("there is no file " + quote(argument) + ", and the model has no input " +
       quote(argument.substr(0, equals)));
}

bool fits(std::span<const Index> shape, const ValueInfo& input) {
  const auto same = [](Index size, Index declared) { return declared < 0 || size == declared; };
  return !input.has_shape || std::ranges::equal(shape, input.shape, same);
}

Tensor fit(const Tensor& tensor, const ValueInfo& input, bool sequence) {
  const std::span shape(tensor.shape());
  const bool shape_fits = sequence ? !shape.empty() && fits(shape.subspan(1), input) : fits(shape, input);
  const bool type_fits =
      tensor.type() == input.type || (is_floating(tensor.type()) && is_floating(input.type));
  if (!shape_fits || !type_fits) {
    fail("it holds " + describe(tensor.type(), tensor.shape()) + ", but the input " + quote(input.name) +
         " takes " + describe(input) + (sequence ? " at each step" : ""));
  }
  return convert(tensor, input.type);
}

Tensor decode(const std::string& path, std::string_view content, const ValueInfo& input,
              const Arguments& arguments) {
  if (content.empty()) fail("it is empty");
  if (is_npy(content)) return decode_npy(content);
  if (is_picture(content)) {
    const Tensor tensor = picture_to_tensor(decode_picture(content), input, arguments.picture);
    Shape shape = tensor.shape();
    if (arguments.sequence) shape.insert(shape.begin(), 1);
    return {tensor.type(), shape, tensor.bytes(), tensor.owner()};
  }
  // Tried last, as it has no signature.
  // A pipe cannot be read again, but only a file can have external data.
  auto tensor = std::filesystem::is_regular_file(path)
                    ? load_onnx_tensor(path)
                    : load_onnx_tensor_from_memory(std::as_bytes(std::span(content)));
  if (!tensor)
    fail("it is not .npy, PNG or JPEG, and does not read as an ONNX tensor (" + tensor.error() + ")");
  return *tensor;
}

Tensor read_input(const std::string& path, const ValueInfo& input, const Arguments& arguments) {
  const std::string content = read_file(path);
  try {
    return fit(decode(path, content, input, arguments), input, arguments.sequence);
  } catch (const std::runtime_error& error) {
    fail("cannot use " + quote(path) + ": " + error.what());
  }
}

}  // namespace

Inputs shaped_inputs(const Model& model, const std::vector<NamedShape>& shapes) {
  Inputs inputs = model.inputs();
  const auto assigned = assign(inputs, shapes, "--shape");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (assigned[i] == nullptr) continue;
    inputs[i].shape = assigned[i]->shape;
    inputs[i].has_shape = true;
  }
  return inputs;
}

std::vector<std::optional<Tensor>> read_inputs(const Inputs& inputs, const Arguments& arguments) {
  std::vector<NamedFile> files;
  for (const std::string& argument : arguments.inputs) files.push_back(split_name(argument, inputs));
  const auto assigned = assign(inputs, files, "--input");
  std::vector<std::optional<Tensor>> tensors(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (assigned[i] != nullptr) tensors[i] = read_input(assigned[i]->path, inputs[i], arguments);
  }
  return tensors;
}

std::vector<Tensor> read_all_inputs(const Inputs& inputs, const Arguments& arguments) {
  const auto given = read_inputs(inputs, arguments);
  std::vector<Tensor> tensors;
  for (const ValueInfo& input : inputs) {
    const auto& tensor = given[tensors.size()];
    if (!tensor)
      fail("the input " + quote(input.name) + " (" + describe(input) + ") needs a file: use --input");
    tensors.push_back(*tensor);
  }
  return tensors;
}

std::string describe(const ValueInfo& value) {
  if (value.type == DataType::undefined && !value.has_shape) return "not declared";
  return value.has_shape ? describe(value.type, value.shape)
                         : std::string(name_of(value.type)) + " of any shape";
}

}  // namespace tilefold::cli
