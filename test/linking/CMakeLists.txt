# A program links the loop orders only if it names one, even where the linker keeps every section of an object.
foreach(program IN ITEMS without_order with_order)
  add_executable(${program} program.cpp)
  target_link_libraries(${program} PRIVATE tilefold::static)
  target_link_options(${program} PRIVATE LINKER:--no-gc-sections)
  tilefold_compile_options(${program} PRIVATE -O0)
endforeach()
target_compile_definitions(with_order PRIVATE TILEFOLD_NAMES_AN_ORDER)
add_test(NAME Linking.LoopOrdersOnlyOnRequest COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-loop-orders" "${CMAKE_NM}"
  $<TARGET_FILE:without_order> $<TARGET_FILE:with_order>)
