"""The size of a corpus, from its store or, before that exists, roughly from its text."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ddrs.corpus.store import Corpus

# Roughly, of UTF-8 text, for subwords of a few thousand entries.
BYTES_PER_SUBWORD = 3.8


@dataclass(frozen=True)
class Size:
    sentences: int = 0
    tokens: float = 0  # of the sources

    def __add__(self, other: "Size") -> "Size":
        return Size(self.sentences + other.sentences, self.tokens + other.tokens)

    @classmethod
    def of_corpus(cls, folder: Path) -> "Size":
        corpus = Corpus(folder)
        return cls(len(corpus), len(corpus.source.tokens))

    @classmethod
    def of_lines(cls, lines: Iterable[str]) -> "Size":
        sentences = size = 0
        for line in filter(str.strip, lines):
            sentences, size = sentences + 1, size + len(line.encode())
        return cls(sentences, size / BYTES_PER_SUBWORD)
