"""The first step from a line to what a model reads, in training and in serving alike."""

import html
import re
from typing import NamedTuple

from ddrs import span_patterns
from ddrs.formats.accelerators import drop_accelerator
from ddrs.spans import Span, SpanPattern, find_spans
from ddrs.text.placeholders import Masked, interleave, texts_around
from ddrs.text.spacing import clean, is_tidy, margins

SPELLING = re.compile(span_patterns.SPELLING)
# What makes a line an item of a list, a task, a heading, a quotation or a link's definition.
MARKER = r"(?:(?:[-*+\u2013\u2022]|#{1,6}|>++|\[[ xX]\]|\[[\w -]++\]:) ++)"
MARKERS = re.compile(f"{MARKER}*+")


class Prose(NamedTuple):
    """A line with its words in their plain spelling, its spans, and what was taken from it."""

    text: str
    spans: list[Span]
    accelerator: str
    margins: tuple[str, str]

    def whole(self) -> Masked:
        """The line as one sentence."""
        return Masked(self.text, self.spans, self._start(), len(self.text))

    def as_translation_of(self, source: Masked) -> str:
        """The line with the placeholders of its source."""
        return source.mask_translation(self.text, self.spans, self._start())

    def _start(self) -> int:
        found = MARKERS.match(self.text, 0, self.spans[0].start if self.spans else len(self.text))
        return found.end() if found else 0


def read_prose(line: str, pattern: SpanPattern, marks: str) -> Prose:
    """Separate a line's prose from its margins, accelerator and spans.

    `marks` are those of accelerators. The text of each span stays as it is.
    """
    line, accelerator = drop_accelerator(line, marks, pattern) if marks else (line, "")
    spans = find_spans(line, pattern)
    if is_tidy(line) and "&" not in line and line == line.strip():
        return Prose(line, spans, accelerator, ("", ""))
    texts = texts_around(line, spans, 0, len(line))
    around = margins(texts[0], texts[-1])
    texts = list(map(clean, texts))
    if "&" in line and "&" not in pattern.words:
        texts = [SPELLING.sub(lambda x: html.unescape(x[0]), text) for text in texts]
    texts[0] = texts[0].lstrip()
    texts[-1] = texts[-1].rstrip()
    own = [span.text for span in spans]
    if (text := interleave(texts, own)) != line:
        moved = find_spans(text, pattern)
        if [span.text for span in moved] != own:
            return Prose(line, spans, accelerator, ("", ""))  # cleaning would make or break a span
        spans = moved
    return Prose(text, spans, accelerator, around)
