"""What the loop minimises. An objective turns a batch into a loss, summed over its sentences."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from ddrs.corpus.symbols import BLANK
from ddrs.experiment import steps
from ddrs.loss import reinforce, selection
from ddrs.loss.cross_entropy import cross_entropy
from ddrs.loss.ctc import fused_ctc
from ddrs.metrics.rewards import sentence_bleu
from ddrs.model.transformer import Model, with_end
from ddrs.train.batches import Batch


@dataclass(frozen=True)
class Outcome:
    loss: Tensor
    # Sums over the batch, for the log: `means` are shown per sentence, and `counts` as they are.
    means: dict[str, Tensor] = field(default_factory=dict)
    counts: dict[str, Tensor] = field(default_factory=dict)


Objective = Callable[[Model, Batch, float], Outcome]  # the float is t / T


def make_objective(settings: steps.CrossEntropy | steps.Selection | steps.Reinforce) -> Objective:
    match settings:
        case steps.CrossEntropy():
            return partial(teacher_forcing, settings)
        case steps.Selection():
            return partial(reference_selection, settings)
        case steps.Reinforce():
            return partial(max_reward_rl, settings)


def teacher_forcing(settings: steps.CrossEntropy, model: Model, batch: Batch, _: float) -> Outcome:
    """Cross-entropy, as the mean over a sentence's references."""
    hidden = model(batch.source, batch.source_lengths, batch.references)  # [B, K, L + 1, D]
    targets = with_end(batch.references, batch.lengths.clamp(min=0))
    inside = torch.arange(targets.shape[2], device=targets.device) <= batch.lengths[..., None]
    shares = inside / (batch.lengths >= 0).sum(1).clamp(min=1)[:, None, None]
    inside[0, 0, 0] = True  # with a share of 0 if absent, so that a batch always has a gradient
    kept = inside.flatten().nonzero()[:, 0]
    hidden, targets, shares = (
        x.flatten(0, 2).index_select(0, kept) for x in (hidden, targets, shares)
    )
    return Outcome(
        cross_entropy(hidden, model.output_weight, targets, shares, settings.label_smoothing)
    )


def reference_selection(
    settings: steps.Selection, model: Model, batch: Batch, progress: float
) -> Outcome:
    """Equation 10, or one of Equations 7 to 9 throughout."""

    def loss_of(log_probs: Tensor, rows: slice) -> Tensor:
        if settings.loss == "annealed":
            assert settings.first_stage is not None
            return selection.annealed(log_probs, progress, settings.first_stage)
        losses = {"sum": selection.l_sum, "mid": selection.l_mid, "max": selection.l_max}
        return losses[settings.loss](log_probs)

    hidden, frames = model(batch.source, batch.source_lengths)
    loss, log_probs = fused_ctc(
        hidden, model.output_weight, frames, batch.references, batch.lengths, loss_of, BLANK
    )
    unusable = log_probs.isneginf()
    return Outcome(
        loss,
        means={f"selected_{i}": n for i, n in enumerate(selection.selected(log_probs), 1)},
        counts={
            "unalignable_references": (unusable & (batch.lengths >= 0)).sum(),
            "skipped_sentences": unusable.all(1).sum(),
        },
    )


def max_reward_rl(settings: steps.Reinforce, model: Model, batch: Batch, _: float) -> Outcome:
    """Equations 13 and 14, with sentence BLEU as the reward."""
    hidden, frames = model(batch.source, batch.source_lengths)
    weight = model.output_weight
    samples, lengths = reinforce.sample(hidden, weight, frames, settings.samples, BLANK)
    bleu = sentence_bleu(samples, lengths, batch.references, batch.lengths)
    rewards = reinforce.max_reward(bleu, batch.lengths)
    estimators = {"best_sample": reinforce.best_sample, "leave_one_out": reinforce.leave_one_out}
    estimator = estimators[settings.estimator]
    loss = reinforce.rl_loss(hidden, weight, frames, samples, lengths, rewards, estimator, BLANK)
    return Outcome(loss, means={"reward": rewards.mean(1).sum()})
