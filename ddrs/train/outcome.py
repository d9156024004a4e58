"""What the loop minimises. An objective turns a batch into a loss, summed over its sentences."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from ddrs.loss import selection
from ddrs.model.transformer import Model
from ddrs.train.batches import Batch


@dataclass(frozen=True)
class Outcome:
    loss: Tensor
    # Sums over the batch, for the log: `means` are shown per sentence, and `counts` as they are.
    means: dict[str, Tensor] = field(default_factory=dict)
    counts: dict[str, Tensor] = field(default_factory=dict)


Objective = Callable[[Model, Batch, float], Outcome]  # the float is t / T


def selected(log_probs: Tensor) -> dict[str, Tensor]:
    """For `means`: how often each reference is the likeliest."""
    return {f"selected_{i}": n for i, n in enumerate(selection.selected(log_probs), 1)}
