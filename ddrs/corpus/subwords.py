"""Raw text to subword ids and back, in either of two ways, behind one interface."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from ddrs.errors import UserError
from ddrs.files import read_versioned, write_json

FORMAT = 1
SETTINGS = "subwords.json"


class Subwords(Protocol):
    languages: tuple[str, str]  # of source and target
    symbols: list[str]  # by id; none holds a space, a tab or a line break

    def encode(self, source: str) -> list[int]: ...

    def decode(self, target: Iterable[int]) -> str: ...

    def save(self, folder: Path) -> None: ...


def load_subwords(folder: Path) -> Subwords:
    try:
        settings = read_versioned(folder / SETTINGS, FORMAT)
        languages = settings["source_language"], settings["target_language"]
        if settings["kind"] == "sentencepiece":
            from ddrs.corpus.pieces import SentencePieces

            return SentencePieces.load(folder, languages)
        from ddrs.corpus.bpe import MosesBPE

        return MosesBPE.load(folder, languages)
    except FileNotFoundError as error:
        raise UserError(f"{error.filename} is missing: copy the whole folder") from None


def describe_subwords(folder: Path, kind: str, languages: tuple[str, str]) -> None:
    names = {"source_language": languages[0], "target_language": languages[1]}
    write_json(folder / SETTINGS, {"format": FORMAT, "kind": kind, **names})
