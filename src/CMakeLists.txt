tilefold_header_library(xsimd HEADER xsimd/xsimd.hpp
  REPOSITORY https://github.com/xtensor-stack/xsimd.git TAG 8.1.0 SUBDIR include)
tilefold_header_library(protozero HEADER protozero/pbf_reader.hpp
  REPOSITORY https://github.com/mapbox/protozero.git TAG v1.7.1 SUBDIR include)

add_library(tilefold)
add_library(tilefold::tilefold ALIAS tilefold)
target_compile_features(tilefold PUBLIC cxx_std_20)
target_include_directories(tilefold
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(tilefold PRIVATE $<BUILD_INTERFACE:tilefold_protozero>)
# Only explicit multiply-adds fuse, so that a result never depends on how a loop was compiled.
target_compile_options(tilefold PRIVATE -ffp-contract=off)

foreach(layer IN ITEMS core gemm conv reuse graph onnx ops passes runtime api)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  target_sources(tilefold PRIVATE ${sources})
endforeach()
add_subdirectory(microkernels)

if(TILEFOLD_BLIS)
  # Debian keeps each threading model's build in a folder of its own.
  find_path(BLIS_INCLUDE_DIR blis.h PATH_SUFFIXES blis-openmp blis REQUIRED)
  find_library(BLIS_LIBRARY blis PATH_SUFFIXES blis-openmp REQUIRED)
  target_include_directories(tilefold SYSTEM PRIVATE "${BLIS_INCLUDE_DIR}")
  target_link_libraries(tilefold PRIVATE "${BLIS_LIBRARY}")
  target_compile_definitions(tilefold PRIVATE TILEFOLD_HAS_BLIS)
endif()

find_package(Threads REQUIRED)
target_link_libraries(tilefold PRIVATE Threads::Threads)
if(TILEFOLD_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(tilefold PRIVATE OpenMP::OpenMP_CXX)
  else()
    message(NOTICE "Tilefold: this compiler lacks OpenMP, so the library will use its own thread pool")
  endif()
endif()

# For unit tests and kernel benchmarks, which reach inside.
add_library(tilefold_internals INTERFACE)
target_link_libraries(tilefold_internals INTERFACE tilefold)
target_include_directories(tilefold_internals INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
