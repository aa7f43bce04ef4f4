#include "decoders.hpp"

#include <cmath>

namespace tilefold::test {
namespace {

Tensor ones(Index batch, Index positions) {
  return integers({batch, positions},
                  std::vector<std::int64_t>(static_cast<std::size_t>(batch * positions), 1));
}

}  // namespace

Decoder::Decoder(const DecoderShape& shape) : shape_(shape) {
  Name x = net_.input(text(1), {-1, -1, shape.heads * shape.features});
  const Name mask = bindings_.attention_mask = net_.input(ones(shape.batch, 1), {-1, -1});
  Names presents;
  for (int index = 0; index < 2; ++index) {
    const Shape empty{shape.batch, shape.shared_heads, 0, shape.features};
    Names past;
    const Names present{"keys" + std::to_string(index), "values" + std::to_string(index)};
    for (const Name& name : present) {
      past.push_back(net_.input({shape.cache_type, empty, {}}, {-1, shape.shared_heads, -1, shape.features}));
      bindings_.state.push_back({past.back(), name, 2, empty});
      presents.push_back(name);
    }
    x = net_.op("Add", {x, project(layer(x, mask, past, present), shape.heads)});
  }
  if (shape.quirk == Quirk::cache_read_again) {
    const Name none = net_.op("Mul", {presents[0], net_.scalar(1e-12F)});
    x = net_.op("Add", {x, net_.op("ReduceMax", {none}, {{"keepdims", 0}})});
  }
  output_ = net_.op("Mul", {project(x, shape.heads), net_.scalar(2)});
  net_.output(output_);
  for (std::size_t index = 0; Name name : presents) {
    if (shape.quirk == Quirk::slides && shape.kind == CacheKind::concat)
      name = net_.op("Slice", {name, net_.list({1 - shape.window}), net_.list({longest}), net_.list({2})});
    net_.output(bindings_.state[index++].output = name);
  }
  file_ = net_.file();
}

Result<Model> Decoder::load(const LoadOptions& options) const {
  return Model::load_from_memory(std::as_bytes(std::span(file_)), options);
}

Tensor Decoder::text(Index positions) {
  return net_.random({shape_.batch, positions, shape_.heads * shape_.features});
}

Tensor Decoder::expected(const Tensor& text) const {
  std::vector<Tensor> inputs = net_.samples();
  inputs[0] = text;
  inputs[1] = ones(shape_.batch, text.shape()[1]);
  return run_once(checked(load({})), inputs, {.optimize = false})[0];
}

Name Decoder::project(const Name& x, Index heads) {
  const Index width = shape_.heads * shape_.features;
  const float limit = 3 / std::sqrt(static_cast<float>(width));
  return net_.op("MatMul", {x, net_.constant(net_.random({width, heads * shape_.features}, -limit, limit))});
}

Name Decoder::split_heads(const Name& x, Index heads) {
  const Name split = net_.op("Reshape", {project(x, heads), net_.list({0, 0, heads, shape_.features})});
  return net_.op("Transpose", {split}, {{"perm", Shape{0, 2, 1, 3}}});
}

Name Decoder::length_of(const Name& x, Index axis) {
  return net_.op("Gather", {net_.op("Shape", {x}), net_.constant(integers({}, {axis}))});
}

Name Decoder::additive_mask(const Name& x, const Name& past) {
  const auto number = [&](Index value) { return net_.constant(integers({}, {value})); };
  const Name before = length_of(past, 2);
  const Name all = net_.op("Add", {before, length_of(x, 1)});
  const Name queries = net_.op("Unsqueeze", {net_.op("Range", {before, all, number(1)}), net_.list({1})});
  const Name age = net_.op("Sub", {queries, net_.op("Range", {number(0), all, number(1)})});
  Name hidden = net_.op("Less", {age, number(shape_.quirk == Quirk::sees_ahead ? -1 : 0)});
  if (shape_.window > 0)
    hidden = net_.op("Or", {hidden, net_.op("GreaterOrEqual", {age, number(shape_.window)})});
  const Name seen = shape_.quirk == Quirk::distance_bias
                        ? net_.op("Mul", {net_.op("Cast", {age}, {{"to", 1}}), net_.scalar(-0.1F)})
                        : net_.scalar(0);
  return net_.op("Where", {hidden, net_.scalar(-3e38F), seen});
}

Name Decoder::repeated(const Name& heads) {
  if (shape_.heads == shape_.shared_heads) return heads;
  const Name copies = net_.op("Expand", {net_.op("Unsqueeze", {heads, net_.list({2})}),
                                         net_.list({1, 1, shape_.heads / shape_.shared_heads, 1, 1})});
  return net_.op("Reshape", {copies, net_.list({0, shape_.heads, -1, shape_.features})});
}

Name Decoder::layer(const Name& x, const Name& mask, const Names& past, const Names& present) {
  if (shape_.kind == CacheKind::concat) return decomposed(x, past, present);
  if (shape_.kind != CacheKind::standard) return group_query(x, mask, past, present);
  const bool has_mask = shape_.window > 0;
  const Name y = present[0] + "y";
  net_.node("Attention",
            {project(x, shape_.heads), project(x, shape_.shared_heads), project(x, shape_.shared_heads),
             has_mask ? additive_mask(x, past[0]) : "", past[0], past[1]},
            {y, present[0], present[1]},
            {{"q_num_heads", static_cast<int>(shape_.heads)},
             {"kv_num_heads", static_cast<int>(shape_.shared_heads)},
             {"is_causal", has_mask ? 0 : 1},
             {"softcap", shape_.has_extras ? 2.0 : 0.0}});
  return y;
}

Name Decoder::group_query(const Name& x, const Name& mask, const Names& past, const Names& present) {
  const auto int32 = [&](const Name& value) { return net_.op("Cast", {value}, {{"to", 6}}); };
  const Name counts = net_.op("ReduceSum", {mask, net_.list({1})}, {{"keepdims", 0}});
  const Index pairs = shape_.features / (shape_.has_extras ? 4 : 2);
  Names inputs{project(x, shape_.heads + 2 * shape_.shared_heads),
               "",
               "",
               past[0],
               past[1],
               int32(net_.op("Sub", {counts, net_.list({1})})),
               int32(length_of(mask, 1)),
               net_.weights({longest, pairs}),
               net_.weights({longest, pairs})};
  if (shape_.kind == CacheKind::group_query) {
    for (const std::size_t index : {0U, 1U, 2U})
      inputs[index] = project(x, index == 0 ? shape_.heads : shape_.shared_heads);
  }
  if (shape_.has_extras) {
    inputs.insert(inputs.end(), {"", "", net_.weights({shape_.heads}), "", "",
                                 net_.weights({shape_.features}), net_.weights({shape_.features})});
  }
  const Name y = present[0] + "y";
  net_.node("com.microsoft:GroupQueryAttention", inputs, {y, present[0], present[1]},
            {{"num_heads", static_cast<int>(shape_.heads)},
             {"kv_num_heads", static_cast<int>(shape_.shared_heads)},
             {"do_rotary", 1},
             {"rotary_interleaved", shape_.has_extras ? 1 : 0},
             {"local_window_size", shape_.window},
             {"sliding_window_cache", shape_.quirk == Quirk::slides ? 1 : 0},
             {"softcap", shape_.has_extras ? 2.0 : 0.0}});
  return y;
}

Name Decoder::decomposed(const Name& x, const Names& past, const Names& present) {
  const auto as = [&](const Name& value, DataType type) {
    return net_.op("Cast", {value}, {{"to", static_cast<int>(type)}});
  };
  const auto typed = [&](const Name& value) { return as(value, shape_.cache_type); };
  Name queries = split_heads(x, shape_.heads);
  if (shape_.quirk == Quirk::positions_from_shape) {
    const Name before = length_of(past[0], 2);
    const Name ids = net_.op(
        "Range", {before, net_.op("Add", {before, length_of(x, 1)}), net_.constant(integers({}, {1}))});
    queries = net_.op("Add", {queries, net_.op("Gather", {net_.weights({longest, shape_.features}), ids})});
  }
  if (shape_.quirk == Quirk::scale_from_length)
    queries = net_.op("Mul", {queries, as(length_of(past[0], 2), DataType::float32)});
  for (const std::size_t side : {0U, 1U})
    net_.node("Concat", {past[side], typed(split_heads(x, shape_.shared_heads))}, {present[side]},
              {{"axis", -2}});
  const Name keys = net_.op("Transpose", {repeated(present[0])}, {{"perm", Shape{0, 1, 3, 2}}});
  Name scores = net_.op("Mul", {net_.op("MatMul", {typed(queries), keys}), typed(net_.scalar(0.2F))});
  if (shape_.has_extras) scores = net_.op("Mul", {net_.op("Tanh", {scores}), typed(net_.scalar(3))});
  const Name weights = net_.op("Softmax", {net_.op("Add", {scores, typed(additive_mask(x, past[0]))})});
  const Name sums = as(net_.op("MatMul", {weights, repeated(present[1])}), DataType::float32);
  return net_.op("Reshape",
                 {net_.op("Transpose", {sums}, {{"perm", Shape{0, 2, 1, 3}}}), net_.list({0, 0, -1})});
}

Tensor positions_of(const Tensor& text, Index begin, Index end) {
  const Shape& shape = text.shape();
  std::vector<float> part;
  for (Index batch = 0; batch < shape[0]; ++batch) {
    const float* first = text.values<float>().data() + batch * shape[1] * shape[2];
    part.insert(part.end(), first + begin * shape[2], first + end * shape[2]);
  }
  return floats({shape[0], end - begin, shape[2]}, part);
}

}  // namespace tilefold::test
