// What the command line asks for.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tilefold/frame.hpp>
#include <tilefold/generator.hpp>
#include <tilefold/options.hpp>

namespace tilefold::cli {

inline constexpr std::size_t largest_count = 100'000'000;

/// value = (pixel * scale - mean) / deviation, for pixels from 0 to 255.
struct PictureOptions {
  std::optional<double> scale;
  std::vector<double> mean = {0};  ///< one value, or one for each of the model's channels
  std::vector<double> deviation = {1};
  bool bgr = false;
  std::optional<double> crop;
};

struct VideoFormat {
  PixelFormat pixels = PixelFormat::rgb;
  bool full_range = false;  ///< for grey and YUV: levels go from 0 to 255, and not from 16 to 235
  Index width = 0;
  Index height = 0;
};

struct NamedShape {
  std::optional<std::string> name;
  Shape shape;
};

struct GenerateOptions {
  std::string prompt;  ///< a file
  std::size_t tokens = 0;
  Sampling sampling;
  std::optional<Index> top_k;
  bool samples = false;  ///< whether a temperature or top-p is given
  bool ignore_end = false;
};

struct Arguments {
  void (*command)(const Arguments&) = nullptr;
  bool json = false;

  std::string model;
  LoadOptions loading;
  Options options;
  std::vector<NamedShape> shapes;
  std::optional<std::string> save_tuning;
  std::vector<std::string> reuse_given;  ///< the names of the reuse options on the command line

  std::vector<std::string> inputs;  ///< each [NAME=]FILE
  PictureOptions picture;

  // run --sequence and calibrate
  std::optional<VideoFormat> raw;
  std::optional<std::size_t> max_frames;

  // run
  std::optional<std::string> output_dir;
  std::optional<std::size_t> top;
  std::optional<std::string> labels;
  bool sequence = false;

  // bench
  std::optional<std::size_t> runs;
  bool profile = false;
  bool turns = false;

  // generate, where `model` is a folder
  GenerateOptions generation;

  // calibrate
  std::optional<double> max_error;

  // calibrate and pack
  std::string output;

  // operators
  std::vector<std::string> models;

  // check
  std::vector<std::string> folders;
  std::optional<double> tolerance;
  bool layers = false;
};

/// The arguments, or the exit status where there is nothing left to do: 0 after help, 2 after a mistake.
std::variant<Arguments, int> parse_arguments(int argc, const char* const* argv);

}  // namespace tilefold::cli
