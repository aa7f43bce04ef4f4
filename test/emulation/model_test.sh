#!/usr/bin/env bash
# model_test.sh ISA MISSING_ISA COMMAND...: the demo's model must give ONNX Runtime's answer on ISA, chosen
# unasked. MISSING_ISA, unless it is empty, must be refused.
set -euo pipefail

isa=$1
missing=$2
demo=$(dirname "${BASH_SOURCE[0]}")/../../examples/fashion
classify=("${@:3}" run "$demo/model.onnx" --input "$demo/sample.png" --top 3 --json)

fail() {
    echo "$1" >&2
    exit 1
}

for algorithm in auto direct im2col winograd; do
    report=$("${classify[@]}" --conv $algorithm)
    echo "$report"
    [[ $report == *"\"isa\":\"$isa\""* ]] || fail "the ISA is not $isa"
    # The classes and probabilities that ONNX Runtime 1.32 gives.
    grep -oE '"index":[0-9]+,"score":[-+.e0-9]+' <<<"$report" | awk -F '[:,]' '
        BEGIN { split("9 7 5", class, " "); split("0.9996377 2.955770e-4 6.668967e-5", score, " ") }
        $2 == class[NR] && ($4 / score[NR] - 1) ^ 2 < 1e-4 ^ 2 { ++right }
        END { exit right != 3 }' || fail "wrong probabilities with --conv $algorithm"
done

if [[ -n $missing ]]; then
    status=0
    message=$("${classify[@]}" --isa "$missing" 2>&1) || status=$?
    echo "$message"
    [[ $status == 1 && $message == *"$missing"*"is not available"* ]] || fail "$missing was not refused"
fi
