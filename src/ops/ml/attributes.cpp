#include "ops/ml/attributes.hpp"

#include <algorithm>

#include "ops/engines/staging.hpp"

namespace tilefold::ops::ml {

std::vector<std::int64_t> integer_list(OpContext& op, std::string_view name) {
  const std::optional<Tensor> list = op.tensor(name);
  if (!list || list->bytes().empty()) return {};
  if (is_floating(list->type())) fail("attribute ", quote(name), " must hold integers");
  return elements_of<std::int64_t>(*list);
}

std::vector<double> real_list(OpContext& op, std::string_view name) {
  std::vector<double> values;
  for (const std::string& form : {std::string(name), concat(name, "_as_tensor")}) {
    const std::optional<Tensor> list = op.tensor(form);
    if (!list || list->bytes().empty()) continue;
    if (!values.empty()) fail("attributes ", quote(name), " and ", quote(form), " exclude each other");
    values = elements_of<double>(*list);
  }
  return values;
}

std::vector<float> float_list(OpContext& op, std::string_view name) {
  return op.reals(name).value_or(std::vector<float>());
}

std::span<const std::string> text_list(OpContext& op, std::string_view name) {
  op.ignore(name);
  const std::vector<Attribute>& attributes = op.node().attributes;
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  if (found == attributes.end()) return {};
  const auto* texts = std::get_if<std::vector<std::string>>(&found->value);
  if (texts == nullptr) fail("attribute ", quote(name), " must be a list of strings");
  return *texts;
}

void require_length(std::string_view name, std::size_t length, std::size_t wanted) {
  if (length != wanted) fail("attribute ", quote(name), " has ", length, " values, but needs ", wanted);
}

void refuse_strings(OpContext& op, std::string_view name) {
  if (text_list(op, name).empty()) return;
  fail(ErrorCode::unsupported, "attribute ", quote(name),
       " needs tensors of strings, which are not supported; number the categories before training");
}

}  // namespace tilefold::ops::ml
