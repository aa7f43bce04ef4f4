# Runs the survey's short mode to its end, and checks the program and its file.
cmake_minimum_required(VERSION 3.22)

file(STRINGS "${PROGRAM}" loader LIMIT_INPUT 4096 REGEX "/ld-")
if(loader)
  message(FATAL_ERROR "The survey is not static: it needs ${loader}")
endif()

file(REMOVE "${OUTPUT}")
execute_process(COMMAND ${EMULATOR} "${PROGRAM}" --short --threads 2 --output "${OUTPUT}" examples/fashion/model.onnx
  COMMAND_ERROR_IS_FATAL ANY)
file(READ "${OUTPUT}" survey)

# expect(JSON PATTERN KEY...): the value that the keys lead to must match.
function(expect json pattern)
  string(JSON value GET "${json}" ${ARGN})
  if(NOT value MATCHES "${pattern}")
    message(FATAL_ERROR "'${ARGN}' does not match '${pattern}': ${value}")
  endif()
endfunction()

expect("${survey}" "^tilefold survey$" format)
expect("${survey}" "^1$" version)
expect("${survey}" "^short$" mode)
expect("${survey}" "^$" confidence)
expect("${survey}" "no intervals" warnings)

# Every figure of every table must be positive. One that is not finite would be null.
set(tables peak bandwidth kernels gemm convolutions scaling models)
set(figures gops copy_gb_s rate gops ms speedup ms)
foreach(table figure IN ZIP_LISTS tables figures)
  string(JSON rows GET "${survey}" ${table})
  expect("${rows}" "^[0-9.]*[1-9]" 0 ${figure} median)
  if(rows MATCHES "\"median\" : (null|-)|\"${figure}\" : null")
    message(FATAL_ERROR "The table '${table}' has ${CMAKE_MATCH_0}")
  endif()
endforeach()

foreach(variant IN ITEMS planned packed B3A2C0 A3B2C0 B3C2A0 C3B2A0 A3C2B0 C3A2B0 "int4 weights" int8)
  expect("${survey}" "\"${variant}\"" gemm)
endforeach()
foreach(algorithm IN ITEMS direct im2col "winograd F.2,3." "winograd F.6,3." depthwise "int8 depthwise")
  expect("${survey}" "\"${algorithm}\"" convolutions)
endforeach()
if("$ENV{QEMU_CPU}" STREQUAL "neoverse-n1" AND EMULATOR)
  foreach(table IN ITEMS peak gemm convolutions models)
    expect("${survey}" "\"float16\"" ${table})
  endforeach()
endif()

# The model's second layer has 32 filters of 3x3x32, and turns 26x26 pixels into 24x24.
math(EXPR flops "2 * 24 * 24 * 32 * 3 * 3 * 32")
math(EXPR bytes "4 * (26 * 26 * 32 + 32 * 3 * 3 * 32 + 32 + 24 * 24 * 32)")
string(JSON layer GET "${survey}" models 0 layers 1)
expect("${layer}" "^Conv\\+Relu$" operator)
expect("${layer}" "^${flops}(\\.0)?$" flops)
expect("${layer}" "^${bytes}(\\.0)?$" bytes)
expect("${layer}" "^[0-9.]*[1-9]" ms median)

if(NOT EMULATOR)
  execute_process(COMMAND python3 -B bench/report "${OUTPUT}" --output "${OUTPUT}.html" COMMAND_ERROR_IS_FATAL ANY)
endif()
