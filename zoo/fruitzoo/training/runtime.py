"""Grade with a PyTorch network."""

import threading
from collections.abc import Sequence

import numpy as np
import torch

from fruitzoo.head import Head, apply_heads
from fruitzoo.runtimes import Outputs
from fruitzoo.training.network import Network


class PyTorchRuntime:
    def __init__(self, network: Network, heads: Sequence[Head]) -> None:
        self.network = network.eval()
        self._heads = heads
        self._turn = threading.Lock()  # torch spreads each batch over all cores by itself

    def __call__(self, pixels: np.ndarray) -> Outputs:
        with self._turn, torch.inference_mode():
            features, trained = (output.numpy() for output in self.network(torch.tensor(pixels)))
        return Outputs(features, *apply_heads(self._heads, features, trained))

    def head_from_name(self, fruit: str) -> Head:
        assert self.network.encoder.text_head is not None
        with self._turn:
            weight = self.network.encoder.text_head(fruit).numpy()
        return Head(weight=weight, bias=np.zeros(weight.shape[1], np.float32))
