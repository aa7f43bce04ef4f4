#!/usr/bin/env bash
# runner_test.sh BACKEND_TEST NODE_TESTS: shows that the runner fails where it should, on suites made from a few of
# ONNX's node tests.
set -euo pipefail

runner=$(realpath "$1") tests=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset TILEFOLD_UPDATE_EXCUSES TILEFOLD_OPERATOR_LOG

mkdir empty
for suite in good refusing wrong; do
    mkdir $suite
    cp -r "$tests/test_exp" $suite/a
done
cp -r "$tests/test_exp" refusing/b
cp "$tests/test_not_2d/test_data_set_0/input_0.pb" refusing/b/test_data_set_0
cp "$tests/test_abs/test_data_set_0/output_0.pb" wrong/a/test_data_set_0
cp -r wrong lenient
echo "0 1000" >lenient/a/tolerance.txt

cases=0 wrong=0
# expect VERDICT SUITE TEXT: runs the suite with the excuses as they are.
expect() {
    local verdict=passes output
    cases=$((cases + 1))
    output=$("$runner" excuses.txt "$2" 2>&1) || verdict=fails
    if [[ $verdict != "$1" || $output != *"$3"* ]]; then
        echo "Expected that $2 $1 with '$3', given '$(cat excuses.txt)', but it $verdict: $output"
        wrong=$((wrong + 1))
    fi
}

while IFS='|' read -r expected suite excuses text; do
    tr ';' '\n' <<<"$excuses" >excuses.txt
    expect "$expected" "$suite" "$text"
done <<'CASES'
passes|good||1 of 1 tests pass
passes|lenient||1 of 1 tests pass
fails|absent||is missing
fails|empty||holds no test
fails|good|refused good/a: anything|no longer applies
fails|good|refused good/gone: anything|no longer applies
fails|good|refused good/a|bad line
fails|refusing||refused refusing/b
passes|refusing|refused refusing/b: must have shape;floor 50|1 of 2 tests pass
fails|refusing|refused refusing/b: must have shape;floor 51|fewer than 51%
fails|refusing|refused refusing/b: another reason|no longer applies
fails|refusing|refused refusing/: must have shape|refused refusing/b
fails|wrong||wrong wrong/a
fails|wrong|refused wrong/a: differ|wrong wrong/a
passes|wrong|faulty wrong/a: differ|0 of 1 tests pass
CASES

# An update drops what is stale and lists refusals, but excuses no wrong answer.
echo "refused refusing/a: anything" >excuses.txt
TILEFOLD_UPDATE_EXCUSES=1 expect passes refusing "1 of 2"
expect passes refusing "1 of 2"
TILEFOLD_UPDATE_EXCUSES=1 expect fails wrong "wrong wrong/a"

echo "$((cases - wrong)) passed, $wrong failed"
((wrong == 0))
