"""Stored raw text: source.txt, target.txt, target-2.txt and so on, from wherever it was given."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count, islice, takewhile, zip_longest
from pathlib import Path
from typing import BinaryIO

from ddrs.checksums import sha256
from ddrs.config.base import File
from ddrs.config.data import Lines, Text
from ddrs.corpus import grammar
from ddrs.errors import UserError
from ddrs.files import write_json
from ddrs.formats.fetch import fetch, file_name
from ddrs.formats.indexes import Fetch, from_mtdata, from_sacrebleu
from ddrs.formats.read import Row
from ddrs.formats.reader import Reader, folder_checksum
from ddrs.formats.unpack import Entry

log = logging.getLogger(__name__)

SOURCE, TARGET = "source.txt", "target.txt"
SUMMARY, FORMAT = "text.json", 1
BATCH = 1024  # rows
SHOWN_PAIRS, SHOWN_CHARACTERS = 3, 80  # in a message
CLOSE_LANGUAGES = "If the languages are that close, set data.clean.check_copies to false."


def text_rows(
    text: Text,
    languages: tuple[str, str],
    reader: Reader,
    find: Callable[[File], Path],
    get: Fetch,
    part: str = "train",
    start: int = 0,
) -> Iterator[Row]:
    """Synthetic text is the grammar's sentences for `part`, from the number `start`."""
    if text.synthetic:
        return islice(grammar.generate(part, start + text.synthetic, text.grammar), start, None)
    if text.sacrebleu:
        return from_sacrebleu(text.sacrebleu, languages, reader, get)
    if text.mtdata:
        return from_mtdata(text.mtdata, languages, reader, get)
    files = filter(None, [text.file, text.source, *text.target])
    return reader.pairs([Entry(find(file), file.member) for file in files], languages)


def line_rows(
    lines: Lines,
    language: str,
    reader: Reader,
    find: Callable[[File], Path],
    source_language: str | None = None,
    start: int = 0,
) -> tuple[bool, Iterator[Row]]:
    """Whether each row starts with a source, and the rows."""
    if lines.file:
        return reader.lines(Entry(find(lines.file), lines.file.member), language, source_language)
    assert lines.synthetic
    pairs = islice(grammar.generate("train", start + lines.synthetic, lines.grammar), start, None)
    return False, ((pair[language == "de"],) for pair in pairs)


@dataclass
class TextFiles:
    """Finds a text's files, each once, and records their names and checksums."""

    base: Path  # where relative paths start
    downloads: Path
    read: list[dict[str, str]] = field(default_factory=list)
    _paths: dict[str | None, Path] = field(default_factory=dict)

    def find(self, file: File) -> Path:
        if file.url:
            return self.get(file.url, file.sha256, file.local_name)
        assert file.path
        if file.path not in self._paths:
            # Not `resolve`: a link's own name tells the format, and its target's may not.
            path = Path(os.path.normpath(self.base.resolve() / file.path))
            checksum = folder_checksum(path, sha256) if path.is_dir() else sha256(path)
            if file.sha256 not in (None, checksum):
                raise UserError(
                    f"{path} has changed since this run was planned: start the run again"
                )
            self._paths[file.path] = path
            self.read.append({"name": path.name, "sha256": checksum})
        return self._paths[file.path]

    def get(self, url: str, checksum: str | None, local_name: str | None = None) -> Path:
        if url not in self._paths:
            path = self._paths[url] = fetch(url, checksum, self.downloads, local_name)
            name = local_name if path.name == local_name else file_name(url)
            self.read.append({"name": name, "sha256": sha256(path)})
        return self._paths[url]

    def __str__(self) -> str:
        return " and ".join(map(str, self._paths.values()))


def store_text(
    text: Text,
    languages: tuple[str, str],
    files: TextFiles,
    output: Path,
    part: str = "train",
    start: int = 0,
) -> None:
    reader = Reader(text)
    rows = text_rows(text, languages, reader, files.find, files.get, part, start)
    pairs = _store(rows, output, [SOURCE, TARGET])
    if not any(row[0].strip() and "".join(row[1:]).strip() for row in read_references(output)):
        raise UserError(f"the corpus is empty: no line has text in both languages in {files}")
    _summarise(pairs, reader, files, output)


def store_lines(
    lines: Lines,
    language: str,
    source_language: str | None,
    files: TextFiles,
    output: Path,
    start: int = 0,
) -> None:
    """Store text in one language as targets, and its sources if the file has them."""
    reader = Reader(lines)
    sourced, rows = line_rows(lines, language, reader, files.find, source_language, start)
    stored = _store(rows, output, [SOURCE, TARGET] if sourced else [TARGET])
    if sourced and not any(stored_lines(output / SOURCE)):  # a log cut down to its hypotheses
        (output / SOURCE).unlink()
    if not any(line.strip() for path in target_files(output) for line in stored_lines(path)):
        raise UserError(f"{files} is empty: no line has text")
    _summarise(stored, reader, files, output)


def _store(rows: Iterable[Row], output: Path, names: list[str]) -> int:
    rows, stored = iter(rows), 0
    with ExitStack() as stack:
        files: list[BinaryIO] = [stack.enter_context((output / x).open("wb")) for x in names]
        while batch := list(islice(rows, BATCH)):
            columns = list(zip_longest(*batch, fillvalue=""))
            while len(files) < len(columns):
                number = len(files) - len(names) + 2
                files.append(stack.enter_context(_further(output, number).open("wb")))
                files[-1].write(b"\n" * stored)
            columns += [("",) * len(batch)] * (len(files) - len(columns))
            for file, cells in zip(files, columns, strict=True):
                file.write(("\n".join(cells) + "\n").encode())
            stored += len(batch)
    return stored


def _summarise(pairs: int, reader: Reader, files: TextFiles, output: Path) -> None:
    for what, number in reader.skipped.items():
        log.info("left out %s: %s", what, f"{number:,}")
    summary = {"format": FORMAT, "pairs": pairs, "skipped": reader.skipped, "files": files.read}
    write_json(output / SUMMARY, summary)


def _further(output: Path, number: int) -> Path:
    return output / f"target-{number}.txt"


def target_files(output: Path) -> list[Path]:
    """The references of a stored text, the first one first."""
    return [output / TARGET, *takewhile(Path.exists, (_further(output, n) for n in count(2)))]


def stored_lines(path: Path) -> Iterator[str]:
    """The lines of a file that ddrs wrote, exactly as they are."""
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            yield line.removesuffix("\n")


def read_text(output: Path) -> Iterator[Row]:
    """Each source of a stored text, and its first reference."""
    return zip(stored_lines(output / SOURCE), stored_lines(output / TARGET), strict=True)


def read_references(output: Path) -> Iterator[Row]:
    """Each source and all its references. One that it lacks is empty."""
    return zip(*map(stored_lines, [output / SOURCE, *target_files(output)]), strict=True)


def shown_pairs(pairs: Iterable[Sequence[str]]) -> str:
    """A few sources and their translations, as the last lines of a message."""
    cut = ([x[:SHOWN_CHARACTERS] for x in pair] for pair in islice(pairs, SHOWN_PAIRS))
    return "".join(f"\n  {source!r} -> {target!r}" for source, target in cut)


def copies_error(name: str, copies: int, pairs: int, samples: Iterable[Sequence[str]]) -> UserError:
    return UserError(
        f"{name}: {copies:,} of {pairs:,} targets equal their sources, so a model would learn to "
        "copy. If a teacher wrote them, check it. For text without translations, write `train: "
        f"{{source: FILE}}`, and name a teacher in `references`. {CLOSE_LANGUAGES}"
        + shown_pairs(samples)
    )
