"""The searches' features beyond the paper's, which also read the source (docs/method.md)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ddrs.decode.shortlist import FILE, Shortlist
from ddrs.model.folder import FeatureWeights
from ddrs.text.subwords import load_subwords
from ddrs.text.symbols import JOINER, WORD_START

# A subword's shape: whether it starts a word, whether it ends one, and if it has only letters.
STARTS, ENDS, LETTERS = 1, 2, 4
COPY_CHANCE = 0.1  # that a source subword stands for itself, if it has no link to itself
STRONG_LINK = 0.25  # the chance above which a source subword calls for its link once
LEXICON_SHARE = 5.0  # of IBM Model 1 against the unigram distribution
# In nats. A repeat costs nothing up to a surprisal of COMMON, and its weight at twice that.
COMMON, TYPICAL, RAREST = 4.0, 6.0, 13.0


@dataclass(frozen=True)
class Features:
    weights: FeatureWeights
    shapes: NDArray[np.uint8]  # [V]
    surprisals: NDArray[np.float32]  # [V]: minus the log of each subword's share of the targets
    links: NDArray[np.int32]  # [V, K]: this and the chances are the shortlist's
    chances: NDArray[np.float32]

    @classmethod
    def load(cls, folder: Path, weights: FeatureWeights) -> "Features":
        """A model's features. Without a shortlist's lexicon, no subword is rare or has a link."""
        shapes = shapes_of(load_subwords(folder).symbols)
        own = Shortlist.load(folder, len(shapes)) if (folder / FILE).exists() else None
        if own is None or own.links is None or own.chances is None or own.frequencies is None:
            empty = np.zeros((len(shapes), 0), np.float32)
            surprisals = np.full(len(shapes), TYPICAL, np.float32)
            return cls(weights, shapes, surprisals, empty.astype(np.int32), empty)
        surprisals = np.minimum(-np.log(own.frequencies), np.float32(RAREST))
        return cls(weights, shapes, surprisals, own.links, own.chances)


def shapes_of(symbols: Sequence[str]) -> NDArray[np.uint8]:
    """SentencePiece marks only the starts of words, and BPE only their ends."""
    marks_ends = not any(x.startswith(WORD_START) for x in symbols)
    shapes = (
        STARTS * x.startswith(WORD_START)
        + ENDS * (marks_ends and not x.endswith(JOINER))
        + LETTERS * x.removeprefix(WORD_START).removesuffix(JOINER).isalpha()
        for x in symbols
    )
    return np.fromiter(shapes, np.uint8)
