# How each ISA's kernels are compiled: in objects of their own, with flags that nothing else sees.
include(CheckCXXSourceCompiles)

# Asks the compiler, as toolchain files spell CMAKE_SYSTEM_PROCESSOR in many ways.
function(tilefold_architecture result)
  set(names x86 aarch64 arm riscv64 ppc64 wasm)
  set(conditions "__x86_64__ || __i386__" __aarch64__ __arm__ "__riscv_xlen == 64" __powerpc64__ __wasm__)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  set(${result} other PARENT_SCOPE)
  foreach(name condition IN ZIP_LISTS names conditions)
    check_cxx_source_compiles("#if !(${condition})\n#error\n#endif\nint found;" TILEFOLD_IS_${name})
    if(TILEFOLD_IS_${name})
      set(${result} ${name} PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Sets `result` to a Clang command that compiles `probe` for the target, or to nothing.
function(tilefold_borrow_clang result target probe)
  set(${result} "" PARENT_SCOPE)
  find_program(TILEFOLD_CLANG NAMES clang++-19 clang++-20 clang++-21 clang++-18 clang++-17 clang++
    NO_CMAKE_FIND_ROOT_PATH DOC "Compiles the kernels whose intrinsics the main compiler lacks")
  if(NOT TILEFOLD_CLANG)
    return()
  endif()
  # Clang uses the main compiler's C and C++ headers, wherever that toolchain keeps them, but its own intrinsics.
  set(command "${TILEFOLD_CLANG}" --target=${target} -std=c++20 -nostdlibinc)
  foreach(folder IN LISTS CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    list(APPEND command -idirafter${folder})
  endforeach()
  set(file "${CMAKE_CURRENT_BINARY_DIR}/probe.cpp")
  file(WRITE "${file}" "${probe}")
  execute_process(COMMAND ${command} ${ARGN} -fsyntax-only "${file}" RESULT_VARIABLE failed ERROR_QUIET)
  if(NOT failed)
    set(${result} "${command}" PARENT_SCOPE)
  endif()
endfunction()

# tilefold_isa(NAME SOURCE [BASE] [FLOAT16] [FLAGS flags... HEADER header PROBE expression [CLANG_FLAGS flags...] [CLANG_TARGET triple]])
#
# If the compiler cannot build the expression, Clang is tried where there is a CLANG_TARGET. Failing that, the
# ISA is left out. The global property TILEFOLD_ISAS lists those built, and TILEFOLD_OBJECT_NAME has each object.
#
# BASE marks an ISA that has every kernel, and not only a patch for another's table. Beside its source X.cpp lies
# X_resident.cpp, the micro-kernel of the loop orders, whose object is TILEFOLD_RESIDENT_OBJECT_NAME.
function(tilefold_isa name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "BASE;FLOAT16" "HEADER;PROBE;CLANG_TARGET" "FLAGS;CLANG_FLAGS")
  set_property(GLOBAL APPEND PROPERTY TILEFOLD_KNOWN_ISAS ${name})
  if(arg_FLOAT16 AND NOT TILEFOLD_FLOAT16)
    return()
  endif()
  # Asking for an extension, such as avx2_vnni, also keeps its base: the ISA that its name begins with.
  if(TILEFOLD_ISAS AND NOT "scalar,${TILEFOLD_ISAS}," MATCHES "(^|[,; ])${name}[,; _]")
    return()
  endif()
  # Optimised in every build type. Without inlining, sums would leave their registers, and the linker could share
  # xsimd's functions between ISAs.
  set(flags -O2 -ffp-contract=off -fno-math-errno -fno-exceptions ${arg_FLAGS})
  # The linker cannot drop a kernel, as its table refers to it.
  if(TILEFOLD_OPERATORS AND NOT TILEFOLD_COMPRESSION AND NOT TILEFOLD_OPERATORS MATCHES "MatMulBnb4|MatMulNBits|DequantizeLinear")
    list(APPEND flags -DTILEFOLD_WITHOUT_LOW_BIT)
  endif()
  foreach(feature IN ITEMS STATE COMPRESSION REUSE FAST_PATHS FLOAT16)
    if(NOT TILEFOLD_${feature})
      list(APPEND flags -DTILEFOLD_WITHOUT_${feature})
    endif()
  endforeach()
  string(REGEX MATCHALL "[^,; \t\r\n]+" chosen "${TILEFOLD_OPERATORS}")
  if(chosen)
    list(JOIN chosen "," chosen)
    list(APPEND flags "-DTILEFOLD_OPERATORS=\"${chosen},\"")
  endif()
  # Windows requires unwind tables of every function that uses the stack.
  if(CMAKE_BUILD_TYPE MATCHES "^(MinSizeRel|Release)$" AND NOT TILEFOLD_SANITIZER AND NOT WIN32)
    list(APPEND flags -fno-asynchronous-unwind-tables) # nothing throws through a kernel
  endif()
  set(includes "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  set(sources ${source})
  if(arg_BASE AND TILEFOLD_LOOP_ORDERS)
    string(REPLACE .cpp _resident.cpp resident_source ${source})
    list(APPEND sources ${resident_source})
  endif()

  set(probe "#include <cstdint>\n#include <${arg_HEADER}>\nauto probe() { return ${arg_PROBE}; }")
  if(DEFINED arg_PROBE)
    set(CMAKE_REQUIRED_QUIET ON)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    tilefold_flags(probe_flags ${arg_FLAGS})
    list(JOIN probe_flags " " CMAKE_REQUIRED_FLAGS)
    check_cxx_source_compiles("${probe}" TILEFOLD_COMPILES_${name})
  endif()

  if(NOT DEFINED arg_PROBE OR TILEFOLD_COMPILES_${name})
    add_library(tilefold_${name} OBJECT ${sources})
    target_include_directories(tilefold_${name} PRIVATE ${includes})
    target_link_libraries(tilefold_${name} PRIVATE tilefold_xsimd)
    tilefold_compile_options(tilefold_${name} PRIVATE ${flags})
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      # GCC would otherwise reorder unrolled loops, which spills registers or moves loads too close to their use.
      target_compile_options(tilefold_${name} PRIVATE -fno-tree-ter -fno-schedule-insns -fno-schedule-fusion)
      # Kernels spend their time in loops, which stay aligned.
      target_compile_options(tilefold_${name} PRIVATE -fno-align-functions -fno-align-jumps)
    elseif(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
      target_compile_options(tilefold_${name} PRIVATE ${arg_CLANG_FLAGS})
    endif()
    # Link-time optimisation would mix this ISA's code with the rest.
    set_target_properties(tilefold_${name} PROPERTIES UNITY_BUILD OFF
      POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF)
    set(objects $<TARGET_OBJECTS:tilefold_${name}>)
  else()
    set(clang "")
    if(arg_CLANG_TARGET)
      tilefold_borrow_clang(clang ${arg_CLANG_TARGET} "${probe}" ${flags})
      set(advice "; Clang 17 or later would add them (see TILEFOLD_CLANG)")
    endif()
    if(NOT clang)
      message(NOTICE "Tilefold: this compiler lacks ${name}, so those kernels are left out${advice}")
      return()
    endif()
    get_directory_property(warnings COMPILE_OPTIONS)
    list(FILTER warnings INCLUDE REGEX "^-W(all|extra|pedantic|shadow)$")
    list(TRANSFORM includes PREPEND -I)
    set(objects "")
    foreach(file IN LISTS sources)
      cmake_path(GET file FILENAME object)
      set(object "${CMAKE_CURRENT_BINARY_DIR}/${object}.o")
      add_custom_command(OUTPUT "${object}" DEPENDS ${file} DEPFILE "${object}.d" VERBATIM COMMAND_EXPAND_LISTS
        COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${clang} ${flags} ${includes} ${warnings}
          $<$<BOOL:${TILEFOLD_WERROR}>:-Werror> -fPIC -fvisibility=hidden -MD -MF "${object}.d"
          -c "${CMAKE_CURRENT_SOURCE_DIR}/${file}" -o "${object}"
        COMMENT "Building ${file} with Clang")
      list(APPEND objects "${object}")
    endforeach()
    add_custom_target(tilefold_${name} DEPENDS ${objects})
    add_dependencies(tilefold tilefold_${name})
    set_source_files_properties(${objects} TARGET_DIRECTORY tilefold PROPERTIES GENERATED ON)
  endif()

  target_sources(tilefold PRIVATE ${objects})
  set_property(GLOBAL APPEND PROPERTY TILEFOLD_ISAS ${name})
  set(is_resident "_resident[.]cpp[.]o(bj)?$")
  # The list must stay one argument of each expression below.
  list(JOIN objects $<SEMICOLON> objects)
  string(REPLACE "," $<COMMA> objects "${objects}")
  set_property(GLOBAL PROPERTY TILEFOLD_OBJECT_${name} "$<FILTER:${objects},EXCLUDE,${is_resident}>")
  if(resident_source)
    set_property(GLOBAL PROPERTY TILEFOLD_RESIDENT_OBJECT_${name} "$<FILTER:${objects},INCLUDE,${is_resident}>")
  endif()

  # A comma on each side of every name lets dispatch.cpp tell avx2 from avx2_vnni.
  get_property(built GLOBAL PROPERTY TILEFOLD_ISAS)
  list(JOIN built "," built)
  set_property(SOURCE dispatch.cpp resident.cpp TARGET_DIRECTORY tilefold
    PROPERTY COMPILE_DEFINITIONS "TILEFOLD_BUILT_ISAS=\",${built},\"")
endfunction()
