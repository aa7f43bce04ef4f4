#include <tilefold/frame.hpp>

#include <cstring>
#include <utility>

#include <tilefold/model.hpp>

#include "api/guarded.hpp"
#include "camera/conversion.hpp"
#include "core/error.hpp"

namespace tilefold {

Result<std::size_t> frame_bytes(PixelFormat format, Index width, Index height) {
  return guarded([&] { return static_cast<std::size_t>(camera::packed_bytes(format, width, height)); });
}

struct FrameConverter::Impl {
  camera::Conversion conversion;
  std::span<std::byte> elements;
  Tensor tensor;
};

FrameConverter::FrameConverter(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
FrameConverter::FrameConverter(FrameConverter&&) noexcept = default;
FrameConverter& FrameConverter::operator=(FrameConverter&&) noexcept = default;
FrameConverter::~FrameConverter() = default;

Result<FrameConverter> FrameConverter::create(const ValueInfo& input, const FrameOptions& frame_options,
                                              const Options& options) {
  return guarded([&] {
    FrameOptions resolved = frame_options;
    if (!resolved.quantization) resolved.quantization = input.quantization;
    const camera::Target target(input.name, input.type, input.shape, resolved);
    const auto buffer = std::make_shared<Buffer>(static_cast<std::size_t>(target.batch * target.item_bytes));
    const std::span elements(buffer->data(), buffer->size());
    std::memset(elements.data(), 0, elements.size());
    return FrameConverter(
        std::unique_ptr<Impl>(new Impl{camera::Conversion(target, frame_options, options), elements,
                                       Tensor(target.type, target.shape, elements, buffer)}));
  });
}

Result<FrameMapping> FrameConverter::convert(const Frame& frame, Index item) {
  return convert(frame, impl_->elements, item);
}

Result<FrameMapping> FrameConverter::convert(const Frame& frame, std::span<std::byte> buffer, Index item) {
  return guarded([&] {
    const camera::Target& target = impl_->conversion.target();
    require(item >= 0 && item < target.batch, "there is no item ", item, " in a batch of ", target.batch);
    require(buffer.size() >= impl_->elements.size(), "the input takes ", impl_->elements.size(),
            " bytes, but its buffer has ", buffer.size());
    require(reinterpret_cast<std::uintptr_t>(buffer.data()) % size_of(target.type) == 0,
            "the input's buffer is not aligned to its elements");
    return impl_->conversion.run(frame, buffer.data() + item * target.item_bytes);
  });
}

const Tensor& FrameConverter::tensor() const { return impl_->tensor; }

}  // namespace tilefold
