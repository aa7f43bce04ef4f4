#include "reuse/pixels.hpp"

#include <algorithm>
#include <cmath>

#include "gemm/copy.hpp"

namespace tilefold {

InputPixels::InputPixels(const KernelTable& kernels, const ConvProblem& problem)
    : kernels_(&kernels),
      strides_(problem.input),
      channels_(problem.shape.in_channels),
      images_(problem.shape.batch),
      plane_(problem.shape.height * problem.shape.width) {
  if (strides_.image == plane_ * strides_.pixel) {
    plane_ *= images_;
    images_ = 1;
  }
}

bool InputPixels::suit(const ConvProblem& problem) {
  return problem.shape.height == 1 || problem.input.row == problem.shape.width * problem.input.pixel;
}

Index InputPixels::extent() const {
  return (images_ - 1) * strides_.image + (plane_ - 1) * strides_.pixel + (channels_ - 1) * strides_.channel +
         1;
}

double InputPixels::cycles_each() const {
  constexpr double per_element = 0.4;  // memory sets the pace, so it hardly depends on the ISA
  return per_element * static_cast<double>(channels_) + (strides_.pixel == 1 ? 0 : 3);
}

/// Calls `visit(stretch, offset)` on the part of `pixels` in each image, with the offset of its first
/// element.
template <class Visit>
void InputPixels::for_each_stretch(Range pixels, const Visit& visit) const {
  for (Index image = images_ == 1 ? 0 : pixels.begin / plane_; pixels.size() > 0; ++image) {
    const Range stretch{pixels.begin, std::min(pixels.end, (image + 1) * plane_)};
    visit(stretch, image * strides_.image + (stretch.begin - image * plane_) * strides_.pixel);
    pixels.begin = stretch.end;
  }
}

void InputPixels::compare(const float* a, const float* b, Range pixels, float* squares) const {
  for_each_stretch(pixels, [&](Range stretch, Index offset) {
    kernels_->distances({a + offset, strides_.pixel, strides_.channel},
                        {b + offset, strides_.pixel, strides_.channel}, stretch.size(), channels_,
                        squares + stretch.begin);
  });
}

void InputPixels::copy(const float* from, float* to, Range pixels) const {
  for_each_stretch(pixels, [&](Range stretch, Index offset) {
    if (strides_.pixel == 1) {
      copy_block(*kernels_, {from + offset, strides_.channel},
                 {to + offset, strides_.channel, channels_, stretch.size()});
    } else if (strides_.channel == 1) {
      copy_block(*kernels_, {from + offset, strides_.pixel},
                 {to + offset, strides_.pixel, stretch.size(), channels_});
    } else {
      for (Index channel = 0; channel < channels_; ++channel, offset += strides_.channel) {
        copy_block(*kernels_, {from + offset, strides_.pixel},
                   {to + offset, strides_.pixel, stretch.size(), 1});
      }
    }
  });
}

float InputPixels::mean_square(const float* input) const {
  const Index samples = std::min(count(), std::clamp<Index>(count() / 64, 32, 512));
  double total = 0;
  Index elements = 0;
  for (Index sample = 0; sample < samples; ++sample) {
    const Index pixel = samples == count() ? sample : scattered(sample, count());
    for_each_stretch({pixel, pixel + 1}, [&](Range /*stretch*/, Index offset) {
      for_each_block({0, channels_}, max_kc, [&](Range channels) {
        float squares = 0;
        kernels_->distances({input + offset + channels.begin * strides_.channel, 0, strides_.channel},
                            {zero_row, 0, 1}, 1, channels.size(), &squares);
        if (!std::isfinite(squares)) return;
        total += squares;
        elements += channels.size();
      });
    });
  }
  return elements == 0 ? 0 : static_cast<float>(total / static_cast<double>(elements));
}

}  // namespace tilefold
