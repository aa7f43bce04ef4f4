#pragma once

#include <algorithm>
#include <string_view>

#include "graph/graph.hpp"

namespace tilefold {

/// For passes that run before a node has traits. It never fails: an attribute that is unknown or of the wrong
/// type is left in `rest`, for the operator to refuse.
struct AttributeReader {
  std::vector<Attribute> rest;

  template <class T = std::int64_t>
  T take(std::string_view name, std::type_identity_t<T> otherwise) {
    const auto found = std::ranges::find(rest, name, &Attribute::name);
    T* value = found != rest.end() ? std::get_if<T>(&found->value) : nullptr;
    if (value == nullptr) return otherwise;
    T taken = std::move(*value);
    rest.erase(found);
    return taken;
  }
};

}  // namespace tilefold
