#!/usr/bin/env python3
"""Write the pictures in this folder. Pillow is the oracle for formats, orientation and resizing."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

ORIENTATION = 0x112


def tagged(picture, orientation, byte_order):
    """Return the pixels and EXIF block that a viewer shows as `picture`."""
    exif = Image.Exif()
    exif.endian = byte_order
    exif[ORIENTATION] = orientation
    for method in Image.Transpose:
        stored = picture.transpose(method)
        stored.info["exif"] = exif.tobytes()
        if ImageOps.exif_transpose(stored).tobytes() == picture.tobytes():
            return stored, exif
    raise AssertionError(orientation)


def write_formats():
    y, x = np.mgrid[:8, :12]
    colour = Image.fromarray(np.dstack([20 * x, 30 * y, 250 - 10 * x - 5 * y]).astype(np.uint8))
    grey = colour.getchannel("B")
    alpha = colour.getchannel("R")
    best = {"quality": 100, "subsampling": 0, "optimize": True}

    colour.save("colour.png")
    colour.quantize(256).save("colour-palette.png")
    Image.merge("RGBA", (*colour.split(), alpha)).save("colour-alpha.png")
    colour.save("colour.jpg", **best)
    colour.save("colour-progressive.jpg", progressive=True, **best)
    colour.convert("CMYK").save("colour-cmyk.jpg", **best)
    grey.save("grey.png")
    grey.save("grey.jpg", **best)
    Image.merge("LA", (grey, alpha)).save("grey-alpha.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257 + 100).save("grey-16-bit.png")
    for orientation in range(2, 9):
        stored, exif = tagged(colour, orientation, "<")
        stored.save(f"exif-{orientation}.png", exif=exif)
    stored, exif = tagged(colour, 6, ">")
    stored.save("exif-6.jpg", exif=exif, **best)


def write_resized():
    noise = Image.fromarray(np.random.default_rng(1).integers(0, 256, (24, 35, 3), np.uint8))
    bilinear = Image.Resampling.BILINEAR
    noise.save("noise.png")
    noise.convert("L").save("noise-grey.png")
    noise.resize((9, 7), bilinear).save("noise-shrunk.png")
    noise.resize((5, 41), bilinear).save("noise-stretched.png")
    # What torchvision's Resize(8) and CenterCrop(7) do.
    noise.resize((11, 8), bilinear).crop((2, 0, 9, 7)).save("noise-cropped.png")


def write_coded():
    """Write one picture in several codings. Pillow uses the standard Huffman tables by default."""
    noise = Image.open("noise.png")
    noise.save("noise.jpg")
    noise.save("noise-optimized.jpg", optimize=True)
    noise.save("noise-restarts.jpg", restart_marker_blocks=2)
    noise.save("noise-progressive.jpg", progressive=True, restart_marker_blocks=7)


os.chdir(Path(__file__).parent)
write_formats()
write_resized()
write_coded()
