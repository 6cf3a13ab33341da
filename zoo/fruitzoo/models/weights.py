"""Where a backbone's first weights come from. Random ones are used only when they are asked for."""

from pathlib import Path
from typing import Any, Literal

import timm
from torch import nn

from fruitzoo.card import Trunk
from fruitzoo.errors import FruitzooError
from fruitzoo.hub import fetch

Weights = Literal["hub", "random"] | Path

_FILE = "model.safetensors"


def timm_model(
    name: str, size: int, weights: Weights, revision: str | None, **options: Any
) -> tuple[nn.Module, Trunk | None]:
    """A timm network with no classifier, and the hub revision that its weights are from, if they are."""
    # `is_model` also keeps out the "hf-hub:" and "local-dir:" names that `create_model` would follow.
    if ":" in name or not timm.is_model(name):
        raise FruitzooError(f"timm has no network named {name!r}. `timm.list_models()` lists them.")
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise FruitzooError(f"timm has no weights named {name!r}: {error}") from error
    if config.fixed_input_size:
        options["img_size"] = size

    trunk = None
    if weights == "hub":
        if not config.hf_hub_id:
            raise FruitzooError(f"{name} has no weights on the hub. Set `weights` to a file, or to random.")
        folder = fetch(Trunk(config.hf_hub_id, revision, (_FILE,)))
        trunk, weights = Trunk(config.hf_hub_id, folder.name, (_FILE,)), folder / _FILE
    if weights != "random":
        if not Path(weights).is_file():
            raise FruitzooError(f"There is no weights file {weights}. Give a file, hub or random.")
        options |= {
            "pretrained": True,
            "pretrained_cfg_overlay": {"file": str(weights), "custom_load": False},
        }
    return timm.create_model(name, num_classes=0, **options), trunk
