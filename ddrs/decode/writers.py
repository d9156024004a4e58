"""Make what a beam search runs of one model or several, for a choice among their translations."""

from collections.abc import Sequence

import torch

from ddrs.decode.beam import Writer
from ddrs.decode.ensemble import Ensemble
from ddrs.decode.head_sampling import HeadSampling
from ddrs.experiment.steps.base import Choice
from ddrs.model.concrete import fix_mask
from ddrs.model.transformer import Autoregressive


def make_writer(models: Sequence[Autoregressive], choice: Choice | None) -> Writer:
    """An expert or a mask is written into the weights of `models`."""
    members = [_varied(model, choice) if choice else model for model in models]
    return Ensemble(members) if len(members) > 1 else members[0]


@torch.no_grad()
def _varied(model: Autoregressive, choice: Choice) -> Writer:
    if choice.method == "head_sampling":
        return HeadSampling(model, choice.index)
    if choice.method == "concrete_dropout":
        fix_mask(model, choice.index)
    if choice.method == "hard_moe" and choice.index:
        model.embeddings["experts"][0] = model.embeddings["experts"][choice.index]
    return model
