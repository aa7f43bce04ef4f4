add_executable(backend_test main.cpp)
target_link_libraries(backend_test PRIVATE tilefold_internals)
target_compile_options(backend_test PRIVATE -O1)

find_path(ONNX_TEST_DATA node/test_abs/model.onnx PATHS /usr/share/libonnx-testdata/data
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "The data folder of ONNX's backend tests")
if(NOT ONNX_TEST_DATA)
  message(NOTICE "Tilefold: libonnx-testdata is not installed, so ONNX's backend tests are left out")
  return()
endif()
foreach(group IN ITEMS node pytorch-converted pytorch-operator simple)
  add_test(NAME Backend.${group} COMMAND backend_test
    "${CMAKE_CURRENT_SOURCE_DIR}/expected.txt" "${ONNX_TEST_DATA}/${group}")
  set_tests_properties(Backend.${group} PROPERTIES LABELS backend)
endforeach()
