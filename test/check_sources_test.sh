#!/usr/bin/env bash
# check_sources_test.sh [CMAKE]: shows that tilefold_sources finds files in subfolders, and refuses a stale name.
set -euo pipefail

cmake=${1:-cmake}
module=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/cmake/sources.cmake
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir -p ops/vision core
touch ops/context.cpp ops/vision/resize.cpp ops/vision/resize.hpp core/cpu.cpp core/error.cpp
cat >CMakeLists.txt <<'PROJECT'
cmake_minimum_required(VERSION 3.22)
project(sources LANGUAGES NONE)
include("${MODULE}")
tilefold_sources(found ${PATTERNS})
string(REPLACE "${CMAKE_CURRENT_SOURCE_DIR}/" "" found "${found}")
message(STATUS "Found [${found}]")
PROJECT

cases=0 wrong=0
while read -r expected patterns text; do
    build=build/$((++cases))
    verdict=passes
    output=$("$cmake" -S . -B "$build" "-DMODULE=$module" "-DPATTERNS=$patterns" 2>&1) || verdict=fails
    if [[ $verdict != "$expected" || $output != *"$text"* ]]; then
        echo "Expected that $patterns $expected with '$text', but it $verdict: $output"
        wrong=$((wrong + 1))
    fi
done <<'CASES'
passes ops/* Found [ops/context.cpp;ops/vision/resize.cpp]
passes core/cpu;ops/vision/resize Found [core/cpu.cpp;ops/vision/resize.cpp]
fails core/cpu;ops/resize No source file matches ops/resize.cpp
fails core/*;graph/* No source file matches graph/*.cpp
CASES

echo "$((cases - wrong)) passed, $wrong failed"
((wrong == 0))
