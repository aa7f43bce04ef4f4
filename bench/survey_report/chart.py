"""Draws one roofline on logarithmic axes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from survey_report import text
from survey_report.markup import Content, Markup, colour, percent, tag
from survey_report.survey import Bandwidth, Layer, Peak

ASPECT = 3 / 2  # as in page.css; the labels of the slopes are turned to suit it
MOST_TICKS = 8
# The room that a roof's label needs, as fractions of the chart's height and width on a phone.
LABEL_HEIGHT, LABEL_WIDTH = 0.08, 0.25


class Point(NamedTuple):
    layer: Layer
    source: str  # the model's name, or what else the layer belongs to
    kind: str  # "layer", "algorithm" or "chosen"
    share: float = 0  # of its model's time

    @property
    def intensity(self) -> float:
        return self.layer.flops / self.layer.bytes

    @property
    def gops(self) -> float:
        return self.layer.flops / self.layer.ms.median / 1e6


class Axis:
    """It reaches a little beyond its values on both sides, and spans at least two powers of ten."""

    def __init__(self, values: Sequence[float]) -> None:
        self.low = math.log10(min(values)) - 0.15
        self.high = max(math.log10(max(values)) + 0.25, self.low + 2)
        self.span = self.high - self.low

    def fraction(self, value: float) -> float:
        return (math.log10(value) - self.low) / self.span

    def ticks(self) -> Iterator[tuple[float, str]]:
        step = math.ceil(self.span / MOST_TICKS)
        for power in range(math.ceil(self.low), math.floor(self.high) + 1, step):
            yield self.fraction(10.0**power), f"{10.0**power:g}"


class Chart:
    def __init__(self, peaks: Sequence[Peak], levels: Sequence[Bandwidth], points: Sequence[Point]) -> None:
        self.peaks = sorted(peaks, key=lambda peak: peak.gops, reverse=True)
        self.levels = sorted(levels, key=lambda level: level.read_gb_s, reverse=True)
        roofs = [peak.gops.median for peak in peaks]
        slopes = [level.read_gb_s.median for level in levels]
        ridges = [roof / slope for roof in roofs for slope in slopes]
        # Every ridge is in view, with room on the left for the labels of the slopes.
        margins = [min(ridges) / 10, max(ridges) * 2] if ridges else [1.0]
        self.x = Axis([point.intensity for point in points] + margins)
        self.y = Axis([point.gops for point in points] + roofs + [slope * min(margins) for slope in slopes])

    def draw(self, groups: Sequence[tuple[int, Sequence[Point]]]) -> Markup:
        marks = (tag("g", map(self.mark, points), data_work=work) for work, points in groups)
        plot = tag(
            "svg",
            [self.grid(), self.slopes(), self.roofs(), marks],
            class_="plot",
            tabindex=0,
            role="application",
            aria_label="Roofline. The arrow keys move from point to point.",
        )
        return tag("figure", tag("p", "GOP/s"), plot, tag("p", "operations per byte"))

    def grid(self) -> Iterator[Content]:
        for fraction, label in self.x.ticks():
            x = percent(fraction)
            yield tag("line", x1=x, x2=x, y2="100%", class_="rule")
            yield tag("text", label, x=x, y="100%", dy=16, class_="tick x")
        for fraction, label in self.y.ticks():
            y = percent(1 - fraction)
            yield tag("line", x2="100%", y1=y, y2=y, class_="rule")
            yield tag("text", label, y=y, dx=-6, class_="tick y")

    def line(self, start: tuple[float, float], end: tuple[float, float], classes: str) -> Markup:
        x1, x2 = (percent(self.x.fraction(x)) for x, _ in (start, end))
        y1, y2 = (percent(1 - self.y.fraction(y)) for _, y in (start, end))
        return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, class_=classes)

    def slopes(self) -> Iterator[Content]:
        """Each level of memory limits the rate to its bandwidth times the intensity."""
        top = self.peaks[0].gops.median if self.peaks else 10**self.y.high
        angle = math.degrees(math.atan(self.x.span / self.y.span / ASPECT))
        rates = [level.read_gb_s.median for level in self.levels]
        shifts = staggered([self.y.fraction(rate) for rate in rates])
        for index, rate in enumerate(rates):
            left = max(10**self.x.low, 10**self.y.low / rate)
            right = min(10**self.x.high, top / rate)
            yield self.line((left, left * rate), (right, right * rate), "slope")
            x = left * 10 ** (shifts[index] * math.cos(math.radians(angle)) * self.x.span)
            words = f"{text.clipped(self.levels[index].level)} {text.figure(rate)} GB/s"
            label = tag("text", words, x=10, y=-4, transform=f"rotate({-angle:.1f})", class_="label")
            yield tag("svg", label, x=percent(self.x.fraction(x)), y=percent(1 - self.y.fraction(x * rate)))

    def roofs(self) -> Iterator[Content]:
        shifts = staggered([self.y.fraction(peak.gops.median) for peak in self.peaks])
        for index, peak in enumerate(self.peaks):
            rate = peak.gops.median
            left = rate / self.levels[0].read_gb_s.median if self.levels else 10**self.x.low
            yield self.line((left, rate), (10**self.x.high, rate), f"roof {colour(peak.precision)}")
            x, y = percent(self.x.fraction(left) + shifts[index]), percent(1 - self.y.fraction(rate))
            words = f"{text.clipped(peak.precision)} {text.figure(rate)}"
            yield tag("text", words, x=x, y=y, dx=4, dy=-5, class_=f"label peak {colour(peak.precision)}")

    def mark(self, point: Point) -> Markup:
        layer = point.layer
        lines = [
            layer.name,
            text.joined(point.source, layer.operator, layer.algorithm, layer.precision),
            f"{text.figure(layer.ms.median)} ms ({text.interval(layer.ms)})",
            f"{text.figure(point.gops)} GOP/s at {text.figure(point.intensity)} operations per byte",
        ]
        return tag(
            "svg",
            symbol(point.kind, point.share),
            tag("desc", (tag("tspan", line) for line in lines)),
            x=percent(self.x.fraction(point.intensity)),
            y=percent(1 - self.y.fraction(point.gops)),
            class_=f"point {colour(layer.precision)}",
        )


def symbol(kind: str, share: float = 0) -> Markup:
    """A mark centred on the origin."""
    if kind == "layer":
        return tag("circle", r=f"{3 + 10 * math.sqrt(share):.1f}")
    return tag("path", d="M0-5.5 5.5 0 0 5.5-5.5 0Z", class_=kind)


def staggered(heights: Sequence[float]) -> list[float]:
    """How far to move each label along its line, so that the labels of close lines do not collide."""
    shifts = [0.0] * len(heights)
    for index in range(1, len(heights)):
        if heights[index - 1] - heights[index] < LABEL_HEIGHT:
            shifts[index] = (shifts[index - 1] + LABEL_WIDTH) % (2 * LABEL_WIDTH)
    return shifts
