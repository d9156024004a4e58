"""Tune a search's weights by simultaneous perturbation (SPSA; Spall, 1992).

Each sentence is translated twice, with a random change of all the weights and with its opposite.
Since every sentence has a change of its own, a few hundred of them give a gradient, whatever the
number of weights. It is the gradient of a smoothed score, which a small text overfits little.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

STEPS = 60
PERTURBATION, FIRST_RATE, LAST_RATE = 0.6, 0.25, 0.1  # in units of each weight's scale


def climb(
    statistics: Callable[[int, Doubles], Doubles],
    score: Callable[[Doubles], float],
    sentences: int,
    per_step: int,
    start: Doubles,
    scales: Doubles,
    least: Doubles,
) -> Doubles:
    """The weights for which the summed `statistics(sentence, weights)` have the best `score`.

    No weight falls below its `least`, and one whose scale is 0 stays as it is. The result is the
    mean of the later steps. A group of sentences may stand for one.
    """
    rng, path = np.random.default_rng(0), [start]
    for rate in np.linspace(FIRST_RATE, LAST_RATE, STEPS):
        rows = rng.permutation(sentences)[:per_step]
        signs = rng.choice([-1.0, 1.0], (len(rows), len(start)))
        changes = PERTURBATION * scales * signs
        up, down = (
            np.array([statistics(int(i), x) for i, x in zip(rows, weights, strict=True)])
            for weights in np.maximum([path[-1] + changes, path[-1] - changes], least)
        )
        total = (up + down).sum(0)
        gains = np.array([score(total + x) for x in up - down]) - score(total)
        # In standard errors, so that a weight moves as far as its gain is sure.
        slopes = signs.T @ gains / (np.linalg.norm(gains) or 1)
        path.append(np.maximum(path[-1] + rate * scales * slopes.clip(-3, 3), least))
    return np.mean(path[STEPS // 2 :], axis=0)
