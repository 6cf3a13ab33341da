"""What a ripeness study runs."""

from itertools import product
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

Method = Literal["IC", "FT", "FT-CORN", "MAML", "MAOML"]
Setting = Literal["zero-shot", "few-shot", "new-fruit"]
Count = Annotated[int, Meta(ge=1)]
Rates = Annotated[tuple[Annotated[float, Meta(gt=0)], ...], Meta(min_length=1)]


class Point(Struct, frozen=True):
    """One choice of hyperparameters."""

    lr: float
    inner_lr: float
    epochs: int


class Grid(Struct, frozen=True, forbid_unknown_fields=True):
    """Every combination is tried. A fine-tuned model takes the inner step only to learn a new fruit."""

    lr: Rates
    inner_lr: Rates
    epochs: Annotated[tuple[Count, ...], Meta(min_length=1)]
    batch: Count  # photos in fine-tuning, and tasks in meta-learning
    inner_steps: Count = 1

    def points(self) -> list[Point]:
        return [Point(*values) for values in product(self.lr, self.inner_lr, self.epochs)]


class Backbone(Struct, frozen=True, forbid_unknown_fields=True):
    backbone: str  # its name in the registry
    fine_tuning: Grid
    meta_learning: Grid
    settings: dict[str, Any] = {}  # the arguments of its module


class Data(Struct, frozen=True, forbid_unknown_fields=True):
    path: str
    scale: str | list[str] | None = None
    fruits: list[str] | None = None
    group_by: str | None = None
    columns: dict[str, str] | None = None
    shots: Annotated[int, Meta(ge=2)] = 4  # training photos of each stage; an episode halves them
    validation_shots: Count = 3
    test_shots: Count | None = None  # the default is every test photo
    copies: Annotated[int, Meta(ge=0)] = 0


class Plan(Struct, frozen=True, forbid_unknown_fields=True):
    data: Data
    backbones: Annotated[dict[str, Backbone], Meta(min_length=1)]  # by their name in the tables
    methods: Annotated[tuple[Method, ...], Meta(min_length=1)] = get_args(Method)
    settings: Annotated[tuple[Setting, ...], Meta(min_length=1)] = get_args(Setting)
    seeds: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(min_length=1)] = (0,)
    accelerator: str = "auto"
