# The cases that microbench and the survey share. What is timed lies in the library.
tilefold_sources(sources workloads/*)
add_library(bench_workloads STATIC EXCLUDE_FROM_ALL ${sources})
# With -I, the script bench/compare would hide the standard header <compare>.
target_compile_options(bench_workloads PUBLIC "-iquote${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(bench_workloads PUBLIC tilefold_internals)
target_compile_options(bench_workloads PRIVATE -O1)
set_target_properties(bench_workloads PROPERTIES UNITY_BUILD ON)

if(has_survey)
  add_subdirectory(survey EXCLUDE_FROM_ALL)
endif()
if(NOT TILEFOLD_BENCHMARKS)
  return()
endif()

# Google Benchmark is built from source where the target has no copy, as in a cross build.
find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  set(BENCHMARK_ENABLE_WERROR OFF)
  # Saves its search for a regular expression library, which compiles three programs.
  set(HAVE_STD_REGEX 1)
  set(HAVE_GNU_POSIX_REGEX 0)
  set(HAVE_POSIX_REGEX 0)
  tilefold_fetch(benchmark REPOSITORY https://github.com/google/benchmark.git TAG v1.7.1 HAS CMakeLists.txt
    PROBLEM "TILEFOLD_BENCHMARKS needs Google Benchmark, and found none for the target." ADVICE
"  - Install it for the target (Debian's package is libbenchmark-dev).
  - Run scripts/fetch-benchmark FOLDER, and set FETCHCONTENT_SOURCE_DIR_BENCHMARK to that folder.")
  target_compile_options(benchmark PRIVATE -w -O1)
endif()

tilefold_sources(sources micro/*)
add_executable(microbench ${sources})
# The measure of error shares the tests' reference convolution.
target_include_directories(microbench PRIVATE "${PROJECT_SOURCE_DIR}/test")
target_link_libraries(microbench PRIVATE bench_workloads benchmark::benchmark)
target_compile_options(microbench PRIVATE -O1)

add_executable(reuse_turns reuse_turns.cpp)
target_link_libraries(reuse_turns PRIVATE tilefold::tilefold tilefold_exceptions)
target_compile_options(reuse_turns PRIVATE -O1)

# bench/generate runs these two.
if(TILEFOLD_GENERATOR)
  add_executable(generate_turns generate_turns.cpp)
  target_link_libraries(generate_turns PRIVATE tilefold::tilefold tilefold_exceptions)
  target_compile_options(generate_turns PRIVATE -O1)

  find_package(Threads REQUIRED)
  add_executable(bandwidth_turns bandwidth_turns.cpp)
  target_link_libraries(bandwidth_turns PRIVATE Threads::Threads)
endif()
