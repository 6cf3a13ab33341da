"""Are two photos one photo? Resizing, saving again and a change of exposure leave a signature as it is."""

import numpy as np
from PIL import Image

_SIDE = 24


def signature(pixels: np.ndarray) -> np.ndarray:
    """A unit vector of the edges in a small grey copy. The dot product of two is their likeness, up to one."""
    grey = np.asarray(Image.fromarray(pixels[..., 1]).convert("F").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    edges = np.concatenate([np.diff(grey, axis=0).ravel(), np.diff(grey, axis=1).ravel()])
    edges = np.sign(edges) * np.sqrt(abs(edges))  # or the fruit's outline, which its photos share, is all that counts
    return edges / (np.linalg.norm(edges) + 1e-6)
