#include "workloads/networks.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include <tilefold/model.hpp>

#include "workloads/operands.hpp"

namespace tilefold::bench {
namespace {

struct Image {
  Index size = 224;
  Index channels = 3;
};

Image convolve(Network& network, Image input, Index channels, Index filter, Index stride = 1,
               Index groups = 1) {
  const Window window{filter, stride, 1, filter / 2, filter / 2};
  network.layers.push_back({1, input.size, input.size, input.channels, channels, groups, window, window});
  return {window.output_size(input.size), channels};
}

Image pool(Image input) { return {input.size / 2, input.channels}; }

struct Stage {
  Index channels;
  Index blocks;
  Index stride = 1;  ///< of the first block
};

Network resnet50() {
  Network net{"resnet50"};
  Image x = pool(convolve(net, {}, 64, 7, 2));
  for (const Stage stage : {Stage{64, 3}, {128, 4, 2}, {256, 6, 2}, {512, 3, 2}}) {
    convolve(net, x, 4 * stage.channels, 1, stage.stride);  // the shortcut
    for (Index block = 0; block < stage.blocks; ++block) {
      x = convolve(net, x, stage.channels, 1);
      x = convolve(net, x, stage.channels, 3, block == 0 ? stage.stride : 1);
      x = convolve(net, x, 4 * stage.channels, 1);
    }
  }
  return net;
}

Network vgg16() {
  Network net{"vgg16"};
  Image x;
  for (const Stage stage : {Stage{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}}) {
    for (Index block = 0; block < stage.blocks; ++block) x = convolve(net, x, stage.channels, 3);
    x = pool(x);
  }
  return net;
}

Network mobilenet_v2() {
  Network net{"mobilenet_v2"};
  Image x = convolve(net, {}, 32, 3, 2);
  x = convolve(net, convolve(net, x, 32, 3, 1, 32), 16, 1);
  for (const Stage stage : {Stage{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3}, {160, 3, 2}, {320, 1}}) {
    for (Index block = 0; block < stage.blocks; ++block) {
      x = convolve(net, x, 6 * x.channels, 1);
      x = convolve(net, x, x.channels, 3, block == 0 ? stage.stride : 1, x.channels);
      x = convolve(net, x, stage.channels, 1);
    }
  }
  convolve(net, x, 1280, 1);
  return net;
}

/// In letters that a filter takes literally.
std::string network_name(const std::string& path) {
  std::string name = model_name(path);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

}  // namespace

std::vector<Network> built_in_networks() { return {resnet50(), vgg16(), mobilenet_v2()}; }

std::string model_name(const std::string& path) {
  const std::filesystem::path file = (std::filesystem::current_path() / path).lexically_normal();
  return (file.stem() == "model" ? file.parent_path().filename() : file.stem()).string();
}

Network read_network(const std::string& path) {
  const Plan plan = value_of(value_of(Model::load(path)).plan({.threads = 1, .conv = ConvAlgorithm::direct}));
  Network network{network_name(path)};
  for (const LayerInfo& layer : plan.layers()) {
    if (layer.conv) network.layers.push_back(*layer.conv);
  }
  require(!network.layers.empty(), quote(path), " has no convolution of a fixed shape");
  return network;
}

std::vector<ConvShape> typical_layers() {
  Network net{"typical"};
  convolve(net, {}, 64, 7, 2);
  convolve(net, {}, 32, 3, 2);
  convolve(net, {56, 64}, 64, 3);
  convolve(net, {28, 128}, 128, 3);
  convolve(net, {14, 256}, 256, 3);
  convolve(net, {56, 128}, 128, 3, 2);
  convolve(net, {56, 64}, 256, 1);
  convolve(net, {7, 2048}, 512, 1);
  convolve(net, {56, 144}, 144, 3, 1, 144);
  convolve(net, {14, 576}, 576, 3, 2, 576);
  return net.layers;
}

std::string layer_name(const ConvShape& shape) {
  const Window& y = shape.y;
  const Window& x = shape.x;
  std::string name = concat(Shape{shape.height, shape.width, shape.in_channels}, "-", shape.out_channels, "_",
                            Shape{y.size, x.size});
  const auto note = [&](const char* letter, const Shape& values, const Shape& usual) {
    const bool alike = std::ranges::count(values, values[0]) == std::ssize(values);
    if (values != usual) name += concat("_", letter, alike ? Shape{values[0]} : values);
  };
  note("s", {y.stride, x.stride}, {1, 1});
  note("d", {y.dilation, x.dilation}, {1, 1});
  note("p", {y.pad_begin, x.pad_begin, y.pad_end, x.pad_end},
       {y.span() / 2, x.span() / 2, y.span() / 2, x.span() / 2});
  note("g", {shape.groups}, {1});
  note("n", {shape.batch}, {1});
  return name;
}

}  // namespace tilefold::bench
