"""Learn a lexical shortlist: which target subwords go with each source subword in a corpus."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ddrs.compiled import compiled
from ddrs.corpus.store import Corpus, Integers
from ddrs.decode.lm.counts import SHARED, sentence_numbers
from ddrs.decode.shortlist import Shortlist
from ddrs.text.symbols import BLANK
from ddrs.train.lexicon import CANDIDATES, learn_lexicon

CELLS = 1 << 25  # of the source-by-target table, counted in one pass over the corpus
NOBODY = -2
Ids = NDArray[np.int32]


def learn_shortlist(corpus: Corpus, vocabulary: int, frequent: int, per_token: int) -> Shortlist:
    """The most frequent target subwords, and for each source subword s the best of the others.

    Those are ranked by c(s, t)² / c(t), which is the order of the cosine between s and t. Two
    sentences must have s and t, or the row of a rare s would spell out a line of the corpus.
    """
    totals = np.zeros(vocabulary, np.int64)
    for reference in corpus.references:
        for start in range(0, len(reference.tokens), CELLS):
            totals += np.bincount(reference.tokens[start : start + CELLS], minlength=vocabulary)
    common = np.argsort(-totals, kind="stable")[: min(frequent, np.count_nonzero(totals))]
    is_rare = np.isin(np.arange(vocabulary), common, invert=True)

    source, rows = corpus.source, max(1, CELLS // vocabulary)
    numbers = sentence_numbers(corpus)
    translations = np.full((vocabulary, per_token), BLANK, np.int32)
    candidates = np.full((vocabulary, CANDIDATES), BLANK, np.int32)
    for first in range(0, vocabulary, rows):
        counts = np.zeros((min(rows, vocabulary - first), vocabulary), np.uint32)
        holders = np.full(counts.shape, NOBODY, np.int32)
        for target in corpus.references:
            pairs = source.tokens, source.offsets, target.tokens, target.offsets, numbers
            _count(*pairs, first, counts, holders)
        for s, row in enumerate(counts, first):
            seen = np.flatnonzero(holders[s - first] == SHARED)
            ranked = seen[np.argsort(-(row[seen] ** 2.0) / totals[seen], kind="stable")]
            for table, best in ((candidates, ranked), (translations, ranked[is_rare[ranked]])):
                table[s, : len(best)] = best[: table.shape[1]]
    lexicon = learn_lexicon(corpus, candidates, totals)
    return Shortlist(common.astype(np.int32), translations, *lexicon)


def merged(old: Shortlist, new: Shortlist) -> Shortlist:
    """Both shortlists' subwords, and both lexicons' links."""
    before, after = vars(old), vars(new)
    both: dict[str, Any] = after | {
        "frequent": np.union1d(old.frequent, new.frequent),
        "translations": _both(old.translations, new.translations),
    }
    if all(x is not None for x in (*before.values(), *after.values())):
        both["links"] = links = _both(before["links"], after["links"])
        both["reliability"] = np.maximum(before["reliability"], after["reliability"])
        chances = (
            ((links[..., None] == x["links"][:, None]) * x["chances"][:, None]).max(2)
            for x in (before, after)
        )
        both["chances"] = np.maximum(*chances)
        both["frequencies"] = (before["frequencies"] + after["frequencies"]) / 2
    return Shortlist(**both)


def _both(old: Ids, new: Ids) -> Ids:
    """The subwords of both tables' rows, the old ones first.

    The rows grow to twice the new ones' width. After that, new translations displace the last of
    the old ones, so that a model that is updated again and again does not slow down.
    """
    added = new.shape[1]
    width = max(old.shape[1], 2 * added)
    before, after = np.hsplit(old, [width - added])
    translations = np.full((len(before), width), BLANK, np.int32)
    for s, row in enumerate(np.hstack([before, new, after])):
        best = list(dict.fromkeys(row[row != BLANK].tolist()))[:width]
        translations[s, : len(best)] = best
    return translations


@compiled
def _count(
    sources: Ids,
    source_offsets: Integers,
    targets: Ids,
    target_offsets: Integers,
    numbers: Integers,
    first: int,
    counts: NDArray[np.uint32],
    holders: Ids,
) -> None:
    """Add to counts[s - first, t] each time that t translates a sentence that holds s.

    `holders` gets the number of that sentence, or SHARED once there are two.
    """
    last_seen = np.full(len(counts), -1)
    for i in range(len(source_offsets) - 1):
        for s in sources[source_offsets[i] : source_offsets[i + 1]]:
            row = s - first
            if 0 <= row < len(counts) and last_seen[row] != i:
                last_seen[row] = i
                for t in targets[target_offsets[i] : target_offsets[i + 1]]:
                    counts[row, t] += 1
                    is_alone = holders[row, t] in (NOBODY, numbers[i])
                    holders[row, t] = numbers[i] if is_alone else SHARED
