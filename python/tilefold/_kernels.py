"""Matrix products and convolution on float32 arrays, without a model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arrays import Array, as_array, check_output, dense
from ._errors import InvalidArgumentError
from ._locks import Locked
from ._options import ConvOptions, CpuOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

_FLOAT = np.dtype(np.float32)
# ONNX's defaults.
_ACTIVATIONS: dict[str, dict[str, Any]] = {
    "clamp": {"alpha": -math.inf, "beta": math.inf},
    "leaky_relu": {"alpha": 0.01},
    "hard_sigmoid": {"alpha": 0.2, "beta": 0.5},
    "hard_swish": {"alpha": 1 / 6, "beta": 0.5},
}


def gemm(
    a: Any,
    b: Any,
    *,
    alpha: float = 1,
    beta: float = 0,
    out: Array | None = None,
    order: str | None = None,
    **options: Unpack[CpuOptions],
) -> Array:
    """Returns `alpha * a @ b + beta * out`, in `out` if it is given. Transposes and slices are not copied.

    `order` names a loop order of the BLIS family, such as "B3A2C0". Without one, the shape decides.
    """
    a, b = _matrix(a, "a"), _matrix(b, "b")
    if a.shape[1] != b.shape[0]:
        raise InvalidArgumentError(f"a has {a.shape[1]} columns, but b has {b.shape[0]} rows")
    shape = (a.shape[0], b.shape[1])
    if out is not None:
        check_output(out, shape, _FLOAT, a, b)
    elif beta:
        raise InvalidArgumentError("beta scales out, which is not given")
    else:
        out = np.empty(shape, _FLOAT)
    _core.gemm(a, b, out, {"alpha": alpha, "beta": beta, "order": order, **options})
    return out


class Conv2d(Locked):
    """`activation(convolution(x) + bias)`, with weights that are packed once for each new shape of `x`.

    The axes are ONNX's and PyTorch's: NCHW, and OIHW for the weights. The result lies channels-last in
    memory, and an input that does too is the fastest. `padding` may be top, left, bottom and right.
    """

    def __init__(self, weights: Any, bias: Any = None, **options: Unpack[ConvOptions]) -> None:
        super().__init__()
        self._weights = dense(_with_axes(weights, 4, "weights"), _FLOAT, "weights").copy()
        self._bias = dense([] if bias is None else _with_axes(bias, 1, "bias"), _FLOAT, "bias").copy()
        self._options: dict[str, Any] = {**_ACTIVATIONS.get(options.get("activation", ""), {}), **options}
        if options.get("activation") == "relu":
            self._options.update(activation="clamp", alpha=0, beta=math.inf)
        self._options.update(
            stride=_repeated(options.get("stride", 1), 2),
            dilation=_repeated(options.get("dilation", 1), 2),
            padding=_repeated(options.get("padding", 0), 4),
        )
        self._prepared: dict[tuple[tuple[int, ...], bool], _core.Conv2d] = {}

    def __call__(self, x: Any) -> Array:
        x = _with_axes(x, 4, "x")
        planar = not x.transpose(0, 2, 3, 1).flags.c_contiguous
        pixels = dense(x if planar else x.transpose(0, 2, 3, 1), _FLOAT, "x")
        channels = self._weights.shape[1] * (self._options.get("groups") or 1)
        if x.shape[1] != channels:
            raise InvalidArgumentError(f"x has {x.shape[1]} channels, but the weights take {channels}")
        with self._lock:
            key = (x.shape, planar)
            if key not in self._prepared:
                options = {**self._options, "planar": planar}
                self._prepared = {key: _core.Conv2d(x.shape, self._weights, self._bias, options)}
            result: Array = self._prepared[key].run(pixels)
        return result.transpose(0, 3, 1, 2)


def conv2d(x: Any, weights: Any, bias: Any = None, **options: Unpack[ConvOptions]) -> Array:
    """One use of a `Conv2d`."""
    return Conv2d(weights, bias, **options)(x)


def _with_axes(value: Any, count: int, name: str) -> Array:
    array = as_array(value, _FLOAT, name)
    if array.ndim != count:
        raise InvalidArgumentError(f"{name} must have {count} axes, not {array.ndim}")
    return array


def _matrix(value: Any, name: str) -> Array:
    matrix = _with_axes(value, 2, name)
    in_place = matrix.dtype == _FLOAT and matrix.flags.aligned and min(matrix.strides) > 0
    return matrix if in_place else dense(matrix, _FLOAT, name)


def _repeated(value: int | Sequence[int], count: int) -> list[int]:
    sizes: list[int] = np.atleast_1d(value).tolist()
    return sizes * (count // len(sizes)) if sizes and count % len(sizes) == 0 else sizes
