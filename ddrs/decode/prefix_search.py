"""CTC prefix beam search, with ctcdecode's scoring: each subword adds alpha ln P_LM + beta.

A frame's softmax divides every prefix by the same sum, so the search takes logits as they are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from ddrs.decode.features import Features
from ddrs.decode.lm.table import SLOT, NgramTable
from ddrs.errors import UserError, install_hint
from ddrs.model.arrays import Floats

if TYPE_CHECKING:
    from ddrs.corpus.store import Integers

CANDIDATES = 10  # the best symbols of each frame, which are all that a search or a score looks at
# A table with nothing in it gives every word log-probability 0.
NO_LM = NgramTable(np.zeros(1, SLOT), order=1)


@dataclass(frozen=True)
class PrefixSearch:
    beam: int
    lm: NgramTable = NO_LM
    alpha: float = 0.0
    beta: float = 0.0
    candidates: int = CANDIDATES
    slack: float = 15.0  # infinity prunes by the beam alone
    features: Features | None = None

    @property
    def share(self) -> float:
        """The share of the best prefix's score that another must exceed."""
        return 1 / (self.slack * self.beam)

    @property
    def margin(self) -> np.float32:
        """How far a candidate's logit may be below its frame's best."""
        return np.float32(1 + math.log(self.slack * self.beam))

    def of_logits(self, logits: Floats, ids: "Integers", source: Sequence[int] = ()) -> list[int]:
        """The best sentence for [T, N] logits, whose columns stand for the [N] ids."""
        values, columns = search_loops("prefix_loops").best_columns(
            logits, min(self.candidates, len(ids))
        )
        return self.of_candidates(values, ids[columns], source)

    def of_candidates(
        self, logits: Floats, ids: "Integers", source: Sequence[int] = ()
    ) -> list[int]:
        """The best sentence for each frame's [T, C] best logits, in falling order, and ids."""
        loops = search_loops("prefix_loops")
        cues = loops.cues_of(self.features, source)
        weighted = self.lm.words, self.lm.order, self.alpha, self.beta, cues
        return loops.search(logits, ids, self.beam, self.margin, self.share, *weighted).tolist()


def search_loops(name: str) -> ModuleType:
    """A module of this package that is written in numba, which is optional."""
    try:
        return import_module(f"ddrs.decode.{name}")
    except ModuleNotFoundError as error:
        raise UserError(
            f"outside the native engine, this search needs {error.name}: {install_hint('beam')}"
        ) from error
