"""The parts of a text that are translated apart: lines, cells, HTML's blocks, ICU's branches."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ddrs.span_patterns import BRANCH
from ddrs.spans import Span
from ddrs.text.alphabet import LETTER
from ddrs.text.placeholders import interleave, texts_around
from ddrs.text.prose import MARKER, MARKERS
from ddrs.text.sentences import CLOSING_TAG

_BLOCKS = (
    "address|article|aside|blockquote|body|button|caption|dd|details|dialog|div|dl|dt|fieldset"
    "|figcaption|figure|footer|form|h1|h2|h3|h4|h5|h6|head|header|html|legend|li|main|meta|nav"
    "|noscript|ol|optgroup|option|p|pre|section|select|summary|table|tbody|td|tfoot|th|thead|title"
    "|tr|ul"
)
BLOCKS = frozenset(slash + name for name in _BLOCKS.split("|") for slash in ("", "/"))
# These need no closing tag to be HTML. Another lone tag, such as `<title>`, may stand for a word.
BREAKS = frozenset(["br", "hr", "p", "/p", "li", "/li", "pre"])
LAYOUT = re.compile(rf"\||\n[ \t]*+{MARKER}*+")
# Inside an element, a line feed only wraps the text, unless a blank line or a marker follows.
LAYOUT_IN_HTML = re.compile(rf"\||\n[ \t\r]*+(?:(?=\n)|{MARKER}++)")
WRAP = re.compile(r"(?<!\s)[^\S\n]*+\n\s*+")
BRANCHES = re.compile(rf"\{{({BRANCH})\}}")
CHOICES = re.compile(rf"(?<=[,|])[^#<\u2264|,]*+[#<\u2264]((?:[^{{}}|]++|\{{{BRANCH}\}})*+)")

Cut = tuple[int, int]  # where a part ends, and where the next one starts


class Part(NamedTuple):
    start: int
    end: int
    spans: Sequence[Span]
    gap: str  # what stands between it and the next


def cut(text: str, whole: Part, cuts: Iterable[Cut]) -> Iterator[Part]:
    """Cut a part of a text into smaller parts. `cuts` are in order, and outside the spans."""
    start, first, spans = whole.start, 0, whole.spans
    for end, following in cuts:
        last = first
        while last < len(spans) and spans[last].start < end:
            last += 1
        yield Part(start, end, spans[first:last], text[end:following])
        start, first = following, last
    yield Part(start, whole.end, spans[first:], whole.gap)


def blocks(text: str, spans: Sequence[Span], html: bool) -> Iterable[Part]:
    """The runs of prose in a text. No sentence reaches from one into the next.

    `html` is whether the text is known to be HTML, even outside its elements.
    """
    whole, marker = Part(0, len(text), spans, ""), MARKERS.match(text)
    named = [x for x in spans if x.name in BLOCKS or x.name in BREAKS]
    if not (named or "\n" in text or "|" in text or (marker and marker[0])):
        return [whole]
    return cut(text, whole, _block_ends(text, spans, html or any(x.partner for x in named), html))


def _block_ends(text: str, spans: Sequence[Span], is_html: bool, depth: int) -> Iterator[Cut]:
    start = 0
    for span in [*spans, None]:
        end = span.start if span else len(text)
        if not start and (marker := MARKERS.match(text, 0, end)) and marker[0]:
            yield marker.span()
        for found in (LAYOUT_IN_HTML if depth else LAYOUT).finditer(text, start, end):
            yield found.span()
        if span:
            start = span.end
            if span.name in BREAKS or (is_html and span.name in BLOCKS):
                depth += span.opens - span.closes
                yield from ((span.start, span.start), (span.end, span.end))


def outline(text: str, part: Part) -> str:
    """A part in which to seek sentences' ends. Fillers stand for its spans and line feeds."""
    texts = texts_around(text, part.spans, part.start, part.end)
    fillers = [
        (CLOSING_TAG if x.closes else "\x02" if x.is_tag else "X") * len(x.text) for x in part.spans
    ]
    filled = interleave(texts, fillers)
    return WRAP.sub(lambda x: " " * len(x[0]), filled) if "\n" in filled else filled


def entry_ends(text: str, part: Part) -> Iterator[int]:
    """Where like elements follow each other with no words outside them, as in a menu of links."""
    spans = part.spans
    texts = texts_around(text, spans, part.start, part.end)
    if LETTER.search(texts[-1]):
        return
    depth, shallowest = 0, len(spans)  # the least depth at which there are words
    depths = []
    for span, before in zip(spans, texts, strict=False):
        if depth < shallowest and LETTER.search(before):
            shallowest = depth
        depth += span.opens - span.closes
        depths.append(depth)
    for (one, other), depth, between in zip(pairwise(spans), depths, texts[1:], strict=False):
        alike = one.closes and other.opens and one.name == f"/{other.name}"
        if alike and depth < shallowest and not between.strip():
            yield one.end


def rewrap(text: str, spans: Sequence[Span], source: str) -> str:
    """Give a translation the line feeds of its source, at the spaces that are about as far in."""
    spaces = re.finditer(" ", outline(text, Part(0, len(text), spans, "")))
    parts, start = [], 0
    for wrap in WRAP.finditer(source):
        share = wrap.start() / len(source)
        at = next((x.start() for x in spaces if x.end() >= share * len(text) - 4), len(text))
        parts += [text[start:at], wrap[0]]
        start = at + 1
    return "".join(parts) + text[start:]


def branches(message: Span) -> list[tuple[int, int]]:
    """Where an ICU message has its texts, from its own start."""
    pattern = CHOICES if message.name.endswith(",choice") else BRANCHES
    return [x.span(1) for x in pattern.finditer(message.text, 1, len(message.text) - 1)]
