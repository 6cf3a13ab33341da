"""Score a grader on labelled photos."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from fruitzoo import scale as scales
from fruitzoo.card import Card
from fruitzoo.data.labelled import Labelled, of_fruit, rank, read_labelled
from fruitzoo.data.splits import in_split
from fruitzoo.errors import FruitzooError, some_of
from fruitzoo.evaluation.metrics import Metrics, Outcome, measure
from fruitzoo.grader import Grader
from fruitzoo.progress import track
from fruitzoo.results import Result
from fruitzoo.scale import Scale


@dataclass(frozen=True)
class Evaluation:
    """Every photo that could be read is scored, whatever its status. `errors` are the others."""

    grader: str
    mean_accuracy: float  # over fruits
    overall: Metrics
    fruits: dict[str, Metrics]
    errors: list[Result]

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


def evaluate(
    grader: Grader,
    data: str | os.PathLike[str],
    *,
    split: str | None = None,
    fruit: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Evaluation:
    """Score `grader` on the `test` split of `data`, or on all of it if it has no splits.

    Args:
        split: Another split to score, or "all".
        fruit: The fruit of photos that name none, or the one to take from data of several.
        columns: The table's own heading for a column, such as `{"stage": "Grade"}`.
    """
    photos = read_labelled(data, columns=columns)
    if split not in (None, "all") and photos[0].split is None:
        raise FruitzooError(f"{data} has no splits, so none is named {split!r}. Add a split column.")
    if split != "all":
        photos = in_split(photos, split or "test")
    return score(grader, of_fruit(photos, fruit) if fruit else photos)


def score(grader: Grader, photos: Sequence[Labelled]) -> Evaluation:
    rulers = {name: _ruler(stages, grader.card) for name, stages in grader.card.scales().items()}
    every_stage = tuple(dict.fromkeys(stage for ruler in rulers.values() for stage in ruler))
    for photo in photos:  # refuse a wrong label before any grading
        rank(photo, every_stage)

    outcomes: dict[str, list[Outcome]] = {}
    errors = []
    results = track(grader.stream(photo.sample for photo in photos), "Grading", len(photos))
    for photo, result in zip(photos, results, strict=True):
        if result.grade is None:
            errors.append(result)
            continue
        ruler = rulers.get(str(result.fruit), _ruler(grader.card.scale, grader.card))
        truth = rank(photo, ruler)
        plausible = result.grade.plausible
        outcomes.setdefault(str(result.fruit), []).append(
            Outcome(
                ruler,
                truth,
                ruler.index(result.grade.label),
                result.status == "graded",
                ruler[truth] in plausible,
                len(plausible),
            )
        )
    if not outcomes:
        raise FruitzooError(
            f"No photo could be read: {some_of([f'{e.id}: {e.problems[0].message}' for e in errors], 2, ' ')}"
        )

    fruits = {name: measure(outcomes[name]) for name in sorted(outcomes)}
    return Evaluation(
        grader=grader.id,
        mean_accuracy=float(np.mean([metrics.accuracy for metrics in fruits.values()])),
        overall=measure([outcome for some in outcomes.values() for outcome in some]),
        fruits=fruits,
        errors=errors,
    )


def _ruler(stages: Scale, card: Card) -> Scale:
    """The whole scale that a head's stages lie on, so that a stage it lacks still counts as a step."""
    return next(scale for scale in (card.scale, scales.STANDARD, stages) if scales.lies_on(stages, scale))
