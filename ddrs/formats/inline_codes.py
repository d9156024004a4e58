"""The text of a TMX or XLIFF segment, whose inline codes stand for tags and variables."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ddrs.formats.input_file import InputFile, normalise
from ddrs.formats.read import MAX_LINE

OPENING, CLOSING, STANDALONE = {"bpt", "bx", "sc"}, {"ept", "ex", "ec"}, {"ph", "x"}
NATIVE = {"it", "ut", *OPENING, *CLOSING, *STANDALONE}  # any text in these is the code itself
ENCLOSING = {"g", "pc"}
CODES = "inline tags and variables (`keep_codes` keeps them)"
# These mark where a code was dropped. XML cannot hold either character.
VARIABLE, TAG = "\x01", "\x02"
DROPPED = re.compile(f"[{VARIABLE}{TAG}]+")
NEEDS_NO_SPACE = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uff00-\uffef]")


class InlineCodes:
    """The codes of one pair. `data` has the original codes that XLIFF 2 keeps apart, by id.

    A code that is kept is its original text, or else a tag or variable with a number, which is
    the same on both sides.
    """

    def __init__(self, file: InputFile, line: int, data: dict[str, str]) -> None:
        self._file, self._line, self._data = file, line, data
        self._numbers: dict[tuple[bool, str], str] = {}  # by whether it is a tag, and its name
        self._taken: set[tuple[bool, str]] = set()
        self._spare = 0
        self._opened: dict[str, str] = {}  # on this side: the name for each of TMX's `i`
        self._unnamed = Counter[str]()

    def text(self, segment: Element | None) -> str:
        if segment is None:
            return ""
        if not len(segment):
            return normalise(segment.text or "")
        self._opened, self._unnamed = {}, Counter()
        parts, size = [], 0
        for part in self._parts(segment):  # many codes may refer to one long original
            if (size := size + len(part)) > MAX_LINE:
                excess = f"a segment has over {MAX_LINE:,} characters: split or drop it"
                raise self._file.error(self._line, excess)
            parts.append(part)
        return normalise(DROPPED.sub(_gap, "".join(parts)))

    def _parts(self, element: Element) -> Iterator[str]:
        yield element.text or ""
        for child in element:
            if child.tag == "cp":  # a character that XML forbids
                yield " "
            elif child.tag in NATIVE or child.tag in ENCLOSING:
                yield from self._code(child)
            elif not _is_deleted(child):
                yield from self._parts(child)
            yield child.tail or ""

    def _code(self, code: Element) -> Iterator[str]:
        data = self._data
        if not self._file.reading.keep_codes:
            self._file.skip(CODES, self._line)
            opening = closing = VARIABLE if code.tag in STANDALONE else TAG
        elif code.tag in ENCLOSING:
            number = self._number(code, is_tag=True)
            opening = data.get(code.get("dataRefStart", ""), f"<{number}>")
            closing = data.get(code.get("dataRefEnd", ""), f"</{number}>")
        else:
            form = "<{}>" if code.tag in OPENING else "</{}>" if code.tag in CLOSING else "{{{}}}"
            numbered = form.format(self._number(code, is_tag=form[0] == "<"))
            given = "".join(code.itertext()) or data.get(code.get("dataRef", ""))
            opening = given or code.get("equiv-text") or code.get("equiv") or numbered
        yield opening
        if code.tag in ENCLOSING:
            yield from self._parts(code)
            yield closing

    def _number(self, code: Element, is_tag: bool) -> str:
        """The number that identifies an inline code.

        In TMX, a code's `x` matches it across the sides, and its `i` pairs two within one.
        """
        names = (code.get(key) for key in ("x", "rid", "startRef", "id"))
        name, pairing = next(filter(None, names), ""), code.get("i", "")
        if code.tag in CLOSING:
            name = self._opened.get(pairing) or name
        elif pairing:
            self._opened[pairing] = name
        if not (name := name or pairing):
            self._unnamed[code.tag] += 1
            name = f" {self._unnamed[code.tag]}"
        if (is_tag, name) not in self._numbers:
            number = re.sub("[^0-9]", "", name) or "0"
            while (is_tag, number) in self._taken:
                self._spare += 1
                number = str(self._spare)
            self._taken.add((is_tag, number))
            self._numbers[is_tag, name] = number
        return self._numbers[is_tag, name]


def _is_deleted(element: Element) -> bool:
    """Whether it is a tracked deletion, as Trados and memoQ write them."""
    kinds = [x for key, x in element.attrib.items() if key.endswith(("mtype", "tctype"))]
    return any(x == "del" or x.endswith("-deleted") for x in kinds)


def _gap(dropped: re.Match[str]) -> str:
    """A space if codes stood between two words. A tag, unlike a variable, may be inside a word."""
    text, (start, end) = dropped.string, dropped.span()
    before, after = text[start - 1 : start], text[end : end + 1]
    ends_word = before.isalnum() or (before and before in ".,:;!?)")
    if not (ends_word and after.isalnum()) or NEEDS_NO_SPACE.search(before + after):
        return ""
    return " " if VARIABLE in dropped[0] or (after.isupper() and not before.isupper()) else ""
