"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998), pruned while it is estimated.

Unpruned, it is the model of KenLM's lmplz. A pruned n-gram gives its whole count to its context's
back-off and to the n-gram that it backs off to (Kneser, 1996), so every context still sums to 1.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from ddrs.config.models import LM_MEGABYTES
from ddrs.corpus.store import Corpus, Integers
from ddrs.decode.lm.counts import Level, Numbered, Part, counted, groups, numbered_references
from ddrs.decode.lm.table import PRUNED, Grams, NgramTable, ngrams_in
from ddrs.text.subwords import load_subwords
from ddrs.text.symbols import UNKNOWN

FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)
MOST_COUNT = 1 << 16  # pruning tells no higher counts apart
NEW_SHARE = 0.1, 0.5  # the least and most weight of new text, when it is mixed into a model

Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]


def estimate_from_corpus(
    corpus: Path,
    order: int,
    folder: Path,
    megabytes: float | None = LM_MEGABYTES,
    start: Path | None = None,
) -> None:
    """Estimate on all of a prepared corpus's references."""
    stored, vocabulary = Corpus(corpus), len(load_subwords(corpus).symbols)
    tokens = sum(len(side.tokens) for side in stored.references)
    estimate(numbered_references(stored), tokens, vocabulary, order, folder, megabytes, start)


def estimate(
    sentences: Numbered,
    tokens: int,
    vocabulary: int,
    order: int,
    folder: Path,
    megabytes: float | None,
    start: Path | None = None,
) -> None:
    """Write the model of sentences that have about so many tokens in all.

    It is pruned to `megabytes`, if that is given, and mixed into the LM of any folder `start`.
    """
    with TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        parts = counted(sentences, tokens, order, scratch)
        model = _Estimate(parts, vocabulary, order, megabytes)
        if start:
            old = NgramTable.load(start, pruned=bool(megabytes))
            mixed = _mixed(old, model.table(scratch), model.ngrams())
            replace(mixed, shareable=old.shareable and bool(megabytes)).save(folder)
        elif megabytes:
            _compact(model.table(scratch)).save(folder)
        else:
            model.table(folder)
            pruned = _Estimate(parts, vocabulary, order, LM_MEGABYTES)
            np.save(folder / PRUNED, _compact(pruned.table(scratch)).slots)


class _Estimate:
    """A pruned model keeps an n-gram that sentences share, if its count is high for its order."""

    def __init__(
        self, parts: list[Part], vocabulary: int, order: int, megabytes: float | None
    ) -> None:
        self._parts, self._vocabulary, self._order = parts, vocabulary, order
        self._least = self._least_counts(ngrams_in(megabytes)) if megabytes else None

    def _least_counts(self, room: int) -> Integers:
        """Each order's lowest count, in proportion to n - 1, that leaves at most `room` n-grams.

        They rise with the order, so a kept n-gram's context and suffix are kept too.
        """
        orders, words = np.arange(self._order + 1), np.zeros(self._vocabulary, bool)
        histograms = np.zeros((len(orders), MOST_COUNT + 2), np.int64)
        for part in self._parts:
            for n in range(self._order, 1, -1):
                level = part.level(n)
                counts = level.counts[level.real & level.shared].clip(max=MOST_COUNT)
                histograms[n] += np.bincount(counts, minlength=MOST_COUNT + 2)
            words[level.suffixes] = True
        room -= int(words.sum()) + 2  # with <s> and <unk>
        at_least = histograms[:, ::-1].cumsum(1)[:, ::-1]

        def least(highest: int) -> Integers:
            return np.ceil(highest * (orders - 1).clip(0) / (self._order - 1)).astype(np.int64)

        def fits(highest: int) -> bool:
            return bool(at_least[orders, least(highest)].sum() <= room)

        return least(bisect_left(range(MOST_COUNT + 1), True, key=fits))

    def _kept(self, level: Level) -> Mask:
        if self._least is None:
            return level.real
        return level.real & level.shared & (level.counts >= self._least[level.grams.shape[1]])

    def _adjusted(self, part: Part) -> tuple[Integers, list[tuple[Grams, Integers, Mask]]]:
        """A part's share of the unigram counts; and by order from 2, its n-grams' adjusted counts.

        An n-gram counts each kept n-gram that ends in it once, and has the whole counts of the
        others: those that are pruned, and those that are padded because it starts a sentence.
        """
        levels = []
        counts: Integers | None = None
        for n in range(self._order, 1, -1):
            level = part.level(n)
            counts = level.counts.astype(np.int64) if counts is None else counts
            real, kept = level.real, self._kept(level)
            levels.append((level.grams[real], counts[real], kept[real]))
            size = self._vocabulary if n == 2 else 0
            counts = np.bincount(level.suffixes, np.where(kept, 1, counts), size).astype(np.int64)
        assert counts is not None
        return counts, levels[::-1]

    def table(self, folder: Path) -> NgramTable:
        unigrams, size = np.zeros(self._vocabulary, np.int64), 1  # <s>, which is never predicted
        histograms = np.zeros((self._order + 1, 6), np.int64)  # of the counts 0 to 5+
        for share, levels in map(self._adjusted, self._parts):
            unigrams += share
            for n, (_, counts, kept) in enumerate(levels, 2):
                histograms[n] += np.bincount(counts.clip(max=5), minlength=6)
                size += int(kept.sum())
        words = np.union1d(unigrams.nonzero()[0], [UNKNOWN]).astype(np.int32)
        histograms[1] = np.bincount(unigrams[words].clip(max=5), minlength=6)
        discounts = [_discounts(histogram) for histogram in histograms]

        table = NgramTable.create(folder, self._order, size + len(words))
        _interpolate(table, words[:, None], unigrams[words], words >= 0, discounts[1])
        for _, levels in map(self._adjusted, self._parts):
            for n, level in enumerate(levels, 2):
                _interpolate(table, *level, discounts[n])
        return table

    def ngrams(self) -> Iterator[Grams]:
        """Blocks of its n-grams, in which every id is a unigram."""
        yield np.arange(self._vocabulary, dtype=np.int32)[:, None]
        for part in self._parts:
            for level in map(part.level, range(2, self._order + 1)):
                yield level.grams[self._kept(level)]


def _discounts(histogram: Integers) -> Doubles:
    """D(0) to D(3+)."""
    k, t = np.arange(1, 4), histogram
    if t[k].all():
        found = k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k]
        if (found > 0).all():
            return np.insert(found, 0, 0)
    return np.array(FALLBACK_DISCOUNTS)


def _interpolate(
    table: NgramTable, grams: Grams, counts: Integers, kept: Mask, discounts: Doubles
) -> None:
    """p(w | c) = (count - discount) / total(c) + backoff(c) p(w | c without its first word)."""
    rows, context = groups(grams[:, :-1])
    taken = np.where(kept, discounts[counts.clip(max=3)], counts)
    totals = np.bincount(context, counts)
    backoffs = np.bincount(context, taken) / totals
    own, context = (counts - taken)[kept], context[kept]
    shorter: Doubles | float = 1 / max(1, len(grams))
    if grams.shape[1] > 1:
        shorter = 10.0 ** table.get(grams[kept, 1:])["log_prob"].astype(float)
        used = np.unique(context)
        table.put(grams[rows[used], :-1], backoff=np.log10(backoffs[used]))
    table.put(grams[kept], log_prob=np.log10(own / totals[context] + backoffs[context] * shorter))


def _compact(table: NgramTable) -> NgramTable:
    return NgramTable.of_entries(table.entries(), table.order, compact=True, shareable=True)


def _mixed(old: NgramTable, new: NgramTable, ngrams: Iterator[Grams]) -> NgramTable:
    """The old model, in which each of the new one's n-grams has their interpolated probability.

    A table cannot list its n-grams' words, so the old model's other figures stay as they are. A
    context may then sum to over 1, by at most the new model's weight, which follows its size.
    """
    share = np.clip(len(new.slots) / (len(new.slots) + len(old.slots)), *NEW_SHARE)
    blocks = []
    for grams in ngrams:
        entries = old.get(grams)
        before, added = (10.0 ** x["log_prob"].astype(float) for x in (entries, new.get(grams)))
        entries["log_prob"] = np.log10((1 - share) * before + share * added)
        blocks.append(entries)
    every, order = np.hstack([*blocks, old.entries()]), max(old.order, new.order)
    return NgramTable.of_entries(every, order, old.compact, shareable=False)
