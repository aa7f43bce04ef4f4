import json

import pytest

from plot import Chart, read_results


def report(*runs):
    benchmarks = [{"run_type": "iteration", **run} for run in runs]
    return json.dumps({"context": {"isa": "neon", "threads": "2"}, "benchmarks": benchmarks})


def test_runs_become_bars_of_their_family():
    results = read_results(
        report(
            {"run_name": "machine/peak/manual_time", "gflops": 40},
            {"run_name": "gemm/8x9x7/packed/manual_time", "gflops": 30, "blis_gflops": 20},
            {"run_name": "error/layer/direct/iterations:1/manual_time", "relative_error": 2e-6},
        )
    )
    assert results.peak == 40
    gemm, error = results.charts.values()
    assert gemm == {("8x9x7", "packed"): [30], ("8x9x7", "BLIS"): [20]}
    assert error == {("layer", "direct"): [pytest.approx(2)]}


def test_a_deviation_is_not_taken_for_a_speed():
    run = {"run_name": "conv/net/layer/auto/warm/manual_time", "gflops": 30}
    deviation = run | {"run_type": "aggregate", "aggregate_name": "stddev", "gflops": 1}
    charts = read_results(report(run, deviation)).charts
    assert charts == {Chart("net, warm weights", "GFLOP/s"): {("layer", "auto"): [30]}}


@pytest.mark.parametrize("text", ["", "[]", "{}", report(), report({"run_name": "gemm/1x1x1/cold"})])
def test_other_files_are_refused(text):
    with pytest.raises(ValueError, match=r"microbench|no results"):
        read_results(text)
