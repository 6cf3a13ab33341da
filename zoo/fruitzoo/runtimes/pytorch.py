"""Rebuild a grader's PyTorch network from its card, out of fruitzoo's own registries and nothing else."""

import safetensors.torch

from fruitzoo.errors import FruitzooError
from fruitzoo.folder import WEIGHTS, Contents
from fruitzoo.hub import trunk_files
from fruitzoo.models import BACKBONES
from fruitzoo.training.gradient_adapt import adapt_by_gradient
from fruitzoo.training.losses import LOSSES
from fruitzoo.training.network import Network
from fruitzoo.training.runtime import PyTorchRuntime

__all__ = ["adapt_by_gradient", "open_runtime", "rebuild"]


def rebuild(contents: Contents) -> Network:
    card = contents.card
    spec = card.network
    if spec.backbone not in BACKBONES or spec.loss not in LOSSES or WEIGHTS not in contents.files:
        raise FruitzooError(
            f"{card.name} cannot run in PyTorch: its backbone or loss is not one of this fruitzoo's. "
            "It runs through its model.onnx alone."
        )
    try:
        weights = trunk_files(contents).get("model.safetensors", "random")
        encoder, _ = BACKBONES[spec.backbone](**spec.settings, size=card.size, weights=weights).parts
        encoder.trunk = spec.trunk
        network = Network(encoder, LOSSES[spec.loss](), len(card.scale))
        network.load_own_weights(safetensors.torch.load(contents.read(WEIGHTS)))
    except (TypeError, RuntimeError) as error:
        raise FruitzooError(f"The weights of {card.name} do not fit the network on its card: {error}") from error
    return network.eval()


def open_runtime(contents: Contents) -> PyTorchRuntime:
    return PyTorchRuntime(rebuild(contents), list(contents.heads().values()))
