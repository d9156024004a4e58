"""The quality and diversity of k translations, in tokenised BLEU with compounds left whole."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from statistics import mean

from ddrs.metrics.scores import Lines, Score, tokenised_bleu


def reference_bleu(translations: Sequence[Lines], reference: Lines, language: str) -> Score:
    """Equation 5, rfb: higher is better."""
    return _mean_bleu(((lines, reference) for lines in translations), language)


def pairwise_bleu(translations: Sequence[Lines], language: str) -> Score:
    """Equation 6, pwb: lower is more diverse. It takes at least two translations."""
    return _mean_bleu(permutations(translations, 2), language)


def _mean_bleu(pairs: Iterable[tuple[Lines, Lines]], language: str) -> Score:
    scores = [tokenised_bleu(one, [other], language, split_compounds=False) for one, other in pairs]
    return Score(mean(score.value for score in scores), scores[0].signature)
