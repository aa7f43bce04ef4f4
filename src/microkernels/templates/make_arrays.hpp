#pragma once

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {

template <class S>
ArrayKernels make_array_kernels() {
  return {};
}

}  // namespace tilefold::kernels
