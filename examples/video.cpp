// Runs a model on raw video frames from standard input, with the frame cache, and writes each frame's first
// output to standard output as float32. Frames are 8-bit and planar, in the size of the model's input:
//
//   ffmpeg -i in.avi -s 224x224 -pix_fmt gray -f rawvideo - | video espcn.onnx > out.f32
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

#include <tilefold/tilefold.hpp>

namespace {

[[noreturn]] void stop(const std::string& message) {
  std::fprintf(stderr, "video: %s\n", message.c_str());
  std::exit(1);  // NOLINT(concurrency-mt-unsafe): one thread
}

template <class T>
T checked(tilefold::Result<T> result) {
  if (!result) stop(result.error());
  return *std::move(result);
}

void print_statistics(const tilefold::Session& session) {
  const tilefold::Plan plan = session.plan();
  const auto statistics = checked(session.reuse_statistics());
  for (std::size_t layer = 0; layer < statistics.size(); ++layer) {
    if (!plan.layers()[layer].conv || plan.layers()[layer].depth > 0) continue;
    std::fprintf(stderr, "%s: %.0f%% computed\n", plan.layers()[layer].op.c_str(),
                 100 * statistics[layer].share_computed());
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) stop("usage: video MODEL [FILE_FROM_CALIBRATE] < FRAMES > OUTPUTS");
  tilefold::Options options;
  options.reuse.mode = tilefold::ReuseMode::frames;
  if (argc == 3) options.reuse = checked(tilefold::load_reuse_options(argv[2]));

  const tilefold::Plan plan = checked(checked(tilefold::Model::load(argv[1])).plan(options));
  // The cache belongs to the session, so each stream needs its own.
  tilefold::Session session = checked(plan.session());
  if (plan.inputs().size() != 1 || plan.outputs().empty())
    stop("the model must have one input, and an output");
  const tilefold::Shape& shape = plan.inputs()[0].shape;
  std::size_t size = 1;
  for (const tilefold::Index axis : shape)
    size *= static_cast<std::size_t>(std::max<tilefold::Index>(axis, 0));
  if (size == 0) stop("the model does not say how large a frame is");

  std::vector<std::uint8_t> bytes(size);
  std::vector<float> frame(size);
  while (const std::size_t read = std::fread(bytes.data(), 1, size, stdin)) {
    if (read < size) stop("the last frame is cut short: a frame has " + std::to_string(size) + " bytes");
    std::ranges::transform(bytes, frame.begin(),
                           [](std::uint8_t byte) { return static_cast<float>(byte) / 255; });
    const auto output = checked(session.run(tilefold::Tensor::borrow(shape, frame)))[0].bytes();
    if (std::fwrite(output.data(), 1, output.size(), stdout) != output.size() || std::fflush(stdout) != 0) {
      stop("cannot write to standard output");
    }
  }
  print_statistics(session);
}
