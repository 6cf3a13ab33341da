"""What runs a grader's network."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from fruitzoo.errors import needs_extra
from fruitzoo.folder import GRAPH, Contents
from fruitzoo.head import Head


class Outputs(NamedTuple):
    features: np.ndarray  # N×D
    probabilities: np.ndarray  # N×fruits×stages
    unfamiliarity: np.ndarray  # N×fruits


class Runtime(Protocol):
    def __call__(self, pixels: np.ndarray) -> Outputs:
        """Run N×H×W×3 `uint8` pixels. Many threads may call at once."""


@runtime_checkable
class ReadsNames(Protocol):
    def head_from_name(self, fruit: str) -> Head:
        """A head on the standard scale, made from text alone."""


def open_runtime(contents: Contents) -> Runtime:
    if GRAPH in contents.files:
        from fruitzoo.runtimes.onnx import OnnxRuntime

        return OnnxRuntime(contents.read(GRAPH))
    return with_torch().open_runtime(contents)


def with_torch() -> ModuleType:
    """The PyTorch runtime's module. It is looked up by name, as it builds on the training layer."""
    with needs_extra("train", "A grader that has not been exported to ONNX"):
        return import_module("fruitzoo.runtimes.pytorch")
