set(commit_source "${CMAKE_CURRENT_BINARY_DIR}/commit.cpp")
add_custom_target(survey_find_commit BYPRODUCTS "${commit_source}" VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${commit_source}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/commit.cmake")
add_library(survey_commit STATIC "${commit_source}")
add_dependencies(survey_commit survey_find_commit)
set_target_properties(survey_commit PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Everything except main(), so that the tests can link it too.
tilefold_sources(sources *)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(survey_parts STATIC ${sources})
target_link_libraries(survey_parts PUBLIC bench_workloads tilefold_commands
  PRIVATE survey_commit tilefold_cli11 tilefold_json)
target_compile_definitions(survey_parts PRIVATE
  $<$<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>:TILEFOLD_UNOPTIMISED>)
# To compile quickly, only the timing loops are optimised. The lambdas that they time are not, but each only
# passes its arguments to optimised code.
target_compile_options(survey_parts PRIVATE -O0)
tilefold_sources(timing_loops timing)
set_source_files_properties(${timing_loops} PROPERTIES COMPILE_OPTIONS -O1 SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(survey_parts PROPERTIES UNITY_BUILD ON)
tilefold_sources(with_large_headers blis json settings)
set_source_files_properties(${with_large_headers} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TILEFOLD_BLIS)
  target_include_directories(survey_parts SYSTEM PRIVATE "${BLIS_INCLUDE_DIR}")
  target_compile_definitions(survey_parts PRIVATE TILEFOLD_HAS_BLIS)
endif()

add_executable(survey main.cpp)
set_target_properties(survey PROPERTIES OUTPUT_NAME tilefold-survey RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_include_directories(survey PRIVATE $<TARGET_PROPERTY:survey_parts,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(survey PRIVATE -O0 $<TARGET_PROPERTY:survey_parts,INTERFACE_COMPILE_OPTIONS>)
target_link_options(survey PRIVATE ${drop_unused})

# The library's target names BLIS and OpenMP by their shared files, so a static program names archives itself.
set(static_libraries -static -pthread)
if(TILEFOLD_BLIS)
  string(REGEX REPLACE "\\.so[.0-9]*$" .a blis_archive "${BLIS_LIBRARY}")
  list(APPEND static_libraries "${blis_archive}" -fopenmp)
endif()
if(TILEFOLD_OPENMP)
  list(APPEND static_libraries ${OpenMP_CXX_FLAGS})
endif()
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_QUIET ON)
set(CMAKE_REQUIRED_LIBRARIES ${static_libraries})
check_cxx_source_compiles("int main() {}" TILEFOLD_SURVEY_IS_STATIC)
if(TILEFOLD_SURVEY_IS_STATIC)
  foreach(archive IN ITEMS survey_parts survey_commit bench_workloads tilefold_commands tilefold)
    add_dependencies(survey ${archive})
    target_link_libraries(survey PRIVATE $<TARGET_FILE:${archive}>)
  endforeach()
  target_link_libraries(survey PRIVATE ${static_libraries})
else()
  message(STATUS "Tilefold: a static library is missing, so tilefold-survey will need shared ones")
  target_link_libraries(survey PRIVATE survey_parts)
endif()
