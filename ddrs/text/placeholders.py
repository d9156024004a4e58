"""A sentence as a model sees it, with a numbered placeholder for each protected span.

`<1>` and `</1>` stand for the first pair of tags, and `{1}` for the first span of any other kind.
Text that looks like a placeholder is a span itself, so the two are never confused.
"""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import count
from operator import add

from ddrs.spans import Span
from ddrs.text.spacing import tidy

NUMBERS = 8  # after which they start again
SYMBOLS = [form.format(n + 1) for form in ("<{}>", "</{}>", "{{{}}}") for n in range(NUMBERS)]
PLACEHOLDER = re.compile(f"({'|'.join(map(re.escape, SYMBOLS))})")


class Masked:
    """A sentence whose protected spans can be replaced by placeholders.

    `texts` are what stands before, between and after the `spans` that the model has to place.
    `before` and `after` are what it need not see: the tags and the spacing around the sentence.
    """

    def __init__(self, line: str, spans: Sequence[Span], start: int, end: int) -> None:
        """The part of a line from `start` to `end`, which has these spans."""
        texts = texts_around(line, spans, start, end)
        first, last = _inner(spans, texts, start, end) if spans else (0, 0)
        self.outer = [*spans[:first], *spans[last:]]
        self.spans, self.texts = list(spans[first:last]), texts[first : last + 1]
        begin = spans[first - 1].end if first else start
        finish = spans[last].start if last < len(spans) else end
        begin += len(self.texts[0]) - len(self.texts[0].lstrip())
        self.texts[0] = self.texts[0].lstrip()
        finish -= len(self.texts[-1]) - len(self.texts[-1].rstrip())
        self.texts[-1] = self.texts[-1].rstrip()
        self.before, self.after = line[start:begin], line[finish:end]
        self.source = line[begin:finish]
        self.symbols = _number(self.spans) if self.spans else []

    def copied(self) -> str:
        """The sentence as it stands, apart from the spans that have a replacement."""
        return interleave(self.texts, [x.replacement or x.text for x in self.spans])

    def shown(self, placeholders: bool) -> str:
        """What a model reads. One that has not learned placeholders reads no spans."""
        if placeholders or not self.spans:
            return tidy(interleave(self.texts, self.symbols))
        gaps = ["" if span.partner else " " for span in self.spans]
        text = tidy(interleave(self.texts, gaps))
        return re.sub(r" (?=[.,:;!?)](?: |$))", "", text) if " " in gaps and self._raw else text

    @property
    def _raw(self) -> bool:
        """Whether its punctuation is not tokenised."""
        return not any(text.endswith((" .", " ,", " !", " ?")) for text in self.texts)

    def mask_translation(self, target: str, spans: Sequence[Span], start: int) -> str:
        """A reference from `start` on, with the source's placeholders.

        Tags are matched by name if their attributes were translated, and translated code by its
        order. Tags that the source lacks, or that the model does not see, are dropped.
        """
        symbols = dict(zip(self.spans, self.symbols, strict=True)) | dict.fromkeys(self.outer, "")
        sources = sorted(symbols, key=lambda span: span.start)
        matched = dict[Span, Span]()
        for key in (lambda x: x.text, _kind):
            free: dict[tuple[str, bool], deque[Span]] = defaultdict(deque)
            taken = set(matched.values())
            for span in sources:
                if not span.closes and span not in taken:
                    free[key(span), span.opens].append(span)
            for span in spans:
                if not span.closes and span not in matched and free[key(span), span.opens]:
                    own = matched[span] = free[key(span), span.opens].popleft()
                    if span.partner and own.partner:
                        matched[span.partner] = own.partner
        texts = texts_around(target, spans, start, len(target))
        written = [symbols[matched[x]] if x in matched else _unmatched(x) for x in spans]
        return re.sub("  +", " ", interleave(texts, written)).strip()


def _kind(span: Span) -> str:
    return span.name if span.is_tag or span.name else "`" if span.is_code else span.text


def _unmatched(span: Span) -> str:
    return "" if span.is_tag or PLACEHOLDER.fullmatch(span.text) else span.text


def _inner(spans: Sequence[Span], texts: list[str], start: int, end: int) -> tuple[int, int]:
    """The range of spans that is left when the tags around the sentence are taken off."""

    def is_alone(span: Span) -> bool:
        if span.partner:
            return not start <= span.partner.start < end
        # `<name>` may stand for a word.
        return span.is_tag and (span.text.endswith("/>") or span.name in ("br", "hr", "img", ""))

    first, last = 0, len(spans)
    while first < last:
        head, tail = spans[first], spans[last - 1]
        at_start, at_end = not texts[first].strip(), not texts[last].strip()
        if at_start and is_alone(head):
            first += 1
        elif at_end and is_alone(tail):
            last -= 1
        elif at_start and at_end and head.partner is tail:
            first, last = first + 1, last - 1
        elif at_start and head.opens and head.partner is spans[first + 1] and not texts[first + 1]:
            first += 2
        elif at_end and tail.closes and tail.partner is spans[last - 2] and not texts[last - 1]:
            last -= 2
        else:
            break
    return first, last


def _number(spans: Sequence[Span]) -> list[str]:
    pairs, others = count(), count()
    numbers: dict[Span | None, int] = {}
    symbols = []
    for span in spans:
        if span.partner and span.start < span.partner.start <= spans[-1].start:
            numbers[span.partner] = next(pairs) % NUMBERS
            symbols.append(SYMBOLS[numbers[span.partner]])
        elif span in numbers:
            symbols.append(SYMBOLS[NUMBERS + numbers[span]])
        else:
            symbols.append(SYMBOLS[2 * NUMBERS + next(others) % NUMBERS])
    return symbols


def texts_around(line: str, spans: Sequence[Span], start: int, end: int) -> list[str]:
    texts = []
    for span in spans:
        texts.append(line[start : span.start])
        start = span.end
    return [*texts, line[start:end]]


def interleave(texts: Sequence[str], between: Sequence[str]) -> str:
    return "".join(map(add, texts, between)) + texts[-1]
