"""LoRA and QLoRA: low-rank adapters on frozen linear layers, and their merging for export."""

from typing import Any

import torch
from torch import Tensor, nn

from fruitzoo.training.network import Network, fork


def add_adapters(model: nn.Module, rank: int, quantise: bool) -> None:
    """Freeze `model`, and put an adapter on each linear layer. With `quantise` those layers become NF4."""
    from peft import LoraConfig, inject_adapter_in_model

    names = [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear)]
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names), model)
    for name in names:
        layer: Any = model.get_submodule(name)
        layer.lora_A.float()
        layer.lora_B.float()
        if quantise and not name.endswith(".wo"):  # T5 casts its activations to the type of this layer's weight
            layer.base_layer = Nf4Linear(layer.base_layer)


def merged(network: Network) -> Network:
    """A copy with each adapter added into its layer. It stays in float, as quantising the sum would lose it."""
    network = fork(network, network.encoder)
    adapted: list[tuple[str, Any]] = [(name, m) for name, m in network.named_modules() if hasattr(m, "lora_A")]
    for name, layer in adapted:
        base = layer.base_layer
        plain = nn.Linear(layer.in_features, layer.out_features, bias=False, device="meta")
        plain.weight = nn.Parameter(base.weight + layer.get_delta_weight("default").detach(), requires_grad=False)
        plain.bias = base.bias
        network.set_submodule(name, plain)
    return network


class Nf4Linear(nn.Module):
    """A frozen linear layer in bitsandbytes' 4-bit NF4. Its weights are the trunk's, so none is in its state."""

    packed: Tensor
    absmax: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        from bitsandbytes.functional import quantize_4bit

        super().__init__()
        home = layer.weight.device
        packed, state = quantize_4bit(layer.weight.to("cuda" if torch.cuda.is_available() else home), quant_type="nf4")
        self.register_buffer("packed", packed.to(home), persistent=False)
        self.register_buffer("absmax", state.absmax.to(home), persistent=False)
        self.shape, self.block, self.bias = layer.weight.shape, state.blocksize, layer.bias

    @property
    def weight(self) -> Tensor:
        dequantise = torch.ops.bitsandbytes.dequantize_4bit
        return dequantise(self.packed, self.absmax.float(), self.block, "nf4", self.shape, torch.float32)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = _Multiply.apply(inputs, self, True)
        return outputs if self.bias is None else outputs + self.bias


class _Multiply(torch.autograd.Function):
    """Dequantise and multiply. Its backward is itself, so no order of gradient keeps a float weight in memory."""

    generate_vmap_rule = True

    @staticmethod
    def forward(inputs: Tensor, layer: Nf4Linear, transposed: bool) -> Tensor:
        weight = layer.weight.to(inputs.dtype)
        return inputs @ (weight.T if transposed else weight)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _, ctx.layer, ctx.transposed = inputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Multiply.apply(gradient, ctx.layer, not ctx.transposed), None, None
