#include "ops/operators.hpp"
#include "ops/reduction/planar_softmax.hpp"

namespace tilefold::ops {
namespace {

/// Takes the log-probabilities.
template <class T>
using Loss = SharedFunction<void(const RunContext&, const T*)>;

/// Sets output 0. Empty if there is nothing to compute.
template <class T>
Loss<T> read_loss(OpContext& op) {
  const Value& input = real_input(op, 0);
  require_rank(input, 2);
  const Lines lines(input.shape, 1);
  Shape shape = input.shape;
  shape.erase(shape.begin() + 1);
  require_shape(index_input(op, 1), shape);
  if (op.has_input(2)) require_shape(real_input(op, 2), {lines.size});
  const std::string_view reduction = op.choice("reduction", {"mean", "sum", "none"});
  std::optional<std::int64_t> ignored;
  if (const std::optional<Tensor> value = op.tensor("ignore_index")) {
    require(value->values<std::int64_t>().size() == 1, "attribute 'ignore_index' must be an integer");
    ignored = value->values<std::int64_t>()[0];
  }
  op.set_output(input.type, reduction == "none" ? shape : Shape{});
  if (op.shapes_only() || !op.has_output(0)) return {};

  const Source<std::int64_t> label_source(op, 1);
  const Source<double> weight_source(op, 2);
  return [=, output = Sink<double>(op), reduces = reduction != "none", averages = reduction == "mean"](
             const RunContext& run, const T* x) {
    const std::int64_t* labels = label_source.read(run);
    const double* weights = weight_source.read(run);
    double* y = output.data(run);
    double total = 0;
    double total_weight = 0;
    for (Index line = 0; line < lines.count(); ++line) {
      double loss = 0;
      if (const std::int64_t label = labels[line]; label != ignored) {
        require(label >= 0 && label < lines.size, "label ", label, " is out of range for ", lines.size,
                " classes");
        const double weight = weights != nullptr ? weights[label] : 1;
        loss = -weight * x[lines.start(line) + label * lines.inner];
        total_weight += weight;
      }
      total += loss;
      if (!reduces) y[line] = loss;
    }
    if (reduces) *y = averages ? total / total_weight : total;
    output.commit(run);
  };
}

}  // namespace

Kernel negative_log_likelihood_loss(OpContext& op) {
  return with_real_type(op, [&]<class T>(T) -> Kernel {
    const Loss<T> loss = read_loss<T>(op);
    if (!loss) return {};
    return [=, source = Source<T>(op, 0)](const RunContext& run) { loss(run, source.read(run)); };
  });
}

Kernel softmax_cross_entropy_loss(OpContext& op) {
  return with_real_type(op, [&]<class T>(T) -> Kernel {
    const Loss<T> loss = read_loss<T>(op);
    const Value& input = op.input(0);
    op.set_output(input.type, input.shape, 1);
    if (op.shapes_only()) return {};
    return [=, compute = PlanarSoftmax<T>(op, {input.shape, 1}, true), source = Source<T>(op, 0),
            logarithms = Sink<T>(op, 1, input.count())](const RunContext& run) {
      compute(run, source.read(run), logarithms.data(run));
      if (loss) loss(run, logarithms.data(run));
      logarithms.commit(run);
    };
  });
}

}  // namespace tilefold::ops
