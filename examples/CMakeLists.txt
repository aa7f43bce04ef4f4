foreach(example IN ITEMS classify convolution custom_operator video detect generate)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tilefold::tilefold)
endforeach()
target_link_libraries(classify PRIVATE tilefold_stb)
target_compile_options(classify PRIVATE $<$<CONFIG:Release>:-O1>)
target_sources(generate PRIVATE bpe.cpp)
target_link_libraries(generate PRIVATE tilefold_json)
tilefold_sources(bpe bpe)
set_source_files_properties(${bpe} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

if(TILEFOLD_TESTS)
  add_test(NAME Examples.Classify WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/fashion"
    COMMAND classify model.onnx labels.txt sample.png)
  set_tests_properties(Examples.Classify PROPERTIES PASS_REGULAR_EXPRESSION "^Ankle boot \\([0-9.]+%\\)\n$")
  add_test(NAME Examples.Convolution COMMAND convolution)
  set_tests_properties(Examples.Convolution PROPERTIES PASS_REGULAR_EXPRESSION
    "^ 0  3  3  0  0  0\n 0  4  4  0  0  0\n 0  4  4  0  0  0\n 0  3  3  0  0  0\nalgorithm: ")
  add_test(NAME Examples.CustomOperator COMMAND custom_operator "${CMAKE_CURRENT_SOURCE_DIR}/custom_operator.onnx")
  set_tests_properties(Examples.CustomOperator PROPERTIES PASS_REGULAR_EXPRESSION "^0 0 2 2 3 3\n$")
  # Four equal frames, of which only the first is computed, give four times ten scores.
  add_test(NAME Examples.Video WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/fashion"
    COMMAND sh -c "head -c 3136 /dev/zero | \"$@\" model.onnx | wc -c" sh
      ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:video>)
  set_tests_properties(Examples.Video PROPERTIES PASS_REGULAR_EXPRESSION ": 25% computed\n *160\n$")
endif()
