// From a camera's frames to a model's input. No function here throws, prints or aborts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <tilefold/export.h>
#include <tilefold/options.hpp>
#include <tilefold/result.hpp>
#include <tilefold/tensor.hpp>

namespace tilefold {

struct ValueInfo;

/// Samples are bytes, in the order of the name. Where an odd size is halved for chroma, it is rounded up.
enum class PixelFormat : std::uint8_t {
  grey,
  rgb,
  bgr,
  rgba,  ///< alpha is ignored
  bgra,
  nv12,    ///< a plane of Y, and one of U and V in turn, at half the width and height
  nv21,    ///< the same, with V first
  i420,    ///< a plane of Y, and one each of U and V, at half the width and height
  yuyv,    ///< Y, U, Y, V for each two pixels
  grey16,  ///< 16 bits in the CPU's byte order, where 65,535 stands for level 255
  rgb16,
};

enum class YuvMatrix : std::uint8_t { bt601, bt709 };

struct FramePlane {
  std::span<const std::uint8_t> data{};
  Index stride = 0;  ///< bytes from one row to the next; 0 if rows have no padding
};

struct Rectangle {
  Index x = 0;
  Index y = 0;
  Index width = 0;
  Index height = 0;
};

/// A borrowed picture.
struct Frame {
  PixelFormat format = PixelFormat::rgb;
  Index width = 0;
  Index height = 0;
  std::span<const std::uint8_t> data{};  ///< the first plane, or all of them
  Index stride = 0;                      ///< bytes from one row to the next; 0 if rows have no padding
  /// The second and third planes, if they lie apart. Otherwise they follow the first in `data`, with its
  /// stride, or half of that in I420.
  std::array<FramePlane, 2> chroma{};
  YuvMatrix matrix = YuvMatrix::bt601;
  bool full_range = false;          ///< Y goes from 0 to 255, as in JPEG, and not from 16 to 235
  std::optional<Rectangle> crop{};  ///< the part to convert; no pixel outside it counts
};

/// The bytes of a frame whose planes and rows have no padding, as in a raw video.
TILEFOLD_API Result<std::size_t> frame_bytes(PixelFormat format, Index width, Index height);

enum class FrameFit : std::uint8_t {
  stretch,
  letterbox,  ///< keeps the proportions, and pads two sides
  cover,      ///< keeps the proportions, and cuts off two sides
};

enum class FrameFilter : std::uint8_t {
  bilinear,   ///< as OpenCV's INTER_LINEAR
  antialias,  ///< as Pillow's bilinear mode, which averages all the pixels when it shrinks
};

enum class FrameLayout : std::uint8_t {
  automatic,  ///< by which axis has 1 or 3 elements; channels come first if both have
  channels_first,
  channels_last,
};

/// An element of the input is (level * scale - mean) / deviation, where levels go from 0 to 255.
struct FrameOptions {
  FrameFit fit = FrameFit::stretch;
  FrameFilter filter = FrameFilter::bilinear;
  FrameLayout layout = FrameLayout::automatic;
  bool bgr = false;       ///< the model takes blue first. One that takes a single channel gets grey.
  bool top_left = false;  ///< puts the picture in that corner, and not in the middle
  float pad = 0;          ///< the level around a letterbox
  /// The share of the tighter side that `cover` keeps: 224 / 256.0 is "resize to 256, crop 224".
  double share = 1;
  std::optional<double> scale{};        ///< by default 1/255, or 1 for bytes that have no `quantization`
  std::array<double, 3> mean{0, 0, 0};  ///< for each of the model's channels
  std::array<double, 3> deviation{1, 1, 1};
  /// For an input of bytes, and of its type; by default the input's own. Without any, uint8 holds the
  /// elements, and int8 those less 128.
  std::optional<Quantization> quantization{};
};

/// From positions in the input to those in the frame. Both count pixels from the top left corner of the first
/// pixel, as a detector's boxes do.
struct FrameMapping {
  double x_scale = 1;
  double y_scale = 1;
  double x_offset = 0;
  double y_offset = 0;

  [[nodiscard]] constexpr double frame_x(double x) const { return x * x_scale + x_offset; }
  [[nodiscard]] constexpr double frame_y(double y) const { return y * y_scale + y_offset; }
};

/// Crops, resizes, converts colours and normalises, in one pass. Use one per thread.
class TILEFOLD_API FrameConverter {
 public:
  /// `input`, usually one of `Plan::inputs`, is NCHW, NHWC, CHW or HWC, with 1 or 3 channels of float32,
  /// float16, uint8 or int8. Only its batch may be free, and is then 1. `options` gives the threads and the
  /// ISA.
  static Result<FrameConverter> create(const ValueInfo& input, const FrameOptions& frame_options = {},
                                       const Options& options = {});

  FrameConverter(FrameConverter&&) noexcept;
  FrameConverter& operator=(FrameConverter&&) noexcept;
  ~FrameConverter();

  /// Writes one item of the batch in `tensor()`. Each frame may have its own format, size and crop. Nothing
  /// is allocated, except that `antialias` needs more memory when it shrinks further than it has before.
  Result<FrameMapping> convert(const Frame& frame, Index item = 0);
  /// The same, into the caller's buffer, which holds the whole batch, is aligned to its elements, and lies
  /// apart from the frame.
  Result<FrameMapping> convert(const Frame& frame, std::span<std::byte> buffer, Index item = 0);

  /// The input for `Session::run`, which starts as zeros. Copies share its elements, and keep them alive.
  [[nodiscard]] const Tensor& tensor() const;

 private:
  struct Impl;
  explicit FrameConverter(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace tilefold
