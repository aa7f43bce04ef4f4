// Layers that carry a state of fixed size from one token to the next, in place of a growing cache.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Copies `count` elements of the past, or zeros if there is none.
template <class T>
void restore(const T* past, Index offset, Index count, T* state) {
  past != nullptr ? std::copy_n(past + offset, count, state) : std::fill_n(state, count, T{});
}

template <class T>
void add_scaled(std::type_identity_t<T> factor, const T* x, Index count, T* y) {
  for (Index i = 0; i < count; ++i) y[i] += factor * x[i];
}

/// One head's state: a matrix that maps keys to values.
template <class T>
struct Memory {
  T* state;
  Index keys;
  Index values;

  /// `step` is 0 for one rate, or 1 for a rate for each row.
  void decay(const T* rates, Index step) const {
    for (Index row = 0; row < keys; ++row) {
      const T factor = std::exp(rates[row * step]);
      for (Index i = 0; i < values; ++i) state[row * values + i] *= factor;
    }
  }

  void recall(const T* key, T scale, T* value) const {
    std::fill_n(value, values, T{});
    for (Index row = 0; row < keys; ++row) add_scaled(scale * key[row], state + row * values, values, value);
  }

  void learn(const T* key, T scale, const T* value) const {
    for (Index row = 0; row < keys; ++row) add_scaled(scale * key[row], value, values, state + row * values);
  }
};

struct LinearHeads {
  Index batch, steps;
  Index heads;  ///< of values, each with a state
  /// Several heads of queries may read one state, or several states share a head of queries and keys.
  Index queries_per_head, heads_per_key;
  Index keys, values;
  Index decays;  ///< how many each token has, as with `betas`; 0 if there are none
  Index betas;
  double scale;

  [[nodiscard]] Shape output() const {
    return {batch, steps, checked_product({heads, queries_per_head, values})};
  }
  [[nodiscard]] Shape state() const { return {batch, heads, keys, values}; }
  [[nodiscard]] Shape trajectory() const { return {batch, steps, heads, keys, values}; }
};

/// The size of the last axis of an input that has a row for each token.
Index token_width(const OpContext& op, std::size_t index) {
  if (!op.has_input(index)) return 0;
  const Value& input = real_input(op, index);
  require_rank(input, 3, 3);
  require_shape(input, {op.input(0).shape[0], op.input(0).shape[1], input.shape[2]});
  return input.shape[2];
}

LinearHeads read_heads(OpContext& op) {
  const std::string_view rule = op.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  require(rule.starts_with("gated") == op.has_input(4) && rule.ends_with("delta") == op.has_input(5),
          "the inputs 'decay' and 'beta' do not suit the rule '", rule, "'");
  op.ignore("chunk_size");  // a hint, which changes no result
  const Index key_heads = op.integer("kv_num_heads");
  const Index query_heads = op.integer("q_num_heads");
  require(key_heads > 0 && query_heads > 0 && query_heads % key_heads == 0,
          "attribute 'q_num_heads' must be a positive multiple of 'kv_num_heads'");
  const Index value_heads = op.opset() >= 29 ? op.integer("v_num_heads", 0) : 0;
  require(value_heads == 0 || (value_heads > 0 && value_heads % key_heads == 0 && query_heads == key_heads),
          "attribute 'v_num_heads' must be a multiple of 'kv_num_heads', which must equal 'q_num_heads'");
  const Index heads = value_heads > 0 ? value_heads : key_heads;
  const Shape& shape = op.input(0).shape;
  const Index keys = token_width(op, 0) / query_heads;
  const Index values = token_width(op, 2) / heads;
  require(keys > 0 && values > 0 && shape[2] == query_heads * keys &&
              token_width(op, 1) == key_heads * keys && token_width(op, 2) == heads * values,
          "the query, key and value do not split into their heads");
  const Index decays = token_width(op, 4);
  const Index betas = token_width(op, 5);
  require(!op.has_input(4) || decays == heads || decays == checked_product({heads, keys}),
          "'decay' cannot have ", decays, " columns");
  require(!op.has_input(5) || betas == heads || betas == 1, "'beta' cannot have ", betas, " columns");
  const float given = op.real("scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(keys));
  return {shape[0], shape[1], heads, query_heads / key_heads, heads / key_heads, keys, values,
          decays,   betas,    scale};
}

template <class T>
struct TokenRows {
  const T *queries, *keys, *values, *decays, *betas;
  T* outputs;
};

template <class T>
void process_token(const LinearHeads& shape, const TokenRows<T>& tokens, Index token, Index head,
                   const Memory<T>& memory, T* error) {
  const Index at = token * shape.heads + head;
  const T* key = tokens.keys + at / shape.heads_per_key * shape.keys;
  const T* value = tokens.values + at * shape.values;
  if (shape.decays > 0)
    memory.decay(tokens.decays + at * (shape.decays / shape.heads), shape.decays > shape.heads ? 1 : 0);
  if (shape.betas > 0) {
    memory.recall(key, -1, error);
    add_scaled(1, value, shape.values, error);
    memory.learn(key, tokens.betas[shape.betas == 1 ? token : at], error);
  } else {
    memory.learn(key, 1, value);
  }
  for (Index i = at * shape.queries_per_head; i < (at + 1) * shape.queries_per_head; ++i) {
    memory.recall(tokens.queries + i / shape.heads_per_key * shape.keys, static_cast<T>(shape.scale),
                  tokens.outputs + i * shape.values);
  }
}

template <class T>
Kernel recurrence(OpContext& op, const LinearHeads& shape) {
  const Source<T> queries(op, 0), keys(op, 1), values(op, 2), past_source(op, 3), decays(op, 4), betas(op, 5);
  const bool records = op.has_output(2);
  const Sink<T> output(op, 0, checked_product(shape.output())), states(op, 1, checked_product(shape.state())),
      trajectory(op, 2, records ? op.output(2).count() : 0);
  const Scratch<T> errors(op, shape.values);
  return [=](const RunContext& run) {
    const TokenRows<T> tokens{queries.read(run), keys.read(run),  values.read(run),
                              decays.read(run),  betas.read(run), output.data(run)};
    const T* past = past_source.read(run);
    const Index size = shape.keys * shape.values;
    const double cycles = static_cast<double>(shape.steps) * static_cast<double>(size);
    run.workers.parallel_for(shape.batch * shape.heads, cycles, [&](Range share, int worker) {
      for (Index i = share.begin; i < share.end; ++i) {
        const Memory<T> memory{states.data(run) + i * size, shape.keys, shape.values};
        const Index head = i % shape.heads;
        restore(past, i * size, size, memory.state);
        for (Index step = 0; step < shape.steps; ++step) {
          const Index token = i / shape.heads * shape.steps + step;
          process_token(shape, tokens, token, head, memory, errors.data(run, worker));
          if (records)
            std::copy_n(memory.state, size, trajectory.data(run) + (token * shape.heads + head) * size);
        }
      }
    });
    output.commit(run);
    states.commit(run);
    trajectory.commit(run);
  };
}

void apply_silu(const RunContext& run, float* y, Index count) {
  run.kernels.activate({Activation::Kind::silu}, y, count, {y, count, 1, count});
}

void apply_silu(const RunContext& /*run*/, double* y, Index count) {
  for (Index i = 0; i < count; ++i) y[i] /= 1 + std::exp(-y[i]);
}

/// `kept` is how many samples the state holds.
template <class T>
Kernel causal_conv(OpContext& op, Index kept, Index dilation, bool activates) {
  const Index channels = op.input(0).shape[1];
  const Index lines = op.input(0).shape[0] * channels;
  const Index length = op.input(0).shape[2];
  const Index taps = op.input(1).shape[2];
  const Source<T> source(op, 0), weight_source(op, 1), bias_source(op, 2), past_source(op, 3);
  const Sink<T> output(op, 0, lines * length), states(op, 1, checked_product({lines, kept}));
  const Scratch<T> histories(op, kept + length);
  return [=](const RunContext& run) {
    const T* x = source.read(run);
    const T* weights = weight_source.read(run);
    const T* biases = bias_source.read(run);
    const T* past = past_source.read(run);
    run.workers.parallel_for(
        lines, 30 + static_cast<double>(length) * static_cast<double>(taps), [&](Range share, int worker) {
          T* history = histories.data(run, worker);
          for (Index line = share.begin; line < share.end; ++line) {
            const Index channel = line % channels;
            T* y = output.data(run) + line * length;
            restore(past, line * kept, kept, history);
            std::copy_n(x + line * length, length, history + kept);
            std::fill_n(y, length, biases != nullptr ? biases[channel] : 0);
            for (Index tap = 0; tap < taps; ++tap)
              add_scaled(weights[channel * taps + tap], history + tap * dilation, length, y);
            if (activates) apply_silu(run, y, length);
            std::copy_n(history + length, kept, states.data(run) + line * kept);
          }
        });
    output.commit(run);
    states.commit(run);
  };
}

/// For float64 inputs, and for sums of so many terms that float32's rounding would add up.
bool sums_in_float64(const OpContext& op, Index terms) {
  constexpr Index most_terms_in_float32 = 1024;
  for (std::size_t index = 0; index < op.input_count(); ++index) {
    if (op.has_input(index) && op.input(index).type == DataType::float64) return true;
  }
  return terms > most_terms_in_float32;
}

}  // namespace

Kernel linear_attention(OpContext& op) {
  const LinearHeads shape = read_heads(op);
  if (op.has_input(3)) require_shape(real_input(op, 3), shape.state());
  const DataType state_type = op.input(op.has_input(3) ? 3 : 0).type;
  op.set_output(op.input(0).type, shape.output());
  op.set_output(state_type, shape.state(), 1);
  if (op.opset() >= 29) op.set_output(state_type, shape.trajectory(), 2);
  if (op.shapes_only()) return {};
  return (sums_in_float64(op, shape.steps) ? recurrence<double> : recurrence<float>)(op, shape);
}

Kernel causal_conv_with_state(OpContext& op) {
  const Value& input = real_input(op, 0);
  require_rank(input, 3, 3);
  require_rank(real_input(op, 1), 3, 3);
  const Index channels = input.shape[1];
  const Index taps = std::max<Index>(op.input(1).shape[2], 1);
  const Index dilation = op.opset() >= 29 ? op.integer("dilation", 1) : 1;
  require(dilation > 0, "attribute 'dilation' must be positive");
  const Index kept = taps > 1 ? checked_product({taps - 1, dilation}) : 0;
  const Shape state_shape{input.shape[0], channels, kept};
  require_shape(op.input(1), {channels, 1, taps});
  if (op.has_input(2)) require_shape(real_input(op, 2), {channels});
  if (op.has_input(3)) require_shape(real_input(op, 3), state_shape);
  const bool activates = op.choice("activation", {"none", "silu", "swish"}) != "none";
  op.set_output(input.type, input.shape);
  op.set_output(input.type, state_shape, 1);
  if (op.shapes_only()) return {};
  return (sums_in_float64(op, taps) ? causal_conv<double> : causal_conv<float>)(op, kept, dilation,
                                                                                activates);
}

}  // namespace tilefold::ops
