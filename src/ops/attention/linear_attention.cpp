// Layers that carry a state of fixed size from one token to the next, in place of a growing cache.
#include <algorithm>
#include <cmath>

#include "ops/engines/staging.hpp"
#include "ops/operators.hpp"

namespace tilefold::ops {
namespace {

/// Copies `count` elements of the past, or zeros if there is none.
void restore(const float* past, Index offset, Index count, float* state) {
  past != nullptr ? std::copy_n(past + offset, count, state) : std::fill_n(state, count, 0.0F);
}

void add_scaled(float factor, const float* x, Index count, float* y) {
  for (Index i = 0; i < count; ++i) y[i] += factor * x[i];
}

/// One head's state: a matrix that maps keys to values.
struct Memory {
  float* state;
  Index keys;
  Index values;

  /// `step` is 0 for one rate, or 1 for a rate for each row.
  void decay(const float* rates, Index step) const {
    for (Index row = 0; row < keys; ++row) {
      const float factor = std::exp(rates[row * step]);
      for (Index i = 0; i < values; ++i) state[row * values + i] *= factor;
    }
  }

  void recall(const float* key, float scale, float* value) const {
    std::fill_n(value, values, 0.0F);
    for (Index row = 0; row < keys; ++row) add_scaled(scale * key[row], state + row * values, values, value);
  }

  void learn(const float* key, float scale, const float* value) const {
    for (Index row = 0; row < keys; ++row) add_scaled(scale * key[row], value, values, state + row * values);
  }
};

struct LinearHeads {
  Index batch, steps, heads, queries_per_head, keys, values;
  Index decays;  ///< how many each token has, as with `betas`; 0 if there are none
  Index betas;
  float scale;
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
  const Index heads = op.integer("kv_num_heads");
  const Index query_heads = op.integer("q_num_heads");
  require(heads > 0 && query_heads > 0 && query_heads % heads == 0,
          "attribute 'q_num_heads' must be a positive multiple of 'kv_num_heads'");
  const Shape& shape = op.input(0).shape;
  const Index keys = token_width(op, 0) / query_heads;
  const Index values = token_width(op, 2) / heads;
  require(keys > 0 && values > 0 && shape[2] == query_heads * keys && token_width(op, 1) == heads * keys &&
              token_width(op, 2) == heads * values,
          "the query, key and value do not split into their heads");
  const Index decays = token_width(op, 4);
  const Index betas = token_width(op, 5);
  require(!op.has_input(4) || decays == heads || decays == heads * keys, "'decay' cannot have ", decays,
          " columns");
  require(!op.has_input(5) || betas == heads || betas == 1, "'beta' cannot have ", betas, " columns");
  const float given = op.real("scale", 0);
  const float scale = given != 0 ? given : 1 / std::sqrt(static_cast<float>(keys));
  return {shape[0], shape[1], heads, query_heads / heads, keys, values, decays, betas, scale};
}

struct Tokens {
  const float *queries, *keys, *values, *decays, *betas;
  float* outputs;
};

void process_token(const LinearHeads& shape, const Tokens& tokens, Index token, Index head,
                   const Memory& memory, float* error) {
  const Index at = token * shape.heads + head;
  const float* key = tokens.keys + at * shape.keys;
  const float* value = tokens.values + at * shape.values;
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
    memory.recall(tokens.queries + i * shape.keys, shape.scale, tokens.outputs + i * shape.values);
  }
}

}  // namespace

Kernel linear_attention(OpContext& op) {
  const LinearHeads shape = read_heads(op);
  const Shape state_shape{shape.batch, shape.heads, shape.keys, shape.values};
  const Shape output_shape{shape.batch, shape.steps,
                           checked_product({shape.heads, shape.queries_per_head, shape.values})};
  if (op.has_input(3)) require_shape(real_input(op, 3), state_shape);
  op.set_output(op.input(0).type, output_shape);
  op.set_output(op.input(op.has_input(3) ? 3 : 0).type, state_shape, 1);
  if (op.shapes_only()) return {};

  const Source<float> queries(op, 0), keys(op, 1), values(op, 2), past_source(op, 3), decays(op, 4),
      betas(op, 5);
  const Sink<float> output(op, 0, checked_product(output_shape)), states(op, 1, checked_product(state_shape));
  const Scratch<float> errors(op, shape.values);
  return [=](const RunContext& run) {
    const Tokens tokens{queries.read(run), keys.read(run),  values.read(run),
                        decays.read(run),  betas.read(run), output.data(run)};
    const float* past = past_source.read(run);
    const Index size = shape.keys * shape.values;
    const double cycles = static_cast<double>(shape.steps) * static_cast<double>(size);
    run.workers.parallel_for(shape.batch * shape.heads, cycles, [&](Range share, int worker) {
      for (Index i = share.begin; i < share.end; ++i) {
        const Memory memory{states.data(run) + i * size, shape.keys, shape.values};
        restore(past, i * size, size, memory.state);
        for (Index step = 0; step < shape.steps; ++step) {
          process_token(shape, tokens, i / shape.heads * shape.steps + step, i % shape.heads, memory,
                        errors.data(run, worker));
        }
      }
    });
    output.commit(run);
    states.commit(run);
  };
}

Kernel causal_conv_with_state(OpContext& op) {
  const Value& input = real_input(op, 0);
  require_rank(input, 3, 3);
  require_rank(real_input(op, 1), 3, 3);
  const Index channels = input.shape[1];
  const Index length = input.shape[2];
  const Index kept = std::max<Index>(op.input(1).shape[2] - 1, 0);
  const Shape state_shape{input.shape[0], channels, kept};
  require_shape(op.input(1), {channels, 1, kept + 1});
  if (op.has_input(2)) require_shape(real_input(op, 2), {channels});
  if (op.has_input(3)) require_shape(real_input(op, 3), state_shape);
  const bool activates = op.choice("activation", {"none", "silu", "swish"}) != "none";
  op.set_output(input.type, input.shape);
  op.set_output(input.type, state_shape, 1);
  if (op.shapes_only()) return {};

  const Source<float> source(op, 0), weight_source(op, 1), bias_source(op, 2), past_source(op, 3);
  const Sink<float> output(op, 0, input.count()), states(op, 1, checked_product(state_shape));
  const Scratch<float> histories(op, kept + length);
  return [=, lines = input.shape[0] * channels](const RunContext& run) {
    const float* x = source.read(run);
    const float* weights = weight_source.read(run);
    const float* biases = bias_source.read(run);
    const float* past = past_source.read(run);
    run.workers.parallel_for(
        lines, 30 + static_cast<double>(length) * static_cast<double>(kept), [&](Range share, int worker) {
          float* history = histories.data(run, worker);
          for (Index line = share.begin; line < share.end; ++line) {
            const Index channel = line % channels;
            float* y = output.data(run) + line * length;
            restore(past, line * kept, kept, history);
            std::copy_n(x + line * length, length, history + kept);
            std::fill_n(y, length, biases != nullptr ? biases[channel] : 0);
            for (Index tap = 0; tap <= kept; ++tap)
              add_scaled(weights[channel * (kept + 1) + tap], history + tap, length, y);
            if (activates) run.kernels.activate({Activation::Kind::silu}, y, length, {y, length, 1, length});
            std::copy_n(history + length, kept, states.data(run) + line * kept);
          }
        });
    output.commit(run);
    states.commit(run);
  };
}

}  // namespace tilefold::ops
