// What the commands find out, before it is printed as text or as JSON.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tilefold/cpu.hpp>
#include <tilefold/generator.hpp>
#include <tilefold/model.hpp>

namespace tilefold::cli {

/// In the order of `WeightFormat`.
inline constexpr std::array weight_format_names = {"stored", "float16", "int8", "fp6", "int4"};

struct Setup {
  std::string isa;
  int threads = 1;
  double load_ms = 0;  ///< loading and planning
  Precision precision = Precision::float32;
  WeightFormat weights = WeightFormat::stored;
};

struct ScoredClass {
  std::size_t index = 0;
  double score = 0;
  std::optional<std::string> label;
};

/// For each batch item, its best classes in order.
using Ranking = std::vector<std::vector<ScoredClass>>;

struct ReuseRow {
  LayerInfo layer;
  LayerReuse reuse;
};

struct RunReport {
  Setup setup;
  double total_ms = 0;
  std::vector<std::string> names;
  std::vector<Tensor> outputs;
  std::optional<Ranking> top;
  std::optional<std::vector<ReuseRow>> reuse;
  std::optional<FrameReuse> frame_cache;
  std::vector<bool> unchanged;  ///< for each step of a sequence
};

struct LayerTime {
  LayerInfo layer;
  double median_ms = 0;
  double share = 0;              ///< of all layers' time, from 0 to 1
  std::optional<double> gflops;  ///< nothing where operations are not counted
};

struct BenchReport {
  Setup setup;
  std::size_t runs = 0;
  double median_ms = 0;
  double min_ms = 0;
  double max_ms = 0;
  std::optional<std::vector<LayerTime>> layers;
};

/// Why generation stopped: it had the tokens that were asked for, an end token, or a full context.
enum class Stop : std::uint8_t { tokens, end, context };

struct GenerateReport {
  Setup setup;
  bool caches_in_place = false;
  Index context = 0;
  std::size_t prompt_tokens = 0;
  std::vector<Token> tokens;  ///< the new ones
  double prompt_ms = 0;       ///< until the first of them is chosen
  double decode_ms = 0;
  Stop stop = Stop::tokens;
};

/// Its operator, indented by its depth, after the name of the graph that holds it.
std::string describe(const LayerInfo& layer);
/// "avx2, 2 threads", or "neon_dot, float16, int4 weights, 2 threads".
std::string describe(const Setup& setup);

void print_json(const RunReport& report);
void print_json(const BenchReport& report);
void print_json(const GenerateReport& report);
void print_json(const CpuInfo& info);

}  // namespace tilefold::cli
