"""The syntax of gettext's `.po` and `.mo` files.

Babel, polib and translate-toolkit each refuse or misread files that `msgfmt` accepts, such as those
with octal escapes. None tells where an entry's parts stand, which filling needs to change no other
byte.
"""

import codecs
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ddrs.errors import UserError

MO_MAGIC = {b"\xde\x12\x04\x95": "<", b"\x95\x04\x12\xde": ">"}  # with the byte order of each
GAP = r"(?:\s++|#[^\n]*+)*+"
STRING = r'"(?:[^"\\\n]++|\\\r?[\s\S])*+"'
STRINGS = rf"(?:\s*+{STRING})++"
MSGSTR = r"msgstr(?:\s*+\[\s*+[0-9]++\s*+\])?+"
PO_START = re.compile(rf'{GAP}(?:msgid|msgctxt|domain\s*+{STRING}{GAP}msg\w++)\s*+"')
# Every part is optional, so a match ends where a faulty entry goes wrong.
ENTRY = re.compile(
    rf"(?P<comments>{GAP}(?:domain{STRINGS}{GAP})?)(?:msgctxt(?P<msgctxt>{STRINGS}){GAP})?"
    rf"(?:msgid(?P<msgid>{STRINGS}){GAP}(?:msgid_plural(?P<plural>{STRINGS}){GAP})?"
    rf"(?P<msgstr>{MSGSTR}{STRINGS}(?:{GAP}{MSGSTR}{STRINGS})*+)?)?"
)
_STRING, _FORM = re.compile(STRING), re.compile(rf"{GAP}{MSGSTR}({STRINGS})")
_ESCAPE = re.compile(r"((?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})++)|\\\r?([\s\S])")
ESCAPES = dict(zip('abtnvfr"\\', '\a\b\t\n\v\f\r"\\', strict=True))
FLAGS = re.compile(r"^[ \t]*#,(.*)", re.M)
OBSOLETE = re.compile(r'^[ \t]*#~[ \t]*msgid[\s"]', re.M)


@dataclass(frozen=True)
class Message:
    context: str | None
    sources: list[str]  # the msgid, and any plural
    targets: list[str]
    flags: frozenset[str] = frozenset()

    @property
    def is_header(self) -> bool:
        return self.sources == [""] and self.context is None

    @property
    def is_finished(self) -> bool:
        return bool(self.sources[0]) and all(self.targets) and "fuzzy" not in self.flags

    def field(self, name: str) -> str:
        """The value of one of a header's fields, or "" if it has no such field."""
        found = re.search(rf"^[ \t]*{name}:(.*)", self.targets[0], re.M | re.I)
        return found[1].strip() if found else ""


NO_HEADER = Message(None, [""], [""])


def po_entries(text: str, name: object, encoding: str) -> Iterator[tuple[Message, re.Match[str]]]:
    """Each message that is not obsolete, and its match of `ENTRY`."""
    position = 0
    while found := ENTRY.match(text, position):
        position = found.end()
        if not found["msgstr"]:
            if found.end("comments") == len(text):
                return
            expected = "msgstr" if found["msgid"] else "msgid"
            raise _error(found, position, name, f"expected {expected} and a text in quotes")
        try:
            context, *sources = (
                x and _unquote(x, encoding) for x in found.group("msgctxt", "msgid", "plural")
            )
            targets = [_unquote(x, encoding) for x in _FORM.findall(found["msgstr"])]
        except ValueError:
            cause = f"this entry's escaped bytes are not {encoding}"
            raise _error(found, found.start("msgid"), name, cause) from None
        lines = FLAGS.findall(text[own_comments(found) : found.end("comments")])
        flags = frozenset(" ".join(lines).replace(",", " ").split())
        yield Message(context, [x for x in sources if x is not None], targets, flags), found


def own_comments(entry: re.Match[str]) -> int:
    """Where an entry's comments start: after those of any obsolete entry before it."""
    return max(entry.start(), entry.string.rfind("\n#~", *entry.span("comments")) + 1)


def _unquote(strings: str, encoding: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if not escape[1]:
            return "" if escape[2] == "\n" else ESCAPES.get(escape[2], escape[0])
        codes = escape[1].split("\\")[1:]
        return bytes(int(x[1:], 16) if x[0] == "x" else int(x, 8) for x in codes).decode(encoding)

    return "".join(_ESCAPE.sub(character, x[1:-1]) for x in _STRING.findall(strings))


def quote(text: str) -> list[str]:
    """The lines that spell a text, as gettext writes them without wrapping."""
    escapes = str.maketrans({value: f"\\{key}" for key, value in ESCAPES.items()})
    lines = [f'"{x.translate(escapes)}"' for x in re.findall(r".*\n|.+", text)]
    return lines if len(lines) == 1 else ['""', *lines]


def _error(entry: re.Match[str], position: int, name: object, cause: str) -> UserError:
    line = entry.string.count("\n", 0, position) + 1
    return UserError(f"{name}, line {line}: {cause}. Mend it until `msgfmt` accepts it.")


def po_charset(head: bytes) -> str | None:
    """The encoding that a .po file's header states."""
    found = ENTRY.match(head.decode("latin-1"))
    if not (found and found["msgstr"]):
        return None
    return _charset("".join(x[1:-1] for x in _STRING.findall(found["msgstr"])))


def _charset(header: str) -> str | None:
    """The header's charset. None for ASCII, and for a name such as a template's CHARSET."""
    with suppress(LookupError):
        if found := re.search(r"charset= ?([\w.-]+)", header):
            return None if codecs.lookup(found[1]).name == "ascii" else found[1]
    return None


def mo_messages(content: bytes, name: object, encoding: str | None) -> Iterator[Message]:
    """The header comes first. The table of messages with macros such as <PRIu64> is not read."""
    unread = 2 * len(content)  # strings that overlap could give text without end

    def string(table: int, number: int) -> bytes:
        nonlocal unread
        length, start = struct.unpack_from(f"{order}2I", content, table + 8 * number)
        if (unread := unread - length) < 0 or start + length > len(content):
            raise ValueError("a string lies outside it")
        return content[start : start + length]

    try:
        order = MO_MAGIC[content[:4]]
        count, sources, targets = struct.unpack_from(f"{order}3I", content, 8)
        for number in range(count):
            key, value = string(sources, number), string(targets, number)
            if not key:  # the names in a header are often in another encoding than it states
                yield Message(None, [""], [header := value.decode("latin-1")])
                encoding = encoding or _charset(header)
                continue
            context, marked, source = key.decode(encoding or "UTF-8").rpartition("\x04")
            forms = value.decode(encoding or "UTF-8").split("\0")
            yield Message(context if marked else None, source.split("\0"), forms)
    except (ValueError, LookupError, struct.error) as error:
        raise UserError(f"{name} is not a whole .mo file ({error}): give its .po file") from None
