"""Runs small graphs, laid out as onnx2tf leaves them, on XNNPACK itself. NumPy gives the answers."""

import os
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from race import RaceError
from race.case import Case, check_outputs
from race.channels_last import tidy
from race.freezing import thread_states
from race.onnx2tf import is_channels_first
from race.peer_process import PeerProcess
from race.tflite_graph import Graph
from race.xnnpack import fallback_note, load_tflite

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 3, 4, 5), np.float32)
WEIGHTS = RANDOM.standard_normal((6, 3), np.float32)
CONVOLVED = np.einsum("oc,nchw->nohw", WEIGHTS, X)
NHWC, NCHW = (1, 4, 5, 6), (1, 6, 4, 5)


class Net(Graph):
    """It starts with a 1x1 convolution of X, whose output is `convolved`."""

    def __init__(self):
        main = schema.SubGraphT(tensors=[], operators=[])
        super().__init__(
            schema.ModelT(version=3, operatorCodes=[], subgraphs=[main], buffers=[schema.BufferT()])
        )
        main.inputs = [self.new_tensor((1, 4, 5, 3))]
        options = schema.Conv2DOptionsT(strideW=1, strideH=1)
        self.convolved = self.add("CONV_2D", [0, WEIGHTS[:, None, None], np.zeros(6)], NHWC, options)

    def add(self, kind, operands, shape, options=None):
        inputs = [each if isinstance(each, int) else self.new_constant(each) for each in operands]
        node = self.new_node(kind, inputs, self.new_tensor(shape))
        if options:
            node.builtinOptions = options
            node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        self.main.operators.append(node)
        self.main.outputs = list(node.outputs)
        return node.outputs[0]

    def kinds(self):
        return [self.kind(node) for node in self.main.operators]

    def peer(self, folder, expected, threads=1):
        file = folder / "model.tflite"
        file.write_bytes(self.serialized())
        case = Case("net", Path("model.onnx"), {"x": X}, {"y": expected})
        return closing(PeerProcess(lambda *rest: load_tflite(file, *rest), case, threads))

    def note_after_right_answer(self, folder, expected):
        with self.peer(folder, expected) as peer:
            assert check_outputs(peer.case, peer.answer()) < 1e-6
            return peer.note


def test_pictures_go_in_and_come_out_in_the_models_own_layout(tmp_path):
    assert Net().note_after_right_answer(tmp_path, CONVOLVED) == ""


@pytest.mark.skipif(
    not Path("/proc/self/task").exists() or os.cpu_count() < 2, reason="needs Linux and two cores"
)
def test_it_has_as_many_threads_as_asked(tmp_path):
    counts = []
    for threads in (1, 2):
        with Net().peer(tmp_path, CONVOLVED, threads) as peer:
            peer.answer()
            counts.append(len(thread_states(peer._id)))
    assert counts[1] == counts[0] + 1


def test_a_detour_through_nchw_is_taken_out(tmp_path):
    net, scales = Net(), np.arange(6.0).reshape(6, 1, 1)
    planar = net.add("TRANSPOSE", [net.convolved, (0, 3, 1, 2)], NCHW)
    scaled = net.add("MUL", [planar, scales], NCHW, schema.MulOptionsT())
    part = net.add("SLICE", [scaled, (0, 2, 0, 0), (-1, 3, -1, -1)], (1, 3, 4, 5))
    joined = net.add("CONCATENATION", [part, planar], (1, 9, 4, 5), schema.ConcatenationOptionsT(axis=1))
    net.add("RELU", [net.add("TRANSPOSE", [joined, (0, 2, 3, 1)], (1, 4, 5, 9))], (1, 4, 5, 9))
    expected = np.concatenate([(CONVOLVED * scales)[:, 2:5], CONVOLVED], 1).clip(0)
    assert net.note_after_right_answer(tmp_path, expected) == ""
    assert tidy(net)
    assert net.kinds() == ["CONV_2D", "MUL", "SLICE", "CONCATENATION", "RELU"]


def test_a_transpose_that_moves_pixels_stays(tmp_path):
    net = Net()
    planar = net.add("TRANSPOSE", [net.convolved, (0, 3, 2, 1)], (1, 6, 5, 4))
    net.add("RELU", [planar], (1, 6, 5, 4))
    assert net.note_after_right_answer(tmp_path, CONVOLVED.swapaxes(2, 3).clip(0)) == ""
    assert not tidy(net)


def test_what_litert_runs_itself_is_noted(tmp_path):
    net = Net()
    flipped = net.add("GATHER", [net.convolved, (5, 4, 3, 2, 1, 0)], NHWC, schema.GatherOptionsT(axis=3))
    net.add("RELU", [flipped], NHWC)
    note = net.note_after_right_answer(tmp_path, CONVOLVED[:, ::-1].clip(0))
    assert note == "LiteRT itself runs 1 of 3 nodes (1 GATHER)"


def test_a_model_that_mostly_falls_back_is_not_timed(tmp_path):
    net = Net()
    last = net.convolved
    for _ in range(2):
        last = net.add("GATHER", [last, (5, 4, 3, 2, 1, 0)], NHWC, schema.GatherOptionsT(axis=3))
    with (
        net.peer(tmp_path, CONVOLVED) as peer,
        pytest.raises(RaceError, match=r"^not delegated: .* 2 of 3 nodes"),
    ):
        peer.answer()


def test_nor_is_one_with_an_operator_that_the_converter_left(tmp_path):
    net = Net()
    net.add("CUSTOM", [net.convolved], NHWC)
    net.model.operatorCodes[-1].customCode = "ONNX_ATTENTION"
    with (
        net.peer(tmp_path, CONVOLVED) as peer,
        pytest.raises(RaceError, match=r"^not converted: .*ONNX_ATTENTION"),
    ):
        peer.answer()


def test_nor_is_one_whose_products_fall_back():
    with pytest.raises(RaceError, match="not delegated"):
        fallback_note(Counter(ADD=100, CONV_2D=8), Counter(BATCH_MATMUL=1))


@pytest.mark.parametrize(("first", "expected"), [("Sub", True), ("Transpose", False)])
def test_an_input_that_is_already_channels_last_is_left_alone(first, expected):
    nodes = [
        SimpleNamespace(op_type=first, input=["x"], output=["y"]),
        SimpleNamespace(op_type="Conv", input=["y", "w"], output=["z"]),
    ]
    assert is_channels_first("x", nodes) == expected
