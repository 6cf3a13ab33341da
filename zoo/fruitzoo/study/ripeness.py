"""The ripeness paper's study: backbones × methods × settings × seeds."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from fruitzoo.errors import FruitzooError
from fruitzoo.study.ledger import recall
from fruitzoo.study.plan import Method, Plan, Point
from fruitzoo.study.runs import Outcome, Photos, Runner
from fruitzoo.study.tables import Prediction

_log = logging.getLogger(__name__)


def run_study(plan: Plan, folder: Path) -> list[Prediction]:
    """Every test answer of the chosen runs. Each finished run is kept in `folder`, and is never run again."""
    photos = Photos(plan.data)
    data = photos.data
    folds: list[str | None] = [None] * ("few-shot" in plan.settings)
    if set(plan.settings) - {"few-shot"}:
        if len(photos.fruits) < 2:
            raise FruitzooError("Leaving a fruit out needs two or more. Add one, or keep only the few-shot setting.")
        folds += photos.fruits
    labelled = hashlib.sha256(b"".join(map(bytes, (data.pixels, data.ranks, data.fruits, data.groups, data.splits))))
    runners = {name: Runner(spec, photos, plan.accelerator) for name, spec in plan.backbones.items()}
    names, groups, predictions = [photo.name for photo in data.photos], data.groups, []

    for name in plan.backbones:
        runner = runners.pop(name)
        draws = (plan.data.shots, plan.data.validation_shots, plan.data.test_shots, plan.data.copies)
        shared = {
            "photos": labelled.hexdigest(),
            "scale": data.scale,
            "draws": draws,
            "backbone": runner.spec.backbone,
            "settings": runner.spec.settings,
        }

        def remembered(run: Callable[[], Outcome], shared: dict = shared, **recipe: object) -> Outcome:
            return recall(folder, shared | recipe, Outcome, run)

        for method in sorted(plan.methods, key=lambda method: method != "IC"):
            outcomes = (
                _asked(runner, plan, remembered)
                if method == "IC"
                else _trained(runner, plan, method, folds, remembered)
            )
            for seed, about, outcome in outcomes:
                _log.info("%s, %s, seed %d: %s", name, method, seed, about)
                predictions += [
                    Prediction(
                        name,
                        method,
                        setting,
                        seed,
                        str(data.fruits[place]),
                        names[place],
                        str(groups[place]),
                        data.scale,
                        int(data.ranks[place]),
                        row,
                    )
                    for setting in plan.settings
                    for place, row in outcome.answers.get(setting, {}).items()
                ]
    return predictions


def _asked(runner: Runner, plan: Plan, remembered: Callable[..., Outcome]) -> Iterator[tuple[int, str, Outcome]]:
    if not runner.can_be_asked:
        return
    for seed in plan.seeds:
        shown = [None] * ("zero-shot" in plan.settings) + [seed] * bool(set(plan.settings) - {"zero-shot"})
        for fruit in runner.photos.fruits:
            for draw in shown:
                outcome = remembered(partial(runner.ask, fruit, draw), method="IC", fruit=fruit, seed=draw)
                yield seed, f"{fruit}, with {'no ' * (draw is None)}examples", outcome
    runner.done_asking()


def _trained(
    runner: Runner, plan: Plan, method: Method, folds: list[str | None], remembered: Callable[..., Outcome]
) -> Iterator[tuple[int, str, Outcome]]:
    """The grid is searched under the first seed, and its best point is kept for the others."""
    grid = runner.spec.meta_learning if method in ("MAML", "MAOML") else runner.spec.fine_tuning

    def run(point: Point, seed: int, left_out: str | None) -> Outcome:
        recipe = {"point": point, "batch": grid.batch, "inner_steps": grid.inner_steps, "left_out": left_out}
        return remembered(partial(runner.train, method, point, seed, left_out), method=method, seed=seed, **recipe)

    for left_out in folds:
        scores = {point: run(point, plan.seeds[0], left_out).validation for point in grid.points()}
        best = max(scores, key=lambda point: (scores[point] is not None, scores[point]))
        for seed in plan.seeds:
            outcome = run(best, seed, left_out)
            if outcome.validation is None:
                raise FruitzooError(f"{method} diverged on {runner.spec.backbone} at {best}. Lower its grid's rates.")
            yield (
                seed,
                f"{f'without {left_out}' if left_out else 'all fruits'}, {best}, validation {outcome.validation:.1%}",
                outcome,
            )
