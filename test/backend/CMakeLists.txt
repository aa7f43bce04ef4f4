add_executable(backend_test main.cpp excuses.cpp verdict.cpp)
target_include_directories(backend_test PRIVATE ..)
target_link_libraries(backend_test PRIVATE tilefold_internals)
target_compile_options(backend_test PRIVATE -O1)

function(backend_suite name folder)
  list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE groups)
  add_test(NAME Backend.${name} COMMAND backend_test "${CMAKE_CURRENT_SOURCE_DIR}/excuses/${name}.txt" ${groups})
  set_tests_properties(Backend.${name} PROPERTIES LABELS backend)
endfunction()

# A suite that is missing fails its test, so that a broken installation cannot pass for success.
set(TILEFOLD_DEBIAN_TESTS /usr/share/libonnx-testdata/data CACHE PATH "The data folder of libonnx-testdata")
backend_suite(debian "${TILEFOLD_DEBIAN_TESTS}" node pytorch-converted pytorch-operator simple)

if(TILEFOLD_SANITIZER OR CMAKE_CROSSCOMPILING)
  return()
endif()

set(python "${CMAKE_CURRENT_BINARY_DIR}/python")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_test(NAME Backend.InstallOnnx
  COMMAND "${PROJECT_SOURCE_DIR}/scripts/python-env" "${python}" "${CMAKE_CURRENT_SOURCE_DIR}/requirements.txt")
add_test(NAME Backend.Generate
  COMMAND "${python}/bin/python" "${PROJECT_SOURCE_DIR}/scripts/backend_tests.py" "${generated}")
backend_suite(generated "${generated}" node simple)
add_test(NAME Backend.TheChecksCanFail
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/runner_test.sh" $<TARGET_FILE:backend_test> "${generated}/node")

set_tests_properties(Backend.InstallOnnx PROPERTIES LABELS backend FIXTURES_SETUP onnx)
set_tests_properties(Backend.Generate PROPERTIES LABELS backend FIXTURES_REQUIRED onnx FIXTURES_SETUP generated)
set_tests_properties(Backend.generated Backend.TheChecksCanFail PROPERTIES
  LABELS backend FIXTURES_REQUIRED generated)
