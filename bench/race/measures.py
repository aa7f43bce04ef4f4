"""Ways to measure how far an output is from the expected one, which has the same shape."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

RMS_FLOOR = 0.01
FRAME, HOP, BANDS = 1024, 256, 16
SILENCE = 1e-6  # a band's power in noise 100 dB below full scale


def relative_error(actual: Array, expected: Array) -> float:
    """Relative L2 error. An output near zero is judged against RMS_FLOOR; NaN and infinity must match."""
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return float("inf")
    actual, expected = actual[finite], expected[finite]
    if not np.isfinite(actual).all():
        return float("inf")
    if expected.size == 0:
        return 0.0
    return float(np.sqrt(np.mean((actual - expected) ** 2) / max(np.mean(expected**2), RMS_FLOOR**2)))


def worst_channel_error(actual: Array, expected: Array) -> float:
    """For an output whose large channels, such as coordinates, would hide its small ones, such as scores."""
    if expected.ndim < 2:
        return relative_error(actual, expected)
    return max(map(relative_error, actual.swapaxes(0, 1), expected.swapaxes(0, 1)), default=0.0)


def band_levels(sound: Array) -> Array:
    """Decibels by frame and frequency band."""
    samples = np.pad(sound.astype(np.float64).ravel(), FRAME // 2)
    frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME)[::HOP] * np.hanning(FRAME)
    power = np.abs(np.fft.rfft(frames)[:, :-1]) ** 2
    levels: Array = 10 * np.log10(power.reshape(len(frames), BANDS, -1).sum(axis=2) + SILENCE)
    return levels


def spectrogram_distance(actual: Array, expected: Array) -> float:
    """The RMS difference of two sounds' levels, in decibels. It is deaf to phase."""
    if not (np.isfinite(actual).all() and np.isfinite(expected).all()):
        return float("inf")
    return float(np.sqrt(np.mean((band_levels(actual) - band_levels(expected)) ** 2)))


def matched_rows(actual: Sequence[Array], expected: Sequence[Array]) -> Sequence[Array]:
    """Put a detector's rows in the expected order. Row i of every output, together, is one detection.

    Each expected row takes the nearest that is still free, so a row that is missing or doubled stays wrong.
    """
    counts = {output.shape[:1] for output in expected}
    if len(counts) != 1 or counts & {(), (0,)}:
        return actual

    def table(outputs: Sequence[Array]) -> Array:
        columns = [output.reshape(len(output), -1).astype(np.float64) for output in outputs]
        return np.nan_to_num(np.hstack(columns), posinf=0, neginf=0)

    found, wanted = table(actual), table(expected)
    scale = np.maximum(np.abs(wanted).mean(axis=0), RMS_FLOOR)
    order: list[int] = []
    for row in wanted:
        distances = (np.abs(found - row) / scale).sum(axis=1)
        distances[order] = np.inf
        order.append(int(distances.argmin()))
    return [output[order] for output in actual]


class Measure(NamedTuple):
    quantity: str
    error: Callable[[Array, Array], float]
    any_order: bool = False


MEASURES = {
    "values": Measure("relative error", relative_error),
    "channels": Measure("relative error by channel", worst_channel_error),
    "detections": Measure("relative error", relative_error, any_order=True),
    "spectrogram": Measure("spectrogram distance", spectrogram_distance),
}
