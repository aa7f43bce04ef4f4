#include "arguments.hpp"

#include <cstdio>
#include <functional>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <CLI/CLI.hpp>

#include <tilefold/version.h>

#include "commands/commands.hpp"
#include "error.hpp"
#include "output/reports.hpp"
#include "output/text.hpp"
#include "values.hpp"

namespace tilefold::cli {
namespace {

constexpr std::size_t most_threads = 1024;

using Text = const std::string&;

/// An option whose values go to `store`, which throws to refuse one.
CLI::Option* add(CLI::App& app, Text name, Text value_name, Text help,
                 const std::function<void(Text)>& store) {
  const auto store_all = [=](const CLI::results_t& values) {
    try {
      for (Text value : values) store(value);
    } catch (const std::runtime_error& error) {
      throw CLI::ValidationError(name, error.what());
    }
    return true;
  };
  return app.add_option(name, store_all, help)->type_name(value_name);
}

CLI::Option* repeatable(CLI::Option* option) { return option->expected(1, -1)->allow_extra_args(); }

template <class T>
using Choices = std::vector<std::pair<std::string, T>>;

template <class T>
std::string names_of(const Choices<T>& choices) {
  std::vector<std::string> names;
  for (const auto& choice : choices) names.push_back(choice.first);
  return join(names, ", ");
}

template <class T>
T choose(const Choices<T>& choices, Text value) {
  for (const auto& [name, choice] : choices) {
    if (name == value) return choice;
  }
  fail(quote(value) + " is not one of " + names_of(choices));
}

template <class T>
void add_choice(CLI::App& app, Text name, Text help, T& target, const Choices<T>& choices) {
  add(app, name, "NAME", help + ": " + names_of(choices),
      [choices, &target](Text value) { target = choose(choices, value); });
}

/// Not a mistake in the command line, so it passes CLI11 by.
struct UnusableFile : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

void add_reuse_options(CLI::App& app, ReuseOptions& reuse) {
  app.option_defaults()->group("Reuse, which trades some accuracy for speed");
  // It is stored first, so that the others override it.
  add(app, "--reuse-settings", "FILE", "Load what calibrate saved", [&](Text value) {
    const auto loaded = load_reuse_options(value);
    if (!loaded) throw UnusableFile(loaded.error());
    reuse = *loaded;
  });
  add_choice(app, "--reuse", "What to reuse", reuse.mode,
             {{"off", ReuseMode::off}, {"frames", ReuseMode::frames}, {"cluster", ReuseMode::cluster}});
  add(app, "--reuse-tolerance", "T", "Relative to a layer's RMS; 0.02 for frames, 0.001 for cluster",
      [&](Text value) {
        const double tolerance = parse_number(value);
        if (tolerance < 0 || tolerance > 1000) fail(quote(value) + " is not from 0 to 1000");
        reuse.tolerance = static_cast<float>(tolerance);
        reuse.layer_tolerances.clear();
        reuse.integer_tolerance.reset();
        if (tolerance == 0) {  // asks for exact results, whatever a settings file says
          reuse.noise_gate.reset();
          reuse.noise.reset();
        }
      });
  add(app, "--reuse-noise", "auto|off|SIGMA",
      "The frame cache's noise gate. SIGMA is the noise's standard deviation in the units of the model's "
      "input: 3 grey levels of a 0..1 input are 0.012. By default auto, unless the tolerance is 0",
      [&](Text value) {
        reuse.noise_gate = value != "off";
        reuse.noise = value == "auto" || value == "off" ? std::nullopt : std::optional(parse_noise(value));
      });
  add(app, "--reuse-memory", "SIZE", "Most memory for reuse; 1G by default",
      [&](Text value) { reuse.memory_limit = parse_byte_size(value); });
  add(app, "--reuse-bits", "N", "Hash bits for clustering; 16 by default",
      [&](Text value) { reuse.hash_bits = static_cast<int>(parse_count(value, 1, 32)); });
  add(app, "--reuse-granularity", "N", "Channels that are clustered together; by default, all",
      [&](Text value) { reuse.granularity = static_cast<Index>(parse_count(value, 0, largest_count)); });
  add_choice(
      app, "--reuse-scope", "Where clustering looks", reuse.scope,
      {{"picture", ClusterScope::picture}, {"batch", ClusterScope::batch}, {"runs", ClusterScope::runs}});
}

/// The planning options that matter to a language model too.
void add_common_plan_options(CLI::App& app, Arguments& arguments) {
  Options& options = arguments.options;
  app.option_defaults()->group("Planning");
  add(app, "--threads", "N",
      "Threads to use; by default OMP_NUM_THREADS, or one per core that is worth using",
      [&](Text value) { options.threads = static_cast<int>(parse_count(value, 0, most_threads)); });
  app.add_flag("--openmp", options.openmp, "Use OpenMP's threads instead of the library's own");
  add(app, "--isa", "NAME", "One of the instruction sets that 'tilefold cpu' lists, or any to pack for",
      [&](Text value) { options.isa = value; });
  Choices<WeightFormat> formats;
  for (const char* name : weight_format_names)
    formats.emplace_back(name, static_cast<WeightFormat>(formats.size()));
  add_choice(app, "--weights", "How the float matrices of products are held", options.weights, formats);
  add_choice(
      app, "--activations", "What weights of 4 or 8 bits are multiplied with", options.activations,
      {{"auto", Activations::automatic}, {"float32", Activations::float32}, {"int8", Activations::int8}});
  add(app, "--memory-limit", "SIZE", "Most memory for the model, its plan and its run, such as 128M",
      [&](Text value) { arguments.loading.limits.memory = parse_byte_size(value); });
}

void add_plan_options(CLI::App& app, Arguments& arguments) {
  Options& options = arguments.options;
  add_common_plan_options(app, arguments);
  add_choice(app, "--gemm", "Matrix products", options.gemm,
             {{"native", GemmProvider::native}, {"blis", GemmProvider::blis}});
  add_choice(app, "--conv", "Algorithm to use wherever it applies", options.conv,
             {{"auto", ConvAlgorithm::automatic},
              {"direct", ConvAlgorithm::direct},
              {"im2col", ConvAlgorithm::im2col},
              {"winograd", ConvAlgorithm::winograd},
              {"winograd-f2", ConvAlgorithm::winograd_f2},
              {"winograd-f4", ConvAlgorithm::winograd_f4},
              {"winograd-f6", ConvAlgorithm::winograd_f6}});
  add_choice(app, "--precision", "Arithmetic of the layers, where the CPU has it", options.precision,
             {{"float32", Precision::float32}, {"float16", Precision::float16}});
  repeatable(add(app, "--keep-float32", "LAYER", "A layer that stays in float32 under --precision float16",
                 [&](Text value) { options.float32_layers.push_back(value); }))
      ->allow_extra_args(false);
  app.add_flag_callback("--no-optimize", [&] { options.optimize = false; }, "Run each node on its own");
  add(app, "--memory-budget", "SIZE", "Most memory for faster convolutions, such as 64M",
      [&](Text value) { options.memory_budget = parse_byte_size(value); });
  app.add_flag("--allow-float", options.allow_float, "Run quantized convolutions in float where faster");
  app.add_flag("--tune", options.tune, "Choose each convolution's algorithm by timing");
  add(app, "--tuning", "FILE", "Load saved choices", [&](Text value) { options.tuning_file = value; });
  add(app, "--seed", "N", "Starts the draws of random operators; 0 by default",
      [&](Text value) { options.seed = parse_count(value, 0, std::numeric_limits<std::size_t>::max()); });
}

void add_model_and_shapes(CLI::App& app, Arguments& arguments) {
  app.option_defaults()->group("Options");
  add(app, "MODEL", "", "An ONNX file, or a packed one", [&](Text value) {
    arguments.model = value;
  })->required();
  repeatable(add(app, "--shape", "[NAME=]1x3x224x224",
                 "The size of an input with free axes, or of a named axis: batch=4",
                 [&](Text value) { arguments.shapes.push_back(parse_named_shape(value)); }));
  repeatable(add(app, "--extra-output", "NAME", "A value inside the model that is to be an output too",
                 [&](Text value) { arguments.loading.extra_outputs.push_back(value); }));
}

void add_model_options(CLI::App& app, Arguments& arguments) {
  add_model_and_shapes(app, arguments);
  add_plan_options(app, arguments);
  add(app, "--save-tuning", "FILE", "Save the plan's choices",
      [&](Text value) { arguments.save_tuning = value; });
  add_reuse_options(app, arguments.options.reuse);
}

void add_picture_options(CLI::App& app, PictureOptions& picture) {
  app.option_defaults()->group("Pictures, where value = (pixel * scale - mean) / deviation");
  // Options are stored in this order, whatever their order on the command line, so the others override this
  // one.
  const auto imagenet = [&] {
    picture.mean = {0.485, 0.456, 0.406};
    picture.deviation = {0.229, 0.224, 0.225};
    picture.crop = 0.875;
  };
  app.add_flag_callback("--imagenet", imagenet, "The usual mean, deviation and crop of ImageNet networks");
  add(app, "--scale", "X", "1/255 by default, or 1 for a uint8 input",
      [&](Text value) { picture.scale = parse_number(value); });
  add(app, "--mean", "X[,X,X]", "0 by default",
      [&](Text value) { picture.mean = parse_channel_values(value); });
  add(app, "--deviation", "X[,X,X]", "1 by default", [&](Text value) {
    picture.deviation = parse_channel_values(value);
    if (std::ranges::count(picture.deviation, 0.0) > 0) fail("it cannot be 0");
  });
  add_choice(app, "--channel-order", "As the model takes them", picture.bgr, {{"rgb", false}, {"bgr", true}});
  add(app, "--crop", "SHARE", "Keep the proportions, and take this share from the middle", [&](Text value) {
    const double share = parse_number(value);
    if (share < 0.01 || share > 1) fail(quote(value) + " is not from 0.01 to 1");
    picture.crop = share;
  });
}

void add_video_options(CLI::App& app, Arguments& arguments) {
  using enum PixelFormat;
  app.option_defaults()->group("Videos");
  const auto raw = [&]() -> VideoFormat& { return arguments.raw ? *arguments.raw : arguments.raw.emplace(); };
  CLI::Option* size = add(app, "--frame-size", "WIDTHxHEIGHT", "The size of raw frames", [raw](Text value) {
    std::tie(raw().width, raw().height) = parse_frame_size(value);
  });
  // ffmpeg's names come first, and then the library's where they differ.
  const Choices<VideoFormat> formats = {
      {"gray", {grey, true}}, {"rgb24", {rgb}},       {"bgr24", {bgr}},
      {"rgba", {rgba}},       {"bgra", {bgra}},       {"nv12", {nv12}},
      {"nv21", {nv21}},       {"yuv420p", {i420}},    {"yuvj420p", {i420, true}},
      {"yuyv422", {yuyv}},    {"grey", {grey, true}}, {"rgb", {rgb}},
      {"bgr", {bgr}},         {"i420", {i420}},       {"yuyv", {yuyv}}};
  CLI::Option* pixels = add(app, "--pixel-format", "NAME", "That of raw frames: " + names_of(formats),
                            [raw, formats](Text value) {
                              const VideoFormat format = choose(formats, value);
                              raw().pixels = format.pixels;
                              raw().full_range = format.full_range;
                            });
  size->needs(pixels);
  pixels->needs(size);
  add(app, "--max-frames", "N",
      "Most frames to take. By default calibrate takes 300, and run 1000 from a pipe",
      [&](Text value) { arguments.max_frames = parse_count(value, 1, largest_count); });
}

void add_json_flag(CLI::App& app, Arguments& arguments) {
  app.add_flag("--json", arguments.json, "Print one JSON object and nothing else");
}

void add_input_option(CLI::App& app, Arguments& arguments, Text help) {
  repeatable(
      add(app, "--input", "[NAME=]FILE", help, [&](Text value) { arguments.inputs.push_back(value); }));
}

void define_run(CLI::App& app, Arguments& arguments) {
  add_input_option(app, arguments,
                   "A .npy, .pb, PNG or JPEG file for each input, or - for standard input. With --sequence, "
                   "also a folder of pictures, or raw or Y4M frames");
  add(app, "--output-dir", "DIR", "Write output_0.npy, output_1.npy, ... there",
      [&](Text value) { arguments.output_dir = value; });
  add(app, "--top", "K", "Print the K best classes of each batch item",
      [&](Text value) { arguments.top = parse_count(value, 1, largest_count); });
  add(app, "--labels", "FILE", "The classes' names, one a line; --top is then 5 by default",
      [&](Text value) { arguments.labels = value; });
  app.add_flag("--sequence", arguments.sequence, "Inputs and outputs have one more leading axis, time");
  add_json_flag(app, arguments);
  add_model_options(app, arguments);
  add_picture_options(app, arguments.picture);
  add_video_options(app, arguments);
  for (const char* name : {"--frame-size", "--max-frames"}) app.get_option(name)->needs("--sequence");
}

void define_bench(CLI::App& app, Arguments& arguments) {
  add_input_option(app, arguments, "As for run; inputs without a file get seeded data");
  add(app, "--runs", "N", "Timed runs; by default, as many as take a second",
      [&](Text value) { arguments.runs = parse_count(value, 1, largest_count); });
  app.add_flag("--profile", arguments.profile, "Also time each layer");
  app.add_flag("--turns", arguments.turns, "Stay loaded, and time as many runs as each line of input asks")
      ->excludes("--runs", "--profile");
  add_json_flag(app, arguments);
  add_model_options(app, arguments);
  add_picture_options(app, arguments.picture);
}

void add_sampling_options(CLI::App& app, GenerateOptions& generation) {
  Sampling& sampling = generation.sampling;
  app.option_defaults()->group("Sampling, which is greedy without one of the first three");
  add(app, "--temperature", "T", "Divides the scores; 0 is greedy", [&](Text value) {
    const double temperature = parse_number(value);
    if (temperature < 0 || temperature > 1000) fail(quote(value) + " is not from 0 to 1000");
    sampling.temperature = static_cast<float>(temperature);
    generation.samples = true;
  });
  add(app, "--top-k", "K", "Draw from the K likeliest tokens; 0 sets no limit",
      [&](Text value) { generation.top_k = static_cast<Index>(parse_count(value, 0, largest_count)); });
  add(app, "--top-p", "P", "Draw from the fewest tokens that together have this probability",
      [&](Text value) {
        const double share = parse_number(value);
        if (share <= 0 || share > 1) fail(quote(value) + " is not above 0 and at most 1");
        sampling.top_p = static_cast<float>(share);
        generation.samples = true;
      });
  add(app, "--repetition-penalty", "X", "Above 1, it makes the context's tokens less likely",
      [&](Text value) {
        const double penalty = parse_number(value);
        if (penalty < 0.001 || penalty > 1000) fail(quote(value) + " is not from 0.001 to 1000");
        sampling.repetition_penalty = static_cast<float>(penalty);
      });
  add(app, "--seed", "S", "Starts the draws; 0 by default",
      [&](Text value) { sampling.seed = parse_count(value, 0, std::numeric_limits<std::size_t>::max()); });
}

void define_generate(CLI::App& app, Arguments& arguments) {
  GenerateOptions& generation = arguments.generation;
  add(app, "FOLDER", "", "A language model, as onnxruntime-genai or optimum wrote it", [&](Text value) {
    arguments.model = value;
  })->required();
  add(app, "--prompt-ids", "FILE", "A .npy file of token numbers", [&](Text value) {
    generation.prompt = value;
  })->required();
  add(app, "--tokens", "N", "Most tokens to generate", [&](Text value) {
    generation.tokens = parse_count(value, 1, largest_count);
  })->required();
  app.add_flag("--ignore-end", generation.ignore_end, "Go on past an end token");
  add_json_flag(app, arguments);
  add_sampling_options(app, generation);
  add_common_plan_options(app, arguments);
  add(app, "--context", "N", "Most tokens in the context; by default, the prompt's and the new ones",
      [&](Text value) {
        arguments.options.context = static_cast<Index>(parse_count(value, 1, largest_count));
      });
  add_choice(app, "--cache", "Type of the key-value cache", arguments.options.cache,
             {{"auto", CachePrecision::automatic},
              {"float32", CachePrecision::float32},
              {"float16", CachePrecision::float16}});
}

void define_calibrate(CLI::App& app, Arguments& arguments) {
  add_input_option(app, arguments,
                   "Typical frames for each input: an array, a folder of pictures, or raw or Y4M frames; - "
                   "is standard input");
  add(app, "--max-error", "X",
      "Relative L2 error to allow in each output, beyond what noise explains. By default 0.01, or 0.7 of the "
      "noise's own effect if that is more",
      [&](Text value) {
        arguments.max_error = parse_number(value);
        if (arguments.max_error <= 0.0) fail("it must be positive");
      });
  add(app, "--output", "FILE", "Where to save the settings", [&](Text value) {
    arguments.output = value;
  })->required();
  add_model_options(app, arguments);
  add_picture_options(app, arguments.picture);
  add_video_options(app, arguments);
}

void define_pack(CLI::App& app, Arguments& arguments) {
  add(app, "--output", "FILE", "Where to save the packed model", [&](Text value) {
    arguments.output = value;
  })->required();
  add_model_and_shapes(app, arguments);
  add_plan_options(app, arguments);
}

void define_check(CLI::App& app, Arguments& arguments) {
  repeatable(add(app, "FOLDER", "", "Holds model.onnx and test_data_set_N/{input,output}_N.pb",
                 [&](Text value) { arguments.folders.push_back(value); }))
      ->required();
  add(app, "--tolerance", "X", "Relative L2 error to allow; by default it follows the types",
      [&](Text value) {
        arguments.tolerance = parse_number(value);
        if (arguments.tolerance < 0.0) fail("it cannot be negative");
      });
  app.add_flag("--layers", arguments.layers,
               "Name the first layer that overflows, or parts from an unoptimised run");
  add_plan_options(app, arguments);
  add_reuse_options(app, arguments.options.reuse);
}

void define_operators(CLI::App& app, Arguments& arguments) {
  repeatable(add(app, "MODEL", "", "ONNX files, or packed ones", [&](Text value) {
    arguments.models.push_back(value);
  }))->required();
}

/// CLI11 reports a missing command before an unknown one.
std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  const auto unknown = app.remaining();
  if (app.get_subcommands().empty()) {
    return (unknown.empty() ? "a command is needed" : quote(unknown[0]) + " is not a command") +
           ": try run, bench, generate, pack, calibrate, check, inspect, operators or cpu\nSee 'tilefold "
           "--help'.";
  }
  return printable(error.what()) + "\nSee 'tilefold " + app.get_subcommands()[0]->get_name() + " --help'.";
}

}  // namespace

std::variant<Arguments, int> parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App app("Runs ONNX models on CPUs.", "tilefold");
  app.allow_windows_style_options(false);  // or, on Windows, a path that starts with a slash is an option
  app.set_version_flag("--version", std::string("tilefold ") + tilefold_version());
  app.require_subcommand(1);
  // Defining every command's options would take as long as loading a packed model.
  const auto command = [&](Text name, void (*function)(const Arguments&),
                           void (*define)(CLI::App&, Arguments&), Text help) {
    CLI::App* own = app.add_subcommand(name, help);
    own->preparse_callback([&arguments, own, define](std::size_t) { define(*own, arguments); });
    own->callback([&arguments, own, function] {
      arguments.command = function;
      for (const CLI::Option* option : own->get_options()) {
        if (option->count() > 0 && option->get_name().starts_with("--reuse"))
          arguments.reuse_given.push_back(option->get_name());
      }
    });
  };
  command("run", run, define_run, "Run a model on files");
  command("bench", bench, define_bench, "Time a model");
  command("generate", generate, define_generate, "Continue a prompt with a language model, in token numbers");
  command("pack", pack, define_pack, "Write a file that starts at once, and needs little memory");
  command("calibrate", calibrate, define_calibrate, "Choose reuse settings for your own frames");
  command("check", check, define_check, "Compare ONNX test-data folders with their expected outputs");
  command("inspect", inspect, add_model_options, "Show a model's inputs, outputs, layers and memory");
  command("operators", operators, define_operators, "List the operators that models need, for a small build");
  command("cpu", cpu, add_json_flag, "Show this CPU's instruction sets, caches and cores");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::fprintf(stderr, "tilefold: %s\n", explain(app, error).c_str());
    return 2;
  }
  return arguments;
}

}  // namespace tilefold::cli
