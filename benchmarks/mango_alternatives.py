"""The mango paper as a developer would write it with scikit-image and scikit-learn.

As a script it grades a data set with a pickled model: python mango_alternatives.py DATA MODEL
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from python_calamine import CalamineWorkbook
from scipy import stats
from skimage import color, feature, filters, io, metrics, transform, util

BINS = 16


def skimage_features(pixels: np.ndarray) -> np.ndarray:
    hsv = color.rgb2hsv(pixels)
    # A value on the edge of a bin goes up, whichever way its float was rounded.
    histograms = [np.histogram(np.minimum(hsv[..., c] + 1e-9, 1), BINS, (0, 1))[0] / hsv[..., c].size for c in range(3)]
    grey = (color.rgb2gray(pixels) * 255 + 1e-9).astype(np.uint8)
    pairs = feature.graycomatrix(grey, [1], [0], symmetric=True, normed=True)
    texture = [feature.graycoprops(pairs, name)[0, 0] for name in ("contrast", "correlation", "energy", "homogeneity")]
    levels = grey.ravel().astype(float)
    return np.concatenate(
        [*histograms, texture, [levels.mean(), levels.std(), stats.skew(levels), stats.kurtosis(levels)]]
    )


def fruits(data: Path) -> list[tuple[list[Path], list]]:
    """Each complete fruit's photos, and its ripeness, grade and weight."""
    rows = CalamineWorkbook.from_path(next(data.glob("*.xlsx"))).get_sheet_by_index(0).to_python()[1:]
    found = [
        ([data / "images" / f"{row[0][:-5]}{view}.jpg" for view in "ab"], row[1:]) for row in rows if "a." in row[0]
    ]
    return [(paths, facts) for paths, facts in found if all(path.exists() for path in paths)]


def describe(paths: list[Path], weight: float) -> tuple[np.ndarray, list[float]]:
    """A fruit's features, and what the paper's checks look at."""
    views = [util.img_as_ubyte(transform.resize(io.imread(path), (224, 224))) for path in paths]
    greys = [color.rgb2gray(view) for view in views]
    checks = [*(filters.laplace(grey).var() for grey in greys), *(grey.mean() for grey in greys)]
    checks.append(metrics.structural_similarity(*greys, data_range=1))
    return np.append(np.mean([skimage_features(view) for view in views], 0), weight), checks


if __name__ == "__main__":
    models = pickle.loads(Path(sys.argv[2]).read_bytes())
    rows, checks = zip(*(describe(paths, facts[2]) for paths, facts in fruits(Path(sys.argv[1]))), strict=True)
    print(*zip(*(model.predict(np.array(rows)) for model in models), checks, strict=True), sep="\n")
