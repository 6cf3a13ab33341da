"""Is the photo sharp enough? Fruits differ in texture, so each learns its own threshold."""

import numpy as np
from PIL import Image, ImageFilter

_SPOILED_SIGMA = 0.02  # of the photo's side


def sharpness(pixels: np.ndarray) -> np.ndarray:
    """The finest detail as a share of all detail, for N×H×W×3 pixels.

    It is the energy of second differences over that of first differences, in the green channel.
    A ratio ignores exposure and contrast, and the network's input ignores the camera's resolution.
    """
    green = pixels[..., 1].astype(np.float32)
    fine = coarse = np.zeros(len(pixels))
    for lines in (green[:, ::2], green[:, :, ::2].swapaxes(1, 2)):  # every second row, then column
        first = lines[..., 1:] - lines[..., :-1]
        second = first[..., 1:] - first[..., :-1]
        fine = fine + np.einsum("nij,nij->n", second, second)
        coarse = coarse + np.einsum("nij,nij->n", first, first)
    return fine / np.maximum(coarse, 1)


def spoil(pixels: np.ndarray) -> np.ndarray:
    """A copy of H×W×3 pixels that is too blurred to grade."""
    blur = ImageFilter.GaussianBlur(_SPOILED_SIGMA * len(pixels))
    return np.asarray(Image.fromarray(pixels).filter(blur))


def min_sharpness(good: np.ndarray, spoiled: np.ndarray) -> float:
    """A threshold between a fruit's photos and their spoiled copies. Where they overlap, good photos win."""
    softest_good = np.quantile(good, 0.01)
    sharpest_spoiled = np.quantile(spoiled, 0.9)
    # A few photos seldom include the softest that the fruit will show, so stay nearer to the copies.
    between = sharpest_spoiled**0.75 * softest_good**0.25
    return float(min(between, 0.8 * softest_good))
