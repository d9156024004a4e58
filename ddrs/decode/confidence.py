"""How sure a model is of a translation: a mean log-probability for each subword."""

from typing import NamedTuple

import numpy as np

from ddrs.decode.prefix_search import CANDIDATES
from ddrs.model.arrays import Floats


class Scored(NamedTuple):
    ids: list[int]
    score: float  # at most 0; NaN if the kind of model gives no likelihood

    @classmethod
    def per_subword(cls, ids: list[int], log_prob: float) -> "Scored":
        return cls(ids, log_prob / (len(ids) + 1))  # the end counts as one


def best_path_log_prob(logits: Floats) -> float:
    """The log-probability of the likeliest alignment of [T, N] CTC candidates' logits."""
    count = min(CANDIDATES, logits.shape[1])
    best = np.partition(logits, -count, axis=1)[:, -count:]
    return -float(np.log(np.exp(best - best.max(1, keepdims=True)).sum(1)).sum())
