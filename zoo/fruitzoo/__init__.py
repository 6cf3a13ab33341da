"""Grade fruit from photos, on your own machine."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Both libraries read these when they are imported, and report usage otherwise.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from fruitzoo.errors import FruitzooError
    from fruitzoo.evaluation import evaluate
    from fruitzoo.grader import Grader, load
    from fruitzoo.pretrained import list_models
    from fruitzoo.results import Grade, Problem, Result
    from fruitzoo.sample import Sample

__all__ = [
    "FruitzooError",
    "Grade",
    "Grader",
    "Problem",
    "Result",
    "Sample",
    "evaluate",
    "list_models",
    "load",
]

_HOMES = {
    "FruitzooError": "errors",
    "Grade": "results",
    "Grader": "grader",
    "Problem": "results",
    "Result": "results",
    "Sample": "sample",
    "evaluate": "evaluation",
    "list_models": "pretrained",
    "load": "grader",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `fruitzoo --help` loads neither NumPy nor Pillow."""
    if name not in _HOMES:
        raise AttributeError(f"module 'fruitzoo' has no attribute {name!r}")
    return getattr(import_module(f"fruitzoo.{_HOMES[name]}"), name)
