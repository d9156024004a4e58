"""The parts of a Transformer. B is the batch, S and T are lengths, D the width and H the heads."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ddrs.config.models import Architecture
from ddrs.model.arrays import copied_state, sinusoids
from ddrs.model.concrete import ConcreteLinear
from ddrs.model.mixing import LocalMixing
from ddrs.model.plugins import UserClass

Linear = type[nn.Linear]

DROPOUT_LEVELS = 1 << 16
# On a CPU, oneDNN compiles and keeps a kernel for each shape of bfloat16 product. With every number
# of rows, that takes a quarter of a small model's training time, and gigabytes.
ROW_MULTIPLE = 64


class FewShapesLinear(nn.Linear):
    """A linear layer that, in mixed precision on a CPU, pads its rows to ROW_MULTIPLE."""

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and torch.is_autocast_enabled("cpu")):
            return super().forward(x)
        rows = x.flatten(0, -2).to(torch.get_autocast_dtype("cpu"))
        padded = F.pad(rows, (0, 0, 0, -len(rows) % ROW_MULTIPLE))
        return super().forward(padded)[: len(rows)].unflatten(0, x.shape[:-1])


@dataclass
class KeyValueCache:
    """Keys and values to attend to: the source's, or those of the tokens decoded so far."""

    keys: Tensor  # [B, H, S, D / H]
    values: Tensor
    mask: Tensor | None = None  # [B, 1, 1, S], false at padding

    def keep(self, rows: Tensor) -> None:
        self.keys, self.values = self.keys.index_select(0, rows), self.values.index_select(0, rows)
        self.mask = None if self.mask is None else self.mask.index_select(0, rows)

    def extend(self, new: "KeyValueCache") -> "KeyValueCache":
        self.keys = torch.cat([self.keys, new.keys], 2)
        self.values = torch.cat([self.values, new.values], 2)
        return self

    def attend(self, queries: Tensor, causal: bool = False) -> Tensor:
        """[B, T, D]. Causal attention needs no mask, since padding comes last."""
        if queries.device.type == "cpu" and queries.dtype == torch.bfloat16:
            # Here torch's fused attention is several times slower than the formula, and these
            # products are too small to repay a bfloat16 kernel for each shape.
            with torch.autocast("cpu", enabled=False):
                scores = queries.float() @ self.keys.float().mT * queries.shape[3] ** -0.5
                mask = (
                    torch.ones_like(scores[0, 0], dtype=torch.bool).tril() if causal else self.mask
                )
                if mask is not None:
                    scores = scores + torch.where(mask, 0.0, -torch.inf)
                mixed = scores.softmax(3) @ self.values.float()
        else:
            if not queries.is_cpu:
                # From the H100 on, torch prefers cuDNN, which builds a plan for each new shape.
                # We have thousands of shapes. The flash and memory-efficient kernels need no plan.
                torch.backends.cuda.enable_cudnn_sdp(False)
            mixed = F.scaled_dot_product_attention(
                queries, self.keys, self.values, self.mask, is_causal=causal
            )
        return mixed.transpose(1, 2).flatten(2)


def split_heads(x: Tensor, parts: int, heads: int) -> list[Tensor]:
    """[B, T, parts * D] to so many [B, H, T, D / H]."""
    return [part.transpose(1, 2) for part in x.unflatten(2, (parts, heads, -1)).unbind(2)]


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, causal: bool, linear: Linear) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.query_key_value = linear(width, 3 * width)
        self.output = linear(width, width)

    def forward(self, x: Tensor, mask: Tensor | None, past: KeyValueCache | None) -> Tensor:
        """Given a `past`, `x` is the one next position, and joins it."""
        queries, keys, values = split_heads(self.query_key_value(x), 3, self.heads)
        memory = KeyValueCache(keys, values, mask)
        if past is not None:
            return self.output(past.extend(memory).attend(queries))
        return self.output(memory.attend(queries, self.causal))


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int, linear: Linear) -> None:
        super().__init__()
        self.heads = heads
        self.query = linear(width, width)
        self.key_value = linear(width, 2 * width)
        self.output = linear(width, width)

    def remember(self, encoded: Tensor, mask: Tensor | None) -> KeyValueCache:
        keys, values = split_heads(self.key_value(encoded), 2, self.heads)
        return KeyValueCache(keys, values, mask)

    def forward(self, x: Tensor, source: KeyValueCache) -> Tensor:
        # A sentence's hypotheses or references are adjacent rows, and share its one memory.
        grouped = x.reshape(len(source.keys), -1, x.shape[2])
        (queries,) = split_heads(self.query(grouped), 1, self.heads)
        return self.output(source.attend(queries)).view(x.shape)


class FeedForward(nn.Module):
    def __init__(self, architecture: Architecture, linear: Linear) -> None:
        super().__init__()
        self.expand = linear(architecture.width, architecture.feedforward)
        self.activation = nn.GELU() if architecture.activation == "gelu" else nn.ReLU()
        self.output = linear(architecture.feedforward, architecture.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.activation(self.expand(x)))


class Residual(nn.Module):
    """A block, with its skip connection and its layer norm before or after."""

    def __init__(
        self, block: nn.Module, architecture: Architecture, dropout: float, window: int = 0
    ) -> None:
        """With a `window`, the block's input goes through local mixing."""
        super().__init__()
        self.block = block
        self.mixing = LocalMixing(window, architecture.width) if window else None
        self.norm = nn.LayerNorm(architecture.width)
        self.dropout = Dropout(dropout)
        self.pre_norm = architecture.norm == "pre"

    def forward(self, x: Tensor, *context: object, mask: Tensor | None = None) -> Tensor:
        read = self.norm(x) if self.pre_norm else x
        if self.mixing:
            read = self.mixing(read, mask)
        x = x + self.dropout(self.block(read, *context))
        return x if self.pre_norm else self.norm(x)


class Layer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float, in_decoder: bool) -> None:
        super().__init__()
        causal = in_decoder and shape.traits.autoregressive
        linear = ConcreteLinear if causal and shape.concrete_dropout else FewShapesLinear
        window = 0 if in_decoder else shape.local_mixing
        self.attention = Residual(
            SelfAttention(shape.width, shape.heads, causal, linear), shape, dropout, window
        )
        if in_decoder:
            self.cross_attention = Residual(
                CrossAttention(shape.width, shape.heads, linear), shape, dropout
            )
        self.feedforward = Residual(FeedForward(shape, linear), shape, dropout, window)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None,
        source: KeyValueCache | None,
        past: KeyValueCache | None,
    ) -> Tensor:
        x = self.attention(x, mask, past, mask=mask)
        if source is not None:
            x = self.cross_attention(x, source)
        return self.feedforward(x, mask=mask)


class UserLayer(nn.Module):
    """A user's encoder layer. It is handed the built-in one, whose weights so keep their names."""

    def __init__(self, origin: UserClass, shape: Architecture, index: int) -> None:
        super().__init__()
        self.origin, self.own = origin, origin.module(shape, index)

    def forward(self, x: Tensor, mask: Tensor, layer: Layer) -> Tensor:
        def built_in(x: Tensor) -> Tensor:
            return layer(x, mask, None, None)

        return self.origin.states(self.own, list(x.shape), x, mask[:, 0, 0], built_in)


class Stack(nn.Module):
    """An encoder or a decoder: positions, then layers."""

    def __init__(self, shape: Architecture, length: int, dropout: float, is_decoder: bool) -> None:
        super().__init__()
        self.positions: Tensor
        if shape.positions == "learned":
            self.positions = nn.Parameter(torch.empty(length, shape.width))
        else:
            fixed = torch.from_numpy(sinusoids(length, shape.width))
            self.register_buffer("positions", fixed, persistent=False)
        self.dropout = Dropout(dropout)
        depth = shape.decoder_layers if is_decoder else shape.encoder_layers
        self.layers = nn.ModuleList(Layer(shape, dropout, is_decoder) for _ in range(depth))
        self.own_layers = nn.ModuleList()  # a UserLayer for each of `layers`, or none
        self.norm = nn.LayerNorm(shape.width) if shape.norm == "pre" else nn.Identity()

    def remember(self, encoded: Tensor, mask: Tensor | None) -> list[KeyValueCache]:
        """The source as each layer of a decoder attends to it."""
        attentions = (module for module in self.modules() if isinstance(module, CrossAttention))
        return [attention.remember(encoded, mask) for attention in attentions]

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None = None,
        source: list[KeyValueCache] | None = None,
        past: list[KeyValueCache] | None = None,
    ) -> Tensor:
        start = past[0].keys.shape[2] if past else 0
        x = self.dropout(x + self.positions[start : start + x.shape[1]])
        for i, layer in enumerate(self.layers):
            if self.own_layers:
                x = self.own_layers[i](x, mask, layer)
            else:
                x = layer(x, mask, source[i] if source else None, past[i] if past else None)
        return self.norm(x)


def padding_mask(lengths: Tensor, size: int) -> Tensor:
    """[B, 1, 1, size], false at padding."""
    return (torch.arange(size, device=lengths.device) < lengths[:, None])[:, None, None]


class Dropout(nn.Module):
    """Dropout with cheaper masks: on a CPU, torch's cost more than the layers between them."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if x.device.type != "cpu":
            return F.dropout(x, self.rate)
        # Each 64-bit draw decides four elements. The seed comes from torch, so its seed governs.
        generator = np.random.SFC64(int(torch.randint(1 << 62, ())))
        bits = generator.random_raw(-(-x.numel() // 4)).view(np.uint16)[: x.numel()]
        dropped = min(round(self.rate * DROPOUT_LEVELS), DROPOUT_LEVELS - 1)
        kept = torch.from_numpy((bits >= dropped).view(np.uint8)).view(x.shape)
        return x * kept.to(x.dtype).mul_(DROPOUT_LEVELS / (DROPOUT_LEVELS - dropped))


def stretch(encoded: Tensor, lengths: Tensor, frames: Tensor, size: int) -> Tensor:
    """[B, K, size, D]: each sentence's states, copied evenly over each of its [B, K] `frames`."""
    sentences, width, _ = encoded.shape
    t = torch.arange(size, device=encoded.device)
    copied = copied_state(t, lengths[:, None, None], frames[..., None].clamp(min=2))
    first = width * torch.arange(sentences, device=encoded.device)[:, None, None]
    return F.embedding(first + copied.clamp(max=width - 1), encoded.flatten(0, 1))
