"""The backbones. A line in `BACKBONES` lets graders name one, and enrols it in the contract test."""

from fruitzoo.models.resnet import ResNet50, ResNet152
from fruitzoo.models.ripeness import Ripeness
from fruitzoo.models.timm_network import Timm
from fruitzoo.training import GraderModule

BACKBONES: dict[str | None, type[GraderModule]] = {
    module.backbone: module for module in (ResNet50, ResNet152, Ripeness, Timm)
}

__all__ = ["BACKBONES", "ResNet50", "ResNet152", "Ripeness", "Timm"]
