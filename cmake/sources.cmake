# tilefold_sources(RESULT PATTERN...): the .cpp files that the patterns name, from the current folder down.
#
# A pattern that matches nothing is an error. CMake itself would pass over it, and a file that had moved would
# silently lose its compiler options.
function(tilefold_sources result)
  set(all)
  foreach(pattern IN LISTS ARGN)
    if(pattern MATCHES "\\*$")
      file(GLOB_RECURSE found CONFIGURE_DEPENDS ${pattern}.cpp)
    else()
      file(GLOB found CONFIGURE_DEPENDS ${pattern}.cpp)
    endif()
    if(NOT found)
      message(FATAL_ERROR "No source file matches ${pattern}.cpp")
    endif()
    list(APPEND all ${found})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()
