"""`grader.json`: all that is known about a grader, but its weights. Reading it imports nothing it names."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from fruitzoo.errors import FruitzooError
from fruitzoo.scale import MAX_STAGES

FORMAT = 1
ANY = "any"  # the head that training produced, for fruits with none of their own

Share = Annotated[float, Meta(ge=0, le=1)]
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]  # never a path, so never outside its folder
Stages = Annotated[tuple[str, ...], Meta(min_length=2, max_length=MAX_STAGES)]


class Trunk(Struct, frozen=True):
    """The pretrained model on the Hugging Face hub that training started from."""

    repo: str
    revision: str | None = None
    files: tuple[FileName, ...] = ()  # those that the PyTorch network still needs, for its frozen part


class Block(Struct, frozen=True):
    """A run of features of one kind. A head scales each block to a total variance of `weight` squared."""

    name: str
    width: Annotated[int, Meta(ge=1)]
    weight: float = 1.0


class Network(Struct, frozen=True, kw_only=True):
    """How to rebuild the PyTorch network. `backbone` and `loss` are None where they are a user's own code."""

    backbone: str | None
    settings: dict[str, str | int | float | bool | None] = {}
    loss: str | None
    trunk: Trunk | None = None
    inner_lr: float | None = None
    reads_names: bool = False  # in PyTorch, a fruit with no head gets one from its name


class Estimate(Struct, frozen=True, kw_only=True):
    """How well a head did on photos that it was not fitted on, by cross-validation."""

    photos: int
    accuracy: Share | None  # None with too few photos to tell
    interval: tuple[Share, Share] | None = None
    optimistic: bool = False  # no groups were given, so one fruit may be on both sides
    confusion: list[list[int]] = []
    suspects: list[str] = []


class Fruit(Struct, frozen=True, kw_only=True):
    """A taught fruit, and the thresholds that its results are held to."""

    scale: Stages
    photos: tuple[int, ...] = ()  # taught photos of each stage
    min_confidence: Share = 0.75
    plausible_mass: Share = 0.7
    max_unfamiliarity: float | None = None
    min_sharpness: float = 0.0
    estimate: Estimate | None = None
    source_names: dict[str, str] = {}


class Provenance(Struct, frozen=True, kw_only=True):
    """What the grader learned from."""

    method: str = ""
    data: str = ""
    credit: str = ""
    licence: str = ""
    findings: list[str] = []


class Card(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Literal["network"] = "network"
    name: str
    target: str = "ripeness"
    scale: Stages  # of the `any` head
    fruits: dict[str, Fruit] = {}  # in the order of the graph's outputs, with `any` after them
    size: Annotated[int, Meta(ge=16, le=2048)]
    resize: Literal["stretch"] = "stretch"
    blocks: Annotated[tuple[Block, ...], Meta(min_length=1)]  # the last one tells what a photo is of
    network: Network
    provenance: Provenance = Provenance()
    scores: dict[str, float] = {}  # accuracy on test photos, by fruit
    files: dict[FileName, str] = {}  # SHA-256, by name

    def scales(self) -> dict[str, tuple[str, ...]]:
        """Each head's stages, in the order of the graph's outputs."""
        return {name: fruit.scale for name, fruit in self.fruits.items()} | {ANY: self.scale}


class _Version(Struct):
    format: int


def parse_card(text: bytes, where: object) -> Card:
    try:
        if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
            raise FruitzooError(
                f"{where} has format {version}, and this fruitzoo reads up to {FORMAT}. Upgrade fruitzoo."
            )
        return msgspec.json.decode(text, type=Card)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FruitzooError(f"{where} is damaged: {error}. Copy the grader again.") from error


def dump_card(card: Card) -> bytes:
    return msgspec.json.format(msgspec.json.encode(card)) + b"\n"
