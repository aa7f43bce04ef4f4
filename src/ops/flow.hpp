#pragma once

#include "ops/operators.hpp"

namespace tilefold::ops {

// control.cpp
Operator branch, loop, scan;
// recurrent.cpp
Operator gru, lstm, rnn;
// conv_kinds.cpp
Operator conv_transpose, conv_volume, deform_conv, fused_conv;

}  // namespace tilefold::ops
