// The order in which a group computes its bands. A sweep touches no data, so the planner runs one to learn
// how many rows each buffer must hold.
#pragma once

#include <array>

#include "runtime/groups/group.hpp"

namespace tilefold {

/// Each image is cut into as many strips as there are lanes, and a lane takes consecutive strips. Calls
/// `visit(image, strips)` on those that this lane has of each image.
void for_each_image(const Group& group, int lane, FunctionRef<void(Index image, Range strips)> visit);

/// One pass down some strips of an image. Exits advance together, and each band first demands the rows that
/// it reads. Near the first and last strip, that includes a halo which the neighbouring lane also computes.
class Sweep {
 public:
  /// `live` has the rows that the stage's buffer must hold, with these new ones. It is empty for an exit.
  using Visit = FunctionRef<void(std::size_t stage, Range rows, Range live)>;

  /// It covers these of the `Group::pieces` into which the strips are cut.
  Sweep(const Group& group, Range strips, Range pieces);

  /// Goes on to the end of this piece.
  void run(Index piece, Visit visit);

 private:
  /// An exit's rows in one piece, which are whole bands.
  [[nodiscard]] Range rows_of(const Group::Stage& exit, Index piece) const;
  /// Computes a stage's rows up to `end`.
  void advance(std::size_t stage, Index end, Visit visit);
  /// The rows of a buffer that the stages from `first` on have yet to read.
  [[nodiscard]] Range unread(std::size_t buffer, std::size_t first) const;
  [[nodiscard]] Range live_rows(std::size_t buffer, Range added);

  const Group& group_;
  Range strips_;
  std::array<Range, most_stages> to_do_{};
  std::array<Index, most_stages> written_{};  ///< the end of each buffer's rows
};

}  // namespace tilefold
