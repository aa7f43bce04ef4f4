# In a unity build, a target's sources are merged folder by folder, as most of the time that a small file
# takes goes on its headers. Unlike CMake's batches, these groups do not shift when a file is added.
#
# These targets are merged unless CMAKE_UNITY_BUILD is off.
foreach(target IN ITEMS tilefold tilefold_cold tilefold_operators tilefold_api tilefold_shared_api tilefold_commands
    tilefold_python)
  if(TARGET ${target} AND NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  endif()
endforeach()

# Sets `result` to the name of the group of `source`. The layers that have many folders merge whole, which halves
# their time, as each group instantiates the same templates.
function(tilefold_unity_group result target source)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  if(target MATCHES "^tilefold_(cold|operators)$")
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}/src")
    if(folder MATCHES "^(graph|onnx|passes)")
      set(group graph)
    elseif(folder MATCHES "^(ops|reuse|runtime)")
      set(group ${CMAKE_MATCH_1})
    endif()
  endif()
  set(${result} ${group} PARENT_SCOPE)
endfunction()

function(tilefold_merge_by_folder directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(merged ${target} UNITY_BUILD)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    if(NOT merged OR NOT sources)
      continue()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    # Each of these would only be about the merging.
    tilefold_compile_options(${target} PRIVATE -Wno-shadow)
    target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-Wshadow=local;-Wno-subobject-linkage>")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${directory}")
      tilefold_unity_group(group ${target} "${source}")
      set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()

  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    tilefold_merge_by_folder("${child}")
  endforeach()
endfunction()

tilefold_merge_by_folder("${PROJECT_SOURCE_DIR}")
