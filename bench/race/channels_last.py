"""Makes onnx2tf's graph more like one written for LiteRT, so that XNNPACK does not pay for the conversion.

onnx2tf goes back to NCHW around some activations, slices and sums. Those are moved to NHWC. Shuffles of
channels and the padding before a MaxPool are left to LiteRT's own kernels, as XNNPACK's are slower at them.
"""

import contextlib
import copy
import math
from typing import NamedTuple

import numpy as np

from race.measures import Array
from race.tflite_graph import Graph, Node

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)
MOVES = {"RESHAPE", "TRANSPOSE", "GATHER", "SLICE"}
ANY_LAYOUT = {"ADD", "SUB", "MUL", "DIV", "RELU", "RELU6", "RELU_0_TO_1", "LEAKY_RELU", "LOGISTIC", "TANH"}
ANY_LAYOUT |= {"HARD_SWISH", "GELU", "MAXIMUM", "MINIMUM", "CONCATENATION"}


class View(NamedTuple):
    """A tensor that was made only by moving the elements of another."""

    source: int
    places: Array  # of each element in the flattened source


def places_in(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


class Rewriter:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: list[Node] = []
        self.views: dict[int, View] = {}
        self.replacements: dict[int, int] = {}

    def channels_of(self, source: int, places: Array) -> int | None:
        """Return a tensor of the source's elements at `places`: the source, or a slice of its channels.

        Return None if the places are neither.
        """
        graph, shape = self.graph, self.graph.shape(source)
        if places.ndim != 4 or places.size == 0:
            return None
        first = int(places[0, 0, 0, 0])
        if not np.array_equal(places, places_in(shape)[..., first : first + places.shape[3]]):
            return None
        if places.shape == shape:
            return source
        run = graph.new_tensor(places.shape)
        bounds = graph.new_constant((0, 0, 0, first)), graph.new_constant(places.shape)
        self.nodes.append(graph.new_node("SLICE", [source, *bounds], run))
        return run

    def follow_move(self, node: Node) -> None:
        graph, kind, data = self.graph, self.graph.kind(node), node.inputs[0]
        settings = [values for tensor in node.inputs[1:] if (values := graph.constant(tensor)) is not None]
        if len(settings) != max(1, len(node.inputs) - 1) or not (
            data in self.views or graph.is_picture(data)
        ):
            return
        source, places = self.views.get(data) or View(data, places_in(graph.shape(data)))
        if kind == "RESHAPE":
            places = places.reshape(settings[0])
        elif kind == "TRANSPOSE":
            places = places.transpose(settings[0].tolist())
        elif kind == "SLICE":
            spans = zip(*settings, strict=True)
            places = places[tuple(slice(first, None if size < 0 else first + size) for first, size in spans)]
        elif node.builtinOptions.batchDims == 0:
            places = places.take(settings[0], node.builtinOptions.axis)
        else:
            return
        self.views[node.outputs[0]] = View(source, places)
        if (kind != "SLICE" or data != source) and (same := self.channels_of(source, places)) is not None:
            self.replacements[node.outputs[0]] = same

    def in_nhwc(self, tensor: int) -> int | None:
        """Return an NCHW operand in NHWC, or None if that would need a transposition at run time."""
        if (values := self.graph.constant(tensor)) is not None:
            return self.graph.new_constant(np.array(values, ndmin=4).transpose(TO_NHWC))
        view = self.views.get(tensor)
        if view is None or view.places.ndim != 4:
            return None
        return self.channels_of(view.source, view.places.transpose(TO_NHWC))

    def move_to_nhwc(self, node: Node) -> Node:
        """Add an NHWC copy of the node, and return a TRANSPOSE of the copy's output to take the node's place.

        Return the node itself if an operand is not to be had in NHWC.
        """
        graph, (output,) = self.graph, node.outputs
        if not graph.is_picture(output) or None in (operands := list(map(self.in_nhwc, node.inputs))):
            return node
        shape = tuple(graph.shape(output)[axis] for axis in TO_NHWC)
        twin = copy.deepcopy(node)
        twin.inputs, twin.outputs = operands, [graph.new_tensor(shape)]
        if graph.kind(node) == "CONCATENATION":
            twin.builtinOptions.axis = TO_NCHW[node.builtinOptions.axis]
        self.nodes.append(twin)
        self.views[output] = View(twin.outputs[0], places_in(shape).transpose(TO_NCHW))
        return graph.new_node("TRANSPOSE", [*twin.outputs, graph.new_constant(TO_NCHW)], output)

    def rewrite(self) -> None:
        for node in self.graph.main.operators:
            node.inputs = [self.replacements.get(tensor, tensor) for tensor in node.inputs]
            kind = self.graph.kind(node)
            if kind in MOVES:
                # These are raised where a shape depends on data, as the file then does not hold it.
                with contextlib.suppress(ValueError, IndexError):
                    self.follow_move(node)
            self.nodes.append(self.move_to_nhwc(node) if kind in ANY_LAYOUT else node)
        self.graph.keep_needed(self.nodes)


def tidy(graph: Graph) -> bool:
    """Return whether anything has changed."""

    def wiring() -> list[tuple[str, list[int]]]:
        return [(graph.kind(node), list(node.inputs)) for node in graph.main.operators]

    before = wiring()
    if any(kind == "CONV_2D" for kind, _ in before):
        Rewriter(graph).rewrite()
    return wiring() != before
