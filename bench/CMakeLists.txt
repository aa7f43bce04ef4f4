find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS micro/*.cpp)
add_executable(microbench ${sources})
# The measure of error shares the tests' reference convolution.
target_include_directories(microbench PRIVATE "${PROJECT_SOURCE_DIR}/test")
target_link_libraries(microbench PRIVATE tilefold_internals benchmark::benchmark)
# What is timed lies in the library.
target_compile_options(microbench PRIVATE -O1)

add_executable(reuse_turns reuse_turns.cpp)
target_link_libraries(reuse_turns PRIVATE tilefold::tilefold)
target_compile_options(reuse_turns PRIVATE -O1)
