"""Fill a .po file's empty entries, and leave every other byte as it was."""

import codecs
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from ddrs.errors import UserError
from ddrs.formats import po
from ddrs.formats.directives import directives
from ddrs.formats.gettext import plural_forms, plural_rule, singular_serves, stated_language
from ddrs.formats.read import decode
from ddrs.languages import UNDETERMINED, bare_locale, is_specific, same_language, script_of

log = logging.getLogger(__name__)

SEPARATOR = re.compile(r"([\a-\r]+)")  # controls lay a message out: each part is translated alone
NO_CHARSET = re.compile(r"(?<=charset=)(?:CHARSET|(?:US-)?ASCII)", re.I)
NO_PLURALS = re.compile("nplurals=INTEGER; ?plural=EXPRESSION;?")  # in a template
MAX_FORMS = 20  # no language has over 6
LONE_APOSTROPHE = re.compile("(?<!')'(?!')")

Edit = tuple[int, int, str]  # a part of the file, and the text that takes its place
Find = Callable[[str], str | None]  # gives a text's known translation, if there is one


@dataclass
class _Entry:
    message: po.Message
    place: re.Match[str]
    line: int
    sources: list[str]  # for each msgstr
    known: list[str] | None = None  # its translations, if the file's finished entries have them


class Unfilled:
    """A .po file that is to be translated into `language`."""

    def __init__(self, content: bytes, name: object, language: str, encoding: str | None) -> None:
        self._name, self._encoding = name, encoding or po.po_charset(content) or "UTF-8"
        self._text = "".join(decode(iter([content]), name, self._encoding))
        entries = list(po.po_entries(self._text, name, self._encoding))
        if not entries:
            raise UserError(f"{name} is empty: it has no msgid to translate")
        self._mark = codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8)
        self._encoding = "UTF-8" if self._mark else self._encoding
        self._header = next((x for x, _ in entries if x.is_header), po.NO_HEADER)
        self._header_place = next((place for x, place in entries if x.is_header), None)
        if (stated := stated_language(self._header)) and not _can_fill(language, stated):
            raise UserError(
                f"{name} is a catalogue for {stated}, but the model translates into {language}. "
                "Give another model, or mend the header's `Language`."
            )
        self._rule = plural_rule(self._header, stated or language)
        self._finished = [x for x, _ in entries if x.is_finished]
        self._entries: list[_Entry] = []
        line, position = 1, 0
        for message, place in entries:
            if message.sources[0] and not any(message.targets) and "read-only" not in message.flags:
                line += self._text.count("\n", position, position := place.start("msgid"))
                self._entries.append(_Entry(message, place, line, self._form_sources(message)))

    def reuse(self, memory_of: Callable[[list[tuple[str, str]]], Find]) -> list[tuple[str, str]]:
        """Look the empty entries up among the finished ones, and return the matches.

        Those with the same msgctxt come first, and then those with none. Another msgctxt is
        never used, since it may mark another meaning.
        """
        pairs: dict[tuple[str | None, int], list[tuple[str, str]]] = defaultdict(list)
        has_plurals = any(x.message.sources[1:] for x in self._entries)
        for message in self._finished:
            if has_plurals or not message.sources[1:]:
                own = zip(self._form_sources(message), message.targets, strict=False)
                for form, pair in enumerate(own, _first_form(message)):
                    pairs[message.context, form].append(pair)
        memory = cache(lambda context, form: memory_of(pairs[context, form]))
        matches: list[tuple[str, str]] = []
        for entry in self._entries:
            forms = list(enumerate(entry.sources, _first_form(entry.message)))
            for context in (entry.message.context, None):
                found = [memory(context, i)(x) for i, x in forms if (context, i) in pairs]
                texts = list(filter(None, found))
                if not entry.known and _keeps_directives(entry, texts):
                    entry.known = texts
                    matches += zip(entry.sources, texts, strict=True)
        return matches

    @property
    def sources(self) -> list[str]:
        """The distinct lines that have to be translated."""
        texts = (text for entry in self._entries if not entry.known for text in entry.sources)
        return list(dict.fromkeys(x for text in texts for x in SEPARATOR.split(text)[::2] if x))

    def filled(self, translations: Sequence[str]) -> tuple[bytes, int]:
        """The file, and how many of its entries were filled."""
        lines = dict(zip(self.sources, translations, strict=True))
        done: list[tuple[_Entry, list[str]]] = []
        for entry in self._entries:
            texts = entry.known or _translated(entry, lines)
            if _keeps_directives(entry, texts):
                done.append((entry, texts))
            else:
                warning = "%s, line %d: left empty, since its translation changes a directive"
                log.warning(warning, self._name, entry.line)
        edits = [edit for entry, texts in done for edit in _edits(entry, texts)]
        edits += self._header_edits(
            has_plurals=any(entry.message.sources[1:] for entry, _ in done),
            is_ascii=self._text.isascii() and all(text.isascii() for *_, text in edits),
        )
        parts, position = [], 0
        for start, end, text in sorted(edits):
            parts += [self._text[position:start], text]
            position = end
        text = "".join(parts) + self._text[position:]
        encoding = "UTF-8" if NO_CHARSET.search(self._header.targets[0]) else self._encoding
        try:
            return self._mark + text.encode(encoding), len(done)
        except UnicodeEncodeError as error:
            raise UserError(
                f"{self._name} is in {encoding}, which has no {error.object[error.start]!r}: "
                "convert it with `msgconv --to-code=UTF-8`"
            ) from None

    def _form_sources(self, message: po.Message) -> list[str]:
        """The text that each msgstr translates: the msgid or its plural."""
        if not message.sources[1:]:
            return message.sources
        stated = re.search(r"nplurals\s*=\s*([0-9]{1,9})", self._rule)
        if not (stated and 0 < (count := int(stated[1])) <= MAX_FORMS):
            raise UserError(
                f"{self._name}: mend the header's `Plural-Forms`, "
                f"which needs an nplurals from 1 to {MAX_FORMS}"
            )
        forms = plural_forms(self._rule)
        singular = forms[1] if count > 1 and singular_serves(message, forms) else None
        return [message.sources[form != singular] for form in range(count)]

    def _header_edits(self, has_plurals: bool, is_ascii: bool) -> Iterator[Edit]:
        """The changes that a filled catalogue's header needs.

        `msgfmt` needs the charset of what is not ASCII, and the rule of any plurals.
        """
        if not (place := self._header_place):
            return
        text = NO_PLURALS.sub(self._rule, place["msgstr"])
        text = text if is_ascii else NO_CHARSET.sub("UTF-8", text)
        lacking = {
            "Plural-Forms": has_plurals and self._rule,
            "Content-Type": not is_ascii and f"text/plain; charset={self._encoding}",
        }
        fields = [f"{k}: {x}\n" for k, x in lacking.items() if x and not self._header.field(k)]
        if fields and self._header.targets[0][-1:] not in ("", "\n"):
            fields[0] = f"\n{fields[0]}"
        lines = [x for field in fields for x in po.quote(field) if x != '""']
        yield place.start("msgstr"), place.end("msgstr"), _line_end(place).join([text, *lines])


def _first_form(message: po.Message) -> int:
    """Plural forms count from 0. A text without plurals is -1, since it serves no number."""
    return 0 if message.sources[1:] else -1


def _translated(entry: _Entry, lines: dict[str, str]) -> list[str]:
    """An entry's msgstrs, from the translations of its lines."""
    texts = ["".join(lines.get(x, x) for x in SEPARATOR.split(text)) for text in entry.sources]
    if "java-format" in entry.message.flags and not any(map(LONE_APOSTROPHE.search, entry.sources)):
        return [LONE_APOSTROPHE.sub("''", x) for x in texts]  # one alone starts a quotation
    return texts


def _keeps_directives(entry: _Entry, texts: list[str]) -> bool:
    """Whether each msgstr is there, with its source's directives and outer line feeds."""

    def shape(text: str) -> tuple[object, ...]:
        return directives(text, entry.message.flags), text[:1] == "\n", text[-1:] == "\n"

    return list(map(shape, texts)) == list(map(shape, entry.sources))


def _can_fill(language: str, stated: str) -> bool:
    """A model fills the catalogues of any region, but not those of another script."""
    if is_specific(language) and is_specific(stated) and script_of(language) != script_of(stated):
        return False
    return language == UNDETERMINED or same_language(bare_locale(stated), language)


def _line_end(place: re.Match[str]) -> str:
    return "\r\n" if "\r\n" in place[0] else "\n"


def _edits(entry: _Entry, texts: list[str]) -> Iterator[Edit]:
    """Write an entry's translations, and its flag `fuzzy`."""
    place, newline = entry.place, _line_end(entry.place)
    keywords = (f"msgstr[{i}]" if entry.message.sources[1:] else "msgstr" for i in range(MAX_FORMS))
    forms = (
        f"{x} {newline.join(po.quote(text))}" for x, text in zip(keywords, texts, strict=False)
    )
    yield *place.span("msgstr"), newline.join(forms)

    text, start, end = place.string, po.own_comments(place), place.end("comments")
    if flags := list(po.FLAGS.finditer(text, start, end)):
        if not re.search(r"\bfuzzy\b", flags[-1][1]):  # gettext reads only the last such line
            yield flags[-1].start(1), flags[-1].start(1), " fuzzy,"
    else:  # flags stand after the other comments, but before an earlier msgid (#|)
        at = (
            earlier.start()
            if (earlier := re.compile(r"^#\|", re.M).search(text, start, end))
            else end
        )
        yield at, at, f"#, fuzzy{newline}"
