// The C API's camera frames.
#include <algorithm>

#include <tilefold/frame.hpp>

#include "api/c_handles.hpp"

struct tilefold_converter {  // NOLINT(readability-identifier-naming): the C header names it
  tilefold::FrameConverter converter;
};

namespace tilefold::c {
namespace {

ValueInfo input_of(const tilefold_value& from) {
  const std::span<const Index> sizes = sizes_of(from.shape, std::max(from.rank, 0));
  return {from.name != nullptr ? from.name : "", enumerator(from.type, DataType::bfloat16, "type"),
          Shape(sizes.begin(), sizes.end())};
}

FrameOptions frame_options_of(const tilefold_frame_options* from, DataType type) {
  if (from == nullptr) return {};
  FrameOptions options{.fit = enumerator(from->fit, FrameFit::cover, "fit"),
                       .filter = enumerator(from->filter, FrameFilter::antialias, "filter"),
                       .layout = enumerator(from->layout, FrameLayout::channels_last, "layout"),
                       .bgr = from->bgr,
                       .top_left = from->top_left,
                       .pad = from->pad};
  if (from->share != 0) options.share = from->share;
  if (from->scale != 0) options.scale = from->scale;
  for (std::size_t c = 0; c < 3; ++c) {
    options.mean[c] = from->mean[c];
    if (from->deviation[c] != 0) options.deviation[c] = from->deviation[c];
  }
  if (from->quantization_scale != 0 || from->zero_point != 0)
    options.quantization = {type, from->quantization_scale, from->zero_point};
  return options;
}

FramePlane plane_of(const tilefold_plane& from) {
  return {array_of(static_cast<const std::uint8_t*>(from.data), from.bytes, "data"), from.stride};
}

Frame frame_of(const tilefold_frame& from) {
  const FramePlane first = plane_of(from.planes[0]);
  Frame frame{.format = enumerator(from.format, PixelFormat::rgb16, "format"),
              .width = from.width,
              .height = from.height,
              .data = first.data,
              .stride = first.stride,
              .chroma = {plane_of(from.planes[1]), plane_of(from.planes[2])},
              .matrix = enumerator(from.matrix, YuvMatrix::bt709, "matrix"),
              .full_range = from.full_range};
  if (from.crop != nullptr) frame.crop = {from.crop->x, from.crop->y, from.crop->width, from.crop->height};
  return frame;
}

}  // namespace
}  // namespace tilefold::c

namespace c = tilefold::c;

tilefold_error* tilefold_frame_bytes(int format, ptrdiff_t width, ptrdiff_t height, size_t* bytes) {
  return c::attempt([&] {
    *c::given(bytes, "bytes") = 0;
    *bytes = c::unwrap(
        tilefold::frame_bytes(c::enumerator(format, tilefold::PixelFormat::rgb16, "format"), width, height));
  });
}

tilefold_error* tilefold_converter_create(const tilefold_value* input,
                                          const tilefold_frame_options* frame_options,
                                          const tilefold_plan_options* options,
                                          tilefold_converter** converter) {
  return c::create(converter, [&] {
    const tilefold::ValueInfo info = c::input_of(*c::given(input, "input"));
    return c::unwrap(tilefold::FrameConverter::create(info, c::frame_options_of(frame_options, info.type),
                                                      c::plan_options_of(options)));
  });
}

void tilefold_converter_free(tilefold_converter* converter) { delete converter; }

tilefold_error* tilefold_converter_run(tilefold_converter* converter, const tilefold_frame* frame,
                                       const tilefold_buffer* buffer, ptrdiff_t item,
                                       tilefold_frame_mapping* mapping) {
  return c::attempt([&] {
    c::give(mapping, {});
    tilefold::FrameConverter& own = c::given(converter, "converter")->converter;
    const tilefold::Frame from = c::frame_of(*c::given(frame, "frame"));
    const tilefold::FrameMapping found = c::unwrap(
        buffer == nullptr
            ? own.convert(from, item)
            : own.convert(from, c::array_of(static_cast<std::byte*>(buffer->data), buffer->bytes, "data"),
                          item));
    c::give(mapping, {found.x_scale, found.y_scale, found.x_offset, found.y_offset});
  });
}

tilefold_tensor tilefold_converter_tensor(const tilefold_converter* converter) {
  if (converter == nullptr) return {};
  const tilefold::Tensor& tensor = converter->converter.tensor();
  return c::c_tensor(tensor.type(), tensor.shape(), tensor.bytes());
}
