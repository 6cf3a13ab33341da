"""Your own backbone and loss, trained with no change to fruitzoo. `own_backbone.yaml` names them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fruitzoo.training import Encoder, Loss, Normalise


class SmallConvNet(Encoder):
    """Two convolutions, trained from scratch, so nothing is frozen."""

    def __init__(self, width: int = 32, size: int = 48) -> None:
        trained = nn.Sequential(
            Normalise(),
            nn.Conv2d(3, width, 3, stride=2),
            nn.GELU(),
            nn.Conv2d(width, width, 3, stride=2),
            nn.GELU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        super().__init__(frozen=nn.Identity(), trained=trained, width=width, size=size)


class SoftLabels(Loss):
    """Cross-entropy against labels that spill onto neighbouring stages."""

    def __init__(self, sharpness: float = 2.0) -> None:
        super().__init__()
        self.sharpness = sharpness

    def width(self, stages: int) -> int:
        return stages

    def forward(self, logits: Tensor, ranks: Tensor) -> Tensor:
        steps = (torch.arange(logits.shape[1], device=logits.device) - ranks[:, None]).abs()
        return functional.cross_entropy(logits, (-self.sharpness * steps).softmax(1))

    def probabilities(self, logits: Tensor, present: Tensor | None = None) -> Tensor:
        return (logits if present is None else logits.masked_fill(~present, -torch.inf)).softmax(1)
