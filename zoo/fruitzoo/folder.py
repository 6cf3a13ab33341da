"""A grader's files: read whole and checked, and written all at once or not at all."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import safetensors.numpy
from msgspec.structs import replace

from fruitzoo.card import Card, FeaturesCard, NetworkCard, PromptedCard, dump_card, parse_card
from fruitzoo.errors import FruitzooError, some_of
from fruitzoo.head import Head, attach_heads
from fruitzoo.readme import model_card

CARD = "grader.json"
README = "README.md"
GRAPH = "model.onnx"
WEIGHTS = "model.safetensors"
HEADS = "heads.safetensors"
EXAMPLES = "examples.safetensors"
SEEN = "seen.safetensors"
GRAPH_DATA = "model.onnx.data"  # the weights of a graph that is too large to hold them
ENGINE = "model.engine"
SAMPLE = ("sample.png", "sample.json")  # an input, and what the graph gives for it
TRUNK = "trunk/"  # holds the pretrained model's files, after `pull`

_LARGE = (TRUNK, GRAPH_DATA, ENGINE)

C = TypeVar("C", bound=Card)


@dataclass(frozen=True)
class Contents(Generic[C]):
    """A card and its files. They are held in memory, but for those that can be large."""

    card: C
    files: Mapping[str, bytes | Path]

    def read(self, name: str) -> bytes:
        file = self.files[name]
        return file.read_bytes() if isinstance(file, Path) else file

    def heads(self) -> dict[str, Head]:
        """In the order of the graph's outputs."""
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, tensor in sorted(safetensors.numpy.load(self.read(HEADS)).items(), key=lambda item: item[0]):
            fruit, _, part = key.partition("/")[2].rpartition("/")
            parts.setdefault(fruit, {})[part] = tensor
        return {fruit: Head(**tensors) for fruit, tensors in parts.items()}


def assemble(card: NetworkCard, files: Mapping[str, bytes | Path], heads: Mapping[str, Head]) -> Contents[NetworkCard]:
    """Store the heads of the card's fruits, put them on the graph if there is one, and hash every file."""
    tensors = {
        f"{place:04}/{fruit}/{part}": np.ascontiguousarray(tensor)
        for place, fruit in enumerate(card.fruits)
        for part, tensor in vars(heads[fruit]).items()
        if tensor is not None
    }
    files = {**files, HEADS: safetensors.numpy.save(tensors)}
    if isinstance(graph := files.get(GRAPH), bytes):
        files[GRAPH] = attach_heads(graph, card, [heads[fruit] for fruit in card.fruits])
    return seal(card, files)


def without_export(files: Mapping[str, bytes | Path]) -> dict[str, bytes | Path]:
    """Less an engine and a sample, which no longer hold once the heads change."""
    return {name: file for name, file in files.items() if name not in (ENGINE, *SAMPLE)}


def seal(card: C, files: Mapping[str, bytes | Path]) -> Contents[C]:
    """Put the files' hashes on the card."""
    return Contents(replace(card, files={name: sha256(files[name]) for name in sorted(files)}), files)


def read_card(folder: Path) -> Card:
    if not (folder / CARD).is_file():
        raise FruitzooError(f"{folder} is not a grader: it has no {CARD}.")
    return parse_card((folder / CARD).read_bytes(), folder / CARD)


def read_folder(folder: Path, links: bool = False) -> Contents:
    """`links` allows files to be symbolic links, as they are in the hub's cache."""
    card = read_card(folder)
    files: dict[str, bytes | Path] = {}
    for name, digest in card.files.items():
        path = folder / name
        if not links and path.resolve() != folder.resolve() / name:
            raise FruitzooError(f"{path} is a link, and a grader reads only its own folder. Copy the file in.")
        if not path.is_file():
            raise FruitzooError(f"{folder} is incomplete: {name} is missing. Copy the grader again.")
        files[name] = path if name.startswith(_LARGE) else path.read_bytes()
        if sha256(files[name]) != digest:
            raise FruitzooError(f"{path} is damaged: its hash is not the one in {CARD}. Copy the grader again.")
    if isinstance(card, FeaturesCard):
        whole = GRAPH in files
    else:
        whole = HEADS in files and (GRAPH in files or WEIGHTS in files or isinstance(card, PromptedCard))
    if not whole:
        raise FruitzooError(f"{folder} is incomplete: {CARD} lists no model. Copy the grader again.")
    contents = Contents(card, files)
    if isinstance(card, NetworkCard) and list(contents.heads()) != list(card.fruits):
        raise FruitzooError(f"The fruits in {folder / CARD} do not match its heads. Undo any edit to them.")
    return contents


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse, before any long work, a folder that saving would not be allowed to write."""
    if not folder.exists():
        above = next(parent for parent in folder.absolute().parents if parent.exists())
        if not (above.is_dir() and os.access(above, os.W_OK)):
            raise FruitzooError(f"{folder} cannot be made: {above} is not a writable folder.")
        return
    if not folder.is_dir():
        raise FruitzooError(f"{folder} is a file. Name a folder for the grader.")
    names = {path.name for path in folder.iterdir()} - {".DS_Store", "Thumbs.db"}
    if not names:
        return
    if CARD not in names:
        raise FruitzooError(f"{folder} is not a grader, and is not empty. Choose another folder.")
    if not overwrite:
        raise FruitzooError(f"{folder} already holds a grader. Choose another folder, or pass --overwrite.")
    ours = {CARD, README, GRAPH, GRAPH_DATA, ENGINE, WEIGHTS, HEADS, EXAMPLES, SEEN, *SAMPLE, TRUNK.rstrip("/")}
    if others := sorted(names - ours):
        raise FruitzooError(f"Replacing {folder} would delete {some_of(others)}. Move them out first.")


def write_folder(contents: Contents, folder: Path, overwrite: bool) -> None:
    check_destination(folder, overwrite)
    write_files(files_on_disk(contents), folder)


def files_on_disk(contents: Contents) -> dict[str, bytes | Path]:
    return {**contents.files, README: model_card(contents.card).encode(), CARD: dump_card(contents.card)}


def write_files(files: Mapping[str, bytes | Path], folder: Path) -> None:
    """Replace `folder` with one that holds `files`, or leave it as it was."""
    folder = folder.resolve()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            for name, file in files.items():
                _write(new / name, file)
            try:
                if folder.exists():
                    folder.rename(old)
                new.rename(folder)
            finally:
                if old.exists() and not folder.exists():
                    old.rename(folder)
    except OSError as error:
        raise FruitzooError(f"{folder} could not be saved: {error.strerror}. Nothing was changed.") from error


def _write(path: Path, file: bytes | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as out:
        if isinstance(file, bytes):
            out.write(file)
        else:
            with file.open("rb") as source:
                shutil.copyfileobj(source, out)
        out.flush()
        os.fsync(out.fileno())


def sha256(file: bytes | Path) -> str:
    if isinstance(file, bytes):
        return hashlib.sha256(file).hexdigest()
    digest = hashlib.sha256()
    with file.open("rb") as source:
        while chunk := source.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
