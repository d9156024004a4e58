"""Raw text to subword ids and back: Moses tokens, then joint BPE."""

import io
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stderr
from pathlib import Path

from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from ddrs.corpus.moses import Moses
from ddrs.corpus.symbols import SPECIALS, UNKNOWN
from ddrs.errors import UserError
from ddrs.files import read_versioned, write_json

FORMAT = 1
FILES = SETTINGS, CODES, VOCABULARY = "subwords.json", "bpe.codes", "vocabulary.txt"
# Ends every piece but a word's last. Moses splits `@@` and `<unk>`, so text cannot pass for either.
JOINER = "@@"


class Subwords:
    def __init__(self, source: Moses, target: Moses, codes: str, pieces: list[str]) -> None:
        self.source, self.target = source, target
        self._codes = codes
        self._symbols = [*SPECIALS, *pieces]
        self._ids = {piece: i for i, piece in enumerate(pieces, len(SPECIALS))}
        # Given the vocabulary, BPE undoes any merge that would lead out of it.
        self._bpe = _bpe(codes, set(pieces))

    @classmethod
    def learn(cls, source: Moses, target: Moses, words: Counter[str], merges: int) -> "Subwords":
        """Learn one set of codes and one vocabulary from the word counts of both languages."""
        codes = io.StringIO()
        if any(len(word) > 1 for word in words):
            with redirect_stderr(io.StringIO()):  # its progress bar
                learn_bpe((f"{w} {n}" for w, n in words.items()), codes, merges, is_dict=True)
        bpe = _bpe(codes.getvalue(), None)
        pieces: Counter[str] = Counter()
        for word, count in words.items():
            for piece in bpe.segment_tokens([word]):
                pieces[piece] += count
        # Every character in both forms, so that any new word in a known alphabet can be spelt.
        for character in {character for word in words for character in word}:
            pieces.update({character: 0, character + JOINER: 0})
        return cls(source, target, codes.getvalue(), sorted(pieces, key=lambda p: (-pieces[p], p)))

    @classmethod
    def load(cls, folder: Path) -> "Subwords":
        try:
            settings = read_versioned(folder / SETTINGS, FORMAT)
            codes = (folder / CODES).read_text(encoding="utf-8")
            pieces = (folder / VOCABULARY).read_text(encoding="utf-8").split()[len(SPECIALS) :]
        except FileNotFoundError as error:
            raise UserError(f"{error.filename} is missing: copy the whole folder") from None
        source, target = Moses(settings["source_language"]), Moses(settings["target_language"])
        return cls(source, target, codes, pieces)

    def save(self, folder: Path) -> None:
        languages = {
            "source_language": self.source.language,
            "target_language": self.target.language,
        }
        write_json(folder / SETTINGS, {"format": FORMAT, "kind": "moses-bpe", **languages})
        (folder / CODES).write_bytes(self._codes.encode())
        (folder / VOCABULARY).write_bytes("".join(f"{s}\n" for s in self._symbols).encode())

    def __len__(self) -> int:
        return len(self._symbols)

    def segment(self, words: list[str]) -> list[int]:
        return [self._ids.get(piece, UNKNOWN) for piece in self._bpe.segment_tokens(words)]

    def encode(self, source: str) -> list[int]:
        return self.segment(self.source.tokenise(source))

    def decode(self, target: Iterable[int]) -> str:
        pieces = (self._symbols[i] for i in target if i >= len(SPECIALS))
        text = "".join(p.removesuffix(JOINER) if p.endswith(JOINER) else p + " " for p in pieces)
        return self.target.detokenise(text.split())

    def split(self, ids: list[int], most: int) -> list[list[int]]:
        """Cut `ids` into parts of at most `most`: after a sentence, or else after a word."""
        parts, start = [], 0
        while len(ids) - start > most:
            ends = {end: self._symbols[ids[end - 1]] for end in range(start + 1, start + most + 1)}
            sentences = [end for end, piece in ends.items() if piece in (".", "!", "?")]
            words = [end for end, piece in ends.items() if not piece.endswith(JOINER)]
            end = (sentences or words or list(ends))[-1]
            parts.append(ids[start:end])
            start = end
        return [*parts, ids[start:]]


def _bpe(codes: str, vocabulary: set[str] | None) -> BPE:
    has_merges = codes.count("\n") > 1  # subword-nmt cannot read codes that have none
    return BPE(io.StringIO(codes), merges=-1 if has_merges else 0, vocab=vocabulary)
