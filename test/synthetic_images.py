"""A small smooth test image, and encoders that produce image files in memory."""

import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
from helpers import COFFEE_IMAGE

BGR_IMAGE = cv2.GaussianBlur(cv2.resize(COFFEE_IMAGE, (96, 64), interpolation=cv2.INTER_AREA), (0, 0), 2)
RGB_IMAGE = BGR_IMAGE[..., ::-1]
GRAY_IMAGE = cv2.cvtColor(BGR_IMAGE, cv2.COLOR_BGR2GRAY)


def encode_image(pixels, image_format, mode=None, **save_options):
    """Return RGB or RGBA `pixels` encoded in a Pillow format, after conversion to the Pillow `mode` if given."""
    image, buffer = PIL.Image.fromarray(np.ascontiguousarray(pixels)), io.BytesIO()
    image.convert(mode or image.mode).save(buffer, image_format, **save_options)
    return buffer.getvalue()


def encode_blank_png(width, height):
    """Return a black 1-bit PNG, which is small on disk at any resolution."""

    def pack_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    rows = zlib.compress(bytes((1 + (width + 7) // 8) * height))
    return b"\x89PNG\r\n\x1a\n" + pack_chunk(b"IHDR" + header) + pack_chunk(b"IDAT" + rows) + pack_chunk(b"IEND")
