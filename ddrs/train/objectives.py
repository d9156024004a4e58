"""The objectives that learn from references."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from ddrs.corpus.subwords import Subwords
from ddrs.corpus.symbols import BLANK
from ddrs.experiment.steps.models import CrossEntropy, Reinforce, Selection
from ddrs.loss import selection
from ddrs.loss.cross_entropy import cross_entropy
from ddrs.loss.ctc import fused_ctc
from ddrs.model.transformer import Model, with_end
from ddrs.train.batches import Batch
from ddrs.train.finetune import rl_objective
from ddrs.train.outcome import Objective, Outcome


def make_objective(
    settings: CrossEntropy | Selection | Reinforce, subwords: Subwords, folder: Path
) -> Objective:
    match settings:
        case CrossEntropy():
            return partial(teacher_forcing, settings)
        case Selection():
            return partial(reference_selection, settings)
        case Reinforce():
            return rl_objective(settings, subwords, folder)


def teacher_forcing(settings: CrossEntropy, model: Model, batch: Batch, _: float) -> Outcome:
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
    settings: Selection, model: Model, batch: Batch, progress: float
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
