"""Find the words of a source that its translation has probably dropped."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ddrs.decode.shortlist import Shortlist
from ddrs.languages import same_language
from ddrs.span_patterns import UNSPACED
from ddrs.text.subwords import Subwords
from ddrs.text.symbols import BLANK, JOINER, WORD_START

# These were chosen on a student's translations of newstest2013, and on its human references.
CONTENT_LETTERS = 4  # at least, in a content word
USUAL, RELIABLE = 0.5, 0.8  # the least reliability of a content word, and of a shorter one
SURE, SURE_LETTERS = 0.88, 5  # a word as reliable and as short is seldom paraphrased: a negation
LETTERS = re.compile(r"[^\W\d_]+")
IS_UNSPACED = re.compile(f"[{UNSPACED}]")


class Shape(NamedTuple):
    letters: int  # 0 if the subword has anything else
    starts: bool  # a word
    ends: bool


class Omissions:
    """Names the source's words that nothing in the output translates, by a shortlist's lexicon.

    A paraphrase leaves such words on both sides. So they are named only if the source has more.
    """

    def __init__(
        self, links: NDArray[np.int32], reliability: NDArray[np.float32], subwords: Subwords
    ) -> None:
        self._table, self._subwords = links, subwords
        self._reliability: list[float] = reliability.tolist()

    def __call__(self, source: Sequence[int], output: Sequence[int]) -> list[str]:
        lacks, links = set(output).isdisjoint, self._links
        lost, sure = [], []
        for word, letters in self._unexplained(source, {s for s in source if not lacks(links[s])}):
            reliability = max(self._reliability[s] for s in word)
            is_content = letters >= CONTENT_LETTERS and (len(word) > 1 or reliability >= USUAL)
            lost += [word] * (is_content or reliability >= RELIABLE)
            sure += [word] * (reliability >= SURE and letters <= SURE_LETTERS)
        if not lost:
            return []
        new = self._unexplained(output, {t for s in source for t in links[s]})
        paraphrased = sum(letters >= CONTENT_LETTERS for _, letters in new) >= len(lost)
        return list(map(self._subwords.decode, sure if paraphrased else lost))

    def _unexplained(
        self, ids: Sequence[int], explained: set[int]
    ) -> Iterator[tuple[list[int], int]]:
        """The words that have at most half of their letters in `explained`, and their lengths."""
        word: list[int] = []
        letters = covered = 0
        ended, shapes = False, self._shapes
        for s in [*ids, BLANK]:
            size, starts, ends = shapes[s]
            if word and (starts or ended or not size):
                if 2 * covered <= letters:
                    yield word, letters
                word, letters, covered = [], 0, 0
            if size:
                word.append(s)
                letters, covered, ended = letters + size, covered + size * (s in explained), ends

    @cached_property
    def _links(self) -> list[list[int]]:
        """A subword may also be copied, as a name's are."""
        return [[s, *{*row} - {BLANK}] for s, row in enumerate(self._table.tolist())]

    @cached_property
    def _shapes(self) -> list[Shape]:
        """Each subword's shape. Without spaces, a subword is a word and a character two letters."""
        symbols, shapes = self._subwords.symbols, []
        marks_ends = not any(x.startswith(WORD_START) for x in symbols)
        for symbol in symbols:
            text = symbol.removeprefix(WORD_START).removesuffix(JOINER)
            unspaced = bool(IS_UNSPACED.match(text))
            letters = len(text) * (1 + unspaced) if LETTERS.fullmatch(text) else 0
            starts = unspaced or symbol.startswith(WORD_START)
            shapes.append(Shape(letters, starts, marks_ends and not symbol.endswith(JOINER)))
        return shapes


def load_omissions(folder: Path, subwords: Subwords) -> Omissions | None:
    shortlist = Shortlist.load(folder, len(subwords.symbols))
    if shortlist.links is None or shortlist.reliability is None:
        return None
    return Omissions(shortlist.links, shortlist.reliability, subwords)


def drops_contractions(folder: Path, subwords: Subwords) -> bool:
    """Whether the lexicon of a model from English shows that it has not learned `n't` as `not`."""
    links = Shortlist.load(folder, len(subwords.symbols)).links
    if links is None or subwords.tokenised or not same_language(subwords.languages[0], "en"):
        return False
    negations = {*links[subwords.encode("not")[-1], :2].tolist()} - {BLANK}
    return negations.isdisjoint(links[subwords.encode("isn't")[-1]].tolist())
