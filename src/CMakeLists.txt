tilefold_header_library(xsimd HEADER xsimd/xsimd.hpp PACKAGE libxsimd-dev
  MINIMUM 8.1 VERSION_LINES "^#define XSIMD_VERSION_(MAJOR|MINOR|PATCH)" VERSION_IN config/xsimd_config.hpp
  REPOSITORY https://github.com/xtensor-stack/xsimd.git TAG 8.1.0 SUBDIR include/xsimd)
tilefold_header_library(protozero HEADER protozero/pbf_reader.hpp PACKAGE libprotozero-dev
  MINIMUM 1.7 VERSION_LINES "^#define PROTOZERO_VERSION_(MAJOR|MINOR|PATCH)" VERSION_IN version.hpp
  REPOSITORY https://github.com/mapbox/protozero.git TAG v1.7.1 SUBDIR include/protozero)

# For the targets that throw and catch, in a project that has turned exceptions off. CMake drops an option that it has
# already seen, which SHELL: prevents where the project has turned them on, and then off.
add_library(tilefold_exceptions INTERFACE)
target_compile_options(tilefold_exceptions INTERFACE SHELL:${with_exceptions})

# How every source but the kernels' is compiled, and what the library links.
add_library(tilefold_settings INTERFACE)
target_include_directories(tilefold_settings INTERFACE "${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(tilefold_settings INTERFACE _FILE_OFFSET_BITS=64)
# Only explicit multiply-adds fuse, so that a result never depends on how a loop was compiled.
tilefold_compile_options(tilefold_settings INTERFACE -ffp-contract=off -ffunction-sections -fdata-sections)
find_package(Threads REQUIRED)
target_link_libraries(tilefold_settings INTERFACE tilefold_exceptions tilefold_protozero Threads::Threads)

set(system_libraries "")
if(TILEFOLD_PORTABLE)
  target_compile_definitions(tilefold_settings INTERFACE TILEFOLD_PORTABLE)
elseif(WIN32)
  set(system_libraries synchronization) # for WaitOnAddress
  target_link_libraries(tilefold_settings INTERFACE ${system_libraries})
endif()

if(TILEFOLD_BLIS)
  # Debian keeps each threading model's build in a folder of its own.
  find_path(BLIS_INCLUDE_DIR blis.h PATH_SUFFIXES blis-openmp blis REQUIRED)
  find_library(BLIS_LIBRARY blis PATH_SUFFIXES blis-openmp REQUIRED)
  target_link_libraries(tilefold_settings INTERFACE "${BLIS_LIBRARY}")
  # For this file alone, so that turning the option on compiles nothing else again.
  set_source_files_properties(gemm/blis.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_DEFINITIONS TILEFOLD_HAS_BLIS)
  if(NOT BLIS_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    set_source_files_properties(gemm/blis.cpp PROPERTIES COMPILE_OPTIONS "-isystem${BLIS_INCLUDE_DIR}")
  endif()
endif()

if(TILEFOLD_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(tilefold_settings INTERFACE OpenMP::OpenMP_CXX)
  else()
    message(NOTICE "Tilefold: this compiler lacks OpenMP, so the library will have only its own threads")
  endif()
endif()

# The sources fall into three sets, as -O3 would double the size of code that gains nothing from it.
# The cold ones read, plan or hand work on, and hold no loop over a tensor's elements.
tilefold_sources(cold graph/* onnx/* passes/* runtime/* api/* camera/*
  core/cpu core/error core/known_cores core/platform/* core/settings_file core/shared_function microkernels/targets gemm/weights conv/planner conv/tuning_file reuse/options
  ops/context ops/conv_layer ops/custom ops/invoke ops/registry ops/sequence_parts ops/control/* ops/engines/sliding
  ops/attention/attention ops/attention/cached_attention ops/attention/group_query ops/attention/kv_cache ops/attention/multi_head
  ops/convolution/conv ops/convolution/conv_transpose
  ops/convolution/conv_volume ops/linear/einsum ops/linear/matmul ops/movement/pad ops/movement/views ops/vision/resize
  ops/ml/attributes ops/ml/ensemble ops/ml/forest_builder gemm/low_bit_dots gemm/low_bit_product)
tilefold_sources(in_every_run runtime/execution runtime/deferred_step runtime/groups/group runtime/groups/sweep
  runtime/reuse/sparse_pass camera/conversion)
list(REMOVE_ITEM cold ${in_every_run})
tilefold_sources(operators ops/* runtime/* reuse/* camera/* gemm/compression gemm/narrow_floats gemm/element_types gemm/half_gemm gemm/long_sums gemm/low_bit_* gemm/integer/panels
  gemm/integer/remainders conv/volume/* conv/integer/volume conv/timing)
tilefold_sources(hot core/* gemm/* conv/*)
list(REMOVE_ITEM operators ${cold})
# A unity build merges by folder, so these are linked only into a program that asks for a loop order.
tilefold_sources(loop_orders gemm/orders/*)
list(REMOVE_ITEM hot ${cold} ${operators} ${loop_orders})
if(TILEFOLD_LOOP_ORDERS)
  list(APPEND cold ${loop_orders})
endif()

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_library(tilefold_cold OBJECT ${cold})
add_library(tilefold_operators OBJECT ${operators})
add_library(tilefold STATIC ${hot} $<TARGET_OBJECTS:tilefold_cold> $<TARGET_OBJECTS:tilefold_operators>)
foreach(target IN ITEMS tilefold tilefold_cold tilefold_operators)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:tilefold_settings>)
  set_target_properties(${target} PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
endforeach()
# What is later set on the library, such as a sanitizer, must reach all of it.
target_compile_options(tilefold_cold PRIVATE $<TARGET_PROPERTY:tilefold,COMPILE_OPTIONS>)
target_compile_options(tilefold_operators PRIVATE $<TARGET_PROPERTY:tilefold,COMPILE_OPTIONS>)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
  tilefold_compile_options(tilefold_cold PRIVATE $<$<CONFIG:Release>:-Os>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # At -Os, GCC takes the contents of a checked std::optional for uninitialised.
  target_compile_options(tilefold_cold PRIVATE -Wno-maybe-uninitialized)
  # Their loops keep all of -O3, but the containers in their set-up are not inlined over and over.
  target_compile_options(tilefold_operators PRIVATE
    --param=max-inline-insns-auto=15 --param=max-inline-insns-single=40 --param=early-inlining-insns=6)
  # These make a private clone of a template's function in each object, where the linker could keep one copy.
  foreach(target IN ITEMS tilefold_cold tilefold_operators)
    target_compile_options(${target} PRIVATE -fno-ipa-sra -fno-partial-inlining)
  endforeach()
  # No loop gains by these, which pad and copy the code around it.
  target_compile_options(tilefold PRIVATE -fno-align-functions -fno-align-jumps -fno-ipa-cp-clone
    -fno-reorder-blocks-and-partition)
endif()
# -O3 would unroll their short loops, to three times the size. GCC vectorises a choice only if it cannot trap.
tilefold_sources(compressors gemm/compression gemm/narrow_floats)
set_source_files_properties(${compressors} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tilefold_source_options(compressors -O2 -ftree-vectorize -fno-trapping-math
  $<$<CXX_COMPILER_ID:GNU>:--param=vect-epilogues-nomask=0>)
# In objects of their own, these are linked only into a program that converts frames or names a loop order.
tilefold_sources(optional_api api/frame api/c_frames api/loop_order)
set_source_files_properties(${optional_api} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TILEFOLD_GENERATOR)
  # A unity build merges by folder, so these too are linked only into a program that calls them.
  tilefold_sources(generator generator/*)
  tilefold_sources(sampler generator/sampler generator/score_loops)
  list(REMOVE_ITEM generator ${sampler})
  target_sources(tilefold_cold PRIVATE ${generator})
  target_link_libraries(tilefold_cold PRIVATE tilefold_json)
  target_sources(tilefold PRIVATE ${sampler})
  tilefold_source_options(sampler $<$<CONFIG:Release>:-O2> $<$<CONFIG:Release>:-ftree-vectorize>)
endif()
add_subdirectory(microkernels)
include(${PROJECT_SOURCE_DIR}/cmake/small_builds.cmake)

set(libraries tilefold)
set_target_properties(tilefold PROPERTIES EXPORT_NAME static)
add_library(tilefold::static ALIAS tilefold)

if(TILEFOLD_SHARED)
  # From the same objects as the static library.
  get_target_property(objects tilefold SOURCES)
  list(FILTER objects EXCLUDE REGEX "\\.cpp$")
  add_library(tilefold_shared SHARED $<TARGET_OBJECTS:tilefold> ${objects})
  add_dependencies(tilefold_shared tilefold)
  target_link_libraries(tilefold_shared PRIVATE $<BUILD_INTERFACE:tilefold_settings>)
  target_link_options(tilefold_shared PRIVATE ${drop_unused})
  set_target_properties(tilefold_shared PROPERTIES OUTPUT_NAME tilefold EXPORT_NAME shared LINKER_LANGUAGE CXX
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    target_link_options(tilefold_shared PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
  elseif(WIN32)
    include(${PROJECT_SOURCE_DIR}/cmake/dll.cmake)
  endif()
  add_library(tilefold::shared ALIAS tilefold_shared)
  list(APPEND libraries tilefold_shared)
endif()

foreach(target IN LISTS libraries)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()
if(TILEFOLD_SHARED AND BUILD_SHARED_LIBS)
  add_library(tilefold::tilefold ALIAS tilefold_shared)
else()
  add_library(tilefold::tilefold ALIAS tilefold)
endif()

# For unit tests and kernel benchmarks, which reach inside.
add_library(tilefold_internals INTERFACE)
target_link_libraries(tilefold_internals INTERFACE tilefold tilefold_exceptions)
target_include_directories(tilefold_internals INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")

if(TILEFOLD_INSTALL)
  include(${PROJECT_SOURCE_DIR}/cmake/install.cmake)
endif()
