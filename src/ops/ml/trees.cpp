#include "ops/trees.hpp"

#include <algorithm>
#include <utility>

#include "ops/ml/ensemble.hpp"
#include "ops/operators.hpp"
#include "ops/registry.hpp"

namespace tilefold {
namespace ops::ml {
namespace {

using SharedEnsemble = std::shared_ptr<const Ensemble>;

/// Takes a block of samples through one tree after another, so that each tree is fetched once for the block.
/// Threads share the samples, or the trees if the samples are few. Either way, votes are counted in the
/// trees' order.
class TreeKernel {
 public:
  TreeKernel(OpContext& op, const Samples& samples, SharedEnsemble ensemble, DataType scores_type)
      : ensemble_(std::move(ensemble)),
        samples_(samples),
        scores_type_(scores_type),
        block_(std::clamp<Index>(block_values / (forest().columns() + ensemble_->head.width), 1,
                                 std::min(samples.count, most_samples))),
        keys_(op, block_ * forest().columns()),
        scores_(op, block_ * ensemble_->head.width),
        leaves_(op, block_ * std::min(forest().trees(), most_walks / block_)) {}

  void operator()(const RunContext& run) const {
    if (samples_.count < std::min(Index{8} * run.workers.count(), forest().trees() / 8)) {
      return predict_range(run, {0, samples_.count});
    }
    const double cycles = walk_cycles * static_cast<double>(forest().trees() + 1);
    run.workers.parallel_for(samples_.count, cycles, [&](Range share, int worker) {
      const Workers alone = run.workers.alone(worker);
      predict_range({run.inputs, run.outputs, alone, run.kernels}, share);
    });
  }

 private:
  // These keep a block's keys and scores, and the leaves that wait to be counted, within L2.
  static constexpr Index block_values = 16384;
  static constexpr Index most_samples = 256;
  static constexpr Index most_walks = 4096;
  static constexpr double walk_cycles = 30;

  [[nodiscard]] const Forest& forest() const { return ensemble_->forest; }

  void predict_range(const RunContext& run, Range samples) const {
    for_each_block(samples, block_, [&](Range block) { predict_block(run, block); });
  }

  void predict_block(const RunContext& run, Range block) const {
    const Index count = block.size();
    const Index width = ensemble_->head.width;
    Key* keys = keys_.data(run);
    double* scores = scores_.data(run);
    std::uint32_t* leaves = leaves_.data(run);
    for (Index i = 0; i < count; ++i) {
      forest().make_keys(samples_.read(run, block.begin + i, 0), keys + i * forest().columns());
    }
    std::fill_n(scores, count * width, forest().empty_score());
    for_each_block({0, forest().trees()}, most_walks / block_, [&](Range trees) {
      run.workers.parallel_for(trees.size(), walk_cycles * static_cast<double>(count), [&](Range share, int) {
        forest().find_leaves(share.shifted(trees.begin), keys, count, leaves + share.begin * count);
      });
      forest().count_votes(leaves, trees.size(), count, scores, width);
    });
    for (Index i = 0; i < count; ++i) {
      finish(scores + i * width);
      ensemble_->head.write(run, block.begin + i, scores + i * width, {}, scores_type_);
    }
  }

  void finish(double* scores) const {
    const Ensemble& ensemble = *ensemble_;
    // Five votes of float32's 0.1 exceed a half in float64. Rounding keeps such a tie a tie.
    const bool rounds = ensemble.head.classes > 0 && samples_.type != DataType::float64;
    for (Index i = 0; i < ensemble.head.width; ++i) {
      scores[i] = forest().finished(scores[i]) + (ensemble.base_values.empty() ? 0 : ensemble.base_values[i]);
      if (rounds) scores[i] = static_cast<float>(scores[i]);
    }
    if (!ensemble.binary) return;
    scores[1] = scores[ensemble.binary->voted];
    scores[0] = ensemble.binary->is_probability ? 1 - scores[1] : -scores[1];
  }

  SharedEnsemble ensemble_;
  Samples samples_;
  DataType scores_type_;
  Index block_;
  Scratch<Key> keys_;
  Scratch<double> scores_;
  Scratch<std::uint32_t> leaves_;
};

}  // namespace
}  // namespace ops::ml

Kernel ops::tree_ensemble(OpContext& op) {
  auto ensemble =
      op.node().parameters.has_value() ? op.parameters<ml::SharedEnsemble>() : ml::read_ensemble(op);
  const ml::Samples samples(op);
  require(ensemble->forest.features() <= samples.features, "a tree reads feature ",
          ensemble->forest.features() - 1, ", but the input has only ", samples.features);
  const DataType type = ensemble->keeps_type ? real_input(op, 0).type : DataType::float32;
  ensemble->head.set_outputs(op, samples.count, type);
  if (op.shapes_only()) return {};
  return ml::TreeKernel(op, samples, std::move(ensemble), type);
}

void compile_trees(Graph& graph, Environment& environment) {
  for (Node& node : graph.nodes) {
    const Definition* definition = find_definition(node);
    if (definition == nullptr || definition->function != ops::tree_ensemble || node.parameters.has_value())
      continue;
    const Operands none;
    OpContext op(node, none, environment, true);
    try {
      ops::ml::SharedEnsemble ensemble = ops::ml::read_ensemble(op);
      op.check_attributes_read();
      node.parameters = std::move(ensemble);
      node.attributes.clear();
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace tilefold
