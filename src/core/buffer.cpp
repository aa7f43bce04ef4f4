#include "core/buffer.hpp"

#include "core/error.hpp"
#include "core/platform.hpp"

namespace tilefold {

Buffer::Buffer(std::size_t bytes) : size_(bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool huge = bytes >= huge_page;
  const std::align_val_t alignment{huge ? huge_page : cache_line};
  // A system that overcommits would grant more, and kill the process when it is touched.
  if (bytes <= physical_memory())
    memory_ = {::operator new(bytes, alignment, std::nothrow), Release{alignment}};
  require(memory_ != nullptr, "out of memory: cannot allocate ", bytes, " bytes");
  if (huge) prefer_huge_pages(memory_.get(), bytes);
}

}  // namespace tilefold
