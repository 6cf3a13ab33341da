"""Tables of fruits that have several views and a weight: one row a fruit, or one row a photo."""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_lowercase

from fruitzoo.data.cells import parse_price, parse_weight
from fruitzoo.data.inputs import walk
from fruitzoo.data.labelled import Labelled, rank, split_name
from fruitzoo.data.tables import TABLES, NoHeader, Row, read_table
from fruitzoo.errors import FruitzooError, some_of
from fruitzoo.sample import Sample
from fruitzoo.scale import Scale, find, spelling

VIEWS, TARGETS = ("front", "back"), ("ripeness", "grade")

_WEIGHTS = {"weight_g": "g", "weight_kg": "kg", "weight": None}
_OTHERS = ("id", "group", "run", "split", "asking")
# Other headings for a column, the Harumanis workbook's among them.
_ALSO = {
    "path": ("Fruit No", "file", "photo"),
    "ripeness": ("Color_K-Yellow_P_Green",),
    "grade": ("Fruit Grade",),
    "weight_g": ("Weight (g)", "Weight(g)", "Mass (g)", "Mass(g)"),
    "weight_kg": ("Weight (kg)", "Weight(kg)", "Mass (kg)", "Mass(kg)"),
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Specimen:
    """One fruit. Its sample has a place for each view, which holds None if there is no such photo."""

    sample: Sample
    labels: Mapping[str, str]
    where: str
    group: str
    run: str | None = None  # the sitting in which it was photographed
    split: str | None = None

    def rank(self, target: str, scale: Scale, source_names: Mapping[str, str]) -> int:
        """The place of its label on the scale, under the stage's own name or the source's."""
        label = self.labels[target]
        named = next((stage for stage, name in source_names.items() if spelling(name) == spelling(label)), label)
        return rank(Labelled(self.sample, find(label, scale) or named, where=self.where), scale)

    def photos_for(self, target: str) -> list[Labelled]:
        """As if the target were a fruit, and each view a photo of it."""
        samples = (Sample([photo], fruit=target) for photo in self.sample.photos)
        return [Labelled(sample, self.labels[target], self.group, self.split, self.where) for sample in samples]

    @property
    def missing(self) -> list[str]:
        """Its files that are not there, and a note for each view that it names none for."""
        photos = self.sample.photos
        return [
            f"a view of {self.sample.id}" if p is None else str(p)
            for p in photos
            if p is None or not Path(str(p)).is_file()
        ]


def read_specimens(
    data: str | os.PathLike[str],
    views: Sequence[str] = VIEWS,
    targets: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> list[Specimen]:
    """From a table, or a folder with a table in it. Photos in the folder that no row names are logged."""
    path = Path(data)
    if not path.exists():
        raise FruitzooError(f"{path} does not exist. Give a table of fruits, or the folder that holds one.")
    found = [file for file in sorted(path.iterdir()) if file.suffix.lower() in TABLES] if path.is_dir() else [path]
    tables = sorted(
        (file for file in found if file.name[0] not in ".~"), key=lambda file: file.stem.lower() != "manifest"
    )
    refusal = NoHeader(f"{path} has no table of fruits, with the columns {', '.join([*views, *targets])} and weight_g.")
    optional = [*_WEIGHTS, *_OTHERS, *(name for name in TARGETS if name not in targets)]
    layouts = [photos for photos in (views, ["path"]) if set(photos) & set(columns or ())] or [views, ["path"]]
    for table in tables:
        for photos in layouts:
            try:
                rows = list(read_table(table, [*photos, *targets], optional, columns, _ALSO))
            except NoHeader as error:
                refusal = error if photos == views and not path.is_dir() else refusal
                continue
            if not rows:
                raise FruitzooError(f"{table} has no rows under its header.")
            specimens = (
                [_of_row(row, views, targets) for row in rows] if photos == views else _of_photos(rows, views, targets)
            )
            if path.is_dir() or photos != views:
                _log_strays(table.parent, specimens)
            return _with_runs(specimens, table.parent / "runs.csv")
    raise refusal


def complete(specimens: Sequence[Specimen]) -> list[Specimen]:
    """Those that have all their photos. Each missing one is logged."""
    for specimen in specimens:
        for missing in specimen.missing:
            _log.warning("Missing, so its fruit is left out: %s", missing)
    if not (whole := [specimen for specimen in specimens if not specimen.missing]):
        raise FruitzooError("No fruit has all its photos. Paths are relative to the table.")
    return whole


def as_labelled(data: str | os.PathLike[str], columns: Mapping[str, str] | None) -> list[Labelled]:
    """Each photo of a mango table, once for each target, as if those were fruits. Other data gives none."""
    if "stage" in (columns or ()) or not (Path(data).is_dir() or Path(data).suffix.lower() in TABLES):
        return []
    try:
        specimens = read_specimens(data, targets=["grade"], columns=columns)
    except NoHeader:
        return []
    return [photo for one in complete(specimens) for target in one.labels for photo in one.photos_for(target)]


def by_view(paths: Sequence[str], views: Sequence[str]) -> Iterator[Sample]:
    """Pair files by name, where there is no table: 7a.jpg and 7b.jpg, or 7_front.jpg and 7_back.jpg."""
    fruits: dict[str, list[str | None]] = {}
    for path in paths:
        fruit, view = _fruit_and_view(path, views) or (path, 0)
        if fruits.setdefault(fruit, [None] * len(views))[view] is not None:
            fruit = path
        fruits.setdefault(fruit, [None] * len(views))[view] = path
    return (Sample(photos, id=fruit) for fruit, photos in fruits.items())


def _fruit_and_view(path: str, views: Sequence[str]) -> tuple[str, int] | None:
    stem = path.removesuffix(Path(path).suffix)
    if len(views) == 1:
        return stem, 0
    for place, (letter, view) in enumerate(zip(ascii_lowercase, views, strict=False)):
        if found := re.fullmatch(rf"(.+?)(?:[ _-]?{re.escape(view)}|(?:[ _-]|(?<=\d)){letter})", stem, re.IGNORECASE):
            return found[1], place
    return None


def _of_row(row: Row, views: Sequence[str], targets: Sequence[str]) -> Specimen:
    photos = [str(row.path(view)) if row.cells[view] else None for view in views]
    return _specimen(row, photos, row.cells.get("id") or next(filter(None, photos), str(row)), targets)


def _of_photos(rows: Sequence[Row], views: Sequence[str], targets: Sequence[str]) -> list[Specimen]:
    """A bare file name may be in any folder under the table's."""
    elsewhere: dict[str, list[str]] = {}
    for path in walk(str(rows[0].table.parent)):
        elsewhere.setdefault(Path(path).name.casefold(), []).append(path)
    fruits: dict[str, Specimen] = {}
    for row in rows:
        name = row.cells["path"].replace("\\", "/")
        if not (found := _fruit_and_view(name, views)):
            raise FruitzooError(
                f"{row}: {name!r} does not say which view it is. End it like 7a.jpg, or 7_{views[0]}.jpg."
            )
        fruit, view = found
        places = (
            [str(row.path("path"))]
            if row.path("path").exists()
            else elsewhere.get(name.casefold(), [str(row.path("path"))])
        )
        if len(places) > 1:
            raise FruitzooError(f"{row}: {name} could be {some_of(places, 2, ' or ')}. Give its folder too.")
        this = _specimen(row, [None] * len(views), fruit, targets)
        first = fruits.setdefault(fruit.casefold(), this)
        if _facts(first) != _facts(this) or first.sample.photos[view] is not None:
            raise FruitzooError(f"{row} repeats or contradicts {first.where}, of the same fruit. Correct one of them.")
        photos = [places[0] if place == view else photo for place, photo in enumerate(first.sample.photos)]
        fruits[fruit.casefold()] = replace(first, sample=replace(first.sample, photos=photos))
    return list(fruits.values())


def _facts(specimen: Specimen) -> object:
    return (
        [spelling(label) for label in specimen.labels.values()],
        specimen.sample.weight_g,
        specimen.run,
        specimen.split,
    )


def _specimen(row: Row, photos: Sequence[str | None], name: str, targets: Sequence[str]) -> Specimen:
    cells = row.cells
    for column in (*targets, *(["split"] * bool(targets))):
        if cells.get(column) == "":
            raise FruitzooError(f"{row} has no {column}. Fill it in, or delete the row.")
    with row.blamed():
        weights = {parse_weight(cells[column], unit) for column, unit in _WEIGHTS.items() if cells.get(column)}
        asking = parse_price(cells["asking"]) if cells.get("asking") else None
    if len(weights) > 1:
        raise FruitzooError(f"{row} has two different weights. Keep one.")
    return Specimen(
        Sample(photos, weight_g=min(weights, default=None), asking=asking, id=name),
        {target: cells[target] for target in dict.fromkeys([*targets, *TARGETS]) if cells.get(target)},
        str(row),
        (cells.get("group") or name).casefold(),
        cells.get("run", "").casefold() or None,
        split_name(cells["split"]) if cells.get("split") else None,
    )


def _with_runs(specimens: list[Specimen], table: Path) -> list[Specimen]:
    """A runs.csv beside the table gives each `fruit` its `run`."""
    if not table.is_file():
        return specimens
    runs = {
        row.cells["fruit"].casefold(): row.cells["run"].casefold() for row in read_table(table, ["fruit", "run"], [])
    }
    return [
        replace(one, run=one.run or runs.get(Path(str(one.sample.id)).name.casefold()) or None) for one in specimens
    ]


def _log_strays(folder: Path, specimens: Sequence[Specimen]) -> None:
    named = {os.path.realpath(str(photo)) for specimen in specimens for photo in specimen.sample.photos}
    for photo in walk(str(folder)):
        if os.path.realpath(photo) not in named:
            _log.warning("Stray, as no row names it: %s", photo)
