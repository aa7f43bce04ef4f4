// One convolution without a model: a Sobel filter and a ReLU find the left edge of a bright bar.
#include <array>
#include <cstdio>
#include <limits>

#include <tilefold/kernels.hpp>

int main() {
  constexpr int height = 4, width = 6;
  constexpr std::array<float, height * width> image{
      0, 0, 1, 1, 0, 0,  //
      0, 0, 1, 1, 0, 0,  //
      0, 0, 1, 1, 0, 0,  //
      0, 0, 1, 1, 0, 0,
  };
  constexpr std::array<float, 9> sobel{-1, 0, 1, -2, 0, 2, -1, 0, 1};
  constexpr tilefold::Window window{.size = 3, .pad_begin = 1, .pad_end = 1};
  constexpr tilefold::Activation relu{tilefold::Activation::Kind::clamp, 0,
                                      std::numeric_limits<float>::infinity()};

  // Creating it packs the weights; running it allocates nothing.
  auto conv = tilefold::Conv2d::create({.height = height, .width = width, .y = window, .x = window},
                                       {.weights = sobel, .activation = relu});
  std::array<float, height * width> edges{};
  const auto done = conv ? conv->run(image, edges) : tilefold::Failure{conv.error()};
  if (!done) {
    std::fprintf(stderr, "%s\n", done.error().c_str());
    return 1;
  }

  int column = 0;
  for (const float edge : edges) std::printf("%2.0f%c", edge, ++column % width == 0 ? '\n' : ' ');
  std::printf("algorithm: %s\n", conv->algorithm().c_str());
}
