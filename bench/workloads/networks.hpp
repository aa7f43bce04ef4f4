#pragma once

#include <string>
#include <vector>

#include <tilefold/types.hpp>

namespace tilefold::bench {

/// The convolutions of a network, in order and with their repeats.
struct Network {
  std::string name;
  std::vector<ConvShape> layers{};
};

/// ResNet-50, VGG-16 and MobileNetV2 as torchvision defines them, on one 224x224 image.
std::vector<Network> built_in_networks();
/// The file's name without its extension, or its folder's for a "model.onnx".
std::string model_name(const std::string& path);
/// Throws if the ONNX file cannot be planned, or has no convolution.
Network read_network(const std::string& path);

/// Ten of their layers, from the first to the last and of each kind.
std::vector<ConvShape> typical_layers();

/// Such as "56x56x64-128_3x3_s2". Different shapes have different names.
std::string layer_name(const ConvShape& shape);

}  // namespace tilefold::bench
