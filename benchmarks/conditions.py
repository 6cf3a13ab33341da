"""Test photos as they would look in other light, or in another scene."""

import numpy as np
from PIL import Image
from scipy import ndimage

_BLUE = (40, 80, 160)


def other_light(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Exposure changed by up to ±20%, and each channel by up to ±8%."""
    gain = rng.uniform(0.8, 1.2) * rng.uniform(0.92, 1.08, 3)
    return Image.fromarray((np.asarray(photo) * gain).clip(0, 255).astype(np.uint8))


def other_scene(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A dark fruit cut from its pale backdrop, and placed off-centre in a wide blue frame."""
    pixels = np.asarray(photo).astype(int)
    backdrop = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), 0)
    fruit = ndimage.binary_fill_holes(ndimage.binary_opening(abs(pixels - backdrop).max(2) > 60, iterations=2))
    side = photo.height
    frame = Image.new("RGB", (2 * side, side * 5 // 4), _BLUE)
    frame.paste(photo, (side * rng.integers(2), rng.integers(side // 4)), Image.fromarray(fruit))
    return frame
