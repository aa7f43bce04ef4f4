# A project of its own. It uses an installed Tilefold, or fetches one if TILEFOLD_GIT is a repository's URL.
cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES C CXX)

if(TILEFOLD_GIT)
  set(TILEFOLD_GIT_TAG main CACHE STRING "A branch, tag or commit")
  include(FetchContent)
  FetchContent_Declare(tilefold GIT_REPOSITORY "${TILEFOLD_GIT}" GIT_TAG "${TILEFOLD_GIT_TAG}")
  FetchContent_MakeAvailable(tilefold)
else()
  find_package(tilefold 0.1 REQUIRED)
endif()

add_executable(run_c run.c)
target_link_libraries(run_c PRIVATE tilefold::tilefold)

add_executable(run_cpp run.cpp)
target_link_libraries(run_cpp PRIVATE tilefold::tilefold)
