// The C API's sessions.
#include <algorithm>
#include <utility>

#include "api/c_handles.hpp"

namespace c = tilefold::c;

/// Keeps its lists from run to run, so that the C API allocates no more than the C++ one does.
struct tilefold_session {  // NOLINT(readability-identifier-naming): the C header names it
  explicit tilefold_session(const tilefold::Plan& plan) : session(c::unwrap(plan.session())) {
    for (const tilefold::ValueInfo& input : plan.inputs())
      inputs.emplace_back(input.type, input.shape, std::span<const std::byte>());
    buffers.reserve(plan.outputs().size());
    outputs.reserve(plan.outputs().size());
  }

  std::span<const tilefold::Tensor> take(const tilefold_tensor* first, std::size_t count) {
    const std::span<const tilefold_tensor> tensors = c::array_of(first, count, "inputs");
    inputs.resize(count);
    for (std::size_t index = 0; index < count; ++index) {
      const tilefold_tensor& from = tensors[index];
      tilefold::require(tilefold_type_size(from.type) != 0, "input ", index, " has the unknown type ",
                        from.type);
      const auto type = static_cast<tilefold::DataType>(from.type);
      const auto sizes = c::sizes_of(from.shape, from.rank);
      if (inputs[index].type() != type || !std::ranges::equal(inputs[index].shape(), sizes))
        inputs[index] = {type, {sizes.begin(), sizes.end()}, {}};
      inputs[index].point_at(c::bytes_of(from.data, from.bytes));
    }
    return inputs;
  }

  const tilefold_tensor* show(std::span<const tilefold::Tensor> tensors) {
    outputs.clear();
    for (const tilefold::Tensor& tensor : tensors)
      outputs.push_back(c::c_tensor(tensor.type(), tensor.shape(), tensor.bytes()));
    return outputs.data();
  }

  tilefold::Session session;
  std::vector<tilefold::Tensor> inputs;
  std::vector<tilefold::NamedInput> named_inputs;
  std::vector<std::string_view> output_names;
  std::vector<std::span<std::byte>> buffers;
  std::vector<tilefold_tensor> outputs;
  std::vector<double> milliseconds;
  std::vector<tilefold_layer_reuse> statistics;
  tilefold::Tensor state;
};

tilefold_error* tilefold_session_create(const tilefold_plan* plan, tilefold_session** session) {
  return c::create(session, [&] { return c::given(plan, "plan")->plan; });
}

void tilefold_session_free(tilefold_session* session) { delete session; }

tilefold_error* tilefold_session_run(tilefold_session* session, const tilefold_tensor* inputs,
                                     size_t input_count, const tilefold_tensor** outputs) {
  c::give(outputs, nullptr);
  return c::attempt([&] {
    const auto tensors = c::given(session, "session")->take(inputs, input_count);
    c::give(outputs, session->show(c::unwrap(session->session.run(tensors))));
  });
}

tilefold_error* tilefold_session_run_into(tilefold_session* session, const tilefold_tensor* inputs,
                                          size_t input_count, const tilefold_buffer* buffers,
                                          size_t buffer_count, const tilefold_tensor** outputs) {
  c::give(outputs, nullptr);
  return c::attempt([&] {
    const auto tensors = c::given(session, "session")->take(inputs, input_count);
    session->buffers.clear();
    for (const tilefold_buffer& buffer : c::array_of(buffers, buffer_count, "buffers"))
      session->buffers.push_back(c::array_of(static_cast<std::byte*>(buffer.data), buffer.bytes, "data"));
    c::give(outputs, session->show(c::unwrap(session->session.run(tensors, session->buffers))));
  });
}

tilefold_error* tilefold_session_run_named(tilefold_session* session, const char* const* input_names,
                                           const tilefold_tensor* inputs, size_t input_count,
                                           const char* const* output_names, size_t output_count,
                                           const tilefold_tensor** outputs) {
  c::give(outputs, nullptr);
  return c::attempt([&] {
    const auto tensors = c::given(session, "session")->take(inputs, input_count);
    const auto names = c::array_of(input_names, input_count, "input_names");
    session->named_inputs.resize(input_count);
    for (size_t index = 0; index < input_count; ++index) {
      session->named_inputs[index].name = c::given(names[index], "input_names");
      session->named_inputs[index].tensor = tensors[index];
    }
    session->output_names.clear();
    for (const char* name : c::array_of(output_names, output_count, "output_names"))
      session->output_names.emplace_back(c::given(name, "output_names"));
    c::give(
        outputs,
        session->show(c::unwrap(session->session.run_named(session->named_inputs, session->output_names))));
  });
}

tilefold_error* tilefold_session_profile(tilefold_session* session, const tilefold_tensor* inputs,
                                         size_t input_count, const double** milliseconds, size_t* count) {
  c::give(milliseconds, nullptr);
  c::give(count, 0);
  return c::attempt([&] {
    const auto tensors = c::given(session, "session")->take(inputs, input_count);
    session->milliseconds = c::unwrap(session->session.profile(tensors));
    c::give(milliseconds, session->milliseconds.data());
    c::give(count, session->milliseconds.size());
  });
}

tilefold_error* tilefold_session_plan(const tilefold_session* session, tilefold_plan** plan) {
  return c::create(plan, [&] { return c::given(session, "session")->session.plan(); });
}

void tilefold_session_cancel(tilefold_session* session) {
  if (session != nullptr) session->session.cancel();
}

void tilefold_session_resume(tilefold_session* session) {
  if (session != nullptr) session->session.resume();
}

bool tilefold_session_cancelled(const tilefold_session* session) {
  return session != nullptr && session->session.cancelled();
}

bool tilefold_session_unchanged(const tilefold_session* session) {
  return session != nullptr && session->session.unchanged();
}

tilefold_frame_reuse tilefold_session_frame_statistics(const tilefold_session* session) {
  if (session == nullptr) return {};
  const tilefold::FrameReuse counts = session->session.frame_statistics();
  return {counts.runs, counts.runs_unchanged, counts.runs_aside, counts.bytes, counts.noise};
}

void tilefold_session_reset_reuse(tilefold_session* session) {
  if (session != nullptr) session->session.reset_reuse();
}

tilefold_error* tilefold_session_reuse_statistics(tilefold_session* session,
                                                  const tilefold_layer_reuse** layers, size_t* count) {
  c::give(layers, nullptr);
  c::give(count, 0);
  return c::attempt([&] {
    c::given(session, "session")->statistics.clear();
    for (const tilefold::LayerReuse& layer : c::unwrap(session->session.reuse_statistics()))
      session->statistics.push_back({layer.runs, layer.runs_aside, layer.tiles, layer.hits, layer.bytes});
    c::give(layers, session->statistics.data());
    c::give(count, session->statistics.size());
  });
}

ptrdiff_t tilefold_session_positions(const tilefold_session* session) {
  return session != nullptr ? session->session.positions() : 0;
}

tilefold_error* tilefold_session_rewind(tilefold_session* session, ptrdiff_t positions) {
  return c::attempt([&] { c::unwrap(c::given(session, "session")->session.rewind(positions)); });
}

void tilefold_session_reset_state(tilefold_session* session) {
  if (session != nullptr) session->session.reset_state();
}

tilefold_error* tilefold_session_state(tilefold_session* session, const char* input, tilefold_tensor* value) {
  c::give(value, {});
  return c::attempt([&] {
    tilefold::Tensor& copy = c::given(session, "session")->state;
    copy = c::unwrap(session->session.state(c::given(input, "input")));
    c::give(value, c::c_tensor(copy.type(), copy.shape(), copy.bytes()));
  });
}

tilefold_error* tilefold_session_set_state(tilefold_session* session, const char* input,
                                           const tilefold_tensor* value) {
  return c::attempt([&] {
    tilefold::require(tilefold_type_size(c::given(value, "value")->type) != 0,
                      "the value has the unknown type ", value->type);
    const auto sizes = c::sizes_of(value->shape, value->rank);
    const tilefold::Tensor tensor(static_cast<tilefold::DataType>(value->type), {sizes.begin(), sizes.end()},
                                  c::bytes_of(value->data, value->bytes));
    c::unwrap(c::given(session, "session")->session.set_state(c::given(input, "input"), tensor));
  });
}
