#include "generator/decoder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "api/guarded.hpp"
#include "core/error.hpp"
#include "generator/score_loops.hpp"

namespace tilefold {
namespace {

/// The free axis whose name says that it counts positions, or -1.
int named_position_axis(const ValueInfo& input) {
  for (std::size_t axis = 1; axis < input.axis_names.size(); ++axis) {
    if (input.axis_names[axis].find("seq") != std::string::npos) return static_cast<int>(axis);
  }
  return -1;
}

StateBinding binding_of(const ValueInfo& input, const ModelFolder::State& state, const ModelFolder& folder) {
  StateBinding binding{input.name, state.output, named_position_axis(input), input.shape};
  Shape& shape = binding.shape;
  if (state.keys_or_values) {
    if (!input.has_shape) shape.assign(4, -1);
    if (binding.axis < 0) binding.axis = static_cast<int>(shape.size()) - 2;
    // The usual cache is [batch, heads, positions, channels].
    if (shape.size() == 4 && binding.axis == 2) {
      if (shape[1] < 0) shape[1] = folder.key_value_heads();
      if (shape[3] < 0) shape[3] = folder.head_size();
    }
  }
  for (Index& size : shape) size = size < 0 ? 1 : size;
  return binding;
}

/// Finds the state among the model's inputs, for which it has to load the model without any.
LoadOptions load_options_of(const std::string& path, const ModelFolder& folder, const Limits& limits) {
  LoadOptions options{.limits = limits};
  const Model model = unwrap(Model::load(path, options));
  for (const ValueInfo& input : model.inputs()) {
    if (input.name == folder.input_name("attention_mask")) {
      options.attention_mask = input.name;
    } else if (const ModelFolder::State state = folder.state_of(input.name); !state.output.empty()) {
      options.state.push_back(binding_of(input, state, folder));
    }
  }
  if (options.state.empty())
    fail(ErrorCode::unsupported, quote(path),
         " has no inputs for a key-value cache; export it with the task text-generation-with-past");
  options.last_position.emplace_back(folder.output_name("logits"));
  return options;
}

template <class T>
void store(std::byte* bytes, std::size_t index, T value) {
  std::memcpy(bytes + index * sizeof(T), &value, sizeof(T));
}

}  // namespace

Decoder::Decoder(const ModelFolder& folder, const GeneratorOptions& options)
    // A prompt leaves room for an answer, so a plan for the whole context would go unused.
    : piece_(std::clamp<Index>(options.plan.context - 1, 1, options.piece)),
      session_(start(folder, options)) {
  // Such a model may depend on the prompt's whole length, as LongRoPE does, and pieces would hide that.
  if (!session_.plan().caches_in_place()) piece_ = options.plan.context;
  // A merged decoder's branch with a cache was exported for one token, and may have no causal mask.
  later_piece_ = std::ranges::count(roles_, Role::use_cache_branch) > 0 ? 1 : piece_;
  elements_.resize(inputs_.size() * static_cast<std::size_t>(piece_) * sizeof(std::int64_t));

  // The session starts with the plan for a whole piece. This adds the one for a single token.
  const Token any = 0;
  read_piece({&any, 1});
  rewind(0);
}

Session Decoder::start(const ModelFolder& folder, const GeneratorOptions& options) {
  const std::string path = folder.model_path();
  const LoadOptions loading = load_options_of(path, folder, options.limits);
  const Model model = unwrap(Model::load(path, loading));

  Options planning = options.plan;
  bool takes_tokens = false;
  for (const ValueInfo& input : model.inputs()) {
    Role role = Role::tokens;
    bool suits = input.type == DataType::int64 || input.type == DataType::int32;
    if (input.name == folder.input_name("input_ids")) {
      takes_tokens = true;
    } else if (input.name == folder.input_name("position_ids")) {
      role = Role::positions;
    } else {
      role = Role::use_cache_branch;
      suits = input.name == "use_cache_branch" && input.type == DataType::boolean;
    }
    if (!suits)
      fail(ErrorCode::unsupported, quote(path), " has the ", input.type, " input ", quote(input.name),
           ", which the generator cannot supply");
    const Shape shape = role == Role::use_cache_branch ? Shape{1} : Shape{1, piece_};
    planning.shapes[input.name] = shape;
    roles_.at(inputs_.size()) = role;
    inputs_.emplace_back(input.type, shape, std::span<const std::byte>());
  }
  if (!takes_tokens) fail(quote(path), " lacks the input ", quote(folder.input_name("input_ids")));

  // Loading has checked that it is there.
  while (model.outputs()[logits_].name != loading.last_position[0]) ++logits_;
  const Shape& shape = model.outputs()[logits_].shape;
  vocabulary_size_ = !shape.empty() && shape.back() > 0 ? shape.back() : folder.vocabulary_size();
  return unwrap(unwrap(model.plan(planning)).session());
}

void Decoder::fill_inputs(std::span<const Token> tokens) {
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const Role role = roles_[index];
    std::byte* bytes = &elements_[elements_.size() / inputs_.size() * index];
    Tensor& input = inputs_[index];
    if (role == Role::use_cache_branch) {
      store(bytes, 0, length_ > 0);
      input.point_at({bytes, 1});
      continue;
    }
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const Token value =
          role == Role::tokens ? tokens[i] : static_cast<Token>(length_) + static_cast<Token>(i);
      if (input.type() == DataType::int32) {
        store(bytes, i, value);
      } else {
        store(bytes, i, std::int64_t{value});
      }
    }
    if (input.shape()[1] != std::ssize(tokens)) input = {input.type(), {1, std::ssize(tokens)}, {}};
    input.point_at({bytes, tokens.size() * size_of(input.type())});
  }
}

void Decoder::take_scores(const Tensor& logits) {
  const DataType type = logits.type();
  const auto count = static_cast<std::size_t>(vocabulary_size_);
  if ((type != DataType::float32 && type != DataType::float16) ||
      logits.bytes().size() != count * size_of(type)) {
    rewind(0);
    fail(ErrorCode::invalid_model, "the model's scores are ", type, " ", logits.shape(),
         ", but should be float32 or float16 for a vocabulary of ", count);
  }
  if (type == DataType::float16) {
    widened_.resize(count);
    widen(logits.bytes().data(), widened_);
  }
  scores_ = type == DataType::float16 ? widened_ : logits.values<float>();
}

void Decoder::read_piece(std::span<const Token> tokens) {
  const Index count = std::min(std::ssize(tokens), length_ == 0 ? piece_ : later_piece_);
  scores_ = {};
  fill_inputs(tokens.first(static_cast<std::size_t>(count)));
  const Tensor& logits = unwrap(session_.run(inputs_))[logits_];
  length_ += count;
  take_scores(logits);
}

void Decoder::rewind(Index length) {
  scores_ = {};
  const bool has_every_position = session_.positions() == std::exchange(length_, length);
  if (length > 0 && has_every_position && session_.rewind(length)) return;
  session_.reset_state();
  length_ = 0;
}

}  // namespace tilefold
