"""Cases that resample, pool or convolve."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from race.operators.nodes import (
    IMAGE,
    Node,
    Operand,
    Shape,
    boxes,
    constant,
    normal,
    pixels,
    real,
    uniform,
    weights,
)

PHOTO = (1, 3, 480, 640)
ONE_LEVEL = 1 / 128  # ONNX Runtime truncates a blended byte, where ONNX's reference and Tilefold round it


def enlarge(variant: str, data: Operand, factor: int, **attributes: Any) -> Node:
    scales = real([1, 1] + [factor] * (len(data.shape) - 2))
    return Node("Resize", f"{variant}_up{factor}", [data, None, scales], attributes)


def shrink(variant: str, data: Operand, sizes: Shape = (1, 3, 224, 224), **attributes: Any) -> Node:
    return Node("Resize", f"{variant}_to224", [data, None, None, constant(sizes)], attributes)


def resampling() -> Iterator[Node]:
    for mode in ("cubic", "linear", "nearest"):
        yield enlarge(mode, normal(1, 32, 56, 56), 2, mode=mode)
        yield shrink(mode, normal(*PHOTO), mode=mode)
        yield Node(
            "GridSample", mode, [normal(1, 16, 64, 64), uniform((1, 64, 64, 2), -1, 1)], {"mode": mode}
        )
    yield enlarge("nearest", normal(1, 128, 500), 4)
    yield enlarge("trilinear", normal(1, 8, 16, 16, 16), 2, mode="linear")
    yield enlarge("uint8_nearest", pixels(1, 32, 56, 56), 2)
    yield shrink("antialias", normal(*PHOTO), mode="linear", antialias=1)
    bytes_blended = shrink("uint8_nhwc", pixels(1, 480, 640, 3), (1, 224, 224, 3), mode="linear")
    yield replace(bytes_blended, tolerance=ONE_LEVEL)
    regions = [normal(1, 64, 50, 50), boxes((50, 4), 30, (15, 15)), constant([0] * 50)]
    yield Node("RoiAlign", "7x7", regions, {"output_height": 7, "output_width": 7, "sampling_ratio": 2})


def window(data: Shape, kernel: int = 0, stride: int = 0, pad: int = 0, dilation: int = 0) -> dict[str, Any]:
    """The attributes of a window that is alike on every axis. Zero leaves one out."""
    axes = len(data) - 2
    lists = {"kernel_shape": [kernel], "strides": [stride], "pads": [pad, pad], "dilations": [dilation]}
    return {name: values * axes for name, values in lists.items() if values[0]}


def pool(operator: str, variant: str, data: Shape, outputs: int = 1, **geometry: int) -> Node:
    return Node(operator, variant, [normal(*data)], window(data, **geometry), outputs)


def pooling() -> Iterator[Node]:
    for name in ("AveragePool", "MaxPool"):
        yield pool(name, "1d", (1, 64, 4000), kernel=3, stride=2)
        yield pool(name, "3d", (1, 16, 16, 32, 32), kernel=2, stride=2)
        yield pool(name, "one_channel", (1, 1, 256, 256), kernel=9, pad=4)
        yield pool(name, "three_channels", (1, 3, 320, 320), kernel=2, stride=2)
        yield pool(f"Global{name}", "image", IMAGE)
    yield pool("MaxPool", "indices", IMAGE, outputs=2, kernel=2, stride=2)


def conv(
    variant: str,
    data: Shape,
    filters: int,
    kernel: int,
    groups: int = 1,
    *,
    transposed: bool = False,
    **geometry: int,
) -> Node:
    channels = (data[1], filters // groups) if transposed else (filters, data[1] // groups)
    operands = [normal(*data), weights(*channels, *[kernel] * (len(data) - 2))]
    attributes = window(data, **geometry) | ({"group": groups} if groups > 1 else {})
    return Node("ConvTranspose" if transposed else "Conv", variant, operands, attributes)


def convolutions() -> Iterator[Node]:
    yield conv("1d_depthwise_k31", (1, 256, 500), filters=256, kernel=31, groups=256, pad=15)
    yield conv("1d_fir", (1, 1, 48000), filters=1, kernel=63)
    yield conv("1d_fourier", (1, 1, 16000), filters=402, kernel=400, stride=160)
    yield conv("1d_k3", (1, 128, 1000), filters=128, kernel=3, pad=1)
    yield conv("1d_k7_dilated", (1, 32, 4000), filters=32, kernel=7, pad=9, dilation=3)
    yield conv("1d_stem", (1, 1, 16000), filters=128, kernel=10, stride=5)
    yield conv("1d_to_one", (1, 32, 16000), filters=1, kernel=7, pad=3)
    yield conv("blur", (1, 3, 256, 256), filters=3, kernel=7, groups=3, pad=3)
    yield conv("groups32", (1, 128, 28, 28), filters=128, kernel=3, groups=32, pad=1)
    yield conv("multiplier2", (1, 32, 56, 56), filters=64, kernel=3, groups=32, pad=1)
    yield conv("sobel", (1, 1, 480, 640), filters=2, kernel=3, pad=1)
    yield conv("to_rgb", (1, 32, 128, 128), filters=3, kernel=3, pad=1)
    yield Node("Conv", "fed_weights", [normal(1, 256, 22, 22), normal(256, 1, 6, 6)], {"group": 256})
    yield conv("3d", (1, 16, 8, 28, 28), filters=32, kernel=3, pad=1)
    yield conv("3d_depthwise", (1, 48, 8, 28, 28), filters=48, kernel=3, groups=48, pad=1)
    yield conv("3d_stem", (1, 1, 32, 32, 32), filters=16, kernel=3, pad=1)


def transposed_convolutions() -> Iterator[Node]:
    up = partial(conv, transposed=True)
    yield up("1d_inverse_fourier", (1, 514, 100), filters=1, kernel=512, stride=128)
    yield up("1d_k16s8", (1, 128, 200), filters=64, kernel=16, stride=8, pad=4)
    yield up("depthwise", (1, 64, 32, 32), filters=64, kernel=4, groups=64, stride=2, pad=1)
    yield up("k2s2_to_one", (1, 24, 160, 160), filters=1, kernel=2, stride=2)
    yield up("k4s2", (1, 64, 32, 32), filters=32, kernel=4, stride=2, pad=1)
    yield up("3d", (1, 32, 8, 16, 16), filters=16, kernel=2, stride=2)


NODES = [*resampling(), *pooling(), *convolutions(), *transposed_convolutions()]
