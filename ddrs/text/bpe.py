"""Joint BPE, of Moses tokens or of text that is tokenised already."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stderr
from functools import lru_cache
from pathlib import Path

from subword_nmt.apply_bpe import BPE

from ddrs.errors import UserError
from ddrs.formats.moses import Moses
from ddrs.formats.read import read_lines
from ddrs.text.subwords import Subwords, save_subwords
from ddrs.text.symbols import JOINER, SPECIALS, UNKNOWN

CODES, VOCABULARY = "bpe.codes", "vocabulary.txt"
# Ends every piece but a word's last. Moses splits `@@` and `<unk>`, so text cannot pass for either.
INNER_JOINER = re.compile(r"(?<=\S)@@ (?=\S)")
CACHED_WORDS = 1 << 16


class Spaces:
    """The tokeniser of text that is already tokenised, and may be segmented too."""

    GUARD = "\ue000"  # ends a word that would pass for a symbol

    def tokenise(self, line: str) -> list[str]:
        words = INNER_JOINER.sub("", line).split()
        return [x + self.GUARD * (x in SPECIALS or x.endswith((JOINER, self.GUARD))) for x in words]

    def raw_text(self, words: list[str]) -> str:
        return " ".join(word.removesuffix(self.GUARD) for word in words)


def tokenisers(kind: str, languages: tuple[str, str]) -> list[Moses | Spaces]:
    return [Moses(language) if kind == "moses-bpe" else Spaces() for language in languages]


class BytePairs(Subwords):
    lowercase = False

    def __init__(
        self, codes: str, pieces: list[str], languages: tuple[str, str], kind: str
    ) -> None:
        self.languages, self.symbols = languages, [*SPECIALS, *pieces]
        self._kind, (self._source, self._target) = kind, tokenisers(kind, languages)
        self._codes = codes
        self._ids = {piece: i for i, piece in enumerate(pieces, len(SPECIALS))}
        spelt = (p.removesuffix(JOINER) if p.endswith(JOINER) else p + " " for p in pieces)
        self._texts = [*[""] * len(SPECIALS), *spelt]
        self.alphabet, self.tokenised = "".join(self._texts), kind == "bpe"
        # Given the vocabulary, BPE undoes any merge that would lead out of it.
        self._bpe = load_bpe(codes, set(pieces))
        self._word_ids = lru_cache(CACHED_WORDS)(self._segment)

    @classmethod
    def learn(
        cls, words: Counter[str], codes: str | int, languages: tuple[str, str], kind: str
    ) -> "BytePairs":
        """One vocabulary for the words of both languages, by given codes or so many merges."""
        codes = _learn_codes(words, codes) if isinstance(codes, int) else codes
        bpe = load_bpe(codes, None)
        pieces: Counter[str] = Counter()
        for word, count in words.items():
            for piece in bpe.segment_tokens([word]):
                pieces[piece] += count
        # Every character in both forms, so that any new word in a known alphabet can be spelt.
        for character in {character for word in words for character in word}:
            pieces.update({character: 0, character + JOINER: 0})
        return cls(codes, sorted(pieces, key=lambda p: (-pieces[p], p)), languages, kind)

    @classmethod
    def load(cls, folder: Path, languages: tuple[str, str], kind: str) -> "BytePairs":
        codes = (folder / CODES).read_text(encoding="utf-8")
        pieces = (folder / VOCABULARY).read_text(encoding="utf-8").split()[len(SPECIALS) :]
        return cls(codes, pieces, languages, kind)

    def save(self, folder: Path) -> None:
        symbols = "".join(f"{symbol}\n" for symbol in self.symbols)
        files = {CODES: self._codes.encode(), VOCABULARY: symbols.encode()}
        save_subwords(folder, self._kind, self.languages, files)

    def encode(self, source: str) -> list[int]:
        return [i for word in self._source.tokenise(source) for i in self._word_ids(word)]

    def encode_target(self, target: str) -> list[int]:
        return [i for word in self._target.tokenise(target) for i in self._word_ids(word)]

    def decode(self, target: Iterable[int]) -> str:
        return self._target.raw_text("".join([self._texts[i] for i in target]).split())

    def _segment(self, word: str) -> list[int]:
        return [self._ids.get(piece, UNKNOWN) for piece in self._bpe.segment_tokens([word])]


def _learn_codes(words: Counter[str], merges: int) -> str:
    from subword_nmt.learn_bpe import learn_bpe

    codes = io.StringIO()
    if any(len(word) > 1 for word in words):
        with redirect_stderr(io.StringIO()):  # its progress bar
            learn_bpe((f"{w} {n}" for w, n in words.items()), codes, merges, is_dict=True)
    return codes.getvalue()


def read_codes(path: Path) -> str:
    """subword-nmt's codes. fastBPE's, which have counts and no version, become such."""
    rows = [(n, line.strip(" ").split(" ")) for n, line in enumerate(read_lines(path), 1) if line]
    version = "0.2" if rows and len(rows[0][1]) == 3 else "0.1"
    if rows and rows[0][1][0] == "#version:":
        version = rows.pop(0)[1][-1]
    if rows and all(len(row) == 2 and row[1].isdigit() for _, row in rows):
        raise UserError(f"{path} is a dictionary, with counts: give the BPE codes")
    for number, row in rows:
        if len(row) != 2 and not (len(row) == 3 and row[2].isdigit()):
            raise UserError(f"{path}, line {number}: BPE codes have two pieces on each line")
    return "".join([f"#version: {version}\n", *(f"{row[0]} {row[1]}\n" for _, row in rows)])


class _Forgetful(dict[str, object]):
    def __setitem__(self, key: str, value: object) -> None:
        """Keep nothing."""


def load_bpe(codes: str, vocabulary: set[str] | None) -> BPE:
    has_merges = codes.count("\n") > 1  # subword-nmt cannot read codes that have none
    bpe = BPE(io.StringIO(codes), merges=-1 if has_merges else 0, vocab=vocabulary)
    bpe.cache = _Forgetful()  # its own grows without bound
    return bpe
