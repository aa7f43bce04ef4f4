// What a roofline needs to know of a model's layers, and `LayerInfo` does not tell.
#pragma once

#include <string>
#include <vector>

#include <tilefold/options.hpp>

namespace tilefold::bench {

struct LayerTraffic {
  /// Of its inputs, weights and outputs, once each. 0 for a layer in a nested graph, or whose shapes depend
  /// on data.
  double bytes = 0;
  DataType precision = DataType::float32;  ///< of its arithmetic: this, float16 or int8
};

/// One for each of `Plan::layers`, for a plan with these options. It makes such a plan, in at most `memory`
/// bytes.
std::vector<LayerTraffic> layer_traffic(const std::string& path, const Options& options, std::size_t memory);

}  // namespace tilefold::bench
