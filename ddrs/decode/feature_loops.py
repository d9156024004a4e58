"""The features of features.py in numba, for one sentence. They are native/cues.c's oracle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ddrs.compiled import compiled
from ddrs.corpus.store import Integers
from ddrs.decode import features
from ddrs.decode.features import COMMON, ENDS, LETTERS, STARTS
from ddrs.decode.lm import hashing
from ddrs.text.symbols import BLANK, END


class Cues(NamedTuple):
    """FeatureWeights, and what they need of a source. With no shapes, there are no features."""

    sharpness: float
    blank: float
    word: float
    prior: float
    lexical: float
    copied: float
    unseen: float
    repeat: float
    shapes: NDArray[np.uint8]
    surprisals: NDArray[np.float32]
    source: Integers
    support: NDArray[np.float64]  # [V]: the sum of P(target | s) over the source's subwords
    times: NDArray[np.int32]  # [V]: how many of them call for it


NO_CUES = Cues._make([*[0.0] * 8, *(np.zeros(0, x) for x in ("u1", "f4", "i8", "f8", "i4"))])


def cues_of(given: features.Features | None, source: Sequence[int]) -> Cues:
    if not given:
        return NO_CUES
    ids = np.array(source, np.int64)
    arrays = given.shapes, given.surprisals, ids, *_support(ids, given.links, given.chances)
    return Cues._make([*vars(given.weights).values(), *arrays])


@compiled
def _support(
    source: Integers, links: NDArray[np.int32], chances: NDArray[np.float32]
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    support, times = np.zeros(len(links)), np.zeros(len(links), np.int32)
    for s in source:
        for k, target in enumerate(links[s]):
            support[target] += chances[s, k]
            times[target] += chances[s, k] > features.STRONG_LINK and target != s
        if s not in links[s]:
            support[s] += features.COPY_CHANCE
        times[s] += 1
    return support, times


@compiled
def own_score(cues: Cues, word: int) -> float:
    """The part of a subword's score that depends on no prefix."""
    if not len(cues.shapes) or word == BLANK:
        return 0.0
    surprisal = np.float64(cues.surprisals[word])
    score = cues.word if cues.shapes[word] & (STARTS | ENDS) else 0.0
    score += cues.prior * (surprisal - features.TYPICAL)
    if cues.support[word]:
        odds = features.LEXICON_SHARE * cues.support[word] / len(cues.source) * math.exp(surprisal)
        score += cues.lexical * math.log(1 + odds)
    return score


@compiled
def join_score(cues: Cues, table: hashing.Words, last: int, word: int) -> float:
    """Inside a word, a pair gains if the source has it, and else loses if the LM lacks it."""
    if cues.shapes[last] & ENDS or cues.shapes[word] & STARTS:
        return 0.0
    for i in range(1, len(cues.source)):
        if cues.source[i] == word and cues.source[i - 1] == last:
            return cues.copied
    letters = cues.shapes[last] & cues.shapes[word] & LETTERS
    return -cues.unseen if letters and not hashing.has_pair(table, last, word) else 0.0


@compiled
def repeat_penalty(cues: Cues, word: int, written: int) -> float:
    if written < max(1, cues.times[word]):
        return 0.0
    return cues.repeat * max(0.0, cues.surprisals[word] / COMMON - 1)


@compiled
def next_scores(
    cues: Cues, table: hashing.Words, histories: Integers, words: Integers
) -> NDArray[np.float64]:
    """The terms of an autoregressive search's [beam, C] words after [beam, L] histories."""
    scores = np.zeros(words.shape)
    for i, history in enumerate(histories):
        for c, word in enumerate(words[i]):
            if word != END:
                scores[i, c] = own_score(cues, word) + join_score(cues, table, history[-1], word)
                written = 0
                for earlier in history:
                    written += earlier == word
                scores[i, c] -= repeat_penalty(cues, word, written)
    return scores
