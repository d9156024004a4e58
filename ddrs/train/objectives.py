"""Which objective a step has, and those that teach a CTC model its references."""

from functools import partial
from pathlib import Path

import torch.nn.functional as F
from torch import Tensor, nn

from ddrs.corpus.subwords import Subwords
from ddrs.corpus.symbols import BLANK
from ddrs.corpus.text import locate
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.models import NMLA, CrossEntropy, Plugin, Reinforce, Selection
from ddrs.loss import selection
from ddrs.loss.ctc import fused_ctc
from ddrs.model.plugins import UserClass, described
from ddrs.model.transformer import CTC, Model
from ddrs.train.batches import Batch
from ddrs.train.finetune import nmla, rl_objective
from ddrs.train.glancing import glance
from ddrs.train.likelihood import teacher_forcing
from ddrs.train.outcome import Objective, Outcome, selected


def make_objective(
    settings: CrossEntropy | Selection | Reinforce | NMLA | Plugin, subwords: Subwords, folder: Path
) -> Objective:
    match settings:
        case CrossEntropy():
            return partial(teacher_forcing, settings)
        case Selection():
            return partial(reference_selection, settings)
        case Reinforce():
            return rl_objective(settings, subwords, folder)
        case NMLA():
            return partial(nmla, settings)
        case Plugin():
            path = locate(settings.file, StepFolder(folder))
            return UserObjective(UserClass.read(path, settings.name))


def reference_selection(
    settings: Selection, model: Model, batch: Batch, progress: float
) -> Outcome:
    """Equation 10, or one of Equations 7 to 9 throughout."""

    def loss_of(log_probs: Tensor, rows: slice) -> Tensor:
        return selection.by_name(settings.loss, log_probs, progress, settings.first_stage)

    means = {}
    if settings.glancing:
        assert isinstance(model, CTC)
        hidden, frames, shown = glance(model, batch, progress)
        means["glanced"] = shown.sum()
    else:
        hidden, frames = model(batch.source, batch.source_lengths)
    loss, log_probs = fused_ctc(
        hidden, model.output_weight, frames, batch.references, batch.lengths, loss_of, BLANK
    )
    unusable = log_probs.isneginf()
    return Outcome(
        loss,
        means=selected(log_probs) | means,
        counts={
            "unalignable_references": (unusable & (batch.lengths >= 0)).sum(),
            "skipped_sentences": unusable.all(1).sum(),
        },
    )


class UserObjective:
    """A user's class, which is called on plain logits."""

    def __init__(self, origin: UserClass) -> None:
        self._origin, self._own = origin, origin.build()
        if isinstance(self._own, nn.Module) and any(
            parameter.requires_grad for parameter in self._own.parameters()
        ):
            raise origin.fault("has parameters, but only the model's are trained: freeze them")

    def __call__(self, model: Model, batch: Batch, progress: float) -> Outcome:
        if not isinstance(model, CTC):
            raise self._origin.fault("needs a CTC model: set student.model.kind to ctc")
        hidden, frames = model(batch.source, batch.source_lengths)
        logits = F.linear(hidden, model.output_weight).float()
        if isinstance(self._own, nn.Module):
            self._own.to(logits.device)
        with self._origin.running():
            loss = self._own(logits, frames, batch.references, batch.lengths, progress)
        if not isinstance(loss, Tensor) or loss.shape != frames.shape:
            wanted = f"a loss for each sentence, [B] = {list(frames.shape)}"
            raise self._origin.fault(f"must return {wanted}, not {described(loss)}")
        if not loss.requires_grad:
            raise self._origin.fault("returns a loss with no gradient: compute it from `logits`")
        return Outcome(loss.sum())
