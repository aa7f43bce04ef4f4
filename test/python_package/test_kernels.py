import numpy as np
import pytest
from tiny_models import assert_close, expected, noise, parse

import tilefold

A, B = noise(37, 29), noise(29, 41, seed=1)


def product(a, b):
    return (a.astype(np.float64) @ b).astype(np.float32)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (A, B),
        (B.T, A.T),
        (A[::2, 1::3], B[1::3, ::2]),
        (A[::-1], B[:, ::-1]),
        (np.broadcast_to(A[0], A.shape), B.astype(">f4")),
        (A[:1], B[:, :1]),
        (A[:, :0], B[:0]),
        (A[:0], B),
    ],
)
def test_gemm_takes_any_strides(a, b):
    assert_close([tilefold.gemm(a, b, threads=2)], [product(a, b)])


def test_gemm_adds_to_out():
    out = noise(37, 41, seed=2)
    wanted = 2 * product(A, B) - out
    assert tilefold.gemm(A, B, alpha=2, beta=-1, out=out) is out
    assert_close([out], [wanted])


@pytest.mark.parametrize("order", ["B3A2C0", "A3B2C0", "B3C2A0", "C3B2A0", "A3C2B0", "c3a2b0"])
def test_gemm_takes_a_loop_order(order):
    assert_close([tilefold.gemm(A, B, order=order)], [product(A, B)])


@pytest.mark.parametrize("order", ["", "ABC"])
def test_gemm_refuses_an_unknown_loop_order(order):
    with pytest.raises(tilefold.InvalidArgumentError, match="is not a loop order"):
        tilefold.gemm(A, B, order=order)


def reference(x, weights, bias, attributes, activation="Identity"):
    graph = f"""g (float[n, c, h, v] x) => (float[?, ?, ?, ?] y) {{
        sums = Conv <{attributes}> (x, w, b)
        y = {activation}(sums)
    }}"""
    return expected(parse(graph, w=weights, b=bias), {"x": x})


@pytest.mark.parametrize(
    ("options", "attributes"),
    [
        ({}, "group = 1"),
        ({"padding": 1, "conv": "winograd"}, "pads = [1, 1, 1, 1]"),
        ({"padding": (2, 1), "stride": (1, 2)}, "pads = [2, 1, 2, 1], strides = [1, 2]"),
        ({"padding": (0, 1, 2, 3), "dilation": (2, 1)}, "pads = [0, 1, 2, 3], dilations = [2, 1]"),
        ({"groups": 2, "stride": 2}, "group = 2, strides = [2, 2]"),
        ({"groups": 8}, "group = 8"),
    ],
)
def test_convolution_in_either_layout(options, attributes):
    weights, bias = noise(8, 8 // options.get("groups", 1), 3, 3) / 8, noise(8)
    convolve = tilefold.Conv2d(weights, bias, **options)
    for x in [noise(2, 8, 11, 13), noise(2, 11, 13, 8).transpose(0, 3, 1, 2), noise(1, 8, 20, 20)[..., ::2]]:
        assert_close([convolve(x)], reference(x, weights, bias, attributes))


@pytest.mark.parametrize("name", ["relu", "leaky_relu", "sigmoid", "hard_sigmoid", "hard_swish", "tanh"])
def test_activations_have_onnxs_defaults(name):
    x, weights = noise(1, 4, 6, 6), noise(5, 4, 1, 2)
    wanted = reference(x, weights, np.zeros(5, np.float32), "group = 1", name.title().replace("_", ""))
    assert_close([tilefold.conv2d(x, weights, activation=name)], wanted)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tilefold.gemm(A, A), "29 columns, but b has 37 rows"),
        (lambda: tilefold.gemm(A[0], B), "a must have 2 axes"),
        (lambda: tilefold.gemm(A, B.astype(np.float64)), "b must be float32"),
        (lambda: tilefold.gemm(A, B, beta=1), "not given"),
        (lambda: tilefold.gemm(A, B, out=noise(41, 37).T), "contiguous"),
        (lambda: tilefold.gemm(A, B[:, :29], out=A), "overlaps"),
        (lambda: tilefold.conv2d(noise(1, 3, 5, 5), noise(2, 4, 3, 3)), "3 channels, but the weights take 4"),
        (lambda: tilefold.conv2d(noise(1, 3, 2, 5), noise(2, 3, 3, 3)), "more than the padded"),
        (lambda: tilefold.conv2d(noise(1, 3, 5, 5), noise(2, 3, 3, 3), noise(3)), "bias should have 2"),
        (lambda: tilefold.conv2d(noise(1, 3, 5, 5), noise(2, 3, 3, 3), stride=0), "must be positive"),
        (
            lambda: tilefold.conv2d(noise(1, 3, 5, 5), noise(2, 3, 3, 3), padding=(1, 2, 3)),
            "padding cannot be",
        ),
    ],
)
def test_errors(call, message):
    with pytest.raises(tilefold.InvalidArgumentError, match=message):
        call()
