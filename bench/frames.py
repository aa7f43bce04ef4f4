"""Race the conversion of an NV12 frame against OpenCV and ncnn, on one thread, for docs/frames.md.

Needs the `release` preset built, and numpy, opencv-python-headless and ncnn.
"""

import argparse
import ctypes as c
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import ncnn
import numpy as np
from numpy.typing import NDArray

from race.report import cpu_name

ROOT = Path(__file__).resolve().parent.parent
# From tilefold.h.
FLOAT32, UINT8, NV12, STRETCH, LETTERBOX = 1, 2, 5, 0, 1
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

    def __init__(self, library: c.CDLL, isa: str, frame: Bytes, side: int, fit: int) -> None:
        self.library, self.isa, self.frame, self.side, self.fit = library, isa, frame, side, fit
        self.height, self.width = frame.shape[0] * 2 // 3, frame.shape[1]
        self.rows = round(self.height * side / self.width) if fit == LETTERBOX else side
        self.top = (side - self.rows) // 2
        self.rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)

    def check(self, error: int | None) -> None:
        if error:
            raise SystemExit(self.library.tilefold_error_message(c.c_void_p(error)).decode())

    def tilefold(self, floats: bool) -> Converter:
        shape = (3, self.side, self.side) if floats else (self.side, self.side, 3)
        result = np.zeros(shape, np.float32 if floats else np.uint8)
        value = Value(b"x", FLOAT32 if floats else UINT8, 3, (c.c_ssize_t * 3)(*shape))
        options = FrameOptions(fit=self.fit, pad=PAD), PlanOptions(threads=1, isa=self.isa.encode())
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

    def largest_difference(self) -> float:
        """In grey levels, over both kinds of input."""
        floats = np.abs(self.tilefold(True)() - self.opencv(True)()).max() * 255
        levels = np.abs(self.tilefold(False)().astype(int) - self.opencv(False)()).max()
        return float(max(floats, levels))

    def milliseconds(self, turns: int) -> dict[str, float]:
        """The median over the turns of each turn's median, in the process's CPU time."""
        converters = {
            "Tilefold, float32": self.tilefold(True),
            "OpenCV, float32": self.opencv(True),
            "ncnn from RGB, float32": self.ncnn_from_rgb(),
            "Tilefold, uint8": self.tilefold(False),
            "OpenCV, uint8": self.opencv(False),
        }
        times: dict[str, list[float]] = {name: [] for name in converters}
        for _ in range(turns):
            for name, convert in converters.items():
                times[name].append(statistics.median(timed(convert) for _ in range(RUNS_IN_A_TURN)))
        return {name: statistics.median(values) for name, values in times.items()}


def timed(convert: Converter) -> float:
    start = time.process_time()
    convert()
    return (time.process_time() - start) * 1e3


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
    parser.add_argument("--library", type=Path, default=ROOT / "build/release/src/libtilefold.so")
    parser.add_argument("--isa", default="", help="Tilefold's kernels; the best by default")
    parser.add_argument("--frame", type=int, nargs=2, default=[1920, 1080], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--sides", type=int, nargs="+", default=[640, 608], help="of the square inputs")
    parser.add_argument("--turns", type=int, default=30)
    arguments = parser.parse_args()
    width, height = arguments.frame
    if width % 2 or height % 2 or not 8 <= height <= width:
        parser.error("the frame's sides must be even and at least 8, and it must be no taller than wide")

    library = c.CDLL(str(arguments.library))
    library.tilefold_converter_create.restype = library.tilefold_converter_run.restype = c.c_void_p
    library.tilefold_error_message.restype = c.c_char_p
    cv2.setNumThreads(1)
    frames = hard_frames(width, height)
    print(f"{cpu_name()}; OpenCV {cv2.__version__}; ncnn {ncnn.__version__}; milliseconds")
    for side in arguments.sides:
        for name, fit in (("stretched", STRETCH), ("letterboxed", LETTERBOX)):
            races = [Race(library, arguments.isa, frame, side, fit) for frame in frames]
            print(f"\n{width}x{height} to {side}x{side}, {name}")
            for who, milliseconds in races[0].milliseconds(arguments.turns).items():
                print(f"  {who:32}{milliseconds:5.2f}")
            difference = max(race.largest_difference() for race in races)
            print(f"  {'Largest difference from OpenCV':32}{difference:5.2f} levels")


if __name__ == "__main__":
    main()
