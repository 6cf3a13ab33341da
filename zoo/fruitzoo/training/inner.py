"""The meta-learning loop's inner step: learn a fruit from its support photos, then answer its queries."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad
from torch.nn.attention import SDPBackend, sdpa_kernel

from fruitzoo.errors import FruitzooError
from fruitzoo.ridge import SHARPNESS, solve_head
from fruitzoo.training.losses import Loss
from fruitzoo.training.network import Network

Weights = dict[str, Tensor]


class Task(NamedTuple):
    """One fruit. `support` and `query` are outputs of the encoder's frozen part."""

    support: Tensor
    support_ranks: Tensor
    query: Tensor
    present: Tensor  # K booleans: the stages that the fruit has
    fruit: str = ""


class InnerStep(ABC):
    """Subclass it for your own."""

    uses_head = True  # if not, the network's head is trained beside it, as the `any` head

    def check(self, loss: Loss) -> None:  # noqa: B027
        """Raise `FruitzooError` if the step cannot work with `loss`."""

    @abstractmethod
    def __call__(self, network: Network, task: Task) -> Tensor:
        """The query's logits after learning from the support. Gradients reach the network's weights."""


class GradientStep(InnerStep):
    """θ′ = θ − α ∇ loss(θ, support), `steps` times.

    Args:
        lr: α.
        steps: How many.
    """

    second_order = True

    def __init__(self, lr: float = 0.01, steps: int = 1) -> None:
        if lr <= 0 or steps < 1:
            raise FruitzooError(f"An inner step needs a positive lr and steps, not {lr} and {steps}.")
        self.lr = lr
        self.steps = steps

    def adapt(self, learner: nn.Module, loss: Loss, support: Tensor, ranks: Tensor) -> Weights:
        """θ′. The learner itself is left as it is."""

        # Recomputing activations would use the learner's own weights, not θ′, and give wrong gradients.
        flags = ("grad_checkpointing", "gradient_checkpointing")
        if any(getattr(module, flag, False) for module in learner.modules() for flag in flags):
            raise FruitzooError("An inner gradient step cannot be used with gradient checkpointing. Turn it off.")

        def support_loss(theta: Weights) -> Tensor:
            return loss(functional_call(learner, theta, (support,)), ranks)

        theta: Weights = {name: weight for name, weight in learner.named_parameters() if weight.requires_grad}
        for _ in range(self.steps):
            # Fused attention has no second derivative.
            with (
                torch.set_grad_enabled(self.second_order and torch.is_grad_enabled()),
                sdpa_kernel(SDPBackend.MATH),
            ):
                gradients = grad(support_loss)(theta)
            theta = {name: weight.add(gradients[name], alpha=-self.lr) for name, weight in theta.items()}
        return theta

    def __call__(self, network: Network, task: Task) -> Tensor:
        learner = network.learner()
        theta = self.adapt(learner, network.loss, task.support, task.support_ranks)
        return functional_call(learner, theta, (task.query,))


class SecondOrder(GradientStep):
    """MAML: the outer gradient passes through the inner one."""


class FirstOrder(GradientStep):
    """First-order MAML: the inner gradient counts as a constant."""

    second_order = False


class HeadOnly(GradientStep):
    """Only the head takes the inner step (ANIL), so features are computed once for all steps."""

    def __call__(self, network: Network, task: Task) -> Tensor:
        encode = network.encoder.trained
        theta = self.adapt(network.head, network.loss, encode(task.support), task.support_ranks)
        return functional_call(network.head, theta, (encode(task.query),))


class ClosedForm(InnerStep):
    """The head that `adapt` fits, solved exactly, so that the encoder is trained for it."""

    uses_head = False

    def check(self, loss: Loss) -> None:
        if type(loss).logits is Loss.logits:
            raise FruitzooError(f"ClosedForm needs a loss with a `logits` method, and {type(loss).__name__} has none.")

    def __call__(self, network: Network, task: Task) -> Tensor:
        support, query = network.encoder.trained(task.support), network.encoder.trained(task.query)
        with torch.autocast(support.device.type, enabled=False):
            dtype = network.head.weight.dtype
            shown = task.support_ranks.unique()
            stages = (task.support_ranks[:, None] == shown).to(dtype)
            weight, bias = solve_head(torch, support.to(dtype), stages, network.encoder.blocks, len(support))
            scores = (SHARPNESS * (query.to(dtype) @ weight + bias)).log_softmax(1)
            absent = scores.new_full((len(query), len(task.present)), -100)
            return network.loss.logits(absent.index_copy(1, shown, scores))
