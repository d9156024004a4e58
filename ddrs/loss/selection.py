"""Reference selection: Equations 7 to 11 of Shao et al. (2022).

Each loss maps [B, K] log-probabilities to [B]. A reference at -inf is left out, and a sentence with
none left adds nothing.
"""

import torch
from torch import Tensor

from ddrs.loss.ctc import check_references, fused_ctc


def l_sum(log_probs: Tensor) -> Tensor:
    """Equation 7: learn from all references alike."""
    usable = ~log_probs.isneginf()
    return -log_probs.where(usable, 0).sum(1) / usable.sum(1).clamp(min=1)


def l_max(log_probs: Tensor) -> Tensor:
    """Equation 8: learn from the likeliest reference alone."""
    return -log_probs.masked_fill(_none_left(log_probs), 0).amax(1)


def l_mid(log_probs: Tensor) -> Tensor:
    """Equation 9: learn from each reference in proportion to its probability."""
    none_left = _none_left(log_probs)
    return -log_probs.masked_fill(none_left, 0).logsumexp(1).masked_fill(none_left[:, 0], 0)


def annealed(log_probs: Tensor, progress: float, first_stage: float) -> Tensor:
    """Equations 10 and 11, with `progress` = t / T and `first_stage` = λ."""
    if first_stage > 0 and progress <= first_stage:
        t1 = progress / first_stage
        return t1 * l_mid(log_probs) + (1 - t1) * l_sum(log_probs)
    t2 = (progress - first_stage) / (1 - first_stage)
    return t2 * l_max(log_probs) + (1 - t2) * l_mid(log_probs)


def by_name(name: str, log_probs: Tensor, progress: float, first_stage: float | None) -> Tensor:
    if name == "annealed":
        assert first_stage is not None
        return annealed(log_probs, progress, first_stage)
    return {"sum": l_sum, "mid": l_mid, "max": l_max}[name](log_probs)


def ddrs_loss(
    hidden: Tensor,
    weight: Tensor,
    frames: Tensor,
    references: Tensor,
    lengths: Tensor,
    *,
    progress: float,
    first_stage: float = 2 / 3,
    blank: int = 0,
) -> Tensor:
    """Equation 10 for the logits `hidden @ weight.T`, summed over sentences. Divide it by tokens.

    Args:
        hidden: [B, T, D], the decoder's output.
        weight: [V, D], the output projection.
        frames, references, lengths, blank: as for `reference_log_probs`.
        progress: t / T. The loss is L_sum at 0, L_mid at `first_stage`, and L_max at 1.
        first_stage: λ. A stage of no length is skipped.
    """
    if not (0 <= progress <= 1 and 0 <= first_stage <= 1):
        raise ValueError(f"progress {progress} and first_stage {first_stage} must lie in [0, 1]")
    if hidden.dim() != 3 or weight.shape[1:] != hidden.shape[2:]:
        raise ValueError(
            f"hidden must be [B, T, D] and weight [V, D], "
            f"not {list(hidden.shape)} and {list(weight.shape)}"
        )
    frames, references, lengths = (x.to(hidden.device) for x in (frames, references, lengths))
    check_references((*hidden.shape[:2], len(weight)), frames, references, lengths, blank)

    def loss_of(log_probs: Tensor, rows: slice) -> Tensor:
        return annealed(log_probs, progress, first_stage)

    return fused_ctc(hidden, weight, frames, references, lengths, loss_of, blank)[0]


def selected(log_probs: Tensor) -> Tensor:
    """[K]: for how many sentences each reference is the likeliest. Equal ones share the count."""
    best = (log_probs == log_probs.amax(1, keepdim=True)) & ~_none_left(log_probs)
    return (best / best.sum(1, keepdim=True).clamp(min=1)).sum(0)


def _none_left(log_probs: Tensor) -> Tensor:
    return torch.isneginf(log_probs).all(1, keepdim=True)
