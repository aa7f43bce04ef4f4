"""The page of bench/report, in headless Chromium."""

import math
import shutil

import pytest
from made_up_survey import around, gemm, layer, made_up, metered, saved
from playwright.sync_api import sync_playwright

from survey_report.command import report

PARTS = ["peak", "bandwidth", "kernels", "gemm", "convolutions", "scaling", "models", "warnings"]
PHONE, LAPTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 900}
# Where the browser has drawn the things in a roofline.
GEOMETRY = """plot => {
    const all = (selector, what) => [...plot.querySelectorAll(selector)].map(what);
    const ends = line => [[line.x1, line.y1], [line.x2, line.y2]].map(([x, y]) => {
        const point = new DOMPoint(x.baseVal.value, y.baseVal.value).matrixTransform(line.getScreenCTM());
        return [point.x, point.y];
    });
    const centre = box => [box.x + box.width / 2, box.y + box.height / 2];
    const tick = text => [Number(text.textContent), ends(text.previousSibling)[0]];
    return {
        x: all(".tick.x", tick), y: all(".tick.y", tick),
        roofs: all(".roof", ends), slopes: all(".slope", ends),
        points: all(".point > :first-child", mark => centre(mark.getBoundingClientRect())),
    };
}"""


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a report, and sees to it afterwards that the page asked for nothing and complained of nothing."""
    output = tmp_path / "report.html"
    events = []

    def record(event):
        events.append(getattr(event, "url", event))

    def open_report(*surveys, screen=LAPTOP):
        report(saved(tmp_path, *surveys), output)
        tab.set_viewport_size(screen)
        tab.goto(output.as_uri())
        assert tab.evaluate("document.documentElement.scrollWidth") <= screen["width"]
        return tab

    kinds = ("request", "console", "pageerror", "dialog")
    for kind in kinds:
        tab.on(kind, record)
    yield open_report
    for kind in kinds:
        tab.remove_listener(kind, record)
    assert events == [output.as_uri()]


def texts(page, selector):
    return [" ".join(words.split()) for words in page.locator(f"{selector}:visible").all_inner_texts()]


def rows(page, selector):
    return texts(page, f"{selector} tbody tr")


def read_off(geometry, pixel):
    """A place in the units of the axes, as a reader finds it from their labels."""
    values = []
    for index, axis in enumerate("xy"):
        (first, start), *_, (last, end) = geometry[axis]
        fraction = (pixel[index] - start[index]) / (end[index] - start[index])
        values.append(first * math.pow(last / first, fraction))
    return tuple(values)


@pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_points_and_roofs_stand_where_the_axes_say(show, screen):
    geometry = show(made_up(), screen=screen).locator(".plot:visible").evaluate(GEOMETRY)
    expected = [(135.3, 88.46), (135.3, 191.7), (135.3, 287.5), (10, 40), (0.5, 5)]
    points = [read_off(geometry, point) for point in geometry["points"]]
    assert points == [pytest.approx(point, rel=0.01) for point in expected]

    roofs = [[read_off(geometry, end) for end in line] for line in geometry["roofs"]]
    for (ridge, right), peak in zip(roofs, (400, 100), strict=True):
        assert (*ridge, right[1]) == pytest.approx((peak / 200, peak, peak), rel=0.01)
    slopes = [[read_off(geometry, end) for end in line] for line in geometry["slopes"]]
    for (left, ridge), rate in zip(slopes, (200, 20), strict=True):
        assert (left[1] / left[0], *ridge) == pytest.approx((rate, 400 / rate, 400), rel=0.01)


def test_a_point_is_described_by_pointer_and_by_keyboard(show):
    page = show(made_up())
    page.locator(".point:visible circle").first.hover()
    assert texts(page, ".readout p") == [
        "stem",
        "net.onnx · Conv · direct · float32",
        "0.500 ms (0.490\N{EN DASH}0.510)",
        "40.0 GOP/s at 10.0 operations per byte",
    ]
    page.mouse.move(0, 0)
    page.select_option("[name=work]", label="net.onnx · float32")
    assert texts(page, ".readout p") == []
    page.focus("[name=threads]")
    page.keyboard.press("Tab")
    for key, name in (
        ("ArrowRight", "stem"),
        ("ArrowRight", "head"),
        ("ArrowRight", "stem"),
        ("ArrowLeft", "head"),
    ):
        page.keyboard.press(key)
        assert texts(page, ".readout p")[0] == name


def test_the_controls_choose_survey_model_and_threads(show):
    page = show(made_up(), made_up(models=[], gemm=[]))
    points = page.locator(".point:visible")
    assert points.count() == 5
    page.select_option("[name=work]:visible", label="net.onnx · float32")
    assert points.count() == 2
    for summary in page.locator("#roofline summary:visible").all():
        summary.click()
    stem, _, reshape = (row.split() for row in rows(page, "#roofline"))
    assert (stem[0], *stem[-2:]) == ("stem", "40.0", "10.0")
    assert (reshape[0], *reshape[-3:]) == ("reshape", "no", "operations", "counted")

    page.select_option("#roofline [name=threads]:visible", "4")
    assert points.count() == 0
    assert texts(page, "aside .note") == ["net.onnx · float32 was not measured with 4 threads."]
    page.select_option("[name=work]:visible", label="Everything")
    assert points.count() == 1

    page.select_option("[name=survey]", label="2. Board ü")
    assert points.count() == 3
    assert texts(page, "#gemm [data-survey] .note") == ["This survey has no such figures."]


def test_bars_have_their_lengths_intervals_and_marks(show):
    page = show(made_up())
    assert texts(page, "#gemm th") == ["B3A2C0", "A3B2C0 fastest", "blis overlaps"]
    assert texts(page, "#convolutions th") == [
        "direct chosen float32",
        "winograd-f4 fastest float32",
        "direct chosen int8",
    ]
    widths = "all => all.map(shape => shape.getBBox().width)"
    bars = page.locator("#gemm rect").evaluate_all(widths)
    whiskers = page.locator("#gemm rect + line").evaluate_all(widths)
    assert [80 * width / bars[0] for width in bars + whiskers] == pytest.approx(
        [80, 90, 89, 3.2, 3.6, 3.56], abs=0.05
    )


def test_only_like_products_race(show):
    survey = made_up()
    survey["gemm"] += [
        gemm("packed", 99) | {"over_planned": around(1.5)},
        gemm("constant weights", 300) | {"precision": "int4 weights", "over_float32": around(3)},
        gemm("blis", 200) | {"threads": 4},
    ]
    page = show(survey)
    assert texts(page, "#gemm th")[1:3] == ["A3B2C0 fastest", "blis overlaps"]
    assert texts(page, "#gemm th")[3].startswith("packed 1.50")
    assert texts(page, "#precisions th")[-1].startswith("int4 weights 3.00")
    page.select_option("#gemm select", "4")
    assert texts(page, "#gemm td b") == ["200"]


def test_a_ratio_is_marked_only_beyond_the_intervals(show):
    other = metered()
    for peak, gops in zip(other["peak"], (200, 412, 190), strict=True):
        peak["gops"] = around(gops)
    other["models"][0]["ms"] = around(1.82)
    other["models"][0]["joules"] = around(0.0015)
    page = show(metered(), other)
    ratios = [
        words.replace("\N{MULTIPLICATION SIGN}", "") for words in page.locator(".ratio").all_text_contents()
    ]
    assert ratios[:3] == ["▲ 2.00", "1.03", "▼ 0.500"]
    assert [ratio for ratio in ratios[3:] if ratio != "1.00"] == ["no ratio", "▲ 3.00", "▼ 0.500"]
    dots = page.locator(".overview svg").first.locator("circle")
    assert dots.evaluate_all("all => all.map(dot => [dot.classList[0], dot.cx.baseVal.valueAsString])") == [
        ["better", "75%"],  # the scale runs from 1/4 to 4
        ["overlap", "51.07%"],
        ["worse", "25%"],
    ]


def test_warnings_and_energy_are_in_plain_view(show):
    page = show(made_up(), metered())
    assert texts(page, ".warning")[:2] == [
        "Busy Other programs took 20% of the CPU.",
        "Failed broken.onnx: not an ONNX file",
    ]
    assert texts(page, "#energy .card") == ["There is no powercap or hwmon counter."]
    page.select_option("[name=survey]", "1")
    assert texts(page, "#energy td b") == ["4.50", "12.0", "-1.00"]
    assert "Idle power: 1.50 W" in page.inner_text("#energy")


def test_twelve_unlike_surveys_fit_a_phone(show):
    extreme = made_up()
    extreme["models"][0]["layers"] = [
        layer("a", 1e30, 1e-30, 1e-29),
        layer("b", 1, 1e30, 1e29),
        layer("c", 1, 1, 0),
    ]
    empty = {key: value for key, value in made_up().items() if key not in PARTS}
    surveys = [
        made_up(),
        extreme,
        empty,
        made_up(peak=[], bandwidth=[]),
        *(made_up(**{part: []}) for part in PARTS),
    ]
    page = show(*surveys, screen=PHONE)
    assert len(set(texts(page, "#machines h3"))) == 12
    assert texts(page, ".overview > p")[1] == "no figure is shared"
    for index, count in enumerate([5, 5, 0, 5, 5, 5]):
        page.select_option("[name=survey]", str(index))
        assert page.locator(".point:visible").count() == count


def with_every_string(value, words):
    if isinstance(value, dict):
        return {
            key: item if key == "format" else with_every_string(item, words) for key, item in value.items()
        }
    if isinstance(value, list):
        return [with_every_string(item, words) for item in value]
    return words if isinstance(value, str) else value


def test_names_stay_text(show):
    markup = (
        """</script></desc></svg></option>"'><img src=x onerror=alert(1)><script>alert(2)</script>&lt;<!--"""
    )
    long = "W" * 1000
    survey = with_every_string(metered(), f"{markup}\u2028\ud800\u202e\0模型{long}")
    shown = rf"{markup}\u2028\ud800\u202e\x00模型{long}"
    page = show(survey, survey, screen=PHONE)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    page.locator(".plot:visible").press("ArrowRight")
    for selector in (
        ".readout p",
        "#convolutions h3",
        "#gemm th .name",
        "#kernels th",
        "#threads h3",
        ".warning b",
    ):
        assert page.locator(selector).first.text_content() == shown
    assert page.locator("[name=survey] option").first.text_content() == f"1. {shown}"


def test_the_policy_blocks_what_is_not_the_pages_own(tab, tmp_path):
    output = tmp_path / "report.html"
    report(saved(tmp_path, made_up()), output)
    output.write_text(output.read_text().replace("<main>", "<main><script>document.title = 'ran'</script>"))
    tab.goto(output.as_uri())
    assert tab.title() == "Tilefold survey"
