"""A grader: a model, its fruits and its thresholds."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import msgspec
import numpy as np

from fruitzoo import pretrained
from fruitzoo.card import ANY, Card, Fruit, dump_card
from fruitzoo.checks.blur import sharpness
from fruitzoo.data.inputs import Input, samples
from fruitzoo.decision import Evidence, Strictness, decide
from fruitzoo.errors import FruitzooError, PhotoError
from fruitzoo.folder import Contents, assemble, read_folder, write_folder
from fruitzoo.head import Head
from fruitzoo.photos import read_photo
from fruitzoo.results import Problem, Result
from fruitzoo.runtimes import Outputs, ReadsNames, Runtime, open_runtime
from fruitzoo.sample import Box, Sample
from fruitzoo.scale import STANDARD, find, fruit_name
from fruitzoo.threads import map_batches

_BATCH = 8
_BY_NAME = Fruit(scale=STANDARD)


def load(model: str | os.PathLike[str]) -> "Grader":
    """Open a grader: a zoo name, a folder, or `hf://owner/name` with an optional `@revision`."""
    if isinstance(model, str) and model.startswith("hf://"):
        from fruitzoo.hub import fetch_grader

        return Grader(read_folder(fetch_grader(model.removeprefix("hf://")), links=True))
    return Grader(read_folder(pretrained.locate(model)))


class Grader:
    """Get one from `fruitzoo.load`. It never changes, and threads can share it."""

    def __init__(self, contents: Contents, runtime: Runtime | None = None) -> None:
        self.contents = contents
        self.id = f"{self.card.name}@{hashlib.sha256(dump_card(self.card)).hexdigest()[:8]}"
        if runtime is not None:
            self.runtime = runtime

    @property
    def card(self) -> Card:
        return self.contents.card

    @cached_property
    def runtime(self) -> Runtime:
        return open_runtime(self.contents)

    def __repr__(self) -> str:
        return f"<Grader {self.id}: {', '.join(self.card.scales())}>"

    def __reduce__(self) -> tuple[type["Grader"], tuple[Contents]]:
        return Grader, (self.contents,)  # a worker process opens its own runtime

    def grade(
        self,
        inputs: "Input | Iterable[Input]",
        *,
        fruit: str | None = None,
        box: Box | None = None,
        min_confidence: float | None = None,
        skip_checks: Collection[str] = (),
    ) -> list[Result]:
        """One result for each photo, in order. A photo that cannot be read gets an `error` result.

        Args:
            inputs: Paths of photos, folders or tables; bytes; PIL images; RGB arrays; or `Sample`s.
            fruit: The fruit of samples that name none. Without it, the nearest taught fruit is used.
            box: `(x0, y0, x1, y1)` around the fruit, for samples that have none.
            min_confidence: Below this a result is `unsure`. The default is the grader's own.
            skip_checks: Any of "blur" and "unfamiliar".
        """
        return list(self.stream(inputs, fruit=fruit, box=box, min_confidence=min_confidence, skip_checks=skip_checks))

    def stream(
        self,
        inputs: "Input | Iterable[Input]",
        *,
        fruit: str | None = None,
        box: Box | None = None,
        min_confidence: float | None = None,
        skip_checks: Collection[str] = (),
    ) -> Iterator[Result]:
        """Like `grade`, but yield each result when it is ready, in bounded memory."""
        work = partial(self._grade_batch, self.runtime, Strictness(min_confidence, skip_checks))
        filled = (
            replace(
                sample,
                id=sample.name(place),
                fruit=sample.fruit or fruit,
                box=box if sample.box is None else sample.box,
            )
            for place, sample in enumerate(samples(inputs))
        )
        return map_batches(work, filled, _BATCH)

    def adapt(
        self,
        data: str | os.PathLike[str],
        *,
        fruit: str | None = None,
        scale: Sequence[str] | str | None = None,
        group_by: str | None = None,
        columns: Mapping[str, str] | None = None,
        inner_steps: int = 0,
        name: str | None = None,
    ) -> "Grader":
        """A new grader that has also learned the fruits in `data`. `report()` says how well.

        It keeps the fruits that you taught this one, but not the zoo's. Photos of a fruit that you
        taught before add to its examples.

        Args:
            data: `<stage>/*.jpg`, `<fruit>/<stage>/*.jpg`, or a table with `path` and `stage`.
            fruit: The fruit's name, or the one to take from data of several. The default is the folder's name.
            scale: The stages from first to last. The five standard ones need none.
            group_by: A regular expression for the part of a file name that photos of one fruit share.
            columns: The table's own heading for a column, such as `{"stage": "Grade"}`.
            inner_steps: Adapt the network itself by this many gradient steps, instead of fitting a head.
            name: The new grader's name in results. The default is its fruits' names.
        """
        from fruitzoo.adapt import adapt
        from fruitzoo.data.labelled import read_labelled

        photos = read_labelled(data, group_by, columns)
        return Grader(
            adapt(
                self.contents,
                self.runtime,
                photos,
                data,
                fruit=fruit,
                scale=scale,
                inner_steps=inner_steps,
                name=name,
            )
        )

    def only(self, fruit: str) -> "Grader":
        """This grader with one fruit's head and no other, so that no photo is taken for another fruit."""
        name = self._name(fruit)
        if name in self.card.fruits:
            entry, head = self.card.fruits[name], self.contents.heads()[name]
        elif named := self._head_from_name(name):
            entry, head = _BY_NAME, named
        else:
            raise FruitzooError(f"{self.card.name} has no head for {fruit}, only for {', '.join(self.card.scales())}.")
        scores = {name: self.card.scores[name]} if name in self.card.scores else {}
        card = msgspec.structs.replace(self.card, fruits={name: entry}, scores=scores)
        return Grader(assemble(card, self.contents.files, {name: head}))

    def report(self, fruits: Iterable[str] | None = None) -> str:
        """How well each taught fruit was learned, which stages it confuses, and which photos look mislabelled."""
        from fruitzoo.readme import verdict

        return "\n".join(
            f"{name}: " + "\n  ".join(verdict(self.card.fruits[name])) for name in fruits or self.card.fruits
        )

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the grader's folder, all at once or not at all."""
        write_folder(self.contents, Path(folder), overwrite)

    def _grade_batch(self, runtime: Runtime, strictness: Strictness, batch: list[Sample]) -> list[Result]:
        results: dict[int, Result] = {}
        photos: dict[int, np.ndarray] = {}
        for place, sample in enumerate(batch):
            try:
                photos[place] = read_photo(sample.photos[0], self.card.size, sample.box)
            except PhotoError as error:
                problems = [Problem(error.code, str(error))]
                results[place] = Result(str(sample.id), "error", sample.fruit, self.id, problems=problems)
        if photos:
            pixels = np.stack(list(photos.values()))
            rows = zip(photos, *runtime(pixels), sharpness(pixels).tolist(), strict=True)
            for place, features, probabilities, unfamiliarity, sharp in rows:
                outputs = Outputs(features, probabilities, unfamiliarity)
                results[place] = self._result(batch[place], outputs, sharp, strictness)
        return [results[place] for place in range(len(batch))]

    def _result(self, sample: Sample, outputs: Outputs, sharp: float, strictness: Strictness) -> Result:
        """`outputs` are one photo's, with no batch axis."""
        card, names = self.card, list(self.card.fruits)
        if sample.fruit:
            name = self._name(sample.fruit)
        else:
            name = names[outputs.unfamiliarity[:-1].argmin()] if names else ANY

        column = names.index(name) if name in names else -1
        fruit, probabilities = card.fruits.get(name), outputs.probabilities[column]
        if fruit is None and (head := self._head_from_name(name)):
            fruit, probabilities = _BY_NAME, head.probabilities(outputs.features, probabilities)
        evidence = Evidence(probabilities.tolist(), float(outputs.unfamiliarity[column]), sharp)
        status, grade, problems = decide(evidence, name, fruit or Fruit(scale=card.scale), bool(fruit), strictness)
        return Result(str(sample.id), status, name, self.id, {card.target: grade}, problems)

    def _name(self, fruit: str) -> str:
        return fruit if fruit in self.card.fruits else find(fruit, self.card.fruits) or fruit_name(fruit)

    def _head_from_name(self, fruit: str) -> Head | None:
        """Only PyTorch has the text tower."""
        if fruit == ANY or not self.card.network.reads_names or not isinstance(self.runtime, ReadsNames):
            return None
        return self.runtime.head_from_name(fruit)
