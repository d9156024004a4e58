"""Subwords that lower-case their text, or normalise its punctuation, before they split it."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from ddrs.corpus.subwords import Subwords, amend_subwords


@dataclass(frozen=True)
class Normaliser:
    lowercase: bool = False
    punctuation: bool = False

    def __bool__(self) -> bool:
        return self.lowercase or self.punctuation

    def apply(self, line: str, language: str) -> str:
        if self.punctuation:
            line = _moses(language)(line)
        return line.lower() if self.lowercase else line


@cache
def _moses(language: str) -> Callable[[str], str]:
    from sacremoses import MosesPunctNormalizer

    return MosesPunctNormalizer(language[:2].lower()).normalize


class Normalised:
    def __init__(self, subwords: Subwords, normaliser: Normaliser) -> None:
        self.languages, self.symbols = subwords.languages, subwords.symbols
        self.lowercase = normaliser.lowercase
        self._subwords, self._normaliser = subwords, normaliser

    def save(self, folder: Path) -> None:
        self._subwords.save(folder)
        amend_subwords(folder, normalise=asdict(self._normaliser))

    def encode(self, source: str) -> list[int]:
        return self._subwords.encode(self._normaliser.apply(source, self.languages[0]))

    def encode_target(self, target: str) -> list[int]:
        return self._subwords.encode_target(self._normaliser.apply(target, self.languages[1]))

    def decode(self, target: Iterable[int]) -> str:
        return self._subwords.decode(target)
