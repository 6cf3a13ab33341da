"""A loss sets the head's width, and turns its logits into probabilities."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional


class Loss(nn.Module, ABC):
    """Subclass it for your own. Shapes below are for N photos, K stages and a head of W outputs."""

    @abstractmethod
    def width(self, stages: int) -> int:
        """W for K."""

    @abstractmethod
    def forward(self, logits: Tensor, ranks: Tensor) -> Tensor:
        """The mean loss of N×W logits against N ranks, each from 0 to K−1."""

    @abstractmethod
    def probabilities(self, logits: Tensor, present: Tensor | None = None) -> Tensor:
        """N×K. Where the K booleans of `present` say that the fruit lacks a stage, it gets zero."""

    def logits(self, scores: Tensor) -> Tensor:
        """The N×W logits whose probabilities are `softmax(scores)`. `ClosedForm` and `FromText` need it."""
        raise NotImplementedError


class CrossEntropy(Loss):
    """One output for each stage, with no regard to their order."""

    def width(self, stages: int) -> int:
        return stages

    def forward(self, logits: Tensor, ranks: Tensor) -> Tensor:
        return functional.cross_entropy(full_precision(logits), ranks)

    def probabilities(self, logits: Tensor, present: Tensor | None = None) -> Tensor:
        logits = full_precision(logits)
        return (logits if present is None else logits.masked_fill(~present, -torch.inf)).softmax(-1)

    def logits(self, scores: Tensor) -> Tensor:
        return scores


class Corn(Loss):
    """Conditional ordinal regression (Shi, Cao and Raschka): f_k = sigmoid(z_k) = P(y > k | y > k−1)."""

    def width(self, stages: int) -> int:
        return stages - 1

    def forward(self, logits: Tensor, ranks: Tensor) -> Tensor:
        """Output k learns [y > k] from the photos with y ≥ k. The mean is over those terms."""
        z = full_precision(logits)
        if ranks.min() < 0 or ranks.max() > z.shape[1]:
            raise ValueError(f"{z.shape[1]} CORN outputs take ranks from 0 to {z.shape[1]}, not {ranks.tolist()}.")
        k, y = torch.arange(z.shape[1], device=z.device), ranks[:, None]
        terms = -functional.logsigmoid(torch.where(y > k, z, -z))
        return (terms * (y >= k)).sum() / (y >= k).sum()

    def probabilities(self, logits: Tensor, present: Tensor | None = None) -> Tensor:
        """P(y = k) = f_0 · … · f_(k−1) · (1 − f_k)."""
        f = full_precision(logits).sigmoid()
        if present is not None:
            # Pass through an absent stage, and stop at the last. Renormalising would move mass backwards.
            later = present.flip(0).cumsum(0).flip(0)[1:] > 0
            f = torch.where(later, torch.where(present[:-1], f, 1), 0)
        reached = [torch.ones_like(f[:, 0])]  # P(y ≥ k); a loop, since TensorRT has no CumProd
        for f_k in f.unbind(1):
            reached.append(reached[-1] * f_k)
        return torch.stack(reached, 1) * functional.pad(1 - f, (0, 1), value=1)

    def logits(self, scores: Tensor) -> Tensor:
        """z_k = log P(y > k) − log P(y = k)."""
        beyond = torch.stack([scores[:, k:].logsumexp(1) for k in range(1, scores.shape[1])], 1)
        return beyond - scores[:, :-1]


LOSSES: dict[str, type[Loss]] = {"corn": Corn, "cross_entropy": CrossEntropy}


def full_precision(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))
