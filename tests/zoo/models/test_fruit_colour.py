import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torch.nn.functional import grid_sample

from fruitzoo.models.fruit_colour import FruitColour, _resample

GREEN, TURNING = (90, 150, 50), (150, 160, 50)


def colour(skin, backdrop=(204, 204, 204), box=(30, 30, 98, 98), tint=1.0):
    photo = Image.new("RGB", (128, 128), backdrop)
    ImageDraw.Draw(photo).ellipse(box, skin)
    pixels = torch.tensor((np.asarray(photo) * tint).astype(np.uint8))[None]
    return FruitColour(128, [0] * 3, [1] * 3)(pixels)[2][0, :25]


def test_it_measures_the_fruit_in_cielab():
    lightness, a, b = 100 * colour(GREEN)[[2, 7, 12]]
    assert [lightness - 16, a, b] == pytest.approx([56.4, -37.9, 44.7], abs=2.5)


@pytest.mark.parametrize(
    "change", [{"backdrop": (40, 80, 160), "box": (90, 10, 115, 50)}, {"tint": np.array([1.08, 1.0, 0.92]) * 0.85}]
)
def test_another_scene_or_light_moves_it_far_less_than_ripening(change):
    assert (colour(GREEN, **change) - colour(GREEN)).norm() < 0.25 * (colour(TURNING) - colour(GREEN)).norm()


def test_resampling_is_bilinear():
    images, wanted = torch.rand(2, 8, 5, 3), torch.rand(2, 6) * 9 - 1
    x, y = torch.broadcast_tensors(torch.linspace(-1, 1, 5), (wanted / 3.5 - 1)[..., None])
    expected = grid_sample(
        images.permute(0, 3, 1, 2), torch.stack([x, y], -1), padding_mode="border", align_corners=True
    )
    torch.testing.assert_close(_resample(images, wanted), expected.permute(0, 2, 3, 1))
