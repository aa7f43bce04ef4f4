# How third-party code is found, and fetched where it is not.
include(FetchContent)

# tilefold_fetch(NAME REPOSITORY url TAG tag HAS file PROBLEM text ADVICE text [HEADERS_ONLY])
#
# Sets NAME_SOURCE_DIR to a source tree that has the file. Where there can be none, it says what to do: FetchContent
# would give only git's errors or, if disconnected, go on until the compiler misses a header.
function(tilefold_fetch name)
  cmake_parse_arguments(PARSE_ARGV 1 arg HEADERS_ONLY "REPOSITORY;TAG;HAS;PROBLEM;ADVICE" "")
  string(TOUPPER "FETCHCONTENT_SOURCE_DIR_${name}" given)
  # A parent project may have declared a source of its own, such as a mirror.
  get_property(declared GLOBAL PROPERTY _FetchContent_${name}_savedDetails DEFINED)

  set(obstacle "")
  if(${given})
    if(NOT EXISTS "${${given}}/${arg_HAS}")
      set(obstacle "${given} is ${${given}}, which lacks ${arg_HAS}")
    endif()
  elseif(declared OR EXISTS "${FETCHCONTENT_BASE_DIR}/${name}-src/${arg_HAS}")
    # Nothing has to be asked of the repository.
  elseif(FETCHCONTENT_FULLY_DISCONNECTED)
    set(obstacle "FETCHCONTENT_FULLY_DISCONNECTED forbids fetching it")
  else()
    find_package(Git QUIET)
    if(Git_FOUND)
      message(STATUS "Tilefold: fetching ${arg_REPOSITORY}")
      execute_process(COMMAND "${GIT_EXECUTABLE}" ls-remote "${arg_REPOSITORY}" HEAD
        TIMEOUT 30 RESULT_VARIABLE failed OUTPUT_QUIET)
      if(failed)
        set(obstacle "Its repository cannot be reached")
      endif()
    else()
      set(obstacle "There is no git to fetch it with")
    endif()
  endif()
  if(obstacle)
    message(FATAL_ERROR "${arg_PROBLEM}\n${obstacle}. Do one of these:\n${arg_ADVICE}\n"
      "  - Copy ${arg_REPOSITORY} at ${arg_TAG} to this machine, and set ${given} to that folder.\n"
      "See \"Building offline\" in docs/packaging.md.")
  endif()

  # A SOURCE_SUBDIR that does not exist keeps the dependency's own build out of ours.
  set(subdir "")
  if(arg_HEADERS_ONLY)
    set(subdir SOURCE_SUBDIR headers-only)
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY "${arg_REPOSITORY}" GIT_TAG "${arg_TAG}" ${subdir})
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR source)
  set(${name}_SOURCE_DIR "${source}" PARENT_SCOPE)
endfunction()

# The folders that may hold headers, the target's before the host's. find_path cannot go on past an old version
# before CMake 3.25, and a toolchain file may keep it from the host, whose header-only libraries suit any target.
function(tilefold_include_folders result)
  cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST environment_prefixes)
  cmake_path(CONVERT "$ENV{CMAKE_INCLUDE_PATH}" TO_CMAKE_PATH_LIST environment_folders)
  set(named ${CMAKE_PREFIX_PATH} ${environment_prefixes})
  set(usual ${CMAKE_SYSTEM_PREFIX_PATH} /usr/local /usr)
  list(TRANSFORM named APPEND /include)
  list(TRANSFORM usual APPEND /include)
  list(APPEND named ${CMAKE_INCLUDE_PATH} ${environment_folders})

  set(folders "")
  foreach(root IN LISTS CMAKE_FIND_ROOT_PATH CMAKE_SYSROOT_COMPILE CMAKE_SYSROOT)
    foreach(folder IN LISTS named usual ITEMS /include)
      list(APPEND folders "${root}/${folder}")
    endforeach()
  endforeach()
  # The compiler's own folders reveal a sysroot that CMake was not told of.
  list(APPEND folders ${named} ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} ${usual})
  list(TRANSFORM folders REPLACE "/+" "/")
  list(REMOVE_DUPLICATES folders)

  set(ignored ${CMAKE_IGNORE_PREFIX_PATH} ${CMAKE_SYSTEM_IGNORE_PREFIX_PATH})
  list(TRANSFORM ignored APPEND /include)
  list(REMOVE_ITEM folders ${ignored} ${CMAKE_IGNORE_PATH} ${CMAKE_SYSTEM_IGNORE_PATH})
  set(${result} ${folders} PARENT_SCOPE)
endfunction()

# The numbers on the lines that match the pattern, with dots between, from the first of the files that has any.
function(tilefold_header_version result folder pattern)
  set(numbers "")
  foreach(file IN LISTS ARGN)
    if(numbers STREQUAL "" AND EXISTS "${folder}/${file}")
      file(STRINGS "${folder}/${file}" lines REGEX "${pattern}")
      string(REGEX MATCHALL "[ \t]v?[0-9][0-9.]*" numbers "${lines}")
    endif()
  endforeach()
  list(TRANSFORM numbers REPLACE "[ \tv]" "")
  list(JOIN numbers . version)
  set(${result} "${version}" PARENT_SCOPE)
endfunction()

# tilefold_header_library(NAME HEADER folder/file [ALSO_IN folder] PACKAGE debian-package
#                         [MINIMUM version VERSION_LINES pattern VERSION_IN files...]
#                         REPOSITORY url TAG tag SUBDIR folder)
#
# Defines the target tilefold_NAME for a header-only dependency, from the first copy that is new enough. ALSO_IN is
# where some systems install the header's folder, and SUBDIR is that folder in the repository.
function(tilefold_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg ""
    "HEADER;ALSO_IN;PACKAGE;MINIMUM;VERSION_LINES;REPOSITORY;TAG;SUBDIR" VERSION_IN)
  cmake_path(GET arg_HEADER PARENT_PATH folder)
  cmake_path(GET arg_HEADER FILENAME file)
  string(TOUPPER "TILEFOLD_${name}_INCLUDE_DIR" chosen)
  string(TOUPPER "FETCHCONTENT_SOURCE_DIR_TILEFOLD_${name}" chosen_source)
  set(${chosen} "" CACHE PATH "The folder that holds ${arg_HEADER}; if empty, it is looked for")

  set(needs "Tilefold needs ${name}")
  if(arg_MINIMUM)
    string(APPEND needs " ${arg_MINIMUM} or later")
  endif()
  set(includes "")
  if(${chosen})
    set(includes "${${chosen}}")
  elseif(NOT ${chosen_source})
    tilefold_include_folders(includes)
  endif()

  set(found "")
  set(too_old "")
  foreach(include IN LISTS includes)
    foreach(place IN LISTS folder arg_ALSO_IN)
      if(found OR NOT EXISTS "${include}/${place}/${file}")
        continue()
      endif()
      tilefold_header_version(version "${include}/${place}" "${arg_VERSION_LINES}" ${arg_VERSION_IN})
      if(NOT arg_MINIMUM OR version VERSION_GREATER_EQUAL arg_MINIMUM)
        set(found "${include}/${place}")
      else()
        string(APPEND too_old "\n  ${include}/${place} has version '${version}'")
      endif()
    endforeach()
  endforeach()

  if(${chosen} AND NOT found)
    message(FATAL_ERROR "${needs}, but ${chosen} names a folder with no such ${arg_HEADER}: ${${chosen}}${too_old}\n"
      "Name another, or set it to nothing to have one looked for.")
  elseif(too_old)
    message(NOTICE "${needs}, and passes over:${too_old}")
  endif()
  if(NOT found)
    tilefold_fetch(tilefold_${name} REPOSITORY "${arg_REPOSITORY}" TAG "${arg_TAG}" HAS "${arg_SUBDIR}/${file}"
      HEADERS_ONLY PROBLEM "${needs}, and found no such ${arg_HEADER}." ADVICE
"  - Install it on the host or in the sysroot (Debian's package is ${arg_PACKAGE}).
  - Set ${chosen} to the folder that holds ${arg_HEADER}.")
    set(found "${tilefold_${name}_SOURCE_DIR}/${arg_SUBDIR}")
    tilefold_header_version(version "${found}" "${arg_VERSION_LINES}" ${arg_VERSION_IN})
    if(arg_MINIMUM AND NOT version VERSION_GREATER_EQUAL arg_MINIMUM)
      message(FATAL_ERROR "${needs}, but ${found} has version '${version}'. Set ${chosen_source} to a newer copy.")
    endif()
  endif()
  string(STRIP "${name} ${version}" title)
  message(STATUS "Tilefold: ${title} from ${found}")

  # Only this library's folder is exposed, so the host's libc headers stay out of a cross build. Each copy has a
  # link of its own, so that a change of copy changes the flags, and what includes it is compiled again.
  string(MD5 copy "${found}")
  string(SUBSTRING ${copy} 0 8 copy)
  set(headers "${PROJECT_BINARY_DIR}/dependencies/${name}-${copy}")
  file(MAKE_DIRECTORY "${headers}")
  file(CREATE_LINK "${found}" "${headers}/${folder}" SYMBOLIC COPY_ON_ERROR)
  add_library(tilefold_${name} INTERFACE)
  target_include_directories(tilefold_${name} SYSTEM INTERFACE "${headers}")
endfunction()
