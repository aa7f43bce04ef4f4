# On this CPU. run-rv32 runs the same checks on bare metal.
add_executable(mcu_test host.cpp checks.cpp)
target_link_libraries(mcu_test PRIVATE tilefold_mcu)
add_test(NAME Microcontroller.Gemm COMMAND mcu_test)
set_tests_properties(Microcontroller.Gemm PROPERTIES LABELS mcu)
