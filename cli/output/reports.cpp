#include "output/reports.hpp"

#include <nlohmann/json.hpp>

#include "output/text.hpp"

namespace tilefold::cli {
namespace {

using Json = nlohmann::ordered_json;

/// In ASCII, so that no name can command a terminal.
void print(const Json& json) { print_line(json.dump(-1, ' ', true, Json::error_handler_t::replace)); }

std::string weights_of(const Setup& setup) {
  return weight_format_names[static_cast<std::size_t>(setup.weights)];
}

Json object_of(const Setup& setup) {
  return {{"isa", setup.isa},
          {"precision", setup.precision == Precision::float16 ? "float16" : "float32"},
          {"weights", weights_of(setup)},
          {"threads", setup.threads},
          {"load_ms", setup.load_ms}};
}

Json array_of(const std::vector<ScoredClass>& classes) {
  Json array = Json::array();
  for (const ScoredClass& scored : classes) {
    array.push_back({{"index", scored.index}, {"score", scored.score}});
    if (scored.label) array.back()["label"] = *scored.label;
  }
  return array;
}

Json object_of(const LayerTime& time) {
  return {{"name", time.layer.name},
          {"op", time.layer.op},
          {"algorithm", time.layer.algorithm},
          {"depth", time.layer.depth},
          {"body", time.layer.body},
          {"shape", time.layer.output_shape},
          {"median_ms", time.median_ms},
          {"share", time.share},
          {"gflops", time.gflops ? Json(*time.gflops) : Json()}};
}

Json object_of(const ReuseRow& row) {
  return {
      {"name", row.layer.name},   {"op", row.layer.op},     {"share_computed", row.reuse.share_computed()},
      {"tiles", row.reuse.tiles}, {"hits", row.reuse.hits}, {"runs_aside", row.reuse.runs_aside},
      {"bytes", row.reuse.bytes}};
}

}  // namespace

std::string describe(const LayerInfo& layer) {
  if (layer.depth == 0) return layer.op;
  return std::string(2 * static_cast<std::size_t>(layer.depth), ' ') + layer.body + ": " + layer.op;
}

std::string describe(const Setup& setup) {
  return setup.isa + (setup.precision == Precision::float16 ? ", float16, " : ", ") +
         (setup.weights == WeightFormat::stored ? "" : weights_of(setup) + " weights, ") +
         counted(static_cast<std::size_t>(setup.threads), "thread");
}

void print_json(const RunReport& report) {
  Json json = object_of(report.setup);
  json["total_ms"] = report.total_ms;
  json["outputs"] = Json::array();
  for (std::size_t i = 0; i < report.outputs.size(); ++i) {
    const Tensor& output = report.outputs[i];
    json["outputs"].push_back({{"name", report.names[i]},
                               {"type", std::string(name_of(output.type()))},
                               {"shape", output.shape()}});
  }
  if (report.top) {
    json["top"] = Json::array();
    for (const auto& classes : *report.top) json["top"].push_back(array_of(classes));
  }
  if (report.reuse) {
    json["reuse"] = Json::array();
    for (const ReuseRow& row : *report.reuse) json["reuse"].push_back(object_of(row));
  }
  if (const auto& cache = report.frame_cache) {
    json["frame_cache"] = {{"frames", cache->runs},
                           {"frames_unchanged", cache->runs_unchanged},
                           {"frames_aside", cache->runs_aside},
                           {"noise", cache->noise},
                           {"bytes", cache->bytes}};
    if (!report.unchanged.empty()) json["frame_cache"]["unchanged"] = report.unchanged;
  }
  print(json);
}

void print_json(const BenchReport& report) {
  Json json = object_of(report.setup);
  json["runs"] = report.runs;
  json["median_ms"] = report.median_ms;
  json["min_ms"] = report.min_ms;
  json["max_ms"] = report.max_ms;
  if (report.layers) {
    json["layers"] = Json::array();
    for (const LayerTime& time : *report.layers) json["layers"].push_back(object_of(time));
  }
  print(json);
}

void print_json(const GenerateReport& report) {
  constexpr std::array stops = {"tokens", "end", "context"};
  Json json = object_of(report.setup);
  json["caches_in_place"] = report.caches_in_place;
  json["context"] = report.context;
  json["prompt_tokens"] = report.prompt_tokens;
  json["tokens"] = report.tokens;
  json["prompt_ms"] = report.prompt_ms;
  json["decode_ms"] = report.decode_ms;
  json["stop"] = stops[static_cast<std::size_t>(report.stop)];
  print(json);
}

void print_json(const CpuInfo& info) {
  print({{"isa", info.isa},
         {"available", info.available},
         {"name", info.name},
         {"cores", info.cores},
         {"caches", {{"l1_bytes", info.l1_bytes}, {"l2_bytes", info.l2_bytes}, {"l3_bytes", info.l3_bytes}}},
         {"blis", info.blis},
         {"float16", info.float16}});
}

}  // namespace tilefold::cli
