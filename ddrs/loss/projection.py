"""The output projection fused with its loss, so that the [B, T, V] logits never exist.

A loss that reads only a few columns of the log-softmax has the logit gradient

    scatter(g) - softmax * sum(g),    where g is its gradient at those columns.

So a few sentences at a time are projected into one buffer, which turns in place into their
probabilities and then into that gradient, and is multiplied back at once.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

# The most logits in a chunk. On a CPU they stay in the cache. On a GPU each chunk costs hundreds of
# kernel launches, so chunks are as large as an eighth of its memory allows, at 6 bytes a logit.
CPU_CHUNK_LOGITS = 1 << 22
GPU_CHUNK_LOGITS, GPU_BYTES_PER_LOGIT = 1 << 30, 8 * 6
# With fewer frames than this, passing over the weights would cost more than the cache saves.
MIN_CHUNK_FRAMES = 768
ALIGNMENT = 64  # tensor cores are several times slower on rows that are not a multiple of 8


def chunk_logits(device: torch.device) -> int:
    if device.type != "cuda":
        return CPU_CHUNK_LOGITS
    memory = torch.cuda.get_device_properties(device).total_memory
    return min(GPU_CHUNK_LOGITS, memory // GPU_BYTES_PER_LOGIT)


def aligned(weight: Tensor) -> Tensor:
    """On a GPU, the [V, D] projection with rows of zeros up to a multiple of ALIGNMENT."""
    missing = -len(weight) % ALIGNMENT
    return weight if weight.is_cpu or not missing else F.pad(weight, (0, 0, 0, missing))


def project(hidden: Tensor, weight: Tensor) -> Tensor:
    """Plain logits, `hidden @ weight.T`, by an aligned product."""
    return F.linear(hidden, aligned(weight))[..., : len(weight)]


class Sample(NamedTuple):
    """The subwords of a sampled softmax. They include every one that the loss reads."""

    ids: Tensor  # [N], in rising order
    offsets: Tensor  # [N], added to their logits: minus the log of each one's chance of being here

    def narrow(self, weight: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The subwords' [N, D] rows of the projection, and the row of each of `tokens`."""
        return F.embedding(self.ids, weight), torch.searchsorted(self.ids, tokens.contiguous())


class Projection:
    """Chunks of `hidden @ weight.T`. Under autocast, only the matrix products lose precision."""

    def __init__(self, hidden: Tensor, weight: Tensor) -> None:
        device = hidden.device.type
        dtype = torch.promote_types(hidden.dtype, weight.dtype)
        if torch.is_autocast_enabled(device) and dtype != torch.float64:
            dtype = torch.get_autocast_dtype(device)
        self.exact_dtype = torch.promote_types(dtype, torch.float32)
        self.hidden = hidden.detach().to(dtype).contiguous()  # [B, T, D]
        self.weight = weight.detach().to(dtype)  # [V, D]
        self._vocabulary = len(weight)
        if dtype != self.exact_dtype:  # the copy into float32 drops the padding again
            self.weight = aligned(self.weight)

        sentences, frames, _ = hidden.shape
        most = max(1, max(chunk_logits(hidden.device) // len(weight), MIN_CHUNK_FRAMES) // frames)
        chunks = max(1, -(-sentences // most))
        self._size = max(1, -(-sentences // chunks))
        self._product = self.hidden.new_empty(self._size, frames, len(self.weight))
        self._exact = self._product
        if dtype != self.exact_dtype:
            self._exact = hidden.new_empty(self._size, frames, len(weight), dtype=self.exact_dtype)

    def __iter__(self) -> Iterator[tuple[slice, Tensor]]:
        """Yield which sentences, and their [b, T, V] logits, which the next chunk overwrites."""
        for start in range(0, len(self.hidden), self._size):
            rows = slice(start, start + self._size)
            hidden = self.hidden[rows]
            product = self._product[: len(hidden)]
            torch.mm(hidden.flatten(0, 1), self.weight.T, out=product.flatten(0, 1))
            yield rows, self._exact[: len(hidden)].copy_(product[..., : self._vocabulary])

    def multiply_back(
        self, rows: slice, grad: Tensor, to_hidden: Tensor, to_weight: Tensor
    ) -> None:
        """Carry a chunk's logit gradient into the gradients of `hidden` and `weight`."""
        product = self._product[: len(grad)]
        product[..., : self._vocabulary].copy_(grad)  # the padding's columns hold zeros
        grad = product.flatten(0, 1)  # [b * T, V]
        hidden = self.hidden[rows].flatten(0, 1)
        torch.mm(grad, self.weight, out=to_hidden[rows].flatten(0, 1))
        first = rows.start == 0  # overwrites `to_weight`, which then needs no zeros
        if to_weight.dtype == grad.dtype:
            to_weight.addmm_(grad.T, hidden, beta=0 if first else 1)
        elif first:
            to_weight.copy_((grad.T @ hidden)[: self._vocabulary])
        else:
            to_weight += (grad.T @ hidden)[: self._vocabulary]


def projected_loss(
    hidden: Tensor,
    weight: Tensor,
    columns: Tensor,
    loss_of: Callable[[Tensor, slice], Tensor],
    sample: Sample | None = None,
) -> Tensor:
    """The sum over chunks of `loss_of(log_probs, rows)`, differentiable in `hidden` and `weight`.

    `columns` [B, C] are the tokens that each sentence's loss reads, and `log_probs` [b, T, C] is
    the log-softmax of `hidden[rows] @ weight.T` at them. With a `sample`, the softmax's normaliser
    is estimated from its subwords alone.
    """
    if sample:
        weight, columns = sample.narrow(weight, columns)
    assert len(hidden), "there must be a chunk to write the gradients"
    wants_grad = torch.is_grad_enabled() and (hidden.requires_grad or weight.requires_grad)
    projection = Projection(hidden, weight)
    total = hidden.new_zeros((), dtype=projection.exact_dtype)
    if wants_grad:
        to_hidden = torch.empty_like(projection.hidden)
        to_weight = weight.new_empty(weight.shape, dtype=projection.exact_dtype)

    with torch.autocast(hidden.device.type, enabled=False):
        for rows, buffer in projection:
            if sample:
                buffer += sample.offsets
            index = columns[rows, None, :].expand(-1, buffer.shape[1], -1)
            shifted = buffer.gather(2, index) - buffer.amax(2, keepdim=True)
            torch.softmax(buffer, 2, out=buffer)
            # The largest probability is 1 / sum(exp(shifted logits)), and cannot underflow.
            log_probs = shifted + buffer.amax(2, keepdim=True).log()
            loss = loss_of(log_probs.requires_grad_(wants_grad), rows)
            total += loss.detach()
            if wants_grad:
                (g,) = torch.autograd.grad(loss, log_probs)
                buffer.mul_(-g.sum(2, keepdim=True)).scatter_add_(2, index, g)
                projection.multiply_back(rows, buffer, to_hidden, to_weight)

    if not wants_grad:
        return total
    return _KnownGradients.apply(hidden, weight, total, to_hidden, to_weight)


class _KnownGradients(torch.autograd.Function):
    """Ties a loss into the graph of `hidden` and `weight`, given its gradients."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, loss: Tensor, *grads: Tensor) -> Tensor:
        ctx.save_for_backward(*grads)
        return loss.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        to_hidden, to_weight = ctx.saved_tensors
        return to_hidden * scale, to_weight * scale, None, None, None
