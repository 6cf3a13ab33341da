"""Decode a camera's JPEG at a sixteenth of its size. libjpeg's own smallest scale is an eighth."""

import io
import math
import struct

from PIL import Image

_MAX_WIDTH = 32_000  # the format's limit, once doubled


def decode_sixteenth(data: bytes, width: int, height: int) -> Image.Image | None:
    """One pixel for each 16×16 tile, or None unless `data` is a baseline JPEG with 4:2:0 colour.

    Such a file stores a tile as four luma blocks, 2×2, and one block of each chroma. At an eighth,
    libjpeg needs only the mean of a luma block, but decodes every chroma block in full to double it.
    Told that the four lie in a row, it reads the same stream, and takes only the mean of each chroma
    block too. Each tile comes out as 4×1 pixels, which average to the tile's colour.
    """
    if width > _MAX_WIDTH:
        return None
    across, down = math.ceil(width / 16), math.ceil(height / 16)
    in_squares, in_rows = _frame_header(width, height, 0x22), _frame_header(32 * across, 8 * down, 0x41)
    if in_squares not in data:
        return None
    with Image.open(io.BytesIO(data.replace(in_squares, in_rows, 1)), formats=["JPEG"]) as image:
        image.draft(None, (4 * across, down))
        image.decodermaxblock = len(data)  # libjpeg slows down near the end of each piece that it is fed
        return image.reduce((4, 1))


def _frame_header(width: int, height: int, luma_sampling: int) -> bytes:
    """An SOF0 segment of three 8-bit components, up to the last one's sampling (ITU-T T.81, B.2.2)."""
    components = bytes([1, luma_sampling, 0, 2, 0x11, 1, 3, 0x11])  # each: id, sampling, quantisation table
    return struct.pack(">HHBHHB", 0xFFC0, 17, 8, height, width, 3) + components
