"""Splits by group, so that no fruit is seen on both sides."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from fruitzoo.data.labelled import Labelled, split_name
from fruitzoo.errors import FruitzooError, some_of


def in_split(photos: Sequence[Labelled], split: str) -> list[Labelled]:
    """The photos of one split. Data with no splits is all of whichever is asked for."""
    chosen = [photo for photo in photos if photo.split in (None, split_name(split))]
    if not chosen:
        found = sorted({str(photo.split) for photo in photos})
        raise FruitzooError(f"No photo is in the split {split!r}. The data has: {some_of(found)}.")
    return chosen


def for_training(photos: Sequence[Labelled]) -> list[Labelled]:
    """The `train` photos. A misspelled split is refused, or its photos would be left out in silence."""
    for photo in photos:
        if photo.split not in (None, "train", "val", "test"):
            raise FruitzooError(f"{photo.where}: the split {photo.split!r} is not train, val or test.")
    return in_split(photos, "train")


def fingerprint(pixels: np.ndarray) -> str:
    """The same for copies of a photo, whatever their names and metadata."""
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:16]


def deal(groups: Sequence[Hashable], ranks: Sequence[int], folds: int, seed: int = 0) -> np.ndarray:
    """Each photo's fold. A group stays together, and each stage is spread evenly over the folds."""
    members: dict[Hashable, list[int]] = defaultdict(list)
    for place, group in enumerate(groups):
        members[group].append(place)
    shuffled = [*members.values()]
    np.random.default_rng(seed).shuffle(shuffled)

    fold_of = np.zeros(len(groups), dtype=int)
    held = np.zeros((folds, max(ranks) + 1))
    for places in sorted(shuffled, key=len, reverse=True):
        brings = np.bincount([ranks[place] for place in places], minlength=held.shape[1])
        fold = np.lexsort((held.sum(1), held @ brings))[0]  # the one that is shortest of these stages
        held[fold] += brings
        fold_of[places] = fold
    return fold_of


def leaks(photos: Sequence[Labelled], fingerprints: Sequence[str]) -> list[str]:
    """A sentence for each way in which one fruit is on both sides of the data's own split."""
    findings = []
    copies = _crossing(photos, fingerprints)
    if copies:
        findings.append(f"Copies of one photo are in two splits: {some_of([photo.name for photo in copies])}.")
    groups = _crossing(photos, [photo.group and (photo.fruit, photo.group) for photo in photos])
    if groups:
        names = list(dict.fromkeys(str(photo.group) for photo in groups))
        findings.append(f"Groups are in two splits: {some_of(names)}.")
    return [f"{finding} Scores are too high until each is on one side." for finding in findings]


def _crossing(photos: Sequence[Labelled], keys: Sequence[Hashable]) -> list[Labelled]:
    sides = Counter(key for key, _ in {(key, photo.split) for key, photo in zip(keys, photos, strict=True)})
    return [photo for key, photo in zip(keys, photos, strict=True) if key and sides[key] > 1]
