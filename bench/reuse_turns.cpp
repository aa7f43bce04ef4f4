// The timing half of bench/camera.py and bench/reuse.py. It runs with reuse off and on, in turns and on one
// thread, and prints JSON.
//
//   reuse_turns stream MODEL SETTINGS FRAMES SHAPE [OUTPUT_PREFIX]   one session over all the frames
//   reuse_turns first MODEL SETTINGS FRAME SHAPE                     a new session's first run, many times
//   reuse_turns layer WEIGHTS SETTINGS INPUT NxHxWxC im2col|winograd one 3x3 convolution without padding
//
// Data files hold raw float32. The variable REUSE_TURNS_ISA names an instruction set other than the best.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include <tilefold/tilefold.hpp>

namespace {

using namespace tilefold;
using Floats = std::vector<float>;
using Words = std::vector<std::string>;

template <class T>
T unwrapped(Result<T>&& result) {
  if (!result) throw std::runtime_error(result.error());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

Floats read_floats(const std::string& path) {
  Floats values(static_cast<std::size_t>(std::filesystem::file_size(path)) / sizeof(float));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()), std::ssize(std::as_bytes(std::span(values))));
  return values;
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  std::istringstream stream(text);
  for (std::string size; std::getline(stream, size, 'x');) shape.push_back(std::stoi(size));
  return shape;
}

template <class Body>
double milliseconds(const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

struct Errors {
  double gaps = 0;
  double squares = 0;
  double count = 0;

  void add(std::span<const float> actual, std::span<const float> exact) {
    for (std::size_t i = 0; i < exact.size(); ++i) {
      gaps += std::pow(double{actual[i]} - exact[i], 2);
      squares += std::pow(double{exact[i]}, 2);
    }
    count += static_cast<double>(exact.size());
  }
};

void report(double exact_ms, double reuse_ms, double speed, const Errors& errors, double share,
            const FrameReuse& frames = {}) {
  std::printf(R"({"exact_ms": %g, "reuse_ms": %g, "speed": %g, "mse": %g, "error": %g, "share": %g, )"
              R"("bytes": %zu, "unchanged": %d, "aside": %d, "noise": %g})"
              "\n",
              exact_ms, reuse_ms, speed, errors.gaps / errors.count, std::sqrt(errors.gaps / errors.squares),
              share, frames.bytes, static_cast<int>(frames.runs_unchanged),
              static_cast<int>(frames.runs_aside), double{frames.noise});
}

/// Of the convolutions' arithmetic.
double share_computed(const Session& session) {
  const Plan plan = session.plan();
  const std::vector<LayerReuse> statistics = unwrapped(session.reuse_statistics());
  double computed = 0;
  double all = 0;
  for (std::size_t i = 0; i < statistics.size(); ++i) {
    computed += plan.layers()[i].flops * statistics[i].share_computed();
    all += plan.layers()[i].flops;
  }
  return computed / all;
}

/// With reuse off, and then on.
std::array<Plan, 2> plans_of(const Words& words) {
  const Model model = unwrapped(Model::load(words[1]));
  Options options{.threads = 1, .shapes = {{model.inputs().at(0).name, parse_shape(words[4])}}};
  if (const char* isa = std::getenv("REUSE_TURNS_ISA")) options.isa = isa;  // NOLINT(concurrency-mt-unsafe)
  const Plan exact = unwrapped(model.plan(options));
  options.reuse = unwrapped(load_reuse_options(words[2]));
  return {exact, unwrapped(model.plan(options))};
}

/// The speed is that of all frames together, the first included.
void stream(const Words& words) {
  constexpr std::size_t turn = 10;  // frames: enough for each side to have the caches to itself
  const auto plans = plans_of(words);
  std::array sessions{unwrapped(plans[0].session()), unwrapped(plans[1].session())};
  const Shape shape = parse_shape(words[4]);
  std::size_t size = 1;
  for (const Index axis : shape) size *= static_cast<std::size_t>(axis);
  const Floats frames = read_floats(words[3]);
  const std::size_t count = frames.size() / size;

  std::array<std::ofstream, 2> files;
  for (std::size_t side = 0; side < 2 && words.size() > 5; ++side)
    files[side].open(words[5] + std::to_string(side), std::ios::binary);
  std::array<double, 2> ms{};
  std::array<Floats, turn> exact;
  Floats frame(size);
  Errors errors;
  for (std::size_t first = 0; first < count; first += turn) {
    for (std::size_t side = 0; side < 2; ++side) {
      for (std::size_t index = first; index < std::min(first + turn, count); ++index) {
        std::copy_n(&frames[index * size], size, frame.begin());  // as a decoder would
        const Tensor input = Tensor::borrow(shape, frame);
        std::span<const float> output;
        ms[side] += milliseconds([&] { output = unwrapped(sessions[side].run(input))[0].values<float>(); });
        side == 0 ? exact[index - first].assign(output.begin(), output.end())
                  : errors.add(output, exact[index - first]);
        files[side].write(reinterpret_cast<const char*>(output.data()), std::ssize(std::as_bytes(output)));
      }
    }
  }
  report(ms[0] / static_cast<double>(count), ms[1] / static_cast<double>(count), ms[0] / ms[1], errors,
         share_computed(sessions[1]), sessions[1].frame_statistics());
}

/// Calls `time(side)` in turns, and reports the medians.
template <class Time>
std::array<double, 3> race(int turns, const Time& time) {
  std::array<std::vector<double>, 3> samples;
  for (int turn = 0; turn < turns; ++turn) {
    samples[0].push_back(time(0));
    samples[1].push_back(time(1));
    samples[2].push_back(samples[0].back() / samples[1].back());
  }
  return {median(samples[0]), median(samples[1]), median(samples[2])};
}

void first_run(const Words& words) {
  const auto plans = plans_of(words);
  const Tensor input = Tensor::own(parse_shape(words[4]), read_floats(words[3]));
  std::array<Floats, 2> outputs;
  double share = 1;
  const auto [exact_ms, reuse_ms, speed] = race(15, [&](std::size_t side) {
    Session session = unwrapped(plans[side].session());
    std::span<const float> output;
    const double ms = milliseconds([&] { output = unwrapped(session.run(input))[0].values<float>(); });
    outputs[side].assign(output.begin(), output.end());
    share = share_computed(session);
    return ms;
  });
  Errors errors;
  errors.add(outputs[1], outputs[0]);
  report(exact_ms, reuse_ms, speed, errors, share);
}

/// Reports twice: against the plain form of the clustered algorithm, and against the automatic choice.
void layer(const Words& words) {
  const Floats weights = read_floats(words[1]);
  const Floats input = read_floats(words[3]);
  const Shape in = parse_shape(words[4]);
  const ConvShape shape{in.at(0), in.at(1), in.at(2), in.at(3), std::ssize(weights) / (9 * in.at(3)),
                        1,        {3},      {3}};
  const ConvAlgorithm plain = words.at(5) == "im2col" ? ConvAlgorithm::im2col : ConvAlgorithm::winograd_f2;
  const auto create = [&](ConvAlgorithm conv, const ReuseOptions& reuse) {
    return unwrapped(
        Conv2d::create(shape, {.weights = weights}, {.threads = 1, .conv = conv, .reuse = reuse}));
  };
  for (const ConvAlgorithm baseline : {plain, ConvAlgorithm::automatic}) {
    std::array convs{create(baseline, {}), create(plain, unwrapped(load_reuse_options(words[2])))};
    std::array<Floats, 2> outputs;
    outputs.fill(Floats(static_cast<std::size_t>(shape.out_pixels() * shape.out_channels)));
    const auto [exact_ms, reuse_ms, speed] = race(5, [&](std::size_t side) {
      return milliseconds([&] { unwrapped(convs[side].run(input, outputs[side])); });
    });
    Errors errors;
    errors.add(outputs[1], outputs[0]);
    report(exact_ms, reuse_ms, speed, errors, convs[1].reuse_statistics().share_computed());
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Words words(argv + 1, argv + argc);
    if (words.size() < 5) throw std::runtime_error("bench/camera.py and bench/reuse.py run this program");
    (words[0] == "stream" ? stream : words[0] == "first" ? first_run : layer)(words);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "reuse_turns: %s\n", error.what());
    return 1;
  }
}
