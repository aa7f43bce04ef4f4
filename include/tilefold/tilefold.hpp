// Tilefold runs ONNX models on CPUs. This header brings in the whole C++ API.
#pragma once

#include <tilefold/version.h>
#include <tilefold/cpu.hpp>
#include <tilefold/custom_operator.hpp>
#include <tilefold/frame.hpp>
#include <tilefold/generator.hpp>
#include <tilefold/kernels.hpp>
#include <tilefold/loop_order.hpp>
#include <tilefold/model.hpp>
#include <tilefold/quantized.hpp>
