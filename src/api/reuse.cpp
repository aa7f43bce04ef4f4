#include <tilefold/reuse.hpp>

#include "api/guarded.hpp"
#include "reuse/options.hpp"

namespace tilefold {

Result<ReuseOptions> load_reuse_options(const std::string& path) {
  return guarded([&] { return read_reuse_file(path); });
}

Result<> save_reuse_options(const std::string& path, const ReuseOptions& options) {
  return guarded([&] { write_reuse_file(path, options); });
}

}  // namespace tilefold
