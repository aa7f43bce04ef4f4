# tilefold_isa(NAME SOURCE [FLAGS...]) compiles one ISA's kernels, with flags that nothing else sees.
function(tilefold_isa name source)
  add_library(tilefold_${name} OBJECT ${source})
  target_include_directories(tilefold_${name} PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(tilefold_${name} PRIVATE tilefold_xsimd)
  # Optimised in every build type: only inlining keeps sums in registers, and xsimd's functions out of the linker's reach.
  target_compile_options(tilefold_${name} PRIVATE -O2 -ffp-contract=off -fno-math-errno ${ARGN})
  # GCC would otherwise reorder the multiply-adds of an unrolled loop, and run out of registers.
  target_compile_options(tilefold_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
  set_target_properties(tilefold_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  string(TOUPPER ${name} upper)
  target_compile_definitions(tilefold PRIVATE TILEFOLD_HAS_${upper})
  target_sources(tilefold PRIVATE $<TARGET_OBJECTS:tilefold_${name}>)
endfunction()

target_sources(tilefold PRIVATE dispatch.cpp)
tilefold_isa(scalar scalar.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64|i.86)$")
  tilefold_isa(sse2 x86/sse2.cpp -msse2)
  tilefold_isa(avx2 x86/avx2.cpp -mavx2 -mfma)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  tilefold_isa(neon arm/neon.cpp)
endif()
