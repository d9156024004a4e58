"""Shallow fusion (Gulcehre et al., 2015): an n-gram LM in an autoregressive model's search.

As in CTC's prefix search, each subword adds alpha ln P_LM + beta and any features' terms. The end
mark adds only the first term. native/writer.c does the same without torch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ddrs.decode.batching import SourceBatch
from ddrs.decode.features import Features
from ddrs.decode.lm.table import NgramTable
from ddrs.decode.prefix_search import CANDIDATES, search_loops
from ddrs.text.symbols import BLANK, END

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class ShallowFusion:
    lm: NgramTable
    alpha: float
    beta: float
    features: Features | None = None

    def of(self, sources: SourceBatch) -> Callable[["Tensor", "Tensor", list[int]], "Tensor"]:
        """`SearchOptions.fuse` for a batch."""
        loops = search_loops("feature_loops") if self.features else None
        cues = [loops.cues_of(self.features, source) for source in sources] if loops else []

        def fuse(log_probs: "Tensor", tokens: "Tensor", live: list[int]) -> "Tensor":
            """Add the LM's scores to a step's log-probabilities.

            Only a hypothesis's likeliest words are looked up, and the others are ruled out.
            """
            _, beam, vocabulary = log_probs.shape
            best, ids = log_probs.topk(min(max(CANDIDATES, 2 * beam), vocabulary))
            words, written = ids.cpu().numpy(), tokens.cpu().numpy()
            terms = self.alpha * self._log_probs(written, words) + self.beta * (words != END)
            if loops:
                for i, histories in enumerate(written.reshape(len(live), beam, -1)):
                    terms[i] += loops.next_scores(cues[live[i]], self.lm.words, histories, words[i])
            return log_probs.fill_(-math.inf).scatter_(2, ids, best + best.new_tensor(terms))

        return fuse

    def _log_probs(self, written: np.ndarray, words: np.ndarray) -> np.ndarray:
        """ln P_LM of the [B, beam, C] words after the [B x beam, L] written ones."""
        history = self.lm.order - 1
        padded = np.pad(written, ((0, 0), (history, 0)), constant_values=BLANK)
        contexts = padded[:, padded.shape[1] - history :].repeat(words.shape[2], 0)
        found = self.lm.get(np.column_stack([contexts, words.ravel()]).astype(np.int32))
        return math.log(10) * found["log_prob"].reshape(words.shape)
