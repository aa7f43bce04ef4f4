"""seeds.py FOLDER [TEST DATA...]: writes the fuzzers' seeds, from ONNX's test data and any more like it."""

import sys
from collections.abc import Iterator
from pathlib import Path

ONNX_TEST_DATA = Path("/usr/share/libonnx-testdata/data")
LARGEST_MODEL = 12_000
LONGEST_INPUT = 256
PACKING_OPERATORS = (b"Conv", b"Gemm", b"MatMul", b"LSTM", b"GRU", b"RNN")


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 128:
        return data[at], at + 1
    rest, end = read_varint(data, at + 1)
    return rest << 7 | data[at] & 127, end


def find(message: bytes, number: int) -> bytes:
    """The last field of that number, which holds bytes."""
    found, at = b"", 0
    while at < len(message):
        key, at = read_varint(message, at)
        if key & 7 in (1, 5):
            at += 8 if key & 7 == 1 else 4
            continue
        value, at = read_varint(message, at)
        if key & 7 == 2:
            found = message[at : at + value] if key >> 3 == number else found
            at += value
    return found


def without_graph(model: bytes) -> bytes:
    return model.replace(field(7, find(model, 7)), b"")


def model_seeds(path: Path) -> Iterator[bytes]:
    """The model with its inputs' bytes, and again with all inputs but the first as constants.

    If that gives it weights to pack, it also comes with the fields that damage its packed file.
    """
    model = path.read_bytes()
    tensors = [file.read_bytes() for file in sorted(path.parent.glob("test_data_set_0/input_*.pb"))]
    contents = [field(100, find(tensor, 9)[:LONGEST_INPUT]) for tensor in tensors]
    choices = varint(101 << 3) + varint(0)
    yield model + b"".join(contents) + choices
    if len(tensors) > 1:
        graph = find(model, 7) + b"".join(field(5, tensor) for tensor in tensors[1:])
        with_constants = without_graph(model) + field(7, graph) + contents[0] + choices
        yield with_constants
        if any(operator in graph for operator in PACKING_OPERATORS):
            yield with_constants + 2 * (varint(102 << 3) + varint(0))


def npy(header: bytes, data: bytes) -> bytes:
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + data


def parser_seeds() -> Iterator[bytes]:
    """Each begins with the number of its parser in parsers.cpp."""
    pictures = Path(__file__).parent.parent / "cli/pictures"
    contents = [
        [npy(b"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n", bytes(range(12)))],
        [
            b"\x08\x02\x10\x01" + field(9, bytes(8)),
            b"\x08\x02\x10\x07" + field(7, b"\x01\x02"),
            b"\x10\x02\x70\x01" + field(13, field(1, b"location") + field(2, b"file")),
        ],
        [file.read_bytes() for file in sorted([*pictures.glob("exif-6.*"), *pictures.glob("noise*.jpg")])],
        [b"\xef\xbb\xbfcat\r\ndog\r\nowl\r\n", "cat\n\U0001f989\n\nowl".encode("utf-16")],
        [b"tilefold tuning 1\navx2 1x1x1x1 out=1 groups=1 y=1,1,1,0,0 x=1,1,1,0,0: winograd F(4,3)\nend\n"],
        [
            b"tilefold reuse 1\nmode: cluster\ntolerance: 0.5\nmemory limit: 9\nadaptive: no\nhash bits: 8\n"
            b"granularity: 4\nscope: runs\nverified: yes\nconvolution 0: 0.1\nconvolution 1: exact\nend\n"
        ],
        [
            b"a b ab's1",
            b',"model":{"vocab":{"a":0,"aa":1},"merges":[["a","a"]]},"decoder":{"type":"ByteLevel"}',
        ],
        [b"3"],
        [b"1/255,0.5,2e3"],
        [b"1.5 MiB"],
        [b"image=1x3x8"],
    ]
    for number, seeds in enumerate(contents):
        yield from (bytes([number]) + seed for seed in seeds)


def write(folder: Path, seeds: list[bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / str(number)).write_bytes(seed)


def main() -> None:
    folder, *more = map(Path, sys.argv[1:])
    paths = sorted(path for source in [ONNX_TEST_DATA, *more] for path in source.rglob("model.onnx"))
    if not paths:
        sys.exit(f"seeds.py: there is no model in {ONNX_TEST_DATA}; install libonnx-testdata")
    small = [
        path for path in paths if path.stat().st_size <= LARGEST_MODEL and "expanded" not in path.parent.name
    ]
    write(
        folder / "model", [seed for path in small for seed in model_seeds(path) if len(seed) <= LARGEST_MODEL]
    )
    write(folder / "parsers", list(parser_seeds()))


if __name__ == "__main__":
    main()
