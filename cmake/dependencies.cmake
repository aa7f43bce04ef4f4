# tilefold_header_library(NAME HEADER path REPOSITORY url TAG tag [SUBDIR dir])
#
# Defines the target tilefold_NAME for a header-only dependency. It is looked for on the system first (on the
# host, even in a cross build), and fetched otherwise.
include(FetchContent)

function(tilefold_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;REPOSITORY;TAG;SUBDIR" "")
  string(TOUPPER "TILEFOLD_${name}_INCLUDE_DIR" found)
  get_filename_component(folder "${arg_HEADER}" DIRECTORY)
  find_path(${found} "${arg_HEADER}" PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH)

  if(${found})
    # Only this library's folder is exposed, so the host's libc headers stay out of a cross build.
    set(headers "${PROJECT_BINARY_DIR}/dependencies/${name}")
    file(MAKE_DIRECTORY "${headers}")
    file(CREATE_LINK "${${found}}/${folder}" "${headers}/${folder}" SYMBOLIC COPY_ON_ERROR)
  else()
    # The missing SOURCE_SUBDIR keeps the dependency's own build out of ours.
    FetchContent_Declare(tilefold_${name}
      GIT_REPOSITORY "${arg_REPOSITORY}" GIT_TAG "${arg_TAG}" SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(tilefold_${name})
    set(headers "${tilefold_${name}_SOURCE_DIR}/${arg_SUBDIR}")
  endif()

  add_library(tilefold_${name} INTERFACE)
  target_include_directories(tilefold_${name} SYSTEM INTERFACE "${headers}")
endfunction()
