// A small model for each way in which weights are packed.
#pragma once

#include <algorithm>
#include <utility>

#include "embedding/networks.hpp"

namespace tilefold::test {

using NamedNetworks = std::vector<std::pair<std::string, Builder>>;

inline Name random_bytes(Builder& net, const Shape& shape, Index count) {
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(count));
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(net.between(0, 255));
  return net.constant(Tensor::own(shape, bytes));
}

/// The weights of these are floats, and nearly all of their files.
inline NamedNetworks float_layers() {
  NamedNetworks all;
  const auto add = [&](const char* name, const char* op, const Shape& input,
                       const std::vector<Shape>& weights, const std::vector<Attr>& attrs = {}) {
    Builder net;
    Names inputs{net.random_input(input)};
    for (const Shape& shape : weights) inputs.push_back(net.weights(shape));
    net.output(net.op(op, inputs, attrs));
    all.emplace_back(name, net);
  };
  add("3x3", "Conv", {1, 16, 12, 12}, {{17, 16, 3, 3}});
  add("1x1", "Conv", {1, 130, 3, 3}, {{19, 130, 1, 1}});
  add("depthwise", "Conv", {1, 32, 5, 5}, {{32, 1, 3, 3}}, {{"group", 32}});
  add("grouped", "Conv", {1, 32, 5, 5}, {{32, 4, 3, 3}}, {{"group", 8}});
  add("volume", "Conv", {1, 4, 3, 4, 4}, {{5, 4, 2, 3, 3}});
  add("transposed", "ConvTranspose", {1, 8, 3, 3}, {{8, 9, 2, 2}}, {{"strides", Shape{2, 2}}});
  add("MatMul", "MatMul", {2, 3, 40}, {{40, 21}});
  add("Gemm", "Gemm", {3, 150}, {{21, 150}}, {{"transB", 1}, {"alpha", 0.5}});
  add("LSTM", "LSTM", {3, 1, 9}, {{2, 32, 9}, {2, 32, 8}}, {{"direction", "bidirectional"}});
  add("GRU", "GRU", {3, 1, 12}, {{1, 30, 12}, {1, 30, 10}});
  add("RNN", "RNN", {3, 1, 17}, {{1, 16, 17}, {1, 16, 16}});

  // One branch captures its weights, and the other has them in a node.
  Builder net, first = Builder::nested(1), second = Builder::nested(2);
  const Name x = net.random_input({2, 20});
  first.output(first.op("MatMul", {x, net.weights({20, 20})}));
  second.output(second.op("MatMul", {x, second.op("Constant", {}, {{"value", net.random({20, 20})}})}));
  const Name condition =
      net.op("Less", {net.input(floats({}, {0})), net.op("Neg", {net.input(floats({}, {-1}))})});
  net.output(net.op("If", {condition}, {{"then_branch", first}, {"else_branch", second}}));
  all.emplace_back("If", net);
  return all;
}

inline NamedNetworks narrow_layers() {
  Builder bytes;
  const Name q = bytes.op("Cast", {bytes.input(bytes.random({1, 8, 5, 5}, 0, 255))}, {{"to", 2}});
  const Name zero = bytes.constant(Tensor::own<std::uint8_t>({}, {3}));
  bytes.output(bytes.op("ConvInteger", {q, random_bytes(bytes, {9, 8, 3, 3}, 648), zero, zero}));
  bytes.output(
      bytes.op("ConvInteger", {q, random_bytes(bytes, {8, 1, 3, 3}, 72), zero, zero}, {{"group", 8}}));
  bytes.output(bytes.op("MatMulInteger", {q, random_bytes(bytes, {5, 19}, 95), zero}));

  Builder nibbles;
  nibbles.output(nibbles.op(
      "com.microsoft:MatMulNBits",
      {nibbles.random_input({2, 64}), random_bytes(nibbles, {20, 2, 16}, 640), nibbles.weights({40})},
      {{"K", 64}, {"N", 20}, {"bits", 4}, {"block_size", 32}}));

  Builder dots;
  dots.output(dots.op("com.microsoft:MatMulNBits",
                      {dots.random_input({2, 64}), random_bytes(dots, {20, 2, 32}, 1280), dots.weights({40})},
                      {{"K", 64}, {"N", 20}, {"bits", 8}, {"block_size", 32}, {"accuracy_level", 4}}));

  Builder halves;
  const auto halved = [&](const Name& name) { return halves.op("Cast", {name}, {{"to", 10}}); };
  halves.output(
      halves.op("Conv", {halved(halves.random_input({1, 8, 4, 4})), halved(halves.weights({8, 8, 3, 3}))}));
  return {{"int8", bytes}, {"4-bit", nibbles}, {"int8 activations", dots}, {"float16", halves}};
}

/// A copy of some bytes that starts `shift` bytes after a cache line.
class ShiftedBytes {
 public:
  ShiftedBytes(const std::string& file, std::size_t shift) : room_(file.size() + 128) {
    const std::size_t lead = 64 - reinterpret_cast<std::uintptr_t>(room_.data()) % 64 + shift;
    bytes_ = std::span(room_).subspan(lead, file.size());
    std::ranges::copy(std::as_bytes(std::span(file)), bytes_.begin());
  }
  ShiftedBytes(const ShiftedBytes&) = delete;
  ShiftedBytes& operator=(const ShiftedBytes&) = delete;

  [[nodiscard]] Model load() const { return checked(Model::load_from_memory(bytes_)); }
  void spoil() { std::ranges::fill(bytes_, std::byte{0xff}); }

 private:
  std::vector<std::byte> room_;
  std::span<std::byte> bytes_;
};

}  // namespace tilefold::test
