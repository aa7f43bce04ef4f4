// Runs a model that takes float inputs on ones, and prints its first output.
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

#include <tilefold/tilefold.hpp>

namespace {

template <class T>
T check(tilefold::Result<T> result) {
  if (result) return *std::move(result);
  std::fprintf(stderr, "%s\n", result.error().c_str());
  std::exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s MODEL (Tilefold %s)\n", argv[0], tilefold_version());
    return 2;
  }
  const auto model = check(tilefold::Model::load(argv[1]));
  const auto plan = check(model.plan({.threads = 2}));
  auto session = check(plan.session());

  std::vector<tilefold::Tensor> inputs;
  for (const tilefold::ValueInfo& input : plan.inputs()) {
    std::size_t count = 1;
    for (const tilefold::Index size : input.shape) count *= static_cast<std::size_t>(std::abs(size));
    inputs.push_back(tilefold::Tensor::own(input.shape, std::vector<float>(count, 1)));
  }
  for (const float value : check(session.run(inputs))[0].values<float>()) std::printf("%g\n", value);
}
