import numpy as np
import pytest
from PIL import Image, ImageFilter

from fruitzoo.data.labelled import by_fruit, read_labelled
from fruitzoo.data.splits import in_split


def blurred(image):
    return image.filter(ImageFilter.GaussianBlur(0.02 * min(image.size)))


def sent_back(results):
    return np.mean([result.status == "retake" for result in results])


@pytest.mark.parametrize("side", [200, 3000])
def test_blur_is_caught_at_any_resolution(orchard, plum, side):
    photo = plum.resize((side, side))
    sharp, soft = orchard.grade([photo, blurred(photo)])
    assert (sharp.status, soft.status, soft.problems[0].code) == ("graded", "retake", "blur")
    assert soft.label


def test_each_real_fruits_threshold_lies_between_its_good_and_spoiled_photos(ripeness, real):
    grader = ripeness.adapt(real / "ripeness")
    for fruit, photos in by_fruit(in_split(read_labelled(real / "ripeness"), "test")).items():
        assert sent_back(grader.grade(photo.sample for photo in photos)) <= 0.02, fruit
        assert sent_back(grader.grade([blurred(Image.open(photo.name)) for photo in photos], fruit=fruit)) >= 0.9, fruit
