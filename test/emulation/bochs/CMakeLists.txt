# QEMU lacks AVX-512, so a static copy of the kernel tests runs under Bochs.
find_program(TILEFOLD_BOCHS bochs)
if(NOT TILEFOLD_BOCHS)
  message(NOTICE "Tilefold: there is no Bochs, so AVX-512 will be tested only if this CPU has it")
  return()
endif()

add_executable(kernels_test_static $<TARGET_OBJECTS:kernels_test>)
add_dependencies(kernels_test_static kernels_test)
# Archives are named one by one, as the library's target would bring in shared ones.
target_link_libraries(kernels_test_static PRIVATE -static $<TARGET_FILE:tilefold> GTest::gtest_main
  $<$<BOOL:${TILEFOLD_BLIS}>:blis> $<$<BOOL:${TILEFOLD_OPENMP}>:gomp>)
set_target_properties(kernels_test_static PROPERTIES LINKER_LANGUAGE CXX)

set(guest "${CMAKE_CURRENT_BINARY_DIR}/guest.img")
add_custom_command(OUTPUT "${guest}" DEPENDS boot.S guest.cpp guest.ld VERBATIM
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -O1 -Wall -Wextra -ffreestanding -fno-exceptions -fno-pie
    -fno-stack-protector -fcf-protection=none -mgeneral-regs-only -nostdlib -static -no-pie -Wl,--build-id=none
    -T guest.ld boot.S guest.cpp -o "${guest}")
add_custom_target(bochs_guest ALL DEPENDS "${guest}")

foreach(suite IN ITEMS GemmKernels DepthwiseKernel WinogradTransforms VectorKernels Activations)
  add_test(NAME Emulated.Avx512.${suite} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "${guest}"
    $<TARGET_FILE:kernels_test_static> --gtest_filter=Dispatch.*:${suite}.*/avx512)
  set_tests_properties(Emulated.Avx512.${suite} PROPERTIES LABELS emulation TIMEOUT 900
    ENVIRONMENT "TILEFOLD_EXPECT_ISA=avx512;TILEFOLD_EXPECT_LANES=16")
endforeach()

add_test(NAME Emulated.Avx512.ResidentKernel COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "${guest}"
  $<TARGET_FILE:kernels_test_static> --gtest_filter=Dispatch.*:LoopOrders.TheMicroKernel*/avx512)
set_tests_properties(Emulated.Avx512.ResidentKernel PROPERTIES LABELS emulation TIMEOUT 900
  ENVIRONMENT TILEFOLD_EXPECT_ISA=avx512)

add_test(NAME Emulated.Avx512Vnni COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "${guest}"
  $<TARGET_FILE:kernels_test_static> --gtest_filter=Dispatch.*:Integers.*/avx512_vnni-*Convolve*:*Bands*)
set_tests_properties(Emulated.Avx512Vnni PROPERTIES LABELS emulation TIMEOUT 900
  ENVIRONMENT "BOCHS_CPU=corei7_icelake_u;TILEFOLD_EXPECT_ISA=avx512_vnni")
