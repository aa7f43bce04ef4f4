#include "core/memory_account.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/platform.hpp"

namespace tilefold {
namespace {

thread_local const std::shared_ptr<MemoryAccount>* charged_account = nullptr;

}  // namespace

MemoryAccount::MemoryAccount(std::size_t limit)
    : limit_(limit == 0 ? data_limit() : std::min(limit, data_limit())) {}

bool MemoryAccount::is_limited() const { return limit_ < physical_memory(); }

void MemoryAccount::take(std::size_t bytes) {
  std::size_t used = used_;
  do {
    if (bytes > limit_ - used) {
      fail(ErrorCode::out_of_memory, "out of memory: cannot allocate ", bytes, " bytes, as ", used,
           " are in use and the limit is ", limit_);
    }
  } while (!used_.compare_exchange_weak(used, used + bytes));
}

ChargeTo::ChargeTo(const std::shared_ptr<MemoryAccount>& account)
    : outer_(std::exchange(charged_account, &account)) {}

ChargeTo::~ChargeTo() { charged_account = outer_; }

std::shared_ptr<MemoryAccount> ChargeTo::current() {
  return charged_account != nullptr ? *charged_account : nullptr;
}

std::size_t memory_limit() {
  const std::shared_ptr<MemoryAccount> account = ChargeTo::current();
  return account ? account->limit() : physical_memory();
}

void require_room(std::ptrdiff_t count, std::size_t size) {
  require(static_cast<std::size_t>(count) <= memory_limit() / size, ErrorCode::out_of_memory,
          "out of memory: it needs a table of ", count, " entries, and the limit is ", memory_limit(),
          " bytes");
}

}  // namespace tilefold
