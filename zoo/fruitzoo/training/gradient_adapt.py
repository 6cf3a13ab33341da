"""The paper's way to learn a fruit: a few gradient steps on all that was trained."""

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.func import functional_call

from fruitzoo import examples as memory
from fruitzoo.adapt import Lesson
from fruitzoo.calibration import best_factor, estimate, held_out
from fruitzoo.card import NetworkCard
from fruitzoo.data.labelled import read_pixels
from fruitzoo.errors import FruitzooError
from fruitzoo.folder import EXAMPLES, SEEN, TRUNK, WEIGHTS, Contents, assemble
from fruitzoo.head import Head
from fruitzoo.scale import Scale, lies_on
from fruitzoo.teach import describe, taught_stages
from fruitzoo.training.finish import dump_weights
from fruitzoo.training.inner import FirstOrder
from fruitzoo.training.network import Network, fork
from fruitzoo.training.runtime import CPU, PyTorchRuntime

MAX_PHOTOS = 256  # they make one batch
_FOLDS = 4
_MOST_HALVINGS = 20


def adapt_by_gradient(
    base: Contents[NetworkCard], trained: Network, card: NetworkCard, lesson: Lesson, steps: int
) -> Contents[NetworkCard]:
    """A grader of one fruit. Its features have moved, so the base's other heads cannot come along."""
    name, photos, stages = lesson.fruit, lesson.photos, lesson.stages
    if len(photos) > MAX_PHOTOS:
        raise FruitzooError(f"--inner-steps takes at most {MAX_PHOTOS} photos. Without it there is no limit.")
    scale = taught_stages(name, stages, lesson.order)
    trained.encoder.cast_for(CPU)
    pixels = np.stack(list(read_pixels(photos, card.size)))
    ranks = np.array([scale.index(stage) for stage in stages])
    network = _on_scale(trained, base.card.scale, scale)
    learner, lr = network.learner(), card.network.inner_lr or 0.01

    with torch.no_grad():
        inputs = torch.cat([network.encoder.frozen(batch) for batch in torch.from_numpy(pixels).split(16)])

        def learn(chosen: np.ndarray) -> nn.Module:
            return descend(network, inputs[chosen], torch.from_numpy(ranks[chosen]), lr, steps)

        def answer(out: np.ndarray) -> np.ndarray:
            return learn(~out)(inputs[out]).numpy()

        def log_probabilities(factor: float) -> np.ndarray:
            probabilities: Tensor = network.loss.probabilities(factor * torch.from_numpy(logits))
            return probabilities.clamp(min=1e-12).log().numpy()

        records = list(map(memory.record_of, photos, pixels, stages))
        places, logits = held_out(records, ranks, _FOLDS, answer)
        factor = best_factor(log_probabilities, ranks[places], 1.0)
        learner.load_state_dict(learn(np.ones(len(photos), bool)).state_dict())
        for weight in network.head.parameters():
            weight.mul_(factor)

    examples = memory.add([], memory.encode(PyTorchRuntime(network, []), photos, pixels, stages))
    fruit, references = describe(
        examples, scale, card.blocks[-1].width, estimate(records, ranks, places, log_probabilities(factor))
    )
    files = {key: file for key, file in base.files.items() if key.startswith((TRUNK, SEEN))}
    files |= {WEIGHTS: dump_weights(network), EXAMPLES: memory.dump_examples({name: examples})}
    return assemble(
        replace(
            card, network=replace(card.network, reads_names=False), precision="fp32", scale=scale, fruits={name: fruit}
        ),
        files,
        {name: Head(references)},
    )


@torch.no_grad()
def descend(network: Network, inputs: Tensor, ranks: Tensor, lr: float, steps: int) -> nn.Module:
    """Its learner after `steps` inner steps. One that would raise the loss is halved, as a new fruit can overshoot."""
    learner, loss = fork(network.learner(), network.encoder), network.loss
    for _ in range(steps):
        before = loss(learner(inputs), ranks)
        for _ in range(_MOST_HALVINGS):
            theta = FirstOrder(lr).adapt(learner, loss, inputs, ranks)
            if loss(functional_call(learner, theta, (inputs,)), ranks) <= before:
                learner.load_state_dict(theta, strict=False)
                break
            lr /= 2
    return learner


@torch.no_grad()
def _on_scale(trained: Network, old: Scale, new: Scale) -> Network:
    """A copy whose head answers on the `new` scale. It starts from the trained one where that has the stages."""
    network = Network(fork(trained.encoder, trained.encoder), trained.loss, len(new)).eval()
    for weight, learned in zip(network.head.parameters(), trained.head.parameters(), strict=True):
        if lies_on(new, old):
            weight.copy_(learned[[old.index(stage) for stage in new[: len(weight)]]])
        else:
            weight.zero_()
    return network
