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

Index InputPixels::offset_of(Index pixel) const {
  const Index image = images_ == 1 ? 0 : pixel / plane_;
  return image * strides_.image + (pixel - image * plane_) * strides_.pixel;
}

void InputPixels::prefetch(const float* input, Index pixel) const {
  prefetch_pixel(input + offset_of(pixel), strides_.channel == 1 ? channels_ : 1);
}

float InputPixels::squared_length(const float* input, Index pixel) const {
  float total = 0;
  for_each_block({0, channels_}, max_kc, [&](Range channels) {
    float squares = 0;
    kernels_->distances({input + offset_of(pixel) + channels.begin * strides_.channel, 0, strides_.channel},
                        {zero_row, 0, 1}, 1, channels.size(), &squares);
    total += squares;
  });
  return total;
}

MeanSquare::MeanSquare(const InputPixels& pixels) : pixels_(pixels) {
  const Index count = pixels.count();
  const Index samples = std::min(count, std::clamp<Index>(count / 64, 32, 256));
  for (Index sample = 0; sample < samples; ++sample) {
    samples_.push_back({samples == count ? sample : scattered(sample, count), 0});
  }
}

float MeanSquare::of(const float* input, const std::uint8_t* changed, const std::int32_t* origins) {
  const auto for_each_stale = [&](const auto& visit) {
    for (Sample& sample : samples_) {
      if (changed == nullptr || changed[sample.pixel] != 0) {
        visit(sample, origins != nullptr ? origins[sample.pixel] : sample.pixel);
      }
    }
  };
  for_each_stale([&](Sample& /*sample*/, Index place) { pixels_.prefetch(input, place); });
  for_each_stale([&](Sample& sample, Index place) { sample.squares = pixels_.squared_length(input, place); });

  double total = 0;
  Index elements = 0;
  for (const Sample& sample : samples_) {
    if (!std::isfinite(sample.squares)) continue;
    total += sample.squares;
    elements += pixels_.channels();
  }
  return elements == 0 ? 0 : static_cast<float>(total / static_cast<double>(elements));
}

}  // namespace tilefold
