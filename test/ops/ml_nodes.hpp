// Models of one node of ai.onnx.ml, whose attributes are long lists.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/operator_log.hpp"
#include "support/single_node.hpp"

namespace tilefold::test {

using Numbers = std::vector<double>;

inline Attr float_list(const char* name, const Numbers& values) {
  Attr attr(name, 0);
  attr.bytes = field(1, name) + field(20, 6);
  for (const double value : values) attr.bytes += float_field(7, static_cast<float>(value));
  return attr;
}

inline Attr string_list(const char* name, const Names& values) {
  Attr attr(name, 0);
  attr.bytes = field(1, name) + field(20, 8);
  for (const std::string& value : values) attr.bytes += field(9, value);
  return attr;
}

/// An attribute among the `changes` replaces the one of its name.
inline std::vector<Attr> changed(std::vector<Attr> attrs, const std::vector<Attr>& changes) {
  for (const Attr& change : changes) {
    const std::string name = change.bytes.substr(0, 2 + static_cast<std::size_t>(change.bytes[1]));
    std::erase_if(attrs, [&](const Attr& attr) { return attr.bytes.starts_with(name); });
    attrs.push_back(change);
  }
  return attrs;
}

inline Tensor float_tensor(const Shape& shape, const Numbers& values) {
  return floats(shape, {values.begin(), values.end()});
}

struct MlNode {
  /// A classifier has the outputs "label" and "y", and any other node only "y". `read` chooses among them.
  MlNode(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<Attr>& attrs,
         const Names& read = {}) {
    Names names;
    for (const Tensor& input : inputs) names.push_back(net.input(input));
    const Names outputs = op.ends_with("Classifier") ? Names{"label", "y"} : Names{"y"};
    net.node("ai.onnx.ml:" + op, names, outputs, attrs);
    for (const Name& name : read.empty() ? outputs : read) net.output(name);
  }

  [[nodiscard]] std::string file() const {
    return field(1, 8) + field(7, net.graph()) + field(8, field(1, "ai.onnx.ml") + field(2, 5));
  }

  [[nodiscard]] Model model() const { return checked(load_bytes(file())); }

  [[nodiscard]] std::vector<Tensor> run(const Options& options = {}) const {
    std::vector<Tensor> outputs = run_once(model(), net.samples(), options);
    log_operators([bytes = file()] { return read_onnx_model(std::as_bytes(std::span(bytes))); });
    return outputs;
  }

  [[nodiscard]] testing::AssertionResult gives(const std::vector<Tensor>& expected,
                                               double tolerance = 1e-6) const {
    return agree(run(), expected, tolerance);
  }

  [[nodiscard]] testing::AssertionResult refuses(const std::string& cause) const {
    try {
      static_cast<void>(run());
    } catch (const std::runtime_error& failure) {
      return says(failure.what(), {"myai.onnx.ml", cause});
    }
    return testing::AssertionFailure() << "it ran";
  }

  Builder net;
};

}  // namespace tilefold::test
