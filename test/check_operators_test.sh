#!/usr/bin/env bash
# Shows that scripts/check-operators fails unless every row of the table was run.
set -euo pipefail

check=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/scripts/check-operators
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cat >manual.md <<'MANUAL'
<!-- Generated from src/ops/registry.cpp. -->
| Domain | Opsets | Operators |
|---|---|---|
| ai.onnx | 9 to 29 | `Erf`, `Gelu` |
| com.microsoft | 1 | `Gelu` |

| `Erf` | Another table |
MANUAL
echo "No table" >empty.md

cases=0 wrong=0
while IFS='|' read -r expected manual lines text; do
    cases=$((cases + 1))
    rm -f log
    if [[ $lines ]]; then tr ';' '\n' <<<"$lines" >log; fi
    verdict=passes
    output=$("$check" log "$manual" 2>&1) || verdict=fails
    if [[ $verdict != "$expected" || $output != *"$text"* ]]; then
        echo "Expected that '$lines' $expected with '$text', but it $verdict: $output"
        wrong=$((wrong + 1))
    fi
done <<'CASES'
passes|manual.md|ai.onnx Erf 9;ai.onnx Gelu 29;com.microsoft Gelu 1|3 of 3
fails|manual.md|ai.onnx Erf 9;ai.onnx Gelu 20|No test runs Gelu of com.microsoft
fails|manual.md|ai.onnx Erf 9;com.microsoft Gelu 1|No test runs Gelu of ai.onnx
fails|manual.md|ai.onnx Erf 8;ai.onnx Gelu 20;com.microsoft Gelu 1|No test runs Erf
fails|manual.md||0 of 3
fails|empty.md|ai.onnx Erf 9|0 of 0
CASES

echo "$((cases - wrong)) passed, $wrong failed"
((wrong == 0))
