"""Stage shares for each folder of photos."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from fruitzoo.results import Result, Status
from fruitzoo.scale import STANDARD


@dataclass(frozen=True)
class Lot:
    """One folder. `shares` count `unsure` photos too: leaving them out would thin the middle stages."""

    folder: str
    photos: int
    shares: dict[str, float]
    statuses: dict[str, int]


def summarise(results: Iterable[Result]) -> list[Lot]:
    statuses: dict[str, Counter[str]] = defaultdict(Counter)
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    graded: Counter[str] = Counter()
    stages: dict[str, None] = {}
    for result in results:
        folder = os.path.dirname(result.id) or "."  # noqa: PTH120 (an id need not be a path)
        statuses[folder][result.status] += 1
        if result.grade and result.status in ("graded", "unsure"):
            graded[folder] += 1
            for target, grade in result.grades.items():
                prefix = f"{target} " * (len(result.grades) > 1)
                labels[folder][prefix + grade.label] += 1
                stages |= dict.fromkeys(prefix + stage for stage in grade.probabilities)
    order = [stage for stage in STANDARD if stage in stages] if set(stages) <= set(STANDARD) else list(stages)
    return [
        Lot(
            folder,
            counts.total(),
            {stage: labels[folder][stage] / max(graded[folder], 1) for stage in order},
            {status: counts[status] for status in get_args(Status)},
        )
        for folder, counts in statuses.items()
    ]
