"""A language model that has read a prompt, and waits for one photo's image tokens.

Shapes are for N photos of T tokens, a width of H, and K label words of up to W tokens.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Layout(NamedTuple):
    """A prompt as embeddings, on either side of the photo that it asks about."""

    before: Tensor
    after: Tensor
    positions: Tensor  # of the whole prompt, along its last axis


class Question(nn.Module, ABC):
    """`stack` is the model without its token embeddings. Several questions can share one."""

    before: Tensor
    after: Tensor

    def __init__(self, stack: Any, layout: Layout) -> None:
        super().__init__()
        self.stack = stack
        self.register_buffer("before", layout.before[None], persistent=False)
        self.register_buffer("after", layout.after[None], persistent=False)

    @abstractmethod
    def forward(self, tokens: Tensor) -> Tensor:
        """N×H: the state from which the first token of the answer is chosen."""

    @abstractmethod
    def follow(self, tokens: Tensor, words: Tensor) -> Tensor:
        """N×K×W×H: the state from which each token of each word is chosen, given the words' K×W×H embeddings."""

    def _with_text(self, *parts: Tensor, count: int, dtype: torch.dtype) -> Tensor:
        return torch.cat([part.to(dtype).expand(count, -1, -1) for part in parts], 1)


class DecoderQuestion(Question):
    """For Llama and Qwen2. What comes before the photo runs once for a batch or, after `settle`, once for all."""

    past: Tensor | None
    positions: Tensor
    turns: Tensor

    def __init__(self, stack: Any, layout: Layout) -> None:
        super().__init__(stack, layout)
        self.register_buffer("past", None, persistent=False)
        self.register_buffer("positions", layout.positions, persistent=False)
        self.register_buffer("turns", self._turns(layout.positions), persistent=False)

    @torch.no_grad()
    def settle(self) -> None:
        """The weights will not change again, until a call of `train` or `eval`."""
        self.past = self._past()

    def train(self, mode: bool = True) -> "DecoderQuestion":
        self.past = None
        return super().train(mode)

    def forward(self, tokens: Tensor) -> Tensor:
        return self._run(tokens, self.after, self.turns, self._causal(self.turns.shape[1]))[:, -1]

    def follow(self, tokens: Tensor, words: Tensor) -> Tensor:
        """All the words follow the prompt in one pass, and a mask hides them from each other."""
        count, length, prompt = len(words), words.shape[1] - 1, self.turns.shape[1]
        owner = torch.arange(count, device=words.device).repeat_interleave(length)
        later = self.positions[..., -1:] + 1 + torch.arange(length, device=words.device).repeat(count)
        visible = self._causal(prompt + count * length)
        visible[prompt:, prompt:] &= owner[:, None] == owner
        text = torch.cat([self.after, words[None, :, :-1].flatten(1, 2).to(self.after.dtype)], 1)
        states = self._run(tokens, text, self._turns(torch.cat([self.positions, later], -1)), visible)
        first = states.shape[1] - count * length - 1
        rest = states[:, first + 1 :].unflatten(1, (count, length))
        return torch.cat([states[:, first, None, None].expand(-1, count, 1, -1), rest], 2)

    def _turns(self, positions: Tensor) -> Tensor:
        """The rotary cosines and sines: 2×L×(a head's width)."""
        return torch.cat(self.stack.rotary_emb(torch.empty(0, device=positions.device), positions))

    def _causal(self, length: int) -> Tensor:
        return torch.ones(length, length, dtype=torch.bool, device=self.turns.device).tril()

    def _past(self) -> Tensor:
        """Each layer's keys and values for what comes before the photo."""
        start = self.before.shape[1]
        hidden, past = self.before.to(self.stack.norm.weight.dtype), []
        for layer in self.stack.layers:
            hidden, seen = _decode(layer, hidden, self.turns[:, :start], self._causal(start), None)
            past.append(torch.stack(seen))
        return torch.stack(past)

    def _run(self, tokens: Tensor, text: Tensor, turns: Tensor, visible: Tensor) -> Tensor:
        start = self.before.shape[1]
        hidden = self._with_text(tokens, text, count=tokens.shape[0], dtype=self.stack.norm.weight.dtype)
        turns, visible = turns[:, start:], visible[start:]
        for layer, past in zip(self.stack.layers, self._past() if self.past is None else self.past, strict=True):
            hidden, _ = _decode(layer, hidden, turns, visible, past)
        return self.stack.norm(hidden)


def _decode(
    layer: Any, hidden: Tensor, turns: Tensor, visible: Tensor, past: Tensor | None
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """One decoder layer, and its keys and values. The stock forward cannot share a `past` that has gradients."""
    attention, count, length = layer.self_attn, hidden.shape[0], hidden.shape[1]
    normed = layer.input_layernorm(hidden)
    query, key, value = (
        project(normed).unflatten(2, (-1, attention.head_dim)).transpose(1, 2)
        for project in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    query, key = rotate(query, turns), rotate(key, turns)
    seen = key, value
    if past is not None:
        key, value = (torch.cat([old.expand(count, -1, -1, -1), new], 2) for old, new in zip(past, seen, strict=True))
    # The heads that share a key are laid end to end, so that no key is copied for each.
    sharing = query.shape[1] // key.shape[1]
    grouped = query.reshape(count, key.shape[1], sharing * length, attention.head_dim)
    mixed = functional.scaled_dot_product_attention(grouped, key, value, visible.repeat(sharing, 1))
    hidden = hidden + attention.o_proj(mixed.reshape(query.shape).transpose(1, 2).flatten(2))
    return hidden + layer.mlp(layer.post_attention_layernorm(hidden)), seen


def rotate(heads: Tensor, turns: Tensor) -> Tensor:
    """Rotary position embedding."""
    half = heads.shape[-1] // 2
    return (heads * turns[0] + torch.cat([-heads[..., half:], heads[..., :half]], -1) * turns[1]).to(heads.dtype)


class T5Question(Question):
    """Its encoder is bidirectional, so no part of the prompt can be run ahead of the photo."""

    start: Tensor

    def __init__(self, stack: Any, layout: Layout, start: Tensor) -> None:
        super().__init__(stack, layout)
        self.register_buffer("start", start[None, None], persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self._answer(self._read(tokens), self.start)[:, 0]

    def follow(self, tokens: Tensor, words: Tensor) -> Tensor:
        read = self._read(tokens)
        said = torch.cat([self.start.expand(len(words), -1, -1), words[:, :-1]], 1)
        return torch.stack([self._answer(read, word[None]) for word in said], 1)

    def _read(self, tokens: Tensor) -> Tensor:
        dtype = self.stack.encoder.final_layer_norm.weight.dtype
        prompt = self._with_text(self.before, tokens, self.after, count=tokens.shape[0], dtype=dtype)
        return self.stack.encoder(inputs_embeds=prompt).last_hidden_state

    def _answer(self, read: Tensor, said: Tensor) -> Tensor:
        said = self._with_text(said, count=read.shape[0], dtype=read.dtype)
        return self.stack.decoder(inputs_embeds=said, encoder_hidden_states=read, use_cache=False).last_hidden_state
