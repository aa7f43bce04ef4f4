// Operators that rescale, mend or select features, which lie along the last axis.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/engines/staging.hpp"
#include "ops/ml/attributes.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

Index features_of(const Value& input) { return input.rank() == 0 ? 1 : input.shape.back(); }

/// Converts each row to the `Wide` type, changes it in place, and stores it as `type`.
template <class Wide>
Kernel map_rows(OpContext& op, DataType type, SharedFunction<void(std::span<Wide>)> change) {
  const Value& input = op.input(0);
  op.set_output(type, input.shape);
  if (op.shapes_only()) return {};
  const Index features = features_of(input);
  return [=, change = std::move(change), room = Scratch<Wide>(op, features), rows = input.count() / features,
          from = input.type](const RunContext& run) {
    run.workers.parallel_for(rows, 30 + 3 * static_cast<double>(features), [&](Range share, int worker) {
      const std::span row(room.data(run, worker), static_cast<std::size_t>(features));
      for (Index i = share.begin; i < share.end; ++i) {
        widen(from, element_at(run.inputs[0], i * features, size_of(from)), 1, row);
        change(row);
        narrow<Wide>(row, type, element_at(run.outputs[0], i * features, size_of(type)), 1);
      }
    });
  };
}

/// An attribute that has a value for each feature, or one for all.
template <class T>
class PerFeature {
 public:
  PerFeature(const OpContext& op, std::string_view name, std::vector<T> values) : values_(std::move(values)) {
    if (values_.size() == 1) return;
    ml::require_length(name, values_.size(), static_cast<std::size_t>(features_of(op.input(0))));
  }

  T operator[](std::size_t feature) const { return values_[values_.size() == 1 ? 0 : feature]; }

 private:
  std::vector<T> values_;
};

PerFeature<double> scaler_list(OpContext& op, std::string_view name, double otherwise) {
  std::vector<double> values = ml::real_list(op, name);
  if (values.empty()) values.push_back(otherwise);
  return {op, name, std::move(values)};
}

template <class Wide>
Kernel impute(OpContext& op, Wide missing, PerFeature<Wide> imputed) {
  return map_rows<Wide>(op, op.input(0).type, [missing, imputed = std::move(imputed)](std::span<Wide> row) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i] == missing || (std::isnan(row[i]) && std::isnan(missing))) row[i] = imputed[i];
    }
  });
}

}  // namespace

Kernel scaler(OpContext& op) {
  // Float32 rounds after each step, as it did in training: a tree that follows may turn on the last bit.
  return map_rows<double>(op, DataType::float32,
                          [offset = scaler_list(op, "offset", 0), scale = scaler_list(op, "scale", 1),
                           rounds = op.input(0).type == DataType::float32](std::span<double> row) {
                            for (std::size_t i = 0; i < row.size(); ++i) {
                              const double centred = row[i] - offset[i];
                              row[i] = (rounds ? static_cast<float>(centred) : centred) * scale[i];
                            }
                          });
}

Kernel normalizer(OpContext& op) {
  require_rank(op.input(0), 1, 2);
  const std::string_view norm = op.choice("norm", {"MAX", "L1", "L2"});
  return map_rows<double>(op, DataType::float32,
                          [by_max = norm == "MAX", by_squares = norm == "L2"](std::span<double> row) {
                            double divisor = 0;
                            if (by_max) {
                              divisor = std::ranges::max(row);
                            } else {
                              for (const double value : row)
                                divisor += by_squares ? value * value : std::abs(value);
                              if (by_squares) divisor = std::sqrt(divisor);
                            }
                            if (divisor == 0) return;
                            for (double& value : row) value /= divisor;
                          });
}

Kernel binarizer(OpContext& op) {
  return map_rows<double>(op, op.input(0).type, [threshold = op.real("threshold", 0)](std::span<double> row) {
    for (double& value : row) value = value > threshold ? 1 : 0;
  });
}

Kernel imputer(OpContext& op) {
  const float missing_real = op.real("replaced_value_float", 0);
  const std::vector<std::int64_t> missing = ml::integer_list(op, "replaced_value_int64");
  std::vector<double> reals = ml::real_list(op, "imputed_value_floats");
  std::vector<std::int64_t> integers = ml::integer_list(op, "imputed_value_int64s");
  const DataType type = op.input(0).type;
  const std::string_view name = is_floating(type) ? "imputed_value_floats" : "imputed_value_int64s";
  require(reals.empty() != is_floating(type) && integers.empty() == is_floating(type), "an input of ", type,
          " takes its values from attribute '", name, "' alone");
  if (is_floating(type)) return impute<double>(op, missing_real, {op, name, std::move(reals)});
  return impute<std::int64_t>(op, missing.empty() ? 0 : missing[0], {op, name, std::move(integers)});
}

Kernel array_feature_extractor(OpContext& op) {
  const Value& input = op.input(0);
  require_rank(input, 1);
  const Index count = index_input(op, 1).count();
  Shape shape = input.rank() == 1 ? Shape{1, 0} : input.shape;
  shape.back() = count;
  op.set_output(input.type, shape);
  if (op.shapes_only()) return {};
  return [=, indices = Source<std::int64_t>(op, 1), positions = Scratch<Index>(op, count),
          rows = op.output().count() / count, features = input.shape.back(),
          width = size_of(input.type)](const RunContext& run) {
    const std::int64_t* wanted = indices.read(run);
    Index* columns = positions.data(run);
    for (Index i = 0; i < count; ++i) columns[i] = checked_index(wanted[i], features);
    run.workers.parallel_for(rows, 10 * static_cast<double>(count), [&](Range share, int) {
      for (Index row = share.begin; row < share.end; ++row) {
        for (Index i = 0; i < count; ++i) {
          std::memcpy(element_at(run.outputs[0], row * count + i, width),
                      element_at(run.inputs[0], row * features + columns[i], width), width);
        }
      }
    });
  };
}

Kernel feature_vectorizer(OpContext& op) {
  /// An input is cut, or padded with zeros, to its width in the output.
  struct Part {
    DataType type;
    Index features;
    Index width;
  };
  const auto rows_of = [](const Value& input) { return input.rank() > 1 ? input.shape[0] : 1; };
  const std::optional<std::vector<Index>> widths = op.integers("inputdimensions");
  if (widths) ml::require_length("inputdimensions", widths->size(), op.input_count());
  const Index rows = rows_of(op.input(0));
  std::vector<Part> parts;
  Index total = 0;
  for (std::size_t i = 0; i < op.input_count(); ++i) {
    const Value& input = op.input(i);
    require_rank(input, 1);
    if (rows_of(input) != rows)
      fail("input ", quote(input.name), " must have ", rows, " rows, but is ", input.shape);
    const Index features = count_between(input.shape, input.rank() > 1 ? 1 : 0, input.rank());
    const Index width = widths ? (*widths)[i] : features;
    require(width >= 0 && width <= max_size - total, "attribute 'inputdimensions' cannot hold ", width);
    parts.push_back({input.type, features, width});
    total += width;
  }
  op.set_output(DataType::float32, {rows, total});
  if (op.shapes_only()) return {};
  return [=](const RunContext& run) {
    run.workers.parallel_for(rows, 30 + static_cast<double>(total), [&](Range share, int) {
      float* to = run.output() + share.begin * total;
      std::fill_n(to, share.size() * total, 0.0F);
      for (Index row = share.begin; row < share.end; ++row) {
        for (std::size_t i = 0; i < parts.size(); ++i) {
          const auto& [type, features, width] = parts[i];
          widen<float>(type, element_at(run.inputs[i], row * features, size_of(type)), 1,
                       {to, to + std::min(features, width)});
          to += width;
        }
      }
    });
  };
}

}  // namespace tilefold::ops
