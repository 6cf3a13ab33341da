"""Teach the default grader a fruit, save it, and grade photos that it has not seen."""

import sys
import time
from argparse import ArgumentParser
from pathlib import Path

import fruitzoo
from fruitzoo.data.labelled import read_labelled
from fruitzoo.drawn import draw_data


def demo(data: Path | None, scale: str | None, out: Path) -> None:
    if data is None:
        print("No photos were given, so these plums are drawn by fruitzoo. For real ones: make demo DATA=folder\n")
        data = draw_data(out / "drawn", ["plum"])

    start = time.perf_counter()
    grader = fruitzoo.load("ripeness").adapt(data, scale=scale)
    grader.save(out / "grader", overwrite=True)
    print(f"Learned in {time.perf_counter() - start:.1f} s.\n{grader.report()}\n")

    unseen = [photo for photo in read_labelled(data) if photo.split == "test"]
    shown = unseen[:: max(1, len(unseen) // 5)]
    for photo, result in zip(shown, grader.grade(photo.sample for photo in shown), strict=True):
        print(f"{result.status:7} {result.label or '':11} {result.confidence or 0:4.0%}  {photo.name}")
    if unseen:
        print(f"\nAccuracy on {len(unseen)} test photos: {fruitzoo.evaluate(grader, data).mean_accuracy:.0%}")
    print(f"Grade other photos with: {Path(sys.executable).with_name('fruitzoo')} grade {out / 'grader'} PHOTOS")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="labelled photos (default: drawn plums)")
    parser.add_argument("--scale", help="the stages from first to last, unless they are the standard ones")
    parser.add_argument("--out", type=Path, default=Path("runs/demo"))
    try:
        demo(**vars(parser.parse_args()))
    except fruitzoo.FruitzooError as error:
        sys.exit(str(error))
