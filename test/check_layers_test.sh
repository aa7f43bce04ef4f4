#!/usr/bin/env bash
# Shows that scripts/check-layers allows what it should, and refuses the rest.
set -euo pipefail

check=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/scripts/check-layers
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cases=0 wrong=0

while read -r expected file header; do
    tree=$scratch/$((++cases))
    mkdir -p "$(dirname "$tree/$file")"
    echo "#include $header" >"$tree/$file"
    verdict=allowed
    message=$("$check" "$tree") || verdict=refused
    if [[ $verdict != "$expected" || ($verdict == refused && $message != "$file:1: "*) ]]; then
        echo "$file including $header should be $expected, but is $verdict: $message"
        wrong=$((wrong + 1))
    fi
done <<'CASES'
allowed src/conv/a.cpp "gemm/gemm.hpp"
allowed src/conv/a.cpp "conv/a.hpp"
refused src/gemm/a.cpp "conv/a.hpp"
refused src/gemm/a.cpp <conv/a.hpp>
refused src/gemm/a.cpp "../conv/a.hpp"
refused src/runtime/a.cpp "api/guarded.hpp"
refused src/core/a.cpp "cli/text.hpp"
refused src/utils/a.cpp <vector>
allowed src/core/a.cpp <tilefold/types.hpp>
refused src/runtime/a.cpp <tilefold/model.hpp>
allowed src/api/a.cpp <tilefold/model.hpp>
allowed src/generator/a.cpp <tilefold/model.hpp>
allowed src/generator/a.cpp "core/error.hpp"
allowed src/generator/a.cpp "api/guarded.hpp"
refused src/generator/a.cpp "runtime/program.hpp"
refused src/api/a.cpp "generator/sampler.hpp"
allowed src/runtime/a.cpp "reuse/frames.hpp"
refused src/ops/a.cpp "reuse/frames.hpp"
allowed src/microkernels/x86/a.cpp <immintrin.h>
allowed src/core/denormals.cpp <xmmintrin.h>
refused src/core/cpu.cpp <immintrin.h>
refused src/gemm/a.cpp <arm_neon.h>
refused src/ops/a.cpp <xsimd/xsimd.hpp>
allowed cli/a.cpp <tilefold/model.hpp>
refused cli/a.cpp "core/error.hpp"
refused examples/a.cpp "../src/core/error.hpp"
allowed include/tilefold/a.hpp <string_view>
refused include/tilefold/a.hpp "core/error.hpp"
refused include/tilefold/a.hpp <protozero/pbf_reader.hpp>
allowed src/ops/attention/a.cpp "ops/attention/a.hpp"
allowed src/ops/attention/cache/a.cpp "ops/attention/a.hpp"
allowed src/ops/attention/a.cpp "ops/context.hpp"
allowed src/ops/attention/a.cpp "ops/engines/a.hpp"
allowed src/ops/attention/a.cpp "conv/float/a.hpp"
refused src/ops/attention/a.cpp "ops/linear/a.hpp"
refused src/ops/attention/a.cpp <ops/linear/a.hpp>
allowed src/ops/engines/a.cpp "ops/engines/a.hpp"
allowed src/ops/engines/a.cpp "ops/context.hpp"
refused src/ops/engines/a.cpp "ops/linear/a.hpp"
allowed src/ops/a.cpp "ops/engines/a.hpp"
refused src/ops/a.cpp "ops/linear/a.hpp"
refused src/ops/a.cpp "linear/a.hpp"
allowed src/passes/fuse/a.cpp "ops/context.hpp"
allowed src/runtime/a.cpp "ops/engines/a.hpp"
refused src/runtime/a.cpp "ops/linear/a.hpp"
refused src/passes/fuse/a.cpp "ops/linear/detail/a.hpp"
refused src/graph/a.cpp "ops/engines/a.hpp"
allowed src/reuse/frames/a.cpp "reuse/frames/a.hpp"
allowed src/reuse/frames/a.cpp "reuse/mask.hpp"
refused src/reuse/frames/a.cpp "reuse/cluster/a.hpp"
refused src/reuse/cluster/a.cpp "reuse/frames/a.hpp"
allowed src/passes/a.cpp "passes/infer/a.hpp"
allowed src/passes/load/a.cpp "passes/patterns.hpp"
refused src/passes/load/a.cpp "passes/infer/a.hpp"
refused src/passes/infer/a.cpp "passes/fuse/a.hpp"
refused src/passes/fuse/a.cpp "passes/load/a.hpp"
allowed src/runtime/a.cpp "runtime/groups/a.hpp"
allowed src/runtime/reuse/a.cpp "reuse/cluster/a.hpp"
refused src/runtime/reuse/a.cpp "runtime/groups/a.hpp"
refused src/runtime/groups/a.cpp "runtime/reuse/a.hpp"
allowed src/conv/volume/a.cpp "conv/float/a.hpp"
allowed src/conv/integer/a.cpp "conv/pixels.hpp"
refused src/conv/float/a.cpp "conv/integer/a.hpp"
refused src/conv/integer/a.cpp "conv/float/a.hpp"
allowed cli/main.cpp "commands/a.hpp"
allowed cli/commands/a.cpp "input/a.hpp"
allowed cli/input/a.cpp "output/a.hpp"
refused cli/input/a.cpp "commands/a.hpp"
refused cli/output/a.cpp "commands/a.hpp"
CASES

tree=$scratch/$((++cases))
mkdir -p "$tree"/src/{ops,reuse}
echo "struct Patch {" | tee "$tree"/src/{ops,reuse}/a.hpp >/dev/null
if message=$("$check" "$tree") || [[ $message != *"Patch is also defined in src/ops/a.hpp" ]]; then
    echo "two definitions of one type should be refused: $message"
    wrong=$((wrong + 1))
fi

echo "$((cases - wrong)) passed, $wrong failed"
((wrong == 0))
