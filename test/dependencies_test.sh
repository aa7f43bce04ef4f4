#!/usr/bin/env bash
# dependencies_test.sh [CMAKE]: shows which copy of a header-only library is taken, and what is said if there is none.
set -euo pipefail

cmake=${1:-cmake}
module=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/cmake/dependencies.cmake
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# copy FOLDER MAJOR MINOR
copy() {
    mkdir -p "$1"
    printf '#define LIB_VERSION_MAJOR %s // a remark\n#define LIB_VERSION_MINOR %s\n' "$2" "$3" >"$1/lib.hpp"
}
copy host/include/lib 8 2
copy sysroot/usr/include/lib 10 0
copy sysroot/opt/include/lib 11 0
copy "a prefix/include/lib" 12 0
copy nested/usr/include/nest/lib 13 0
copy old/usr/include/lib 8 0
copy source/headers 14 0
copy old-source/headers 7 9
git init --quiet source
git -C source add .
git -C source -c user.name=test -c user.email=test@example.org commit --quiet --no-gpg-sign --message=Source
git -C source -c tag.gpgSign=false tag v14

cat >CMakeLists.txt <<'PROJECT'
cmake_minimum_required(VERSION 3.22)
project(dependencies LANGUAGES NONE)
include("${MODULE}")
set(CMAKE_SYSTEM_PREFIX_PATH "${HOST}")
if(MIRROR)
  FetchContent_Declare(tilefold_lib GIT_REPOSITORY "${MIRROR}" GIT_TAG v14)
endif()
tilefold_header_library(lib HEADER lib/lib.hpp ALSO_IN nest/lib PACKAGE liblib-dev
  MINIMUM 8.1 VERSION_LINES "^#define LIB_VERSION_(MAJOR|MINOR)" VERSION_IN absent.hpp lib.hpp
  REPOSITORY "${REPOSITORY}" TAG v14 SUBDIR headers)
get_target_property(folder tilefold_lib INTERFACE_INCLUDE_DIRECTORIES)
file(STRINGS "${folder}/lib/lib.hpp" major REGEX MAJOR)
message(STATUS "The compiler would see ${major}")
PROJECT

cases=0 wrong=0
# expect passes|fails PATTERN CMAKE_OPTION...: configures in $build, or else in a new folder.
expect() {
    local verdict=passes output
    ((++cases))
    output=$("$cmake" -S . -B "${build:-build/$cases}" "-DMODULE=$module" "-DHOST=$PWD/host" \
        "-DREPOSITORY=$PWD/absent" "${@:3}" 2>&1) || verdict=fails
    # CMake wraps its messages.
    if [[ $verdict != "$1" || ! $(tr -s ' \n' ' ' <<<"$output") =~ $2 ]]; then
        echo "Expected that '${*:3}' $1 with '$2', but it $verdict: $output"
        ((++wrong))
    fi
}

expect passes "lib 8.2 from .*MAJOR 8"
expect passes "MAJOR 10" "-DCMAKE_SYSROOT=$PWD/sysroot"
expect passes "MAJOR 10" "-DCMAKE_FIND_ROOT_PATH=$PWD/sysroot"
expect passes "MAJOR 10" "-DCMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES=$PWD/sysroot/usr/include"
expect passes "MAJOR 11" "-DCMAKE_SYSROOT=$PWD/sysroot" -DCMAKE_PREFIX_PATH=/opt
expect passes "MAJOR 12" "-DCMAKE_PREFIX_PATH=$PWD/a prefix"
expect passes "MAJOR 13" "-DCMAKE_SYSROOT=$PWD/nested"
expect passes "lib 8.2 from" "-DCMAKE_SYSROOT=$PWD/absent" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY
expect passes "passes over: .*/old/usr/include/lib has version '8.0'.*lib 8.2 from" "-DCMAKE_SYSROOT=$PWD/old"

expect passes "MAJOR 12" "-DCMAKE_SYSROOT=$PWD/sysroot" "-DTILEFOLD_LIB_INCLUDE_DIR=$PWD/a prefix/include"
expect fails "needs lib 8.1 or later.*has version '8.0'" "-DTILEFOLD_LIB_INCLUDE_DIR=$PWD/old/usr/include"
expect passes "MAJOR 14" "-DFETCHCONTENT_SOURCE_DIR_TILEFOLD_LIB=$PWD/source" -DFETCHCONTENT_FULLY_DISCONNECTED=ON
expect fails "needs lib 8.1 or later.*has version '7.9'" "-DFETCHCONTENT_SOURCE_DIR_TILEFOLD_LIB=$PWD/old-source"
expect fails "lacks headers/lib.hpp" "-DFETCHCONTENT_SOURCE_DIR_TILEFOLD_LIB=$PWD/host"

no_host=-DCMAKE_IGNORE_PATH=$PWD/host/include
advice="liblib-dev.*TILEFOLD_LIB_INCLUDE_DIR.*FETCHCONTENT_SOURCE_DIR_TILEFOLD_LIB"
expect fails "cannot be reached.*$advice" "$no_host"
expect fails "no git.*$advice" "$no_host" -DCMAKE_DISABLE_FIND_PACKAGE_Git=ON
expect fails "DISCONNECTED forbids.*$advice" "$no_host" "-DREPOSITORY=$PWD/source" -DFETCHCONTENT_FULLY_DISCONNECTED=ON
expect passes "MAJOR 14" "$no_host" "-DMIRROR=$PWD/source"
build=fetched expect passes "MAJOR 14" "$no_host" "-DREPOSITORY=$PWD/source"
build=fetched expect passes "MAJOR 14" "$no_host" -DFETCHCONTENT_FULLY_DISCONNECTED=ON

echo "$((cases - wrong)) passed, $wrong failed"
((wrong == 0))
