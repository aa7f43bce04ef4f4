"""Reads the rounds that race.mjs timed, as JSON, and prints them as the other tools print theirs."""

import json
import statistics
import sys

from race.ratios import Estimate, paired_ratio
from race.tables import figure_cell, markdown, ratio_cell


def main() -> None:
    races = json.load(sys.stdin)
    ratios = [paired_ratio(race["scalar"], race["simd"]) for race in races]
    rows = [["Model", "Scalar, ms", "SIMD, ms", "Speed with SIMD", "Difference"]]
    for race, ratio in zip(races, ratios, strict=True):
        times = figure_cell(race["scalar"]), figure_cell(race["simd"])
        rows.append([race["name"], *times, ratio_cell(ratio), f"{race['error']:.0e}"])
    mean = Estimate(statistics.geometric_mean(ratio.median for ratio in ratios), None)
    print(markdown([*rows, ["Geometric mean", "", "", ratio_cell(mean), ""]]))


if __name__ == "__main__":
    main()
