"""Moses tokens, then joint BPE."""

import io
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stderr
from functools import lru_cache
from pathlib import Path

from subword_nmt.apply_bpe import BPE

from ddrs.corpus.moses import Moses
from ddrs.corpus.subwords import save_subwords
from ddrs.corpus.symbols import SPECIALS, UNKNOWN

CODES, VOCABULARY = "bpe.codes", "vocabulary.txt"
# Ends every piece but a word's last. Moses splits `@@` and `<unk>`, so text cannot pass for either.
JOINER = "@@"
CACHED_WORDS = 1 << 16


class MosesBPE:
    def __init__(self, codes: str, pieces: list[str], languages: tuple[str, str]) -> None:
        self.languages, self.symbols = languages, [*SPECIALS, *pieces]
        self._source, self._target = map(Moses, languages)
        self._codes = codes
        self._ids = {piece: i for i, piece in enumerate(pieces, len(SPECIALS))}
        spelt = (p.removesuffix(JOINER) if p.endswith(JOINER) else p + " " for p in pieces)
        self._texts = [*[""] * len(SPECIALS), *spelt]
        # Given the vocabulary, BPE undoes any merge that would lead out of it.
        self._bpe = load_bpe(codes, set(pieces))
        self._word_ids = lru_cache(CACHED_WORDS)(self._segment)

    @classmethod
    def learn(
        cls, pairs: Iterable[tuple[str, ...]], merges: int, languages: tuple[str, str]
    ) -> "MosesBPE":
        """Learn one set of codes and one vocabulary from the words of both languages."""
        from subword_nmt.learn_bpe import learn_bpe

        words: Counter[str] = Counter()
        source, target = map(Moses, languages)
        for pair in pairs:
            words.update(source.tokenise(pair[0]) + target.tokenise(pair[1]))
        codes = io.StringIO()
        if any(len(word) > 1 for word in words):
            with redirect_stderr(io.StringIO()):  # its progress bar
                learn_bpe((f"{w} {n}" for w, n in words.items()), codes, merges, is_dict=True)
        bpe = load_bpe(codes.getvalue(), None)
        pieces: Counter[str] = Counter()
        for word, count in words.items():
            for piece in bpe.segment_tokens([word]):
                pieces[piece] += count
        # Every character in both forms, so that any new word in a known alphabet can be spelt.
        for character in {character for word in words for character in word}:
            pieces.update({character: 0, character + JOINER: 0})
        return cls(codes.getvalue(), sorted(pieces, key=lambda p: (-pieces[p], p)), languages)

    @classmethod
    def load(cls, folder: Path, languages: tuple[str, str]) -> "MosesBPE":
        codes = (folder / CODES).read_text(encoding="utf-8")
        pieces = (folder / VOCABULARY).read_text(encoding="utf-8").split()[len(SPECIALS) :]
        return cls(codes, pieces, languages)

    def save(self, folder: Path) -> None:
        symbols = "".join(f"{symbol}\n" for symbol in self.symbols)
        files = {CODES: self._codes.encode(), VOCABULARY: symbols.encode()}
        save_subwords(folder, "moses-bpe", self.languages, files)

    def encode(self, source: str) -> list[int]:
        return [i for word in self._source.tokenise(source) for i in self._word_ids(word)]

    def encode_target(self, target: str) -> list[int]:
        return [i for word in self._target.tokenise(target) for i in self._word_ids(word)]

    def decode(self, target: Iterable[int]) -> str:
        return self._target.detokenise("".join([self._texts[i] for i in target]).split())

    def _segment(self, word: str) -> list[int]:
        return [self._ids.get(piece, UNKNOWN) for piece in self._bpe.segment_tokens([word])]


class _Forgetful(dict[str, object]):
    def __setitem__(self, key: str, value: object) -> None:
        """Keep nothing."""


def load_bpe(codes: str, vocabulary: set[str] | None) -> BPE:
    has_merges = codes.count("\n") > 1  # subword-nmt cannot read codes that have none
    bpe = BPE(io.StringIO(codes), merges=-1 if has_merges else 0, vocab=vocabulary)
    bpe.cache = _Forgetful()  # its own grows without bound
    return bpe
