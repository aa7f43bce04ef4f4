#include "camera/row_resizer.hpp"

#include <algorithm>

namespace tilefold::camera {
namespace {

YuvFactors yuv_factors(const Frame& frame) {
  const bool is_709 = frame.matrix == YuvMatrix::bt709;
  const float red = is_709 ? 0.2126F : 0.299F, blue = is_709 ? 0.0722F : 0.114F, green = 1 - red - blue;
  const float chroma_gain = frame.full_range ? 2 : 2 * 255.0F / 224;
  const float red_v = (1 - red) * chroma_gain, blue_u = (1 - blue) * chroma_gain;
  return {.black = frame.full_range ? 0.0F : 16.0F,
          .gain = frame.full_range ? 1 : 255.0F / 219,
          .red_v = red_v,
          .green_u = -blue_u * blue / green,
          .green_v = -red_v * red / green,
          .blue_u = blue_u};
}

/// Adds a sample to the last shuffle if that reaches it, and otherwise starts one that stays within the row.
void pick(std::vector<ByteShuffle>& shuffles, Index offset, Index bytes, Index row_bytes) {
  constexpr Index window = ByteShuffle::window;
  if (shuffles.empty() || shuffles.back().count + bytes > window || offset < shuffles.back().start ||
      offset + bytes > shuffles.back().start + window) {
    const Index start = std::min(offset, std::max<Index>(row_bytes - window, 0));
    shuffles.push_back({.picks = {}, .start = static_cast<std::int32_t>(start), .count = 0});
  }
  ByteShuffle& last = shuffles.back();
  for (Index i = 0; i < bytes; ++i)
    last.picks[last.count++] = static_cast<std::uint8_t>(offset + i - last.start);
}

}  // namespace

RowResizer::RowResizer(const FrameKernels& kernels, Index columns, bool grey)
    : kernels_(kernels), grey_(grey), filters_(static_cast<std::size_t>(columns)) {
  const Index samples = checked_product({2, columns});
  reserve(samples);
  for (std::vector<ByteShuffle>& shuffles : shuffles_) shuffles.reserve(static_cast<std::size_t>(samples));
}

void RowResizer::reserve(Index samples) {
  const Index padded = round_up(samples, RowTaps::block) + 2 * RowTaps::block;
  if (padded > std::ssize(weights_)) weights_ = std::vector<float>(static_cast<std::size_t>(padded));
  component_bytes_ = 2 * std::ssize(weights_);
}

void RowResizer::prepare(const Frame& frame, const FramePixels& pixels, const Placement& x) {
  factors_ = pixels.format.yuv ? yuv_factors(frame) : YuvFactors{0, 1, 0, 0, 0, 0};
  const Key key{&pixels.format, frame.width, pixels.crop.x, pixels.crop.width, pixels.crop.height};
  if (key == key_) return;
  key_ = {};  // in case there is no memory for the tables
  make_tables(pixels, x);
  key_ = key;
}

void RowResizer::make_tables(const FramePixels& pixels, const Placement& x) {
  const Format& format = pixels.format;
  planes_ = grey_ && format.yuv ? 1 : format.count;
  columns_ = x.covered.size();
  taps_ = 0;
  const std::span filters(filters_.data(), static_cast<std::size_t>(columns_));
  for (Index position = x.covered.begin; Triangle & filter : filters) {
    filter = x.filter(position++);
    taps_ = std::max(taps_, filter.pixels.size());
  }
  const Index together = std::min<Index>(taps_, 2);
  taps_ = round_up(taps_, together);
  reserve(checked_product({taps_, columns_}));

  for (std::vector<ByteShuffle>& shuffles : shuffles_) shuffles.clear();
  for (Index sample = 0; sample < taps_ * columns_; ++sample) {
    const Index column = sample / together % columns_;
    const Index tap = sample / together / columns_ * together + sample % together;
    const Triangle& filter = filters[static_cast<std::size_t>(column)];
    // A shorter filter repeats its last pixel, with no weight.
    const Index pixel = std::min(filter.pixels.begin + tap, filter.pixels.end - 1);
    weights_[static_cast<std::size_t>(tap * columns_ + column)] =
        tap < filter.pixels.size() ? static_cast<float>(filter.weight(pixel)) : 0;
    for (std::size_t c = 0; c < static_cast<std::size_t>(planes_); ++c) {
      const Component& component = format.components[c];
      const Index offset = ((pixels.crop.x + pixel) >> component.x_shift) * component.step + component.offset;
      pick(shuffles_[c], offset, format.sample_bytes, pixels.planes[component.plane].bytes);
    }
  }
}

void RowResizer::resize(const FramePixels& pixels, Index y, Index next_y, Gathered& gathered, float* levels,
                        Index stride) const {
  const Format& format = pixels.format;
  const bool mixes = format.yuv && planes_ == 3;
  RowTaps row{.samples = {}, .weights = weights_.data(), .taps = taps_, .columns = columns_};
  for (Index plane = 0; plane < planes_; ++plane) {
    const auto c = static_cast<std::size_t>(plane);
    std::uint8_t* samples = gathered.samples + plane * component_bytes_;
    if (const std::uint8_t* from = pixels.row(c, y); from != gathered.from[c]) {
      const bool is_short = pixels.planes[format.components[c].plane].bytes < ByteShuffle::window;
      (is_short ? gather_singly : kernels_.gather)(from, pixels.row(c, next_y) - from, shuffles_[c].data(),
                                                   std::ssize(shuffles_[c]), samples);
      gathered.from[c] = from;
    }
    row.samples[mixes ? c : 0] = samples;
    if (format.sample_bytes == 2) {
      kernels_.resize_words(row, levels + plane * stride);
    } else if (!mixes) {
      kernels_.resize_bytes(row, factors_, levels + plane * stride);
    }
  }
  if (mixes) kernels_.resize_yuv(row, factors_, levels, stride);
}

}  // namespace tilefold::camera
