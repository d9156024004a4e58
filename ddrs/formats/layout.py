"""Guess a table's layout: its delimiter, quoting, header, columns and translation direction.

These heuristics are frozen. They are released behaviour, and any change could make an existing
config read other rows. Add none: a new layout is named by the settings `format`, `header` and
`columns` instead.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ddrs.errors import UserError
from ddrs.formats.input_file import InputFile, Side, column_index
from ddrs.formats.read import MAX_LINE
from ddrs.formats.unpack import Entry, listing
from ddrs.languages import closeness, code_of, mentions, named_for, named_in_order

Cells = Sequence[str]
Sample = Sequence[Cells]  # the first rows of a table
NumberedCells = tuple[int, list[str]]  # the line on which a row starts, and its cells

SAMPLE_SIZE = 1000  # lines or rows on which a guess is based
HEADER_ROWS = 10  # the header is searched for in this many rows
QUOTED = r'"(?:[^"]++|"")*+"'
SPREADSHEET_CELLS = re.compile(rf'(?:(?:{QUOTED}|[^"\t\n]*+)[\t\n])*+')
SIDE_WORDS: dict[Side, set[str]] = {
    "source": {"source", "src", "original", "input"},
    "target": {"target", "tgt", "trg", "translation", "translated", "output"}
    | {"reference", "ref", "hypothesis", "hyp"},
}
GENERIC_WORDS = {"text", "sentence", "sent", "segment", "phrase", "word", "string", "column", "col"}
HEADER_WORDS = GENERIC_WORDS.union({"version", "line"}, *SIDE_WORDS.values())
# A number, date, URL, identifier or checksum, or Tatoeba's attribution.
METADATA = re.compile(r"[\W\d_]*|(?=.*(\d|_|://))[!-~]+|CC-BY .*", re.S)


@dataclass(frozen=True)
class Layout:
    start: int  # the line of the header or the first row; the lines above it are titles
    header: list[str]  # empty if there is none
    columns: list[int]  # the columns to read: the source, then each target
    language_columns: list[int]  # the two columns that state each row's languages, or none
    width: int  # the number of cells that a row should have
    usual_width: int  # the number that most rows do have, with trailing empty cells
    ragged: bool  # whether over a tenth of the rows differ in width


def guess_delimiter(head: list[str], file: InputFile) -> str:
    lines = [line for line in head if line.strip(" ")]
    tabbed = sum("\t" in line for line in lines)
    if file.format == "tsv" and (2 * tabbed >= len(lines) or not file.parallel):
        return "\t"
    scores, is_prose = {}, {}
    for delimiter in "\t,;":
        try:
            rows = list(csv_reader(lines, delimiter, strict=False))
        except csv.Error:
            rows = []
        has_header = any(len(x) > 1 and all(_match_labels(x, file)) for x in rows[:HEADER_ROWS])
        # In a sentence, a comma or a semicolon is followed by a space.
        unspaced = sum(bool(re.search(f"{delimiter}(?! )", line)) for line in lines)
        regular = _commonest_width(x for x in rows if len(x) > 1)[1]
        scores[delimiter] = has_header, regular + unspaced, delimiter == "\t"
        is_prose[delimiter] = not has_header and 2 * unspaced < regular < 0.9 * len(rows)
    best, second, _ = sorted(scores, key=scores.__getitem__, reverse=True)
    if is_prose[best] and file.parallel and not file.reading.format:
        raise file.monolingual_error()
    if scores[best] == scores[second]:
        raise UserError(
            f"{file}: commas and semicolons part its rows equally well. "
            "Say which with a first line of `sep=,` or `sep=;`."
        )
    return best if scores[best][1] or file.format == "tsv" else ","


def csv_reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    csv.field_size_limit(MAX_LINE)
    ended = (line.replace("\r", " ").rstrip(" ") + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict)


def has_spreadsheet_quoting(lines: list[str], file: InputFile) -> bool:
    """Whether the quotation marks in these lines of a TSV file are quoting, and not text."""
    text = "\n".join(lines) + "\n"
    valid = SPREADSHEET_CELLS.match(text)
    assert valid
    rest = text[valid.end() :]  # may only be a quoted cell that the sample cuts short
    if rest and not (len(lines) > SAMPLE_SIZE and rest[0] == '"' and not re.match(QUOTED, rest)):
        return False
    quoted, unquoted = re.findall(QUOTED, valid[0]), re.sub(QUOTED, "", valid[0])
    if any('""' in cell[1:-1] for cell in quoted):
        return True
    # Excel quotes exactly the cells that contain its list separator, even in a TSV file.
    if len(quoted) >= 5 and any(x not in unquoted and all(x in c for c in quoted) for x in ",;"):
        return True
    filled = [line for line in valid[0].split("\n") if line.strip()]
    rows = list(csv_reader(filled, "\t", strict=False))
    if rows and not re.search(r"[^\d\s.]", unquoted):  # every cell of text is quoted
        return len(rows) >= 5 or all(_match_labels(rows[0], file))
    # If a quoted cell contains a tab or a line break, only unquoting gives rows of equal width.
    equal_widths = len(rows) > 1 and len({len(row) for row in rows}) == 1
    return equal_widths and len({line.count("\t") for line in filled}) > 1


def starts_with_csv_header(file: InputFile) -> bool:
    """Whether the first line names both sides, separated by commas or semicolons."""
    cells = [x.strip('" ') for x in re.split("[,;]", file.head.partition("\n")[0].strip())]
    return all(_match_labels(cells, file))


def guess_table_layout(rows: list[NumberedCells], file: InputFile) -> Layout:
    """Guess a table's header and columns.

    `rows` are the first rows that are not blank. The user's settings override each guess.
    """
    width, regular = _commonest_width(cells for _, cells in rows if len(cells) > 1)
    if not file.parallel and 2 * regular < len(rows):
        width = 1
    (start, first), is_header = _find_first_row(rows, width, file)
    header, width = (first, len(first)) if is_header else ([], width)
    sample = [cells for line, cells in rows if line >= start + is_header]
    if file.reading.columns:
        columns = file.configured_columns(header or [str(i + 1) for i in range(width)])
    elif _names_a_side(header, file):
        columns = _columns_by_label(header, sample, file)
    else:
        columns = _columns_by_content(sample, width, file)
    language_columns = _language_columns(header, sample, columns, file)
    if not language_columns and not _names_a_side(header, file):
        columns = _order_by_file_name(columns, file)
    columns = _with_source_column(columns, header, sample, file)
    usual_width, ragged = _commonest_width(sample)[0], regular < 0.9 * len(rows)
    return Layout(start, header, columns, language_columns, width, usual_width, ragged)


def guess_json_keys(
    keys: list[str], sample: Sample, file: InputFile
) -> tuple[list[str], list[str]]:
    """The keys to read, and the two keys that state each record's languages, if there are any."""
    short_keys = [key.rpartition(".")[2] for key in keys]  # `en` for `translation.en`
    are_lists = all(map(str.isdigit, keys))
    labels = _blank_id_labels(short_keys, sample)
    if names := file.reading.columns:
        short = all(column_index(name, short_keys) is not None for name in names)
        columns = file.configured_columns(short_keys if short else keys)
    elif all(len(matches) == 1 for matches in _match_labels(labels, file)):
        columns = _columns_by_label(short_keys, sample, file)
    # The order of a list's items can tell the source from the target; that of keys cannot.
    elif are_lists or not (file.parallel or _names_a_side(labels, file)):
        columns = _columns_by_content(sample, len(keys), file)
    else:
        columns = _columns_by_label(keys, sample, file)
    header = [] if are_lists else short_keys
    language_columns = _language_columns(header, sample, columns, file)
    if not language_columns and not header:
        columns = _order_by_file_name(columns, file)
    columns = _with_source_column(columns, header, sample, file)
    return [keys[i] for i in columns], [keys[i] for i in language_columns]


def _find_first_row(
    rows: list[NumberedCells], width: int, file: InputFile
) -> tuple[NumberedCells, bool]:
    """The first row below any titles, and whether it is a header."""
    reading = file.reading
    names = [column for column in reading.columns if not column.isdigit()]
    sample = [cells for _, cells in rows]
    if reading.header is not False:
        for line, cells in rows[:HEADER_ROWS]:
            if names:
                found = all(column_index(name, cells) is not None for name in names)
            else:
                matches = _match_labels(_blank_repeated_cells(cells, sample), file)
                found = all(matches) and len(set(chain(*matches))) >= len(matches)
            if found and (file.parallel or width > 1 or line == rows[0][0]):
                return (line, cells), True

    full = (x for x in rows if len(x[1]) >= width and sum(map(bool, x[1])) >= len(file.sides))
    line, cells = first = next(full, rows[0])
    if reading.header is None and cells in (["0", "1"], ["", "0", "1"]):  # pandas's default header
        return first, True
    if reading.header is not None or names:
        return first, reading.header is not False
    below = [row for number, row in rows if number > line and len(row) == len(cells)]
    word_above_numbers = any(
        cell.replace("_", "").isalpha() and all(row[i][:1].isdigit() for row in below)
        for i, cell in enumerate(cells)
        if len(below) > 1 and not _is_text([row[i] for row in below])
    )
    if word_above_numbers or _looks_like_header(_blank_repeated_cells(cells, sample), file):
        if reading.columns:
            return first, True
        raise file.error(
            line,
            f"{listing(cells)} looks like a header, but not for these languages. "
            "Set `columns` to those to read, or `header` to false if it is text.",
        )
    return first, False


def _parse_label(label: str, file: InputFile) -> tuple[str | None, set[str]]:
    """The language code and the header words in a label such as `Source text (EN)`."""
    label = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", label[:100]).strip("#\ufeff ").casefold()
    if label not in HEADER_WORDS and (code := code_of(label, file.languages)):  # src is a code too
        return code, set()
    if label.endswith((".", "!", "?")):
        return None, set()
    parts = re.findall(r"[^\W\d_]+", label)
    words = {x.removesuffix("s") for x in parts} & HEADER_WORDS
    rest = [x for x in parts if x.removesuffix("s") not in HEADER_WORDS]
    if not rest:
        return None, words
    code = code_of("-".join(rest), file.languages)
    if not code and label.endswith(")") and len(rest) <= 3:  # English (United States)
        code = code_of(rest[0], file.languages)
    return code, words if code else set()


def _match_labels(labels: Cells, file: InputFile) -> list[list[int]]:
    """For each side, the labels that best match its language, or else those that name the side."""
    parsed = [_parse_label(label, file) for label in labels]
    matches = []
    for side, language in file.sides.items():
        fits = [closeness(code, language) if code and language else 0 for code, _ in parsed]
        by_language = [i for i, fit in enumerate(fits) if 0 < fit == max(fits)]
        by_word = [i for i, (code, x) in enumerate(parsed) if x & SIDE_WORDS[side] and not code]
        matches.append(by_language or by_word)
    return matches


def _names_a_side(labels: Cells, file: InputFile) -> bool:
    """Whether a label names a side, or any language at all."""
    has_language = any(_parse_label(label, file)[0] for label in labels if label.lower() != "id")
    return has_language or any(_match_labels(labels, file))


def _looks_like_header(cells: Cells, file: InputFile) -> bool:
    """Whether a row has the words of a header, although it does not name every wanted side."""
    parsed = [_parse_label(cell, file) for cell in cells if cell]
    if any(_match_labels(cells, file)) or (parsed and all(code or words for code, words in parsed)):
        return True
    short = [x for x in cells if len(x.split()) <= 4 and not x.endswith((".", "!", "?"))]
    mentioned = [mentions(cell, file.languages) for cell in short]
    return len({x[0] for x in mentioned if len(x) == 1}) == 2


def _blank_repeated_cells(cells: Cells, sample: Sample) -> list[str]:
    """A value that recurs in many rows, such as a language code, is data and not a label."""
    others = [row for row in sample if row != cells]
    often = max(1, len(others) / 4)
    counts = [sum(x in cells for x in _column(others, i)) for i in range(len(cells))]
    return ["" if count >= often else x for x, count in zip(cells, counts, strict=True)]


def _blank_id_labels(labels: Cells, sample: Sample) -> list[str]:
    """Above a column of numbers, `id` and `no` do not mean Indonesian and Norwegian."""
    return [
        "" if re.fullmatch("(?i)(.*_)?(id|no)", x) and not _is_text(_column(sample, i)) else x
        for i, x in enumerate(labels)
    ]


def _columns_by_label(labels: Cells, sample: Sample, file: InputFile) -> list[int]:
    names = _blank_id_labels(labels, sample)
    matches = _match_labels(names, file)
    columns = list(chain(*matches))
    # In `en,fr,reference`, the reference may be French. `mt` is machine translation, not Maltese.
    codes = [_parse_label(x, file)[0] if x.lower() != "mt" else None for x in names]
    third_language = len({bool(codes[i]) for i in columns}) == 2 and any(
        code and i not in columns and _is_text(_column(sample, i)) for i, code in enumerate(codes)
    )
    if not all(matches) or len(set(columns)) != len(matches) or third_language:
        wanted = " and ".join(language or f"the {side}" for side, language in file.sides.items())
        raise file.columns_error(f"it is unclear which of {listing(labels)} to read as {wanted}")
    _require_sentences(columns, labels, sample, file)
    return columns


def _columns_by_content(sample: Sample, width: int, file: InputFile) -> list[int]:
    """The columns of text, from left to right. There must be exactly one for each side."""
    values = [_column(sample, i) for i in range(width)]
    columns = [i for i, cells in enumerate(values) if _is_text(cells)]
    columns = columns or [i for i, cells in enumerate(values) if cells]
    if len(columns) > len(file.sides):  # drop constant columns, such as a domain
        columns = [i for i in columns if len(set(values[i])) > 1 or len(values[i]) < 3]
    if len(columns) > len(file.sides):  # drop columns of language codes
        columns = [i for i in columns if not all(code_of(x, file.languages) for x in values[i])]
    if len(columns) != len(file.sides):
        found = listing(str(i + 1) for i in columns) or "none"
        raise file.columns_error(f"no header names the languages, and the text columns are {found}")
    _require_sentences(columns, [str(i + 1) for i in range(width)], sample, file)
    return columns


def _require_sentences(columns: list[int], labels: Cells, sample: Sample, file: InputFile) -> None:
    """Refuse a guessed column of numbers or categories, if any other column has sentences."""
    if any(_has_sentences(_column(sample, i)) for i in range(len(labels))):
        for i in columns:
            if len(cells := _column(sample, i)) >= 3 and not _has_sentences(cells):
                cause = f"column {labels[i]} holds no sentences, but the like of {cells[0][:40]!r}"
                raise file.columns_error(cause)


def _with_source_column(
    columns: list[int], labels: Cells, sample: Sample, file: InputFile
) -> list[int]:
    """Put the sources before the translations, if they are wanted and one label names them."""
    if language := file.translated_from:
        both = copy(file)
        both.sides = {"source": language, **file.sides}
        found = _match_labels(_blank_id_labels(labels, sample), both)[0]
        found = [i for i in found if i not in columns and _has_sentences(_column(sample, i))]
        if len(found) == 1:
            file.has_sources = True
            return found + columns
    return columns


def _language_columns(
    labels: Cells, sample: Sample, columns: list[int], file: InputFile
) -> list[int]:
    """The two columns that state each row's source and target language, if there are any."""
    if len(file.languages) != 2 or file.reading.columns:
        return []
    if labels and any(_parse_label(labels[i], file)[0] for i in columns):
        return []
    found = []
    for i in sorted(set(range(len(labels) or max(map(len, sample), default=0))) - set(columns)):
        cells = _column(sample, i)
        if cells and all(code_of(cell, file.languages) for cell in set(cells)):
            found.append(i)
    if labels:
        words = {i: re.split(r"[\W_]*lang(?:uage)?[\W_]*", labels[i].lower()) for i in found}
        found = [i for side in SIDE_WORDS.values() for i in found if side & set(words[i])]
    return found if len(found) == 2 else []


def _order_by_file_name(columns: list[int], file: InputFile) -> list[int]:
    """Check the direction of a table that does not name its languages against the file's name.

    Only the name of an archive's member may swap the columns. A file's own name is not
    fingerprinted, so it may cause an error but must never change the rows.
    """
    if len(file.languages) != 2 or file.reading.columns:
        return columns
    entry, (source, target) = file.entry, file.languages
    # Tatoeba's files at manythings.org, such as deu.txt, have English first.
    if re.fullmatch(r"[a-z]{3}\.txt", entry.name):
        if named_for(entry.name, target, source) and closeness(source, "en"):
            return columns
        if named_for(entry.name, source, target) and closeness(target, "en"):
            if entry.member:
                return columns[::-1]
            raise file.columns_error(f"Tatoeba's files of this name put {target} first")
    for name in (entry.name, Entry(entry.path).name):
        if named_in_order(name, source, target):
            break
        if named_in_order(name, target, source):
            raise file.columns_error(f"it has no header, and its name puts {target} first")
    return columns


def _commonest_width(rows: Iterable[Cells]) -> tuple[int, int]:
    """The commonest number of cells (the smallest of a tie), and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda x: (x[1], -x[0]), default=(1, 0))


def _column(sample: Sample, index: int) -> list[str]:
    return [row[index] for row in sample if row[index:] and row[index]]


def _is_text(cells: Cells) -> bool:
    return 2 * sum(not METADATA.fullmatch(cell[:200]) for cell in cells) >= max(1, len(cells))


def _has_sentences(cells: Cells) -> bool:
    """Whether a column is text, and neither constant nor a few categories such as `wikipedia`."""
    distinct = set(cells)
    if all(len(x.split()) <= 3 and x[-1].isalnum() for x in distinct):
        repetitive = len(cells) >= 3 and len(distinct) <= max(1, len(cells) / 15)
    else:
        repetitive = len(cells) >= 20 and len(distinct) == 1
    return _is_text(cells) and not repetitive
