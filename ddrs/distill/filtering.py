"""Dual cross-entropy filtering (Junczys-Dowmunt, 2018), as Helcl et al. (2022) use it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ddrs.corpus.keys import Mask
from ddrs.corpus.store import RATES
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.corpora import Part


def dual_cross_entropy(forward: NDArray[Any], backward: NDArray[Any]) -> NDArray[Any]:
    """Low where both models find the pair likely, and agree."""
    return abs(forward - backward) + (forward + backward) / 2


def passes_filter(part: Part, count: int, folder: StepFolder) -> Mask:
    """Which of a corpus's `count` noisy pairs are the best share `part.keep` of them."""
    passed = np.zeros(count, bool)
    if part.keep:
        rates = (
            _rates([folder.output_of(x) for x in one], count)
            for one in (part.forward, part.backward)
        )
        passed[
            np.argsort(dual_cross_entropy(*rates), kind="stable")[: round(part.keep * count)]
        ] = True
    return passed


def _rates(shards: list[Path], count: int) -> NDArray[Any]:
    rates = np.concatenate([np.load(shard / RATES) for shard in shards])
    if len(rates) != count:
        raise UserError(f"{len(rates)} rates for {count} pairs: delete the rate steps' folders")
    return rates
