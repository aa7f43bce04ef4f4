# A custom target, as the survey is otherwise left out of the default build.
add_custom_target(survey_for_tests ALL)
add_dependencies(survey_for_tests survey)

# QEMU's default RISC-V CPU has no vectors.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64")
  set(environment QEMU_CPU=rv64,v=true,vlen=128,vext_spec=v1.0)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(environment QEMU_CPU=neoverse-n1)
endif()
add_test(NAME Survey.ShortMode WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMAND "${CMAKE_COMMAND}" "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}" -DPROGRAM=$<TARGET_FILE:survey>
    "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/short.json" -P "${CMAKE_CURRENT_SOURCE_DIR}/short_mode.cmake")
set_tests_properties(Survey.ShortMode PROPERTIES LABELS survey ENVIRONMENT "${environment}" TIMEOUT 300)
