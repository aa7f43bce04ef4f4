// Uses the GEMM API and a model, and with TILEFOLD_NAMES_AN_ORDER a loop order too. It is linked, and never
// run.
#include <tilefold/loop_order.hpp>
#include <tilefold/model.hpp>

int main() {
#ifdef TILEFOLD_NAMES_AN_ORDER
  if (!tilefold::gemm(tilefold::LoopOrder::c3a2b0, {}, {}, {}, {})) return 1;
#endif
  const auto model = tilefold::Model::load("model.onnx");
  return model && model->plan() && tilefold::gemm({}, {}, {}, {}) ? 0 : 1;
}
