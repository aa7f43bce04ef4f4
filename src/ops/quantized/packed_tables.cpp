// Operators that read packed numbers of up to 8 bits, and multiply no matrix.
#include <algorithm>
#include <bit>

#include "core/denormals.hpp"
#include "onnx/narrow_types.hpp"
#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// The most elements that are converted at once, on the stack.
constexpr Index chunk_size = 256;

/// Reads a planar tensor as floats, whether it is packed or not.
class Decoder {
 public:
  explicit Decoder(const Value& plain) : shape(plain.shape), type_(plain.type) {}
  explicit Decoder(const NarrowForm& form)
      : shape(form.shape), bits_(form.type.bits), numbers_(form.type.numbers()) {}

  void read(const std::byte* data, Index first, std::span<float> to) const {
    if (bits_ == 0) return widen(type_, element_at(data, first, size_of(type_)), 1, to);
    for (float& number : to)
      number = numbers_[code_at(reinterpret_cast<const std::uint8_t*>(data), first++, bits_)];
  }

  Shape shape;

 private:
  DataType type_ = DataType::undefined;
  int bits_ = 0;
  std::array<float, 256> numbers_{};
};

/// Bytes that each hold some unsigned levels of the last axis.
Decoder packed_bytes_decoder(const Value& bytes, Index bits) {
  Shape shape = bytes.shape;
  if (!shape.empty()) shape.back() = checked_product({shape.back(), 8 / bits});
  return Decoder({{.code = 0, .bits = static_cast<std::uint8_t>(bits), .is_signed = false}, shape});
}

/// A table whose elements stand for (level - zero point) * scale, in blocks along one axis.
class BlockTable {
 public:
  explicit BlockTable(OpContext& op)
      : type_(type_of(op)),
        bits_(op.integer("bits", 4)),
        levels_(decoder(op, levels_input)),
        scales_(real_input(op, scales_input)),
        axis_(resolve_axis(op.integer("quantize_axis", 1), shape().size())),
        block_(op.integer("block_size", 128)) {
    if (has_floats() && block_ == 0) {
      block_ = std::max<Index>(shape()[axis_], 1);
    } else {
      require(block_ >= 16 && std::has_single_bit(static_cast<std::size_t>(block_)),
              "attribute 'block_size' must be a power of two from 16 on, not ", block_);
    }
    Shape blocks = shape();
    blocks[axis_] = ceil_div(blocks[axis_], block_);
    const auto suits = [&](Index given, Index size) { return given == size || (has_floats() && given == 1); };
    if (!std::ranges::equal(scales_.shape, blocks, suits) || scales_.shape[axis_] != blocks[axis_])
      require_shape(op.input(scales_input), blocks);
    scale_strides_ = zero_strides_ = broadcast_strides(planar_view(scales_.shape), blocks);
    default_zero_ = type_ ? 0 : static_cast<float>(1 << (bits_ - 1));
    if (!op.has_input(zeros_input)) return;

    require(!has_floats(), "a table of floats cannot have zero points");
    zeros_ = decoder(op, zeros_input);
    if (!type_) blocks.back() = round_up(blocks.back(), 8 / bits_);
    require(zeros_->shape == blocks, "there should be ", blocks, " zero points, not ", zeros_->shape);
    zero_strides_ = planar_view(blocks).strides;
  }

  [[nodiscard]] const Shape& shape() const { return levels_.shape; }

  /// Dequantizes consecutive elements, starting with element `first` and stopping early at the end of a row
  /// or a block. Returns those that it wrote.
  std::span<float> read(const RunContext& run, Index first, std::span<float> to) const {
    Index scale_at = 0;
    Index zero_at = 0;
    Index rest = first;
    for (std::size_t axis = shape().size(); axis-- > 0; rest /= shape()[axis]) {
      const Index position = rest % shape()[axis] / (axis == axis_ ? block_ : 1);
      scale_at += position * scale_strides_[axis];
      zero_at += position * zero_strides_[axis];
    }
    const Index column = first % shape().back();
    const bool along_row = axis_ + 1 == shape().size();
    const Index end = along_row ? std::min(round_up(column + 1, block_), shape().back()) : shape().back();
    to = to.first(std::min(to.size(), static_cast<std::size_t>(end - column)));

    const bool share_scale = along_row || scale_strides_.back() == 0;
    const std::size_t count = share_scale ? 1 : to.size();
    float scales[chunk_size];
    float zeros[chunk_size];
    scales_.read(run.inputs[scales_input], scale_at, {scales, count});
    std::fill_n(zeros, count, default_zero_);
    if (zeros_) zeros_->read(run.inputs[zeros_input], zero_at, {zeros, count});
    levels_.read(run.inputs[levels_input], first, to);
    for (std::size_t i = 0; i < to.size(); ++i) {
      const std::size_t at = share_scale ? 0 : i;
      to[i] = (to[i] - zeros[at]) * scales[at];
    }
    return to;
  }

 private:
  static constexpr std::size_t levels_input = 0, scales_input = 2, zeros_input = 3;

  /// Null unless the inputs are the bytes of narrow initializers: the levels, and then any zero points.
  static const std::vector<NarrowForm>* forms_of(const OpContext& op) {
    return std::any_cast<std::vector<NarrowForm>>(&op.node().parameters);
  }

  static std::optional<NarrowType> type_of(const OpContext& op) {
    if (const auto* forms = forms_of(op)) return forms->front().type;
    const auto* widened = std::any_cast<NarrowType>(&op.node().parameters);
    return widened != nullptr ? std::optional(*widened) : std::nullopt;
  }

  [[nodiscard]] bool has_floats() const { return type_ && !type_->is_integer(); }

  [[nodiscard]] Decoder decoder(const OpContext& op, std::size_t index) const {
    const Value& input = op.input(index);
    if (!type_) {
      require(input.type == DataType::uint8, "input ", quote(input.name), " must be uint8 or narrower, not ",
              input.type);
      require(bits_ == 2 || bits_ == 4 || bits_ == 8, "attribute 'bits' must be 2, 4 or 8, not ", bits_);
      return packed_bytes_decoder(input, bits_);
    }
    require(has_floats() || bits_ == type_->bits, "attribute 'bits' is ", bits_, ", but the table is ",
            int{type_->bits}, "-bit");
    const auto* forms = forms_of(op);
    return forms != nullptr ? Decoder((*forms)[index == levels_input ? 0 : 1]) : Decoder(input);
  }

  std::optional<NarrowType> type_;  ///< nothing for uint8
  Index bits_;
  Decoder levels_;
  Decoder scales_;
  std::optional<Decoder> zeros_;
  std::size_t axis_;
  Index block_;
  float default_zero_ = 0;
  Strides scale_strides_;
  Strides zero_strides_;
};

}  // namespace

Kernel unpack_narrow(OpContext& op) {
  const auto& form = op.parameters<NarrowForm>();
  const DataType type = form.type.widened();
  op.set_output(type, form.shape);
  return [type, decoder = Decoder(form), count = op.output().count()](const RunContext& run) {
    const FlushDenormals restore;
    keep_denormals();
    float numbers[chunk_size];
    for_each_block({0, count}, chunk_size, [&](Range chunk) {
      const std::span part(numbers, static_cast<std::size_t>(chunk.size()));
      decoder.read(run.inputs[0], chunk.begin, part);
      narrow<float>(part, type, element_at(run.outputs[0], chunk.begin, size_of(type)), 1);
    });
  };
}

Kernel gather_block_quantized(OpContext& op) {
  const auto table = std::make_shared<const BlockTable>(op);
  const Value& indices = index_input(op, 1);
  const std::size_t axis = resolve_axis(op.integer("gather_axis", 0), table->shape().size());
  Shape shape = table->shape();
  shape.insert(shape.erase(shape.begin() + static_cast<Index>(axis)), indices.shape.begin(),
               indices.shape.end());
  const DataType type = op.input(2).type;
  op.set_output(type, shape);
  if (op.shapes_only()) return {};

  return [=, lines = Lines(table->shape(), axis), count = indices.count(),
          source = Source<std::int64_t>(op, 1)](const RunContext& run) {
    const std::int64_t* picks = source.read(run);
    const std::size_t width = size_of(type);
    constexpr double cycles_per_element = 4;
    const auto gather = [&](Range share, int) {
      keep_denormals();  // for scales that are denormal
      float numbers[chunk_size];
      for (Index slice = share.begin; slice < share.end; ++slice) {
        std::byte* to = element_at(run.outputs[0], slice * lines.inner, width);
        const std::int64_t pick = picks[slice % count];
        if (pick < -lines.size || pick >= lines.size) {
          std::fill_n(to, static_cast<std::size_t>(lines.inner) * width, std::byte{});
          continue;
        }
        const Index first = (slice / count * lines.size + checked_index(pick, lines.size)) * lines.inner;
        for (Index done = 0; done < lines.inner;) {
          const auto most = static_cast<std::size_t>(std::min(chunk_size, lines.inner - done));
          const std::span<float> part = table->read(run, first + done, {numbers, most});
          narrow<float>(part, type, element_at(to, done, width), 1);
          done += std::ssize(part);
        }
      }
    };
    run.workers.parallel_for(lines.outer * count, cycles_per_element * static_cast<double>(lines.inner),
                             gather);
  };
}

}  // namespace tilefold::ops
