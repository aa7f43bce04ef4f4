// What stands behind the C API's handles, and the checks that its functions share.
#pragma once

#include <tilefold/tilefold.h>

#include <span>
#include <string>
#include <vector>

#include <tilefold/model.hpp>

#include "api/guarded.hpp"
#include "core/error.hpp"

// NOLINTBEGIN(readability-identifier-naming): the C header names these
struct tilefold_error {
  std::string message;
  tilefold::ErrorCode code;
};

struct tilefold_model {
  explicit tilefold_model(tilefold::Model loaded);

  tilefold::Model model;
  std::vector<tilefold_value> inputs;
  std::vector<tilefold_value> outputs;
  std::vector<tilefold_value> overridable;
  std::vector<const char*> unsupported;
  std::vector<tilefold_property> properties;
  tilefold_metadata metadata{};
};

struct tilefold_plan {
  explicit tilefold_plan(tilefold::Plan made);

  tilefold::Plan plan;
  std::string isa;
  std::vector<tilefold_value> inputs;
  std::vector<tilefold_value> outputs;
  std::vector<tilefold_layer> layers;
  std::vector<tilefold_layer_place> places;
};

struct tilefold_reuse {
  tilefold::ReuseOptions options;
};

struct tilefold_pool {
  std::shared_ptr<tilefold::ThreadPool> pool;
};
// NOLINTEND(readability-identifier-naming)

namespace tilefold::c {

/// Never null: without memory for the message, it gives a static error.
tilefold_error* new_error(const std::string& message, ErrorCode code) noexcept;

/// Runs the body of a C function, and turns whatever it throws into an error.
template <class Body>
tilefold_error* attempt(const Body& body) noexcept {
  const Result<> result = guarded(body);
  return result ? nullptr : new_error(result.error(), result.code());
}

template <class T>
T* given(T* pointer, std::string_view name) {
  require(pointer != nullptr, "'", name, "' is NULL");
  return pointer;
}

/// For a function that makes a handle from what `make` returns.
template <class Handle, class Make>
tilefold_error* create(Handle** handle, const Make& make) noexcept {
  return attempt([&] {
    require(handle != nullptr, "the place for the new handle is NULL");
    *handle = nullptr;
    *handle = new Handle{make()};
  });
}

using tilefold::unwrap;

template <class T>
std::span<T> array_of(T* first, std::size_t count, std::string_view name) {
  return {count == 0 ? first : given(first, name), count};
}

std::span<const std::byte> bytes_of(const void* data, std::size_t bytes);
std::span<const Index> sizes_of(const Index* shape, int rank);
tilefold_tensor c_tensor(DataType type, std::span<const Index> shape, std::span<const std::byte> bytes);
Options plan_options_of(const tilefold_plan_options* from);
CustomOperator operator_of(const tilefold_operator& from);

/// For a result that the caller may decline.
template <class T>
void give(T* place, std::type_identity_t<T> value) {
  if (place != nullptr) *place = value;
}

template <class Enum>
Enum enumerator(int number, Enum last, std::string_view name) {
  require(number >= 0 && number <= static_cast<int>(last), "'", name, "' cannot be ", number);
  return static_cast<Enum>(number);
}

}  // namespace tilefold::c
