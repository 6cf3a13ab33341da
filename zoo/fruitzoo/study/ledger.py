"""Finished runs on disk, so that a study goes on where it stopped."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def recall(folder: Path, recipe: object, kind: type[T], run: Callable[[], T]) -> T:
    """What `run` gave for this `recipe`, which holds all that the outcome depends on. It runs only if need be."""
    key = msgspec.json.encode(recipe, order="sorted")
    path = folder / f"{hashlib.sha256(key).hexdigest()[:16]}.json"
    if not path.exists():
        outcome = msgspec.json.encode({"recipe": recipe, "outcome": run()})
        folder.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(outcome)
        path.with_suffix(".part").replace(path)
    return msgspec.convert(msgspec.json.decode(path.read_bytes())["outcome"], kind, str_keys=True)
