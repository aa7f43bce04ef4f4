#include "ops/engines/broadcast.hpp"
#include "ops/internal.hpp"

namespace tilefold::ops {

Kernel look_up(OpContext& op) {
  const auto& [table, type] = op.parameters<TableParameters>();
  return Broadcast(op, 1).map_rows(type, op.input(0).type, type, [table = table](const Rows& rows) {
    rows.kernels.bytes.look_up(table.data(), static_cast<const std::uint8_t*>(rows.inputs[0]), 0,
                               {static_cast<std::uint8_t*>(rows.output), 0, 1, rows.count});
  });
}

}  // namespace tilefold::ops
