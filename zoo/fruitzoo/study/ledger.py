"""Finished runs on disk, so that a study goes on where it stopped."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

T = TypeVar("T")


def digest(*arrays: np.ndarray) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(array.tobytes())
    return total.hexdigest()


@dataclass(frozen=True)
class Ledger:
    """A run's recipe is all that its outcome depends on: what is `shared` here, and the rest that `recall` is given."""

    folder: Path
    shared: dict[str, object]

    def recall(self, kind: type[T], run: Callable[[], T], **rest: object) -> T:
        """What `run` gave for this recipe. It runs only if need be."""
        recipe = self.shared | rest
        path = self.folder / f"{hashlib.sha256(msgspec.json.encode(recipe, order='sorted')).hexdigest()[:16]}.json"
        if not path.exists():
            finished = msgspec.json.encode({"recipe": recipe, "outcome": run()})
            self.folder.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(finished)
            path.with_suffix(".part").replace(path)
        return msgspec.convert(msgspec.json.decode(path.read_bytes())["outcome"], kind, str_keys=True)
