"""Count a corpus's n-grams in parts on disk, and note which of them several sentences share.

An n-gram's count, its context's total and the estimate that it backs off to all come from n-grams
with the same last word but one. So the corpus is dealt into parts by that word, and each part is
counted and estimated alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ddrs.corpus.store import Corpus, Integers
from ddrs.decode.lm.hashing import keys_of
from ddrs.decode.lm.table import Grams
from ddrs.text.symbols import BEGIN, END

# Memory holds about this many n-grams, or all the distinct ones after one word if they are more.
BLOCK = 1 << 22
SHARED = -1  # in place of the one sentence that has an n-gram

Numbered = Iterable[tuple[int, Sequence[int]]]  # the number of a sentence, and a text of it


class Level(NamedTuple):
    """A part's distinct n-grams of one order. A sentence starts with order - 1 times <s>."""

    grams: Grams
    counts: NDArray[np.int32]
    shared: NDArray[np.bool_]  # whether more than one sentence has it
    suffixes: NDArray[np.int32]  # its row one order down, without its first word; or that word's id

    @property
    def real(self) -> NDArray[np.bool_]:
        """The others are shorter n-grams, padded."""
        return self.grams[:, 1] != BEGIN


class Part:
    def __init__(self, path: Path, order: int) -> None:
        self._path, self._order = path, order
        path.touch()

    def append(self, rows: Grams) -> None:
        with self._path.open("ab") as file:
            file.write(rows.tobytes())

    def count(self) -> None:
        """Replace the rows by the level of every order from 2."""
        width = self._order + 1
        rows, counts = np.empty((0, width), np.int32), np.empty(0, np.int32)
        with self._path.open("rb") as file:
            while block := file.read(4 * width * BLOCK):
                new = np.frombuffer(block, np.int32).reshape(-1, width)
                ones = np.ones(len(new), np.int32)
                rows, counts, _ = _summed(np.vstack([rows, new]), np.hstack([counts, ones]))
        self._path.unlink()
        for n in range(self._order, 1, -1):
            shorter, totals, suffixes = _summed(rows[:, 1:], counts)
            links = suffixes.astype(np.int32) if n > 2 else rows[:, 1]
            np.savez(self._file(n), rows[:, :-1], counts, rows[:, -1] == SHARED, links)
            rows, counts = shorter, totals

    def level(self, n: int) -> Level:
        with np.load(self._file(n)) as stored:
            return Level(*stored.values())

    def _file(self, n: int) -> Path:
        return self._path.with_suffix(f".{n}.npz")


def counted(sentences: Numbered, tokens: int, order: int, folder: Path) -> list[Part]:
    """The parts of sentences that have about so many tokens in all."""
    parts = [Part(folder / str(i), order) for i in range(tokens // BLOCK + 1)]
    for rows in _blocks(sentences, order):
        owners = rows[:, -3] % len(parts)
        for i, part in enumerate(parts):
            part.append(rows[owners == i])
    for part in parts:
        part.count()
    return parts


def _blocks(sentences: Numbered, order: int) -> Iterator[Grams]:
    """A row for each word and each </s>: the `order` words that end there, and their sentence."""

    def rows() -> Grams:
        every = np.lib.stride_tricks.sliding_window_view(np.array(ids, np.int32), order)
        owners = np.repeat(np.array(numbers, np.int32), lengths)[order - 1 :]
        return np.column_stack([every, owners])[every[:, -1] != BEGIN]

    ids: list[int] = []
    numbers: list[int] = []
    lengths: list[int] = []
    for number, sentence in sentences:
        if len(ids) >= BLOCK:
            yield rows()
            ids, numbers, lengths = [], [], []
        ids += [*[BEGIN] * (order - 1), *sentence, END]
        numbers.append(number)
        lengths.append(len(sentence) + order)
    yield rows()


def groups(grams: Grams) -> tuple[Integers, Integers]:
    """A row of each distinct n-gram, and each row's number among those."""
    keys, group = np.unique(keys_of(np.ascontiguousarray(grams)), return_inverse=True)
    rows = np.empty(len(keys), np.int64)
    rows[group] = np.arange(len(group))
    return rows, group


def _summed(rows: Grams, counts: NDArray[np.int32]) -> tuple[Grams, NDArray[np.int32], Integers]:
    """One row for each distinct n-gram, its total count, and each old row's place among them."""
    chosen, group = groups(rows[:, :-1])
    distinct = rows[chosen]
    distinct[group[rows[:, -1] != distinct[group, -1]], -1] = SHARED
    return distinct, np.bincount(group, counts).astype(np.int32), group


def numbered_references(corpus: Corpus) -> Numbered:
    """Every reference, with its sentence's number."""
    numbers = sentence_numbers(corpus)
    for side in corpus.references:
        yield from ((numbers[i], side[i]) for i in side.lengths.nonzero()[0].tolist())


def sentence_numbers(corpus: Corpus) -> Integers:
    """For each pair, a number of the sentence that it counts as.

    Pairs that have the same source or a reference in common count as one sentence, so that neither
    a line's duplicates nor its several translations vouch for each other.
    """
    present = [side.lengths.nonzero()[0] for side in corpus.references]
    texts = zip(corpus.references, present, strict=True)
    links = [
        (np.arange(len(corpus)), _same_text(corpus.source)),
        (np.hstack(present), _same_text(side[i] for side, rows in texts for i in rows.tolist())),
    ]
    numbers, before = np.arange(len(corpus)), np.full(len(corpus), -1)
    while not np.array_equal(numbers, before):
        before = numbers.copy()
        for rows, group in links:
            least = np.full(len(rows), len(corpus))
            np.minimum.at(least, group, numbers[rows])
            np.minimum.at(numbers, rows, least[group])
        numbers = numbers[numbers]
    return numbers


def _same_text(texts: Iterable[Sequence[int]]) -> Integers:
    """A number for each text, which equal texts share."""
    hashes = np.fromiter((hash(tuple(ids)) for ids in texts), np.int64)
    return np.unique(hashes, return_inverse=True)[1]
