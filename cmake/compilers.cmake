# Refuses a compiler that is known not to work, whose own errors would not say why.
include(CheckCXXSymbolExists)

set(wanted "Tilefold needs GCC 11 or Clang 16, or later")
set(advice "Name another compiler in CMAKE_CXX_COMPILER or the toolchain file, and use a new build folder.")
if(MSVC
    OR (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
    OR (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16))
  message(FATAL_ERROR "${wanted}.\n"
    "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. ${advice}")
endif()

# Other compilers borrow a standard library, which may be older than they are.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  function(tilefold_check_standard_library)
    set(CMAKE_REQUIRED_QUIET ON)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    check_cxx_symbol_exists(__cpp_lib_bit_cast version TILEFOLD_HAS_BIT_CAST)
    if(NOT TILEFOLD_HAS_BIT_CAST)
      message(FATAL_ERROR "Tilefold needs a standard library with std::bit_cast, such as that of GCC 11 or later.\n"
        "${CMAKE_CXX_COMPILER} finds none. ${advice}")
    endif()
  endfunction()
  tilefold_check_standard_library()
endif()
