import io

import numpy as np
import pytest
from PIL import Image

from fruitzoo.jpeg import decode_sixteenth
from fruitzoo.photos import read_photo


def jpeg(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=92, **options)
    return file.getvalue()


@pytest.mark.parametrize("size", [(1600, 1200), (1001, 777), (1208, 1608)])
@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}, {"restart_marker_blocks": 7}, {"optimize": True}])
def test_each_pixel_is_the_mean_of_a_tile_of_the_whole_decode(plum, size, options):
    data = jpeg(plum.resize(size), **options)
    expected = np.asarray(Image.open(io.BytesIO(data)).reduce(16), int)
    gaps = np.abs(np.asarray(decode_sixteenth(data, *size)) - expected)
    assert gaps.mean() < 1
    assert gaps.max() <= 4


@pytest.mark.parametrize("options", [{"subsampling": "4:4:4"}, {"subsampling": "4:2:2"}, {"progressive": True}])
def test_other_layouts_are_left_to_the_ordinary_decoder(plum, options):
    data = jpeg(plum.resize((800, 800)), **options)
    assert decode_sixteenth(data, 800, 800) is None
    assert np.abs(read_photo(data, 32) - read_photo(plum, 32).astype(int)).mean() < 2


def test_a_phone_photo_grades_like_its_whole_decode(ripeness, real):
    paths = sorted(real.glob("phone/*.jpg"))
    for quick, whole in zip(ripeness.grade(paths), ripeness.grade(map(Image.open, paths)), strict=True):
        assert quick.label == whole.label or not whole.grade.sure  # one of them is a tie
        assert quick.grade.probabilities == pytest.approx(whole.grade.probabilities, abs=0.05)
