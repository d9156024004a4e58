"""Raw text to subword ids and back, in any of three ways, behind one interface."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from ddrs.errors import UserError
from ddrs.files import read_versioned, sha256, write_json

FORMAT = 1
SETTINGS = "subwords.json"


class Subwords(Protocol):
    languages: tuple[str, str]  # of source and target
    symbols: list[str]  # by id; none holds a space, a tab or a line break

    def encode(self, source: str) -> list[int]: ...

    def encode_target(self, target: str) -> list[int]: ...

    def decode(self, target: Iterable[int]) -> str: ...

    def save(self, folder: Path) -> None: ...


def load_subwords(folder: Path) -> Subwords:
    try:
        settings = read_versioned(folder / SETTINGS, FORMAT)
        languages = settings["source_language"], settings["target_language"]
        for name, checksum in settings.get("sha256", {}).items():
            if sha256(folder / name) != checksum:
                raise UserError(f"{folder / name} is damaged: copy it again")
        if settings["kind"] == "sentencepiece":
            from ddrs.corpus.pieces import SentencePieces

            return SentencePieces.load(folder, languages)
        if settings["kind"] == "fairseq":
            from ddrs.corpus.dictionaries import Dictionaries

            return Dictionaries.load(folder, languages)
        from ddrs.corpus.bpe import MosesBPE

        return MosesBPE.load(folder, languages)
    except FileNotFoundError as error:
        raise UserError(f"{error.filename} is missing: copy the whole folder") from None
    except KeyError as error:
        raise UserError(f"{folder / SETTINGS} is damaged: it has no {error}") from None


def save_subwords(
    folder: Path, kind: str, languages: tuple[str, str], files: dict[str, bytes]
) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)
    names = {"source_language": languages[0], "target_language": languages[1]}
    checksums = {name: sha256(folder / name) for name in files}
    write_json(folder / SETTINGS, {"format": FORMAT, "kind": kind, **names, "sha256": checksums})
