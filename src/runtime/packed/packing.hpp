#pragma once

#include <algorithm>
#include <map>
#include <string>

#include <tilefold/options.hpp>

#include "conv/tuning_file.hpp"

namespace tilefold {

/// The decisions of the plan that a packed file was made from. Plans of its model start from them, and so
/// find their weights in the file.
struct Packing {
  std::string target;  ///< as `target_name` gives it
  std::string isa{};   ///< of this CPU's kernels for that target
  ConvChoices choices{};
  std::map<std::string, Shape> shapes{};
  bool optimize = true;
  bool allow_float = false;
  Precision precision = Precision::float32;
  std::vector<std::string> float32_layers{};
  WeightFormat weights = WeightFormat::stored;
  Activations activations = Activations::automatic;
  bool is_borrowed = false;  ///< whether its weights lie in the caller's bytes

  /// Adds to what the caller has asked for.
  void apply_to(Options& options, ConvChoices& loaded) const {
    if (options.isa.empty()) options.isa = isa;
    options.optimize = options.optimize && optimize;
    options.allow_float = options.allow_float || allow_float;
    options.precision = std::max(options.precision, precision);
    options.float32_layers.insert(options.float32_layers.end(), float32_layers.begin(), float32_layers.end());
    if (options.weights == WeightFormat::stored) options.weights = weights;
    if (options.activations == Activations::automatic) options.activations = activations;
    if (!options.tune) loaded.insert(choices.begin(), choices.end());
  }
};

}  // namespace tilefold
