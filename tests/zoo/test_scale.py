import pytest

from fruitzoo import FruitzooError
from fruitzoo.scale import STANDARD, declare, find, infer


@pytest.mark.parametrize("spelled", ["Early Ripe", " EARLY-RIPE ", "earlyripe", "early _ ripe"])
def test_case_and_spacing_do_not_make_another_stage(spelled):
    assert find(spelled, STANDARD) == "early_ripe"


def test_signs_and_digits_do():
    assert declare(["A-", "A", "A+", "1-2", "12"]) == ("A-", "A", "A+", "1-2", "12")


def test_the_standard_stages_need_no_scale():
    assert infer(["Bad", "Over Ripe", "unripe"]) == STANDARD


def test_other_labels_are_never_sorted_into_a_scale():
    with pytest.raises(FruitzooError, match="--scale yellow,green"):
        infer(["yellow", "green"])


@pytest.mark.parametrize("scale", ["ripe", "a,,b", "a,b,A", list("abcdefghijklm")])
def test_a_scale_has_2_to_12_distinct_stages(scale):
    with pytest.raises(FruitzooError, match="scale"):
        declare(scale)
