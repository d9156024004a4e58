"""SentencePiece, of text that is only composed (NFC). Bytes spell what has no piece."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, filterfalse
from pathlib import Path
from string import digits
from typing import Any

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from ddrs.errors import UserError
from ddrs.text.placeholders import PLACEHOLDER
from ddrs.text.subwords import NEWEST_FORMAT, Subwords, amend_subwords, save_subwords
from ddrs.text.symbols import BEGIN, BLANK, END, SPECIALS, UNKNOWN, WORD_START

MODEL = "sentencepiece.model"
MOST_BYTES = 40_000_000  # to learn from, spread over the corpus; each takes about 25 of memory
MOST_COUNTED = 100_000  # lines
FIXED_PIECES = 256 + len(SPECIALS)
CONTROLS = re.compile(r"[\x00-\x1f]")  # are left to the bytes
BYTE = "\0"
FEWEST_IN_A_CALL = 32  # lines for which it pays to start SentencePiece's threads
NOT_IN_A_LINE = re.compile(r"[\0\r\n]")
# The words that lose their last vowel before an apostrophe, as in "l'Union".
ELIDED = {
    "fr": "c d j l m n s t qu jusqu lorsqu puisqu quoiqu",
    "it": "c d l un all coll dall dell nell sull quell quest",
    "ca": "d l m n s t",
}
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"


class Elisions:
    """Splits "l'Union" into the words "l'" and "Union", and joins them again.

    The noun then has the subwords that it has after a space, and a name can be copied.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self.words = [word.strip() for word in words]
        either = "|".join(self.words)
        self._pattern = re.compile(rf"(?<![\w{APOSTROPHES}])({either}) ?(?=[^\W\d])")

    @classmethod
    def found_in(cls, lines: Sequence[str], language: str) -> "Elisions":
        text, stems = "\n".join(lines), ELIDED.get(language[:2], "").split()
        forms = (x + mark for stem in stems for x in (stem, stem.title()) for mark in APOSTROPHES)
        return cls(form for form in forms if form in text)

    def split(self, line: str) -> str:
        return self._pattern.sub(r"\1 ", line) if self.words else line

    def join(self, line: str) -> str:
        return self._pattern.sub(r"\1", line) if self.words else line


class SentencePieces(Subwords):
    lowercase = False

    def __init__(self, model: bytes, languages: tuple[str, str]) -> None:
        self.languages, self._model = languages, model
        self._processor = SentencePieceProcessor(model_proto=model)
        ids = list(range(len(self._processor)))
        self.symbols = self._processor.id_to_piece(ids)
        self._texts = [
            BYTE if is_byte else symbol.replace(WORD_START, " ")
            for symbol, is_byte in zip(self.symbols, self._processor.is_byte(ids), strict=True)
        ]
        self._texts[: len(SPECIALS)] = [""] * len(SPECIALS)
        self.alphabet = "".join(filterfalse(PLACEHOLDER.fullmatch, self._texts))
        quoting = (x for x in self._texts if x[-1:] in APOSTROPHES)
        # SentencePiece never learns a piece of letters and an apostrophe, so these were given.
        self._elisions = Elisions(x for x in quoting if x[1:-1].isalpha() and x[0] == " ")

    @classmethod
    def learn(
        cls,
        lines: Iterable[str],
        size: int,
        languages: tuple[str, str],
        placeholders: Sequence[str] = (),
        elisions: bool = False,
    ) -> "SentencePieces":
        """A unigram model of `size` pieces, or of fewer if the text does not have so many.

        With `placeholders`, each of those and each digit is a piece of its own. With `elisions`,
        so is each elided word of the target language.
        """
        model = io.BytesIO()
        sample = [CONTROLS.sub(" ", _composed(line)) for line in lines]
        elided = Elisions.found_in(sample if elisions else [], languages[1])
        sample = list(map(elided.split, sample))
        given = [*placeholders, *digits] if placeholders else []
        given += [WORD_START + word for word in elided.words]
        options: dict[str, Any] = {"user_defined_symbols": given} if given else {}
        options |= {"split_digits": True} if placeholders else {}
        # A large alphabet leaves its rarer characters to the bytes, and room for longer pieces.
        room = size - FIXED_PIECES - len(given)
        counts = Counter(chain.from_iterable(sample[:: len(sample) // MOST_COUNTED + 1]))
        common = [x for x, _ in counts.most_common(room * 3 // 4)]
        common += set("".join(placeholders))
        if len(common) < len(counts):
            rare = re.compile(f"[^ {re.escape(''.join(common))}]")
            sample = [rare.sub(" ", line) for line in sample]
        try:
            SentencePieceTrainer.train(
                sentence_iterator=iter(sample),
                model_writer=model,
                vocab_size=size,
                hard_vocab_limit=False,
                byte_fallback=True,
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                pad_id=BLANK,
                pad_piece=SPECIALS[BLANK],
                bos_id=BEGIN,
                eos_id=END,
                unk_id=UNKNOWN,
                num_threads=4,  # fixed, since the pieces depend on it
                minloglevel=2,
                **options,
            )
        except RuntimeError as error:
            cause = str(error).rpartition("] ")[2].partition(" Increase")[0]
            raise UserError(f"cannot learn {size} subwords (data.subwords.size): {cause}") from None
        return cls(model.getvalue(), languages)

    @staticmethod
    def load(folder: Path, languages: tuple[str, str]) -> "SentencePieces":
        return _shared((folder / MODEL).read_bytes(), languages)

    def save(self, folder: Path) -> None:
        save_subwords(folder, "sentencepiece", self.languages, {MODEL: self._model})
        if self._elisions.words:
            amend_subwords(folder, format=NEWEST_FORMAT)

    def encode(self, source: str) -> list[int]:
        if source.isspace():
            return []
        return self._processor.encode(self._elisions.split(_composed(source)))

    def encode_all(self, sources: Sequence[str], threads: int) -> list[list[int]]:
        if len(sources) < FEWEST_IN_A_CALL:
            return list(map(self.encode, sources))
        return self._processor.encode(list(map(self._elisions.split, sources)), num_threads=threads)

    def encode_target(self, target: str) -> list[int]:
        return self.encode(target)

    def decode(self, target: Iterable[int]) -> str:
        target = list(target)
        # Several times as fast as SentencePiece, which is left to join bytes.
        if BYTE not in (text := "".join([self._texts[i] for i in target])):
            return self._elisions.join(text.removeprefix(" "))
        text = self._processor.decode([i for i in target if i >= len(SPECIALS)])
        return self._elisions.join(NOT_IN_A_LINE.sub(" ", text))  # a model can write any byte


# A translator and its search both load the subwords, which never change.
_shared = lru_cache(1)(SentencePieces)


def _composed(line: str) -> str:
    return unicodedata.normalize("NFC", line)
