#include "api/guarded.hpp"

#include <new>

#include "core/error.hpp"

namespace tilefold {

Failure current_failure(ErrorCode otherwise) {
  // The outer handler also catches a failure to copy the message.
  try {
    try {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const Error& error) {
      return {error.what(), error.code() == ErrorCode::none ? otherwise : error.code()};
    } catch (const std::exception& error) {
      return {error.what()};
    }
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

}  // namespace tilefold
