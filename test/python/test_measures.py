"""Each measure passes what right answers differ in, and still refuses a wrong one."""

from pathlib import Path

import numpy as np
import pytest

from race import RaceError
from race.case import SPECTROGRAM_TOLERANCE, TOLERANCE, Case, check_outputs

BOXES = np.array([[10, 10, 50, 60], [200, 90, 260, 300], [12, 10, 50, 61.0]])
SCORES = np.array([0.9, 0.5, 0.5])
LABELS = np.array([3, 17, 4])


def check(measure, actual, expected, tolerance=TOLERANCE):
    named = {f"y{index}": output for index, output in enumerate(expected)}
    return check_outputs(Case("net", Path("model.onnx"), {}, named, tolerance, measure), actual)


def test_a_small_channel_is_not_hidden_by_a_large_one():
    expected, actual = np.array([[[600, 300], [0.2, 0.1]]]), np.array([[[600, 300], [0.1, 0.2]]])
    assert check("values", [actual], [expected]) > 0
    assert check("channels", [expected], [expected]) == 0
    with pytest.raises(RaceError, match="by channel"):
        check("channels", [actual], [expected])


def test_detections_may_come_in_any_order():
    swapped = [output[[0, 2, 1]] for output in (BOXES, SCORES, LABELS)]
    assert check("detections", swapped, [BOXES, SCORES, LABELS]) == 0
    with pytest.raises(RaceError, match="relative error"):
        check("values", swapped, [BOXES, SCORES, LABELS])


@pytest.mark.parametrize(
    "actual",
    [
        [BOXES + 1, SCORES, LABELS],
        [BOXES * np.nan, SCORES, LABELS],
        [BOXES, SCORES, LABELS[[0, 2, 1]]],
        [output[[0, 1, 1]] for output in (BOXES, SCORES, LABELS)],
    ],
    ids=["moved", "NaN", "mislabelled", "doubled"],
)
def test_other_detections_are_refused(actual):
    with pytest.raises(RaceError, match="relative error"):
        check("detections", actual, [BOXES, SCORES, LABELS])


def syllables(seed, pitch=1.0):
    """Bursts of one chord, whose phases follow the seed."""
    time = np.arange(24000)
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (20, 1))
    chord = np.sin(pitch * 0.05 * np.arange(1, 21)[:, None] * time + phases).mean(axis=0)
    return chord * np.maximum(np.sin(time / 1000), 0)


def test_a_sound_may_have_any_phase():
    assert check("spectrogram", [syllables(1)], [syllables(0)], SPECTROGRAM_TOLERANCE) < 3


@pytest.mark.parametrize(
    "sound",
    [0 * syllables(0), np.roll(syllables(0), 1200), syllables(0, pitch=1.5), np.nan * syllables(0)],
    ids=["silent", "late", "higher", "NaN"],
)
def test_another_sound_is_refused(sound):
    with pytest.raises(RaceError, match="spectrogram distance"):
        check("spectrogram", [sound], [syllables(0)], SPECTROGRAM_TOLERANCE)
