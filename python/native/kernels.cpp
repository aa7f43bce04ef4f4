// tilefold/_kernels.py has checked the arrays' shapes and strides.
#include <tilefold/kernels.hpp>
#include <tilefold/loop_order.hpp>

#include "arrays.hpp"
#include "bindings.hpp"
#include "calls.hpp"
#include "options.hpp"

namespace tilefold::python {
namespace {

using Matrix = nb::ndarray<const float, nb::ndim<2>, nb::device::cpu>;
using Floats = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;
using OutputFloats = nb::ndarray<float, nb::c_contig, nb::device::cpu>;

template <class Array>
Index size_along(const Array& array, std::size_t axis) {
  return static_cast<Index>(array.shape(axis));
}

MatrixView view_of(const Matrix& matrix) {
  return {matrix.data(), static_cast<Index>(matrix.stride(0)), static_cast<Index>(matrix.stride(1))};
}

template <class Array>
auto span_of(const Array& array) {
  return std::span(array.data(), array.size());
}

void multiply(const Matrix& a, const Matrix& b, const OutputFloats& c, const nb::dict& keywords) {
  const GemmShape shape{size_along(a, 0), size_along(b, 1), size_along(a, 1)};
  GemmOutput output{c.data(), shape.n};
  Keywords read(keywords);
  const Options options = read_cpu_options(read);
  std::optional<std::string> order_name;
  read("alpha", output.alpha)("beta", output.beta)("order", order_name).finish();
  Call::make([&]() -> Result<> {
    if (!order_name) return gemm(shape, view_of(a), view_of(b), output, options);
    const Result<LoopOrder> order = parse_loop_order(*order_name);
    if (!order) return Failure{order.error(), order.code()};
    return gemm(*order, shape, view_of(a), view_of(b), output, options);
  });
}

class BoundConv {
 public:
  /// `input` is the batch, channels, height and width.
  BoundConv(const std::array<Index, 4>& input, const Floats& weights, const Floats& bias,
            const nb::dict& keywords)
      : shape_{input[0], input[2], input[3], input[1], size_along(weights, 0)},
        conv_(create(weights, bias, Keywords(keywords))) {}

  nb::object run(const Floats& input) {
    const NewArray output(DataType::float32,
                          {shape_.batch, shape_.out_height(), shape_.out_width(), shape_.out_channels});
    const std::span elements(reinterpret_cast<float*>(output.bytes.data()),
                             output.bytes.size() / sizeof(float));
    Call::make([&] { return conv_.run(span_of(input), elements); });
    return output.array;
  }

 private:
  Conv2d create(const Floats& weights, const Floats& bias, Keywords read) {
    ConvParameters parameters{span_of(weights), span_of(bias)};
    std::array<Index, 2> stride{};
    std::array<Index, 2> dilation{};
    std::array<Index, 4> pads{};
    Activation& activation = parameters.activation;
    Options options = read_cpu_options(read);
    read("stride", stride)("dilation", dilation)("padding", pads)("groups", shape_.groups);
    read("activation", activation.kind)("alpha", activation.alpha)("beta", activation.beta);
    read("planar", parameters.planar_input)("conv", options.conv).finish();
    shape_.y = {size_along(weights, 2), stride[0], dilation[0], pads[0], pads[2]};
    shape_.x = {size_along(weights, 3), stride[1], dilation[1], pads[1], pads[3]};
    return Call::make([&] { return Conv2d::create(shape_, parameters, options); });
  }

  ConvShape shape_;
  Conv2d conv_;
};

}  // namespace

void bind_kernels(nb::module_& module) {
  module.def("gemm", multiply, "a"_a.noconvert(), "b"_a.noconvert(), "c"_a.noconvert(), "keywords"_a);
  nb::class_<BoundConv>(module, "Conv2d")
      .def(nb::init<const std::array<Index, 4>&, const Floats&, const Floats&, const nb::dict&>())
      .def("run", &BoundConv::run, "input"_a.noconvert());
}

}  // namespace tilefold::python
