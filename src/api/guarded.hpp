#pragma once

#include <exception>
#include <new>

#include <tilefold/result.hpp>

namespace tilefold {

/// Short enough to need no allocation.
inline Failure out_of_memory() { return {"out of memory"}; }

inline Failure failure_of(const std::exception& error) {
  try {
    return {error.what()};
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

/// Runs the body of a public function, and turns whatever it throws into a failure.
template <class Body>
auto guarded(const Body& body) -> Result<decltype(body())> {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return {};
    } else {
      return body();
    }
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::exception& error) {
    return failure_of(error);
  }
}

}  // namespace tilefold
