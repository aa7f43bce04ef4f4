"""Inputs for bench/camera.py and bench/reuse.py, and the scoring of FastestDet's detections."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Frame = NDArray[np.uint8]
SAMPLES = Path("/usr/share/doc/opencv-doc/examples/data")


def video_frames(count: int) -> list[Frame]:
    import cv2

    video = cv2.VideoCapture(str(SAMPLES / "vtest.avi"))
    if not video.isOpened():
        raise SystemExit(f"cannot open {SAMPLES / 'vtest.avi'}: install opencv-doc")
    return [video.read()[1] for _ in range(count)]


def area_scaled(frame: Frame, side: int) -> Floats:
    """Return its grey levels, with the channels first."""
    import cv2

    scaled = cv2.resize(frame, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(scaled, np.float32).reshape(side, side, -1).transpose(2, 0, 1)


def grey(frame: Frame) -> Frame:
    import cv2

    return np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))


def luma(picture: Path) -> Floats:
    """Return ESPCN's input."""
    import cv2

    return np.asarray(area_scaled(grey(cv2.imread(str(picture))), 224) / 255, np.float32)


def layer_operands(path: Path, batch: Floats) -> list[tuple[Floats, Floats]]:
    """Return each convolution's NHWC input and its weights."""
    import onnx
    import onnxruntime

    model = onnx.load(path)
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    layers = [node for node in model.graph.node if node.op_type == "Conv"]
    names = [node.input[0] for node in layers]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[1:])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    images = [batch, *session.run(names[1:], {names[0]: batch})]
    return [
        (image.transpose(0, 2, 3, 1), weights[node.input[1]])
        for image, node in zip(images, layers, strict=True)
    ]


@dataclass
class Box:
    kind: int
    corners: Floats  # left, top, right, bottom

    def overlap(self, other: "Box") -> float:
        """Return the intersection over the union, or 0 between different classes."""
        a, b = self.corners, other.corners
        common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
        union = np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common
        return float(common / union) if self.kind == other.kind else 0.0


def detections(output: Floats) -> list[Box]:
    """Decode one 85xHxW output, keeping scores over 0.65 and suppressing overlaps over 0.45."""
    scores = output[0] ** 0.6 * output[5:].max(axis=0) ** 0.4
    boxes: list[Box] = []
    for y, x in sorted(np.argwhere(scores > 0.65), key=lambda cell: -float(scores[cell[0], cell[1]])):
        cell = output[:, y, x]
        centre = (np.tanh(cell[1:3]) + np.array([x, y])) / scores.shape[::-1]
        half = 0.5 / (1 + np.exp(-cell[3:5]))
        box = Box(int(cell[5:].argmax()), np.concatenate([centre - half, centre + half]))
        if all(box.overlap(kept) <= 0.45 for kept in boxes):
            boxes.append(box)
    return boxes


def f1_score(exact: list[list[Box]], found: list[list[Box]]) -> float:
    """Match boxes one to one within each frame, at an overlap of 0.5."""
    matches = 0
    for truths, boxes in zip(exact, found, strict=True):
        unmatched = list(truths)
        for box in boxes:
            overlaps = [box.overlap(truth) for truth in unmatched]
            if max(overlaps, default=0) >= 0.5:
                del unmatched[overlaps.index(max(overlaps))]
                matches += 1
    return 2 * matches / sum(map(len, exact + found))
