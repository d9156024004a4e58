"""Read files of any format as rows of raw text: a source and its targets."""

import hashlib
import html
import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from html.entities import html5
from itertools import chain, islice, zip_longest
from pathlib import Path

from ddrs.config.data import Format, Reading
from ddrs.errors import UserError
from ddrs.formats import gettext, markup
from ddrs.formats.accelerators import drop_accelerator
from ddrs.formats.fairseq_log import read_fairseq_log
from ddrs.formats.input_file import CATALOGUES, SUFFIXES, InputFile, Sides
from ddrs.formats.layout import starts_with_csv_header
from ddrs.formats.locales import Locales
from ddrs.formats.read import MAX_LINE, Row, side_by_side
from ddrs.formats.tables import read_json_records, read_table
from ddrs.formats.unpack import Entry, ambiguous_member, files_under, listing
from ddrs.formats.xliff import read_xliff
from ddrs.languages import misnamed, named_for, standard_code, swapped

log = logging.getLogger(__name__)

DIVIDE = "<divide>"  # separates the references in the corpus of Shao et al.
WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
SUBWORD_MARKS = re.compile(rf"\w@@ \w|^{WORD_START}.* {WORD_START}")
MOSES_ESCAPE = re.compile("&(amp|lt|gt|quot|apos|#124|#91|#93);")
ESCAPE = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")
CHECKED_ROWS = 1000  # how many rows are searched for subword marks and escapes
MAX_REFERENCES = 200


def _read_plain(file: InputFile) -> Iterator[Row]:
    if file.parallel and file.head.strip():
        if not file.reading.format and starts_with_csv_header(file):
            file.format = "csv"
            return read_table(file)
        raise file.monolingual_error()
    if file.reading.columns:
        raise UserError(f"{file} is read as plain lines: set `format`, or leave `columns` unset")
    tabbed = ["\t" in line.strip() for line in file.head.split("\n") if line.strip()]
    if not file.reading.format and sum(tabbed) >= max(3, 0.9 * len(tabbed)):
        raise UserError(
            f"{file} should hold one language, but nearly every line has a tab. Set `format` "
            "to tsv and `columns` to the one to read, or `format` to lines if the tabs are text."
        )
    return iter(()) if file.parallel else zip(file.lines())


READERS: dict[Format, Callable[[InputFile], Iterator[Row]]] = {
    "lines": _read_plain,
    "tsv": read_table,
    "csv": read_table,
    "jsonl": read_json_records,
    "tmx": markup.read_tmx,
    "sgml": markup.read_sgml,
    "xml": markup.read_wmt_xml,
    "ted": markup.read_ted,
    "fairseq-generate": read_fairseq_log,
    "po": gettext.read_po,
    "mo": gettext.read_mo,
    "xliff": read_xliff,
}


@dataclass(frozen=True)
class Reader:
    """Rows may differ in their number of targets. `skipped` is final once all rows are read."""

    reading: Reading
    skipped: Counter[str] = field(default_factory=Counter)

    def pairs(self, entries: Sequence[Entry], languages: tuple[str, str]) -> Iterator[Row]:
        """Read one file with both languages, or a source file and one file for each target."""
        sides: Sides = {"source": languages[0], "target": languages[1]}
        several = len(entries) == 1 and self._holds_catalogues(entries[0], languages)
        if len(entries) == 1 and not several:
            entries = _parallel_members(entries[0], languages)
        name = " and ".join(map(str, entries))
        with _within_memory(name):
            if several:
                rows = self._catalogues(entries[0], sides, languages)
            elif len(entries) == 1:
                file = self._open(entries[0], sides)
                rows = READERS[file.format](file)
            else:
                rows = self._aligned([entry.only() for entry in entries], languages)
        rows = _within_limits(_split_references(rows, first_target=1), 1, name)
        return _to_raw_text(rows, self.reading, languages, name)

    def lines(
        self, entry: Entry, language: str | None, translated_from: str | None = None
    ) -> tuple[bool, Iterator[Row]]:
        """Read text in one language. Return whether each row starts with a source, and the rows.

        Sources come from a fairseq log, or from a table with a column for `translated_from`.
        """
        file = self._open(_member_in(entry, language), {"target": language})
        file.translated_from = translated_from
        if file.format == "fairseq-generate":
            file.sides, file.has_sources = {"source": None, "target": language}, True
            if columns := self.reading.columns:
                file.reading = self.reading.model_copy(update={"columns": ["S", *columns]})
        with _within_memory(file):
            rows = READERS[file.format](file)
            first = list(islice(rows, 1))  # reading a row sets `has_sources`
        has_sources = file.has_sources
        rows = _split_references(chain(first, rows), first_target=int(has_sources))
        rows = _within_limits(rows, int(has_sources), file)
        return has_sources, _to_raw_text(rows, self.reading, [language], file)

    def _holds_catalogues(self, entry: Entry, languages: tuple[str, str]) -> bool:
        if entry.path.is_dir():
            return True
        names = [x.member for x in entry.members() if x.member]
        if self.reading.include or self.reading.exclude:
            if not names:
                raise UserError(f"{entry} is no folder or archive: unset `include` and `exclude`")
            return True
        if len(names) < 2 or not any(map(is_catalogue, names)):
            return False
        with suppress(UserError):  # an archive that has a corpus of another kind too
            return any(is_catalogue(x.name) for x in _parallel_members(entry, languages))
        return True

    def _catalogues(self, entry: Entry, sides: Sides, languages: tuple[str, str]) -> Iterator[Row]:
        include, exclude = self.reading.include, self.reading.exclude
        unused = dict.fromkeys([*include, *exclude])

        def wanted(path: str) -> bool:
            if not is_catalogue(path) or not fnmatchcase(path, entry.member or "*"):
                return False
            fitting = {x for x in (*include, *exclude) if _ends_like(path, x)}
            for pattern in fitting:
                unused.pop(pattern, None)
            return (not include or not fitting.isdisjoint(include)) and fitting.isdisjoint(exclude)

        locales, files = Locales(entry, languages), 0
        for member in entry.walk(wanted):
            file = self._open(member, sides)
            file.locales, files = locales, files + 1
            yield from READERS[file.format](file)
        if unused:  # a mistyped `exclude` would put the test set among the training text
            raise UserError(f"{entry} has no catalogue that matches {listing(unused)}")
        if not files:
            raise UserError(f"{entry} has no .po, .mo or XLIFF file to read: name a file in it")
        if locales.are_like_one_file():
            for file in (self._open(member, sides) for member in entry.walk(wanted)):
                yield from READERS[file.format](file)
        else:
            self.skipped.update(locales.left_out())

    def _open(self, entry: Entry, sides: Sides, columns: list[str] | None = None) -> InputFile:
        reading = self.reading.model_copy(update={} if columns is None else {"columns": columns})
        return InputFile(entry, reading, sides, self.skipped)

    def _aligned(self, entries: list[Entry], languages: tuple[str, str]) -> Iterator[Row]:
        (source, target), columns = languages, self.reading.columns
        if swapped((entries[0].name, entries[1].name), languages):
            raise UserError(
                f"{entries[0]} is given as {source} and {entries[1]} as {target}, "
                "but their names say the opposite: swap the files or the languages"
            )
        for other in [] if self.reading.format else entries[1:]:
            wrong = misnamed((entries[0].name, other.name), languages)
            for entry, language, named in zip((entries[0], other), languages, wrong, strict=True):
                if named:
                    raise UserError(
                        f"{entry} is given as {language}, but its name says {named}. Mend the "
                        "files or the languages, or set `format` if the name misleads."
                    )
        if columns and len(columns) != len(entries) and not len(columns) > len(entries) == 2:
            raise UserError(f"{entries[0]}: with {len(entries)} files, give as many `columns`")
        files = [self._open(entries[0], {"source": source}, columns[:1])]
        for i, entry in enumerate(entries[1:], 1):
            own = columns[1:] if len(entries) == 2 else columns[i : i + 1]
            files.append(self._open(entry, {"target": target}, own))
        if all(file.format == "sgml" for file in files):
            return side_by_side(_align_by_id(files), entries)
        return side_by_side([READERS[x.format](x) for x in files], entries)


def is_catalogue(path: str) -> bool:
    _, dot, suffix = Entry(Path(path)).name.rpartition(".")
    return bool(dot) and suffix in CATALOGUES


def folder_checksum(folder: Path, of_file: Callable[[Path], str]) -> str:
    """A checksum of the paths and the contents of a folder's catalogues."""
    paths = (x for x in files_under(folder) if is_catalogue(x.name))
    listed = [(x.relative_to(folder).as_posix(), of_file(x)) for x in paths]
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()


def _ends_like(path: str, pattern: str) -> bool:
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"*/{pattern}")


def _align_by_id(files: list[InputFile]) -> list[Iterator[Row]]:
    """Align SGML files by id, since they may list their <doc>s in different orders."""
    first, *others = parsed = [markup.sgml_segments(file) for file in files]
    if all(other.keys() == first.keys() for other in others):
        return [map(segments.__getitem__, first) for segments in parsed]
    log.warning("%s: its targets' segments have other ids, so they go by order", files[0])
    return [iter(segments.values()) for segments in parsed]


def _parallel_members(entry: Entry, languages: tuple[str, str]) -> list[Entry]:
    """Choose an archive's only text file, its one file per language, or its only table or TMX."""
    members = entry.members()
    if len(members) == 1:
        return members
    sources, targets = (
        [x for x in members if named_for(x.name, *order)] for order in (languages, languages[::-1])
    )
    if len(sources) == len(targets) == 1:
        return sources + targets
    tables = [
        x for x in members if SUFFIXES.get(x.name.rpartition(".")[2]) in ("tsv", "csv", "tmx")
    ]
    if len(tables) == 1 and all(x in tables or x.name.endswith(".xml") for x in members):
        return tables
    raise UserError(
        f"{ambiguous_member(members)} For a file in each language, give a `member` for each."
    )


def _member_in(entry: Entry, language: str | None) -> Entry:
    members = entry.members()
    if len(members) > 1:
        named = [x for x in members if language and named_for(x.name, language, "und")]
        if len(named) != 1:
            raise ambiguous_member(members)
        return named[0]
    return members[0]


def _split_references(rows: Iterator[Row], first_target: int) -> Iterator[Row]:
    for row in rows:
        if DIVIDE in row[-1] or (len(row) > 2 and DIVIDE in "".join(row)):
            parts = (x.strip(" ") for cell in row[first_target:] for x in cell.split(DIVIDE))
            row = (*row[:first_target], *parts)
        yield row


def _within_limits(rows: Iterator[Row], first_target: int, name: object) -> Iterator[Row]:
    """The limits that hold for every format."""
    with _within_memory(name):
        for number, row in enumerate(rows, 1):
            if len(row) > first_target + MAX_REFERENCES:
                excess = f"{MAX_REFERENCES} references: give fewer"
                raise UserError(f"{name}: sentence {number:,} has over {excess}")
            if max(map(len, row)) > MAX_LINE:
                excess = f"{MAX_LINE:,} characters: split or drop it"
                raise UserError(f"{name}: sentence {number:,} has over {excess}")
            yield row


@contextmanager
def _within_memory(name: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise UserError(
            f"{name}: out of memory while reading. Allow more, or convert the text to a format "
            "that is streamed, such as JSON Lines or a text file for each language."
        ) from None


def _to_raw_text(
    rows: Iterator[Row], reading: Reading, languages: Sequence[str | None], name: object
) -> Iterator[Row]:
    """Join subwords and detokenise, as `reading` asks. All targets are in the last language."""
    if reading.segmented is None:
        head = list(islice(rows, CHECKED_ROWS))
        for cells in zip_longest(*head, fillvalue=""):
            marked = [cell for cell in cells if SUBWORD_MARKS.search(cell[:1000])]
            if len(marked) >= max(3, len(cells) / 10):
                raise UserError(
                    f"{name}: the text has subword marks, as in {marked[0][:60]!r}. Set "
                    "`segmented` to true to take them out, or to false to keep them as text."
                )
        rows = chain(head, rows)
    if reading.segmented:
        rows = (tuple(map(_join_subwords, row)) for row in rows)
    if reading.detokenise:
        if not all(languages):
            log.warning("%s: no language is given, so it is detokenised as English", name)
        first, rest = _detokeniser(languages[0]), _detokeniser(languages[-1])
        rows = ((first(row[0]), *map(rest, row[1:])) for row in rows)
    elif reading.unescape is None:
        rows = _noting_escapes(rows, name)
    elif reading.unescape:
        rows = (tuple(map(_unescape, row)) for row in rows)
    if marks := reading.accelerators:
        rows = (tuple(drop_accelerator(x, marks)[0] for x in row) for row in rows)
    return rows


def _noting_escapes(rows: Iterator[Row], name: object) -> Iterator[Row]:
    for row in islice(rows, CHECKED_ROWS):
        yield row
        if found := MOSES_ESCAPE.search("".join(row)):
            log.warning(
                "%s: the text has escapes such as %s. Set `unescape` to true to undo them, "
                "or to false to keep them as text.",
                name,
                found[0],
            )
            break
    yield from rows


def _unescape(text: str) -> str:
    """An escaped line break is a space, since it must not end the line."""

    def character(escape: re.Match[str]) -> str:
        if escape[0][1] != "#":  # html.unescape would also read the start of `&notes;`
            return html5.get(escape[0][1:], escape[0]).replace("\n", " ")
        return re.sub("[\r\n]", " ", html.unescape(escape[0]))

    return ESCAPE.sub(character, text)


def _join_subwords(text: str) -> str:
    if WORD_START in text:
        return text.replace(" ", "").replace(WORD_START, " ").strip(" ")
    return text.replace("@@ ", "").removesuffix("@@")


def _detokeniser(language: str | None) -> Callable[[str], str]:
    from ddrs.formats.moses import Moses

    moses = Moses(standard_code(language or "en"))

    def detokenise(text: str) -> str:
        text = MOSES_ESCAPE.sub(lambda x: html.unescape(x[0]), text.replace("##AT##-##AT##", "@-@"))
        return moses.raw_text(text.split())

    return detokenise
