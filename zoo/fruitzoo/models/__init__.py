"""The backbones. A line in `BACKBONES` lets graders name one, and enrols it in the contract test."""

from collections.abc import Callable

from fruitzoo.models.resnet import ResNet50, ResNet152
from fruitzoo.models.ripeness import Ripeness
from fruitzoo.models.siglip import Siglip2
from fruitzoo.models.timm_network import Timm
from fruitzoo.training import GraderModule

BACKBONES: dict[str | None, Callable[..., GraderModule]] = {
    module.backbone: module for module in (ResNet50, ResNet152, Ripeness, Siglip2, Timm)
}

__all__ = ["BACKBONES", "ResNet50", "ResNet152", "Ripeness", "Siglip2", "Timm"]
