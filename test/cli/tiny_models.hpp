// The contents of small ONNX files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <tilefold/types.hpp>

namespace tilefold::test {

struct Port {
  std::string name;
  DataType type = DataType::float32;
  std::optional<Shape> shape{};
};

/// Each node takes all the inputs and gives one of the outputs. It has that output's name.
struct TinyNode {
  std::string op;
  Port output;
};

/// `stored` holds the initializers.
std::string tiny_model(const std::vector<Port>& inputs, const std::vector<TinyNode>& nodes,
                       const std::vector<std::string>& stored = {});
/// y = x, which shows what the program made of an input.
std::string identity_model(DataType type = DataType::float32, const std::optional<Shape>& shape = {});
/// "inner" is twice x, which is batch x 1 x 2 x 2. An If doubles that again, or gives it twice if x is all
/// zero. Its metadata has control characters.
std::string branching_model();
/// Three 3x3 convolutions with seeded weights, from a grey square to one of the same size.
std::string filter_model(Index side);
/// Takes 1x3x32x32. Each of the output's rows starts as the `offsets`, and row `r` of a square cell gains the
/// cell's mean in channel `channels[r]`, unless that is negative.
std::string detector_model(const Shape& output, Index cell, const std::vector<int>& channels,
                           const std::vector<float>& offsets);
std::string tensor_proto(DataType type, const Shape& shape, const std::string& data,
                         const std::string& name = "");

}  // namespace tilefold::test
