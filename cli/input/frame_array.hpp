#pragma once

#include <tilefold/frame.hpp>
#include <tilefold/model.hpp>

#include "input/picture.hpp"

namespace tilefold::cli {

/// A uint8 array of grey, RGB or RGBA frames: NxHxW, NxHxWxC or NxCxHxW, the last two perhaps with a batch of
/// 1 after N. Nothing else is accepted.
class FrameArray {
 public:
  /// `layout` is followed where both readings fit.
  FrameArray(Tensor array, FrameLayout layout);

  [[nodiscard]] Index size() const { return array_.shape()[0]; }
  [[nodiscard]] Picture picture(Index frame) const;

 private:
  Tensor array_;
  Index height_ = 0;
  Index width_ = 0;
  Index channels_ = 1;
  bool planar_ = false;
};

}  // namespace tilefold::cli
