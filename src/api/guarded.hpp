#pragma once

#include <exception>
#include <new>

#include <tilefold/result.hpp>

namespace tilefold {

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
    return Failure{"out of memory"};  // short enough to need no allocation
  } catch (const std::exception& error) {
    return Failure{error.what()};
  }
}

}  // namespace tilefold
