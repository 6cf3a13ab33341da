"""From a model's outputs and a grader's thresholds to a grade and its problems. Nothing here has state."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fruitzoo.card import ANY, Fruit
from fruitzoo.errors import FruitzooError
from fruitzoo.results import Grade, Problem, Status

CHECKS = ("blur", "unfamiliar")


@dataclass(frozen=True)
class Strictness:
    """The caller's changes to the grader's own thresholds."""

    min_confidence: float | None = None
    skip_checks: Collection[str] = ()

    def __post_init__(self) -> None:
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise FruitzooError(f"The minimum confidence is between 0 and 1, not {self.min_confidence}.")
        if isinstance(self.skip_checks, str) or not set(self.skip_checks) <= set(CHECKS):
            raise FruitzooError(f"The checks to skip are a list of {' and '.join(CHECKS)}, not {self.skip_checks!r}.")


@dataclass(frozen=True)
class Evidence:
    """What was measured of one photo, under one head."""

    probabilities: Sequence[float]
    unfamiliarity: float
    sharpness: float


def decide(
    evidence: Evidence, name: str, fruit: Fruit, taught: bool, strictness: Strictness
) -> tuple[Status, Grade, list[Problem]]:
    """`taught` is false where `fruit` only stands for the `any` head."""
    probabilities = evidence.probabilities[: len(fruit.scale)]
    ranked = sorted(range(len(probabilities)), key=probabilities.__getitem__, reverse=True)
    label, confidence = fruit.scale[ranked[0]], probabilities[ranked[0]]

    failed, doubts = [], []
    if evidence.sharpness < fruit.min_sharpness and "blur" not in strictness.skip_checks:
        failed.append(Problem("blur", "The photo is blurred. Focus on the fruit, hold still and take it again."))
    limit = None if "unfamiliar" in strictness.skip_checks else fruit.max_unfamiliarity
    if name == ANY:
        doubts.append(Problem("untaught_fruit", "Name the fruit with --fruit, or teach it with `fruitzoo adapt`."))
    elif not taught:
        message = f"This grader was not taught {name}. Teach it with `fruitzoo adapt`."
        doubts.append(Problem("untaught_fruit", message))
    elif limit is not None and not evidence.unfamiliarity <= limit:
        message = (
            f"The photo is unlike the {name} photos that this grader learned from. "
            "If it is another fruit or a new setting, teach it with `fruitzoo adapt`."
        )
        doubts.append(Problem("unfamiliar", message))
    least = fruit.min_confidence if strictness.min_confidence is None else strictness.min_confidence
    if not confidence >= least:
        message = f"The model is torn between {label} and {fruit.scale[ranked[1]]}. A person should look."
        doubts.append(Problem("low_confidence", message))

    status: Status = "retake" if failed else "unsure" if doubts else "graded"
    grade = Grade(
        label=label,
        confidence=confidence,
        sure=status == "graded",
        plausible=list(fruit.scale[plausible(probabilities, ranked[0], fruit.plausible_mass)]),
        probabilities=dict(zip(fruit.scale, probabilities, strict=True)),
    )
    return status, grade, failed + doubts


def plausible(probabilities: Sequence[float], start: int, mass: float) -> slice:
    """Grow a run of stages from `start`, towards the likelier neighbour, until it holds `mass`."""
    first, end = start, start + 1
    while sum(probabilities[first:end]) < mass and end - first < len(probabilities):
        if end == len(probabilities) or (first > 0 and probabilities[first - 1] > probabilities[end]):
            first -= 1
        else:
            end += 1
    return slice(first, end)
