#pragma once

#include <optional>
#include <string>
#include <vector>

#include "input/source.hpp"

namespace tilefold::cli {

/// The steps of all the inputs, read one at a time, so that a long video need not fit in memory.
class Sequence {
 public:
  /// `inputs` and `arguments` must outlive it.
  Sequence(const std::vector<ValueInfo>& inputs, const Arguments& arguments);

  [[nodiscard]] bool has_pipe() const;
  [[nodiscard]] bool in_memory() const;
  /// Ends it after so many steps, with a warning if there are more, unless `--max-frames` is given.
  void limit_by_default(std::size_t steps) { default_limit_ = steps; }

  /// A tensor for each input, or nothing at the end. Throws unless all the inputs have the same number of
  /// steps, and hold something.
  std::optional<std::vector<Tensor>> next();

 private:
  std::vector<std::string> paths_;
  std::vector<Source> sources_;
  std::optional<std::size_t> limit_;
  std::optional<std::size_t> default_limit_;
  std::size_t steps_ = 0;
};

}  // namespace tilefold::cli
