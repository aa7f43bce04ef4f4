#pragma once

#include "ops/ml/forest.hpp"
#include "ops/ml/predictor.hpp"

namespace tilefold::ops::ml {

/// All that the attributes of a tree operator say.
struct Ensemble {
  /// The trees vote for only one of two classes. Whichever that is, their score is the second class's.
  struct Binary {
    Index voted;
    /// The first class has the complement of a probability, and the negative of a margin.
    bool is_probability;
  };

  Forest forest;
  Head head;
  std::vector<double> base_values{};  ///< for each target, or empty
  std::optional<Binary> binary{};
  bool keeps_type = false;  ///< whether the scores have the input's type, and not float32
};

/// For TreeEnsemble, TreeEnsembleClassifier or TreeEnsembleRegressor. It looks at no input or output.
std::shared_ptr<const Ensemble> read_ensemble(OpContext& op);

}  // namespace tilefold::ops::ml
