// Supplies an operator that the library lacks. The model is y = Relu(com.example:Repeat(x, times = 2)).
//
//   custom_operator custom_operator.onnx
#include <cstdint>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include <tilefold/tilefold.hpp>

namespace {

using tilefold::Failure;
using tilefold::OperatorCall;
using tilefold::Result;
using tilefold::TensorType;

// A model may hold any node, so this checks all that `repeat` relies on.
Result<std::vector<TensorType>> repeated_shape(const OperatorCall& call) {
  if (call.inputs.size() != 1 || call.inputs[0].type != tilefold::DataType::float32 ||
      call.inputs[0].shape.size() != 1)
    return Failure{"it takes one list of floats", tilefold::ErrorCode::invalid_model};
  const auto found = call.attributes.find("times");
  const auto times =
      (found != call.attributes.end() ? found->second : tilefold::Tensor()).values<std::int64_t>();
  if (times.size() != 1 || times[0] < 1 || times[0] > 3)
    return Failure{"'times' must be from 1 to 3", tilefold::ErrorCode::invalid_model};
  const tilefold::Index length = call.inputs[0].shape[0] * static_cast<tilefold::Index>(times[0]);
  return std::vector<TensorType>{{tilefold::DataType::float32, {length}}};
}

Result<> repeat(const OperatorCall& call) {
  const auto x = call.inputs[0].values<float>();
  const auto y = call.outputs[0].values<float>();
  for (std::size_t index = 0; index < y.size(); ++index) y[index] = x[index / (y.size() / x.size())];
  return {};
}

int fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return fail("usage: custom_operator MODEL");

  const auto model =
      tilefold::Model::load(argv[1], {.operators = {{"com.example", "Repeat", repeated_shape, repeat}}});
  if (!model) return fail(model.error());
  tilefold::Options options;
  options.axes["length"] = 3;
  const auto plan = model->plan(options);
  if (!plan) return fail(plan.error());
  auto session = plan->session();
  if (!session) return fail(session.error());

  const float x[] = {-1, 2, 3};
  const auto outputs = session->run_named({{"x", tilefold::Tensor::borrow({3}, x)}}, {"y"});
  if (!outputs) return fail(outputs.error());
  const char* gap = "";
  for (const float value : outputs->front().values<float>())
    std::printf("%s%g", std::exchange(gap, " "), value);
  std::printf("\n");
}
