# Stands apart from the library: a firmware project can add this folder alone.
add_library(tilefold_mcu STATIC EXCLUDE_FROM_ALL gemm.cpp)
target_include_directories(tilefold_mcu PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(tilefold_mcu PRIVATE -ffreestanding -fno-exceptions -fno-rtti)
