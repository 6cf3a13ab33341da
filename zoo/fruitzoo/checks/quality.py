"""Is a photo sharp, well exposed and of something? Fruits and benches differ, so each learns its own limits."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from fruitzoo.card import Quality
from fruitzoo.results import Problem

_SPOILED_SIGMA = 0.02  # of the photo's side
_CELLS = 8  # contrast is measured between the cells of a grid this wide


def measure(pixels: np.ndarray) -> list[Quality]:
    """Of N×S×S×3 pixels. Measuring a model's input makes it independent of the camera's resolution."""
    lines = np.linspace(0, pixels.shape[1] - 1, 4 * _CELLS).round().astype(int)
    dots = pixels.take(lines, 1).take(lines, 2)
    cells = dots.reshape(len(dots), _CELLS, 4, -1).sum(2, np.float32).reshape(len(dots), _CELLS**2, 4, 3).sum(2)
    columns = (
        _sharpness(pixels),
        dots.max((1, 2, 3)) / 255,
        (dots < 254).mean((1, 2, 3)),
        cells.std(1).max(1) / (cells.mean((1, 2)) + 1),
    )
    return [Quality(*row) for row in np.stack(columns, 1).tolist()]


def _sharpness(pixels: np.ndarray) -> np.ndarray:
    """The energy of second differences over that of first ones, in green. A ratio ignores exposure and contrast."""
    green = pixels[..., 1].astype(np.float32)
    fine = coarse = np.zeros(len(pixels))
    for lines in (green[:, ::2], green[:, :, ::2].swapaxes(1, 2)):  # every second row, then column
        first = lines[..., 1:] - lines[..., :-1]
        second = first[..., 1:] - first[..., :-1]
        fine = fine + np.einsum("nij,nij->n", second, second)
        coarse = coarse + np.einsum("nij,nij->n", first, first)
    return fine / np.maximum(coarse, 1)


def good_and_spoiled(pixels: np.ndarray) -> tuple[Quality, Quality]:
    """What S×S×3 pixels measure, and what each measure falls to in a copy that is spoiled in its way."""
    blurred = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(_SPOILED_SIGMA * len(pixels))))
    good, soft, blown = measure(np.stack([pixels, blurred, (pixels * np.float32(2.5)).clip(0, 255).astype(np.uint8)]))
    return good, Quality(soft.sharpness, good.brightness / 4, blown.headroom, 0)


def learn_limits(pairs: Sequence[tuple[Quality, Quality]]) -> Quality:
    """Between a fruit's photos and their spoiled copies. Where those overlap, the photos win."""
    photos, copies = (
        np.array([[q.sharpness, q.brightness, q.headroom, q.contrast] for q in side])
        for side in zip(*pairs, strict=True)
    )
    good, spoiled = np.quantile(photos, 0.01, 0), np.quantile(copies, 0.97, 0)
    # A few photos seldom include the worst that a good one can be, so stay nearer to the copies.
    limits = np.minimum(spoiled + (good - spoiled) * [0.15, 0.3, 0.5, 0.3], good * [0.85, 0.85, 0.95, 0.85])
    return Quality(*limits.tolist())


def problems(photo: Quality, limits: Quality, name: str = "The photo") -> list[Problem]:
    """Blur is named only when nothing else is wrong, as a photo with no light or no fruit has no detail either."""
    found = []
    if photo.brightness < limits.brightness:
        found.append(Problem("too_dark", f"{name} is too dark. Add light and take it again."))
    if photo.headroom < limits.headroom:
        found.append(Problem("too_bright", f"{name} is washed out. Lower the light or exposure and take it again."))
    if photo.contrast < limits.contrast:
        found.append(no_fruit(name))
    if photo.sharpness < limits.sharpness and not found:
        found.append(Problem("blur", f"{name} is blurred. Focus on the fruit, hold still and take it again."))
    return found


def no_fruit(name: str) -> Problem:
    return Problem("no_fruit", f"{name} shows no fruit. Put one in the middle of the frame and take it again.")
