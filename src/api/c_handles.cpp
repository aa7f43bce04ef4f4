#include "api/c_handles.hpp"

#include "graph/view.hpp"

namespace tilefold::c {
namespace {

// Made on first use, as the caller may be a static constructor. The text is too short to be allocated.
tilefold_error* no_memory() {
  static tilefold_error error{out_of_memory().message, ErrorCode::out_of_memory};
  return &error;
}

}  // namespace

tilefold_error* new_error(const std::string& message, ErrorCode code) noexcept {
  try {
    return new tilefold_error{message, code};
  } catch (const std::bad_alloc&) {
    return no_memory();
  }
}

std::span<const std::byte> bytes_of(const void* data, std::size_t bytes) {
  return array_of(static_cast<const std::byte*>(data), bytes, "data");
}

std::span<const Index> sizes_of(const Index* shape, int rank) {
  require(rank >= 0 && rank <= static_cast<int>(max_rank), "'rank' must be from 0 to ", max_rank, ", not ",
          rank);
  return array_of(shape, static_cast<std::size_t>(rank), "shape");
}

tilefold_tensor c_tensor(DataType type, std::span<const Index> shape, std::span<const std::byte> bytes) {
  return {static_cast<int>(type), static_cast<int>(shape.size()), shape.data(), bytes.data(), bytes.size()};
}

}  // namespace tilefold::c

int tilefold_error_code(const tilefold_error* error) {
  return error != nullptr ? static_cast<int>(error->code) : TILEFOLD_OK;
}

const char* tilefold_error_message(const tilefold_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

void tilefold_error_free(tilefold_error* error) {
  if (error != tilefold::c::no_memory()) delete error;
}

size_t tilefold_type_size(int type) {
  return type == (type & 0xff) ? tilefold::size_of(static_cast<tilefold::DataType>(type)) : 0;
}
