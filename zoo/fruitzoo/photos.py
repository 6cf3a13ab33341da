"""The one way from a photo to a network's pixels, for training and grading alike."""

import io
import math
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from fruitzoo.colour_space import to_srgb
from fruitzoo.errors import PhotoError
from fruitzoo.jpeg import decode_sixteenth
from fruitzoo.sample import Box, Photo

MAX_PIXELS = 250_000_000

# Pillow reads other formats too, some by running programs.
_FORMATS = ("JPEG", "HEIF", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# Pillow's own limit, which can only be set for the whole process, refuses a 200-megapixel phone photo.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class PixelBudget:
    """Bounds the pixels that all threads are decoding at once, and so their memory."""

    def __init__(self, pixels: int) -> None:
        self._free = pixels
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, pixels: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            with self._changed:
                self._free += pixels
                self._changed.notify_all()


_budget = PixelBudget(MAX_PIXELS)


def read_photo(photo: Photo, size: int, box: Box | None = None) -> np.ndarray:
    """The upright photo, or its `box`, stretched to size×size×3 `uint8` sRGB pixels.

    Raises:
        PhotoError: It is missing, empty, damaged, too large or not a photo.
    """
    try:
        if isinstance(photo, np.ndarray):
            return _resize(_from_array(photo), size, box)
        if isinstance(photo, Image.Image):
            return _resize(photo, size, box)
        return _decode(photo, size, box)
    except PhotoError:
        raise
    except FileNotFoundError:
        raise PhotoError("missing", "There is no such file. Check its path.") from None
    except Image.DecompressionBombError:
        raise _too_large() from None
    except Exception as error:  # decoders raise all sorts of things on damaged files
        if isinstance(error, OSError) and error.strerror:
            raise PhotoError("unreadable", f"The file cannot be opened: {error.strerror}.") from error
        code = "truncated" if "truncated" in str(error).lower() else "unreadable"
        raise PhotoError(code, f"The photo is damaged ({error}). Copy or take it again.") from error


def capture_time(photo: Photo) -> str | None:
    """When a photo file was taken, as EXIF writes it, which sorts as text."""
    if not isinstance(photo, str | os.PathLike):
        return None
    with Image.open(photo, formats=_FORMATS) as image:
        taken = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    return None if taken is None else str(taken)


def _decode(photo: str | os.PathLike[str] | bytes, size: int, box: Box | None) -> np.ndarray:
    try:
        image = Image.open(io.BytesIO(photo) if isinstance(photo, bytes) else photo, formats=_FORMATS)
    except UnidentifiedImageError:
        if not (len(photo) if isinstance(photo, bytes) else Path(photo).stat().st_size):
            raise PhotoError("empty", "The file is empty. Copy or take the photo again.") from None
        raise PhotoError(
            "unreadable", "The file is not a photo, or its start is damaged. Use JPEG, PNG, HEIC or WebP."
        ) from None
    with image:
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise _too_large()
        # Decode at the smallest scale that leaves at least `size` pixels each way.
        across = min(box[2] - box[0], box[3] - box[1], width, height) if box else min(width, height)
        if across >= 16 * size and image.format in ("JPEG", "MPO"):
            data = photo if isinstance(photo, bytes) else Path(photo).read_bytes()
            if tiles := decode_sixteenth(data, width, height):
                return _resize(tiles, size, box, scale=1 / 16)
        if across >= 2 * size:
            image.draft(None, (width * size // math.ceil(across), height * size // math.ceil(across)))
        # A progressive JPEG holds all its coefficients in memory, whatever the scale.
        held = width * height if image.info.get("progressive") else image.width * image.height
        with _budget.reserve(held):
            pixels = _resize(image, size, box, scale=image.width / width)
            image.close()  # frees the pixels before the budget does
        return pixels


def _resize(image: Image.Image, size: int, box: Box | None, scale: float = 1.0) -> np.ndarray:
    """`scale` is how much the decoder has shrunk `image` since `box` was drawn on it."""
    image.load()
    info = image.info
    turn = _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if turn is not None:
        image = image.transpose(turn)
    if box is not None:
        image = image.crop(_inside(box, image.size, scale))
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        small = image.convert("RGBA").resize((size, size), Image.Resampling.BILINEAR)
        return to_srgb(Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB"), info)
    if image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("RGB")
    return to_srgb(image.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=3), info)


def _inside(box: Box, size: tuple[int, int], scale: float) -> tuple[int, int, int, int]:
    """The part of `box` that lies on the photo: a detector's box may overhang the edge."""
    x0, y0, x1, y1 = (round(min(max(edge * scale, 0), limit)) for edge, limit in zip(box, size * 2, strict=True))
    if x0 >= x1 or y0 >= y1:
        width, height = (round(side / scale) for side in size)
        raise PhotoError("box", f"The box {tuple(box)} holds none of this {width}×{height} photo. Check it.")
    return x0, y0, x1, y1


def _from_array(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] not in (3, 4) or not array.size:
        raise PhotoError(
            "unreadable", f"An array must be H×W×3 uint8 RGB, and this one is {array.shape} {array.dtype}."
        )
    return Image.fromarray(array)


def _too_large() -> PhotoError:
    return PhotoError("too_large", f"The photo is over {MAX_PIXELS // 10**6} megapixels. Save it smaller.")
