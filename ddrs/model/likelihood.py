"""Cross-entropy against k references, for the kinds of model that predict each target position."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ddrs.config.objectives import CrossEntropy
from ddrs.loss import selection
from ddrs.loss.cross_entropy import cross_entropy, token_log_probs
from ddrs.loss.projection import Sample
from ddrs.model.concrete import rates_and_entropy
from ddrs.model.layers import ROW_MULTIPLE
from ddrs.model.transformer import Batch, LossOutput, Transformer, selection_counts


@dataclass(frozen=True)
class Forced:
    """The states of a model that is forced to write given references."""

    hidden: Tensor  # [B, K, N, D]
    weight: Tensor  # [V, D]
    targets: Tensor  # [B, K, N]
    inside: Tensor  # [B, K, N], false at padding and all through an absent reference
    tokens: int | None  # at least as many as are inside, if the host knows
    length_log_probs: Tensor | None = None  # [B, K], of a model that predicts the length

    @torch.no_grad()
    def log_probs(self) -> Tensor:
        """[B, K] log p(y | x), and -inf for an absent reference."""
        kept = self._kept()
        hidden, targets = (x.flatten(0, 2)[kept] for x in (self.hidden, self.targets))
        found = token_log_probs(hidden, self.weight, targets)
        spread = found.new_zeros(self.inside.numel()).scatter_(0, kept, found)
        totals = spread.view_as(self.inside).where(self.inside, 0).sum(2)
        if self.length_log_probs is not None:
            totals += self.length_log_probs
        return totals.masked_fill(~self.inside.any(2), -torch.inf)

    def loss(self, weights: Tensor, smoothing: float, sample: Sample | None = None) -> Tensor:
        """The sum of the references' cross-entropies, by their [B, K] weights."""
        shares, kept = self.inside * weights[..., None], self._kept()
        hidden, targets, shares = (
            x.flatten(0, 2).index_select(0, kept) for x in (self.hidden, self.targets, shares)
        )
        loss = cross_entropy(hidden, self.weight, targets, shares, smoothing, sample)
        if self.length_log_probs is None:
            return loss
        return loss - (weights * self.length_log_probs).sum()

    def _kept(self) -> Tensor:
        """The positions to project: all that are inside, and at least one, for a gradient."""
        inside = self.inside.flatten()
        count = self.tokens or len(inside)  # to count them would wait for a GPU
        if inside.is_cpu:
            count = max(1, int(inside.sum()))
            count += -count % ROW_MULTIPLE if torch.is_autocast_enabled("cpu") else 0
        return inside.byte().argsort(descending=True, stable=True)[:count]


class TeacherForced(Transformer, ABC):
    """A model that gives the likelihood of a reference in one pass over it."""

    @abstractmethod
    def force(self, batch: Batch, experts: Tensor | None = None) -> Forced:
        """Run the model on a batch's references.

        `experts` [B, K] write the references of a mixture, if not its first expert.
        """

    def loss(self, batch: Batch, progress: float, settings: CrossEntropy) -> LossOutput:
        """Equation 10, or one of Equations 7 to 9 throughout, with label smoothing."""
        shape, experts = self.blueprint.architecture, None
        means: dict[str, Tensor] = {}
        tokens = (batch.lengths.clamp(min=0) * _equal_weights(batch)).sum()
        picks_one = settings.loss == "max" and batch.lengths.shape[1] > 1
        if shape.experts > 1 or picks_one:
            log_probs, experts = self._log_probs_by_expert(batch).max(2)
            if picks_one:  # only the likeliest goes on to the pass that has a backward
                means |= selection_counts(log_probs)
                sentences = torch.arange(len(experts), device=experts.device)
                best = sentences[:, None], log_probs.argmax(1, keepdim=True)
                batch = replace(
                    batch, references=batch.references[best], lengths=batch.lengths[best]
                )
                experts = experts[best]

        forced, weights = self.force(batch, experts), _equal_weights(batch)
        correction: Tensor | float = 0
        if settings.loss in ("mid", "annealed"):
            # Such a loss has the gradient of a weighted sum, whose weights are its own derivatives.
            log_probs = forced.log_probs().requires_grad_()
            value = selection.by_name(
                settings.loss, log_probs, progress, settings.first_stage
            ).sum()
            weights = -torch.autograd.grad(value, log_probs)[0]
            correction = (value + (weights * log_probs.nan_to_num(neginf=0)).sum()).detach()
            means |= selection_counts(log_probs.detach())
        loss = forced.loss(weights, settings.label_smoothing, batch.sample) + correction

        if experts is not None and shape.experts > 1:
            means |= {
                f"expert_{i + 1}": (weights * (experts == i)).sum() for i in range(shape.experts)
            }
        if shape.concrete_dropout:  # the regulariser adds a gradient, and no logged loss
            rate, entropy = rates_and_entropy(self)
            loss = loss - tokens * (entropy - entropy.detach())
            means["dropout_rate"] = rate.detach() * len(weights)
        return LossOutput(loss, means)

    @torch.no_grad()
    def _log_probs_by_expert(self, batch: Batch) -> Tensor:
        """[B, K, E]: each reference's log-likelihood under each expert, with dropout off."""
        count, (sentences, k) = self.blueprint.architecture.experts, batch.lengths.shape
        references, lengths = (
            x.repeat_interleave(count, 1) for x in (batch.references, batch.lengths)
        )
        experts = torch.arange(count, device=lengths.device).repeat(sentences, k)
        tokens = batch.tokens and batch.tokens * count
        repeated = replace(batch, references=references, lengths=lengths, tokens=tokens)
        training = self.training
        forced = self.eval().force(repeated, experts)
        self.train(training)
        torch.clear_autocast_cache()  # it holds casts of the weights that carry no gradient
        return forced.log_probs().view(sentences, k, count)


def _equal_weights(batch: Batch) -> Tensor:
    present = batch.lengths >= 0
    return present / present.sum(1, keepdim=True).clamp(min=1)
