from pathlib import Path

import pytest

from fruitzoo import FruitzooError, Sample
from fruitzoo.data.inputs import samples


def test_a_folder_is_searched_recursively_in_sorted_order(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    for name in ["c.png", "b/1.HEIC", "a.jpg", "._a.jpg", "Thumbs.db"]:
        (tmp_path / name).touch()
    found = [Path(sample.photos[0]).relative_to(tmp_path).as_posix() for sample in samples(tmp_path)]
    assert found == ["a.jpg", "b/1.HEIC", "c.png"]


def test_a_folder_with_no_photos_is_an_error(tmp_path):
    with pytest.raises(FruitzooError, match="has no photos"):
        list(samples(tmp_path))


def test_a_table_gives_fruits_and_boxes(tmp_path):
    (tmp_path / "belt.csv").write_text("path;fruit;box\na.jpg;lime;1,2,3,4\nb.jpg;;")
    assert list(samples(tmp_path / "belt.csv")) == [
        Sample([str(tmp_path / "a.jpg")], (1, 2, 3, 4), "lime"),
        Sample([str(tmp_path / "b.jpg")]),
    ]


@pytest.mark.parametrize("name", ["a.HIF", "a.jpe"])
def test_rarer_spellings_of_heic_and_jpeg_are_found(tmp_path, name):
    (tmp_path / name).touch()
    assert list(samples(tmp_path)) == [Sample([str(tmp_path / name)])]
