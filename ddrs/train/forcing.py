"""The likelihood of given references under a model that is not CTC, in one batched pass."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ddrs.loss.cross_entropy import cross_entropy, token_log_probs
from ddrs.model.transformer import Autoregressive, Vanilla, with_end
from ddrs.train.batches import Batch


@dataclass(frozen=True)
class Forced:
    hidden: Tensor  # [B, K, N, D]
    weight: Tensor  # [V, D]
    targets: Tensor  # [B, K, N]
    inside: Tensor  # [B, K, N], false at padding and all through an absent reference
    length_log_probs: Tensor | None = None  # [B, K], of a vanilla NAT

    @torch.no_grad()
    def log_probs(self) -> Tensor:
        """[B, K] log p(y | x), and -inf for an absent reference."""
        found = token_log_probs(self.hidden[self.inside], self.weight, self.targets[self.inside])
        totals = found.new_zeros(self.inside.shape).masked_scatter_(self.inside, found).sum(2)
        if self.length_log_probs is not None:
            totals += self.length_log_probs
        return totals.masked_fill(~self.inside.any(2), -torch.inf)

    def loss(self, weights: Tensor, smoothing: float) -> Tensor:
        """The sum of the references' cross-entropies, by their [B, K] weights."""
        shares, inside = self.inside * weights[..., None], self.inside.flatten().clone()
        inside[0] = True  # with a share of 0 if absent, so that a batch always has a gradient
        kept = inside.nonzero()[:, 0]
        hidden, targets, shares = (
            x.flatten(0, 2).index_select(0, kept) for x in (self.hidden, self.targets, shares)
        )
        loss = cross_entropy(hidden, self.weight, targets, shares, smoothing)
        if self.length_log_probs is None:
            return loss
        return loss - (weights * self.length_log_probs).sum()


def force(model: Autoregressive | Vanilla, batch: Batch, experts: Tensor | None = None) -> Forced:
    """`experts` [B, K] write the references, if not the first one."""
    references, lengths = batch.references, batch.lengths
    if isinstance(model, Vanilla):
        if not references.shape[2]:
            references = references.new_zeros(*lengths.shape, 1)
        sizes, width = lengths.clamp(min=1), references.shape[2]
        hidden, predicted = model(batch.source, batch.source_lengths, sizes, width)
        inside = torch.arange(width, device=lengths.device) < lengths[..., None]
        return Forced(hidden, model.output_weight, references, inside, predicted.gather(1, sizes))
    if model.blueprint.architecture.right_to_left:
        references = _backwards(references, lengths)
    hidden = model(batch.source, batch.source_lengths, references, experts)
    targets = with_end(references, lengths.clamp(min=0))
    inside = torch.arange(targets.shape[2], device=targets.device) <= lengths[..., None]
    return Forced(hidden, model.output_weight, targets, inside)


def _backwards(references: Tensor, lengths: Tensor) -> Tensor:
    """Padding stays last."""
    positions = torch.arange(references.shape[2], device=references.device)
    mirrored = lengths[..., None] - 1 - positions
    return references.gather(2, mirrored.where(mirrored >= 0, positions))
