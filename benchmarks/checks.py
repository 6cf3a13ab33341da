"""The share of each fruit's test photos that a taught network sends back, as they are and spoiled."""

import csv
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scripts.build_zoo import write_table

import fruitzoo
from benchmarks import data_folder, print_header, print_row
from benchmarks.conditions import SPOILED
from fruitzoo.data.labelled import by_fruit, read_labelled
from fruitzoo.data.splits import in_split


def main(data: Path, scratch: Path) -> None:
    photos = read_labelled(data)
    training, tests = in_split(photos, "train"), by_fruit(in_split(photos, "test"))
    with (data / "episodes.csv").open(encoding="utf-8") as file:
        first_draw = {row["path"] for row in csv.DictReader(file) if row["episode"] == "0"}
    few = [photo for photo in training if str(Path(photo.name).relative_to(data)) in first_draw]
    print_header("Sent back, %", ["Taught from", "Test photos", *tests])
    for name, lesson in (("The training split", training), ("Four photos a stage", few)):
        grader = fruitzoo.load("ripeness").adapt(write_table(lesson, scratch / "lesson.csv"))
        for code, spoil in {"good": lambda photo: photo, **SPOILED}.items():
            results = (
                grader.grade((spoil(Image.open(p.name).convert("RGB")) for p in some), fruit=fruit)
                for fruit, some in tests.items()
            )
            print_row(name, code, *(100 * np.mean([result.status == "retake" for result in some]) for some in results))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(data_folder() / "ripeness", Path(folder))
