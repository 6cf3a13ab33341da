"""The graders that a server offers: those that it was given, and those taught on it, which it keeps in a folder."""

import io
import logging
import re
import threading
import zipfile
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from fruitzoo.card import NetworkCard
from fruitzoo.data.labelled import Labelled
from fruitzoo.errors import FruitzooError
from fruitzoo.folder import CARD, EXAMPLES
from fruitzoo.grader import Grader
from fruitzoo.kinds import load
from fruitzoo.kinds.features import FeaturesGrader
from fruitzoo.kinds.network import NetworkGrader
from fruitzoo.pretrained import DEFAULT, ZOO
from fruitzoo.runtimes import Device
from fruitzoo.scale import find, fruit_name
from fruitzoo_serve.refusals import Refusal

_NAME = re.compile(r"[^\W_][\w-]{0,49}")

_log = logging.getLogger("fruitzoo.serve")


class Shelf:
    """`folder` holds `<name>/` for each taught grader, and `<name>.versions/<n>/` for what it was before."""

    def __init__(self, given: Iterable[tuple[str, Grader]], folder: Path, device: Device = "auto") -> None:
        self.folder, self.device = folder, device
        self.graders: dict[str, Grader] = {}
        self._teaching = threading.Lock()
        for name, grader in given:
            if name in self.graders:
                raise FruitzooError(f"Two graders are called {name}. Rename the folder of one.")
            self.graders[name] = grader
        for card in sorted(folder.glob(f"[!.]*/{CARD}")):
            name = card.parent.name
            try:
                taught = load(card.parent, device=device)
            except FruitzooError as error:
                _log.warning("Not served: %s", error)
                continue
            if name not in self.graders or self.graders[name].id != taught.id:
                _log.info("%s is the one that was taught or corrected here, in %s.", name, card.parent)
                self.graders[name] = taught
        for grader in self.graders.values():
            grader.open()

    def __getitem__(self, name: str) -> Grader:
        if name not in self.graders:
            raise Refusal(404, "no_such_model", f"There is no grader {name!r}. There are: {', '.join(self.graders)}.")
        return self.graders[name]

    def describe(self, name: str) -> dict[str, Any]:
        grader, card = self[name], self[name].card
        fruits = card.fruits if isinstance(card, NetworkCard) else {}
        return {
            "name": name,
            "grader": grader.id,
            "kind": card.kind,
            "views": list(grader.views),
            "targets": card.stages(),
            "fruits": grader.fruits,
            "scales": {fruit: entry.scale for fruit, entry in fruits.items()},
            "estimates": {fruit: entry.estimate for fruit, entry in fruits.items()},
            "has_prices": isinstance(grader, FeaturesGrader) and grader.adviser.prices is not None,
            "report": grader.report(),
            "can_be_corrected": EXAMPLES in card.files and bool(fruits),
            "can_be_downloaded": (self.folder / name / CARD).is_file(),
        }

    def teach(self, title: str, scale: Sequence[str], photos: Sequence[Labelled], base: str | None) -> str:
        """Returns the new grader's name."""
        if not _NAME.fullmatch(name := fruit_name(title)):
            raise FruitzooError(
                f"{title!r} cannot be a grader's name. Use up to 50 letters, digits, spaces and dashes."
            )
        with self._teaching:
            if find(name, self.graders) or (self.folder / name).exists():
                raise Refusal(409, "name_taken", f"There is already a grader {name}. Choose another name.")
            start = self[base] if base else load(ZOO / DEFAULT, device=self.device)
            if not isinstance(start, NetworkGrader):
                raise FruitzooError(f"{base} cannot be taught from single photos. Leave the base out.")
            self._keep(name, start.learn(photos, name, scale=scale, name=name))
        return name

    def correct(self, name: str, fruit: str | None, photos: Sequence[Labelled]) -> None:
        with self._teaching:
            before = self[name]
            if not isinstance(before, NetworkGrader) or not self.describe(name)["can_be_corrected"]:
                raise Refusal(409, "no_examples", f"{name} keeps no examples to add to. Teach a grader of your own.")
            if not (known := find(fruit or (before.fruits[0] if len(before.fruits) == 1 else ""), before.fruits)):
                raise FruitzooError(f"Say which fruit it is: {', '.join(before.fruits)}.")
            after = before.learn(photos, known, scale=before.card.fruits[known].scale, name=name)
            versions = self.folder / f"{name}.versions"
            before.save(next(path for number in count(1) if not (path := versions / str(number)).exists()))
            self._keep(name, after)

    def archive(self, name: str) -> bytes:
        """A zip file of a taught grader's folder."""
        with self._teaching:
            if not self.describe(name)["can_be_downloaded"]:
                raise Refusal(404, "not_taught", f"{name} was not taught on this server, so it cannot be downloaded.")
            with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
                for file in (CARD, "README.md", *self[name].card.files):
                    archive.write(self.folder / name / file, f"{name}/{file}")
        return buffer.getvalue()

    def _keep(self, name: str, grader: Grader) -> None:
        grader.open()
        grader.save(self.folder / name, overwrite=True)
        self.graders = self.graders | {name: grader}  # a new dict, as other threads may be reading the old one
