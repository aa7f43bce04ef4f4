// Names the piece of clothing in a 28x28 picture. From examples/fashion:
//
//   classify model.onnx labels.txt sample.png
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include <tilefold/tilefold.hpp>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#if __has_include(<stb/stb_image.h>)
#include <stb/stb_image.h>
#else
#include <stb_image.h>
#endif

namespace {

int fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return fail("usage: classify MODEL LABELS PNG");

  int width = 0, height = 0;
  stbi_uc* grey = stbi_load(argv[3], &width, &height, nullptr, 1);
  if (grey == nullptr) return fail(std::string(argv[3]) + ": " + stbi_failure_reason());
  std::vector<float> pixels(grey, grey + width * height);
  stbi_image_free(grey);
  for (float& pixel : pixels) pixel /= 255;

  // Load and plan once; a session can then run any number of times.
  const auto model = tilefold::Model::load(argv[1]);
  if (!model) return fail(model.error());
  const auto plan = model->plan();
  if (!plan) return fail(plan.error());
  auto session = plan->session();
  if (!session) return fail(session.error());

  const auto outputs = session->run(tilefold::Tensor::borrow({1, 1, height, width}, pixels));
  if (!outputs) return fail(outputs.error());
  const auto scores = outputs->front().values<float>();
  if (scores.empty()) return fail("the model gives no scores");
  const auto best = std::ranges::max_element(scores);

  std::ifstream labels(argv[2]);
  std::string label;
  for (auto line = scores.begin(); line <= best; ++line) std::getline(labels, label);
  if (!labels) return fail(std::string(argv[2]) + ": cannot read the class's label");
  std::printf("%s (%.1f%%)\n", label.c_str(), 100 * *best);
}
