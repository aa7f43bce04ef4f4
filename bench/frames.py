"""Race the conversion of an NV12 frame against OpenCV and ncnn, on one thread.

Needs the `release` preset built, and numpy, opencv-python-headless and ncnn.
"""

import argparse
import ctypes as c
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import ncnn
import numpy as np
from numpy.typing import NDArray

from race.options import BUILD, positive
from race.ratios import paired_ratio
from race.rounds import take_turns
from race.tables import cpu_name, figure_cell, markdown, ratio_cell

# From tilefold.h.
FLOAT32, UINT8, NV12, STRETCH, LETTERBOX = 1, 2, 5, 0, 1
FITS = {"stretched": STRETCH, "letterboxed": LETTERBOX}
BEST = "best"
PAD = 114
RUNS_IN_A_TURN = 5

Bytes = NDArray[np.uint8]
Converter = Callable[[], Any]


def struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Value = struct(name=c.c_char_p, type=c.c_int, rank=c.c_int, shape=c.POINTER(c.c_ssize_t))
Buffer = struct(data=c.c_void_p, bytes=c.c_size_t)
Plane = struct(data=c.c_void_p, bytes=c.c_size_t, stride=c.c_ssize_t)
# Options that stay at zero are left as padding, as C's option structs grow only at their ends.
Frame = struct(format=c.c_int, width=c.c_ssize_t, height=c.c_ssize_t, plane=Plane, rest=c.c_byte * 256)
FrameOptions = struct(
    fit=c.c_int, filter=c.c_int, layout=c.c_int, flags=c.c_bool * 2, pad=c.c_float, rest=c.c_byte * 256
)
PlanOptions = struct(threads=c.c_int, pool=c.c_void_p, isa=c.c_char_p, rest=c.c_byte * 512)


class Race:
    """The ways of turning one frame into a square input. Each writes to memory that it keeps, if it can."""

    def __init__(self, library: c.CDLL, frame: Bytes, side: int, fit: int) -> None:
        self.library, self.frame, self.side, self.fit = library, frame, side, fit
        self.height, self.width = frame.shape[0] * 2 // 3, frame.shape[1]
        self.rows = round(self.height * side / self.width) if fit == LETTERBOX else side
        self.top = (side - self.rows) // 2
        self.rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)

    def check(self, error: int | None) -> None:
        if error:
            raise SystemExit(self.library.tilefold_error_message(c.c_void_p(error)).decode())

    def tilefold(self, isa: str, floats: bool) -> Converter:
        shape = (3, self.side, self.side) if floats else (self.side, self.side, 3)
        result = np.zeros(shape, np.float32 if floats else np.uint8)
        value = Value(b"x", FLOAT32 if floats else UINT8, 3, (c.c_ssize_t * 3)(*shape))
        options = (
            FrameOptions(fit=self.fit, pad=PAD),
            PlanOptions(threads=1, isa=b"" if isa == BEST else isa.encode()),
        )
        converter = c.c_void_p()
        self.check(self.library.tilefold_converter_create(*map(c.byref, (value, *options, converter))))
        frame = c.byref(Frame(NV12, self.width, self.height, Plane(self.frame.ctypes.data, self.frame.size)))
        buffer = c.byref(Buffer(result.ctypes.data, result.nbytes))

        def convert() -> Any:
            self.check(self.library.tilefold_converter_run(converter, frame, buffer, c.c_ssize_t(0), None))
            return result

        return convert

    def opencv(self, floats: bool) -> Converter:
        square = np.full((self.side, self.side, 3), PAD, np.uint8)
        planes = np.zeros((3, self.side, self.side), np.uint8)
        result = np.zeros(planes.shape, np.float32)

        def convert() -> Any:
            cv2.cvtColor(self.frame, cv2.COLOR_YUV2RGB_NV12, self.rgb)
            cv2.resize(self.rgb, (self.side, self.rows), square[self.top : self.top + self.rows])
            if not floats:
                return square
            # This is several times as fast as blobFromImage.
            cv2.split(square, list(planes))
            return np.multiply(planes, np.float32(1 / 255), out=result)

        return convert

    def ncnn_from_rgb(self) -> Converter:
        """Its Python package cannot read NV12, so it is spared the conversion of colours."""
        pool = ncnn.UnlockedPoolAllocator()
        bottom = self.side - self.rows - self.top

        def convert() -> None:
            sizes = self.width, self.height, self.side, self.rows
            mat = ncnn.Mat.from_pixels_resize(self.rgb, ncnn.Mat.PixelType.PIXEL_RGB, *sizes, pool)
            if self.fit == LETTERBOX:
                border = self.top, bottom, 0, 0, ncnn.BorderType.BORDER_CONSTANT, PAD
                mat = ncnn.copy_make_border(mat, *border, options)
            mat.substract_mean_normalize([], [1 / 255] * 3)

        options = ncnn.Option()
        options.num_threads = 1
        options.blob_allocator = pool
        return convert

    def largest_difference(self, isa: str) -> float:
        """In grey levels, over both kinds of input."""
        floats = np.abs(self.tilefold(isa, True)() - self.opencv(True)()).max() * 255
        levels = np.abs(self.tilefold(isa, False)().astype(int) - self.opencv(False)()).max()
        return float(max(floats, levels))

    def converters(self, isas: list[str], floats: bool) -> dict[str, Converter]:
        peers = {"OpenCV": self.opencv(floats)} | ({"ncnn": self.ncnn_from_rgb()} if floats else {})
        return {isa: self.tilefold(isa, floats) for isa in isas} | peers


def turn_ms(convert: Converter) -> float:
    """The median of a few runs, in the process's CPU time."""
    times = []
    for _ in range(RUNS_IN_A_TURN):
        start = time.process_time()
        convert()
        times.append((time.process_time() - start) * 1e3)
    return statistics.median(times)


def table(inputs: dict[str, dict[str, Converter]], isas: list[str], rounds: int) -> str:
    """Takes the converters by input and by name. All of them share the rounds."""
    turns = {(row, who): partial(turn_ms, convert) for row in inputs for who, convert in inputs[row].items()}
    times = take_turns(turns, rounds)
    rows = [["Input", "Kernels", "Tilefold, ms", "Over OpenCV", "Over ncnn, from RGB"]]
    for row in inputs:
        for isa in isas:
            ours, peers = times[row, isa], (times.get((row, peer)) for peer in ("OpenCV", "ncnn"))
            ratios = (ratio_cell(paired_ratio(peer, ours)) if peer else "" for peer in peers)
            rows.append([row, isa, figure_cell(ours), *ratios])
    return markdown(rows, labels=2)


def hard_frames(width: int, height: int) -> list[Bytes]:
    """Random bytes; bytes that are all 0 or 255; and squares of saturated colours."""
    random = np.random.default_rng(1)
    shape = (height * 3 // 2, width)
    corners = random.integers(0, 2, (height // 7, width // 7, 3), np.uint8) * 255
    squares = cv2.resize(corners, (width, height), interpolation=cv2.INTER_NEAREST)
    planar = cv2.cvtColor(squares, cv2.COLOR_RGB2YUV_I420)
    saturated = np.vstack([planar[:height], planar[height:].reshape(2, -1).T.reshape(-1, width)])
    return [random.integers(0, 256, shape, np.uint8), random.integers(0, 2, shape, np.uint8) * 255, saturated]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=BUILD / "release/src/libtilefold.so")
    parser.add_argument("--isa", nargs="+", default=[BEST], help=f"Tilefold's kernels (default: {BEST})")
    parser.add_argument("--frame", type=int, nargs=2, default=[1920, 1080], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--sides", type=int, nargs="+", default=[640, 608], help="of the square inputs")
    parser.add_argument("--turns", type=positive, default=30)
    arguments = parser.parse_args()
    width, height = arguments.frame
    if width % 2 or height % 2 or not 8 <= height <= width:
        parser.error("the frame's sides must be even and at least 8, and it must be no taller than wide")

    library = c.CDLL(str(arguments.library))
    library.tilefold_converter_create.restype = library.tilefold_converter_run.restype = c.c_void_p
    library.tilefold_error_message.restype = c.c_char_p
    cv2.setNumThreads(1)
    frames = hard_frames(width, height)
    inputs, differences = {}, []
    for side in arguments.sides:
        for name, fit in FITS.items():
            races = [Race(library, frame, side, fit) for frame in frames]
            differences += [race.largest_difference(isa) for race in races for isa in arguments.isa]
            for kind, floats in (("float32 NCHW", True), ("uint8 NHWC", False)):
                inputs[f"{side}x{side} {kind}, {name}"] = races[0].converters(arguments.isa, floats)
    print(f"A frame of {width}x{height} on {cpu_name()}; OpenCV {cv2.__version__}; ncnn {ncnn.__version__}\n")
    print(table(inputs, arguments.isa, arguments.turns))
    print(f"\nThe largest difference from OpenCV is {max(differences):.2f} levels.")


if __name__ == "__main__":
    main()
