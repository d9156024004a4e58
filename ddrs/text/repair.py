"""Turn whatever a model wrote into a sentence that has each protected span once, and nested."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise

from ddrs.span_patterns import PRINTF
from ddrs.spans import (
    Span,
    SpanPattern,
    are_intact,
    find_spans,
    finder,
    may_be_prose,
    with_more,
    without_spans,
)
from ddrs.text.numbers import NUMBER, mend_numbers
from ddrs.text.placeholders import PLACEHOLDER, Masked, interleave, texts_around
from ddrs.text.placement import MARK, Item, with_spans

GAP = "\x01"  # where something was dropped
GAPS = re.compile(f"(?<![ {GAP}]) *+{GAP}[ {GAP}]*+")
SPACES, DIGIT = re.compile("  +"), re.compile("[0-9]")
MOST_SOUGHT = 20  # foreign words of a sentence that are looked for in its output
BAD_BYTE = "\N{REPLACEMENT CHARACTER}"  # from a byte that is no whole character
NEVER_PROSE = "{}" + BAD_BYTE
SIGNS = "%{}<>$&@`*_[]\\"  # characters that could form a span, or break a format string
SUSPECT = re.compile(f"[%<>&`*\\[\\]|{NEVER_PROSE}{MARK}{GAP}]")
DIRECTIVE, OPEN_TAG = re.compile(f"%(?:%|{PRINTF})"), re.compile("<(?=[^ =0-9])")


@dataclass
class Notes:
    repaired: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    untranslated: bool = False  # whether some of `missing` is text that stands for its translation

    def add_untranslated(self, text: str) -> None:
        self.missing.append(text)
        self.untranslated = True


@dataclass
class Syntax:
    """The characters that mean something in a line, and that a model must not add as they are."""

    line: str
    spans: Sequence[Span]
    html: bool = False  # whether the line is known to be HTML, even if it has no markup
    in_message: bool = False  # whether it is a branch of an ICU message

    def escaped(self, text: str) -> str:
        """A user's term as this line must spell it."""
        if text.isalnum():
            return text
        return text.translate({ord(x): y for x, y in self.escapes.items() if y != GAP})

    @cached_property
    def known(self) -> set[Span]:
        return set(self.spans)

    @cached_property
    def has_percent(self) -> bool:
        return any(x.text[0] == "%" for x in self.spans)

    @cached_property
    def escapes(self) -> dict[str, str]:
        escapes = dict.fromkeys(NEVER_PROSE, GAP)
        texts = [x.text for x in self.spans]
        if self.html or any(x[0] == "&" or (x[0] == "<" and "/" in x) for x in texts):
            escapes |= {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
        if any(map(DIRECTIVE.fullmatch, texts)):
            escapes["%"] = "%%"
        if "](" in self.line:
            escapes |= {"[": "(", "]": ")"}
        if self.in_message:  # where an apostrophe would quote what follows it
            escapes |= {"'": "\u2019", "#": GAP, "|": GAP}
        return escapes | {x: GAP for x in "`*|" if x in self.line}


@dataclass(frozen=True)
class Repairer:
    placeholders: bool  # whether the model writes them
    raw: bool  # if not, its text is tokenised: numbers are split, and @ and & are in its words
    languages: tuple[str, str]
    pattern: SpanPattern

    def restore(self, masked: Masked, output: str, syntax: Syntax, notes: Notes) -> str | None:
        """The sentence with its spans, or None if they cannot be put into this output."""
        pieces = PLACEHOLDER.split(output) if self.placeholders else [output]
        if not syntax.in_message and self._is_sound(masked, pieces):
            text = interleave(pieces[::2], [x.replacement or x.text for x in masked.spans])
            copied = [x.text for x in masked.spans if not x.replacement or x in syntax.known]
            if [x.text for x in self._find(text)] == copied:
                return text
        for cautious in (False, True):
            own = Notes()
            text = self._repair(masked, pieces, syntax, own, cautious)
            written = self._find(text)
            # Foreign words are not found again, and a term's translation may hold spans of its own.
            others = map(self._find, (masked.source, masked.copied()))
            if are_intact(masked.spans, written) or any(are_intact(x, written) for x in others):
                notes.repaired += own.repaired
                notes.missing += own.missing
                return text
        return None

    def _find(self, text: str) -> list[Span]:
        return find_spans(text, self.pattern)

    def _is_sound(self, masked: Masked, pieces: list[str]) -> bool:
        """Whether the model kept the source's order, and wrote nothing that might need repair."""
        inner = masked.texts[1:-1]
        if pieces[1::2] != masked.symbols or "" in inner or not all(map(str.strip, pieces[2:-1:2])):
            return False
        source, text = MARK.join(masked.texts), MARK.join(pieces[::2])
        if DIGIT.search(source) and NUMBER.findall(source) != NUMBER.findall(text):
            return False
        return "  " not in text and not any(map(SUSPECT.search, pieces[::2]))

    def _repair(
        self, masked: Masked, pieces: list[str], syntax: Syntax, notes: Notes, cautious: bool
    ) -> str:
        """Repair one translation. If `cautious`, no word can join a span or form one."""
        source = MARK.join(masked.texts)
        offsets = accumulate(len(text) + 1 for text in masked.texts)
        items = [Item(x, end - 1) for x, end in zip(masked.spans, offsets, strict=False)]
        texts, found = self._claim(masked, pieces, items, syntax, notes)
        escapes = {}
        if cautious or syntax.in_message or any(map(SUSPECT.search, texts)):
            always = "'&<>" if syntax.html else "'"
            escapes = {x: y for x, y in syntax.escapes.items() if x not in source or x in always}
            escapes = dict.fromkeys(SIGNS, GAP) | escapes if cautious else escapes
        texts = [self._as_prose(x, source, syntax, escapes, notes) for x in texts]
        text = interleave(texts, [MARK if item else GAP for item in found])
        if self.raw and DIGIT.search(source):
            text, corrected, doubtful = mend_numbers(source, text, self.languages)
            notes.repaired += corrected
            notes.missing += doubtful
        text = SPACES.sub(" ", GAPS.sub(_closed, text) if GAP in text else text).strip()
        if not items:
            return text
        text = with_spans(text, list(filter(None, found)), items, source, cautious)
        notes.repaired += [item.span.text for item in items if not item.placed_by_model]
        return text

    def _claim(
        self, masked: Masked, pieces: list[str], items: list[Item], syntax: Syntax, notes: Notes
    ) -> tuple[list[str], list[Item | None]]:
        """The output's texts, and the span between each two, or None if that is to be dropped.

        A model places a span by its placeholder, or by spelling it out.
        """
        free: dict[str, deque[Item]] = defaultdict(deque)
        spelled = {item.span.text for item in items}
        for symbol, item in zip(masked.symbols, items, strict=True):
            free[symbol].append(item)
            free[MARK + item.span.text].append(item)
        unread = (x for x in masked.spans[:MOST_SOUGHT] if x not in syntax.known)
        words = {x.text for x in unread if not x.replacement and any(x.text in y for y in pieces)}
        texts, written = [], []
        for i, piece in enumerate(pieces[::2]):
            spans = [x for x in self._find(piece) if x.text in spelled] if items else []
            if words:  # the pattern finds no foreign word or sign, but a model may write its bytes
                spans = with_more(piece, spans, finder(_any_of(words)))
            texts += texts_around(piece, spans, 0, len(piece))
            written += [*(MARK + x.text for x in spans), *pieces[2 * i + 1 : 2 * i + 2]]
        originals = dict(zip(masked.symbols, masked.spans, strict=True))
        found: list[Item | None] = []
        for name in written:
            while free[name] and free[name][0].placed_by_model:
                free[name].popleft()
            found.append(free[name][0] if free[name] else None)
            if found[-1]:
                found[-1].placed_by_model = True
            else:
                notes.repaired.append(
                    originals[name].text if name in originals else name.strip(MARK)
                )
        for i, (one, other) in enumerate(pairwise(found[:])):
            if not (one and other and one.span.partner is other.span) or texts[i + 1].strip():
                continue
            if one.span.end != other.span.start:  # a link or an emphasis that lost its words
                found[i] = found[i + 1] = None
                one.placed_by_model = other.placed_by_model = False
        return texts, found

    def _as_prose(
        self, piece: str, source: str, syntax: Syntax, escapes: dict[str, str], notes: Notes
    ) -> str:
        """Drop the markup that the model made up, which may expose more, and escape its signs."""
        piece = piece.replace(MARK, " ")
        for _ in range(2):
            spans = [x for x in self._find(piece) if not may_be_prose(x, syntax.has_percent)]
            if not spans:
                break
            notes.repaired += [span.text for span in spans]
            piece = without_spans(piece, spans, GAP)
        if "<" in piece and "<" not in source and "<" not in escapes and self.raw:
            piece = OPEN_TAG.sub(GAP, piece)  # another sentence might close it
        if escapes and self.raw:
            notes.repaired += [x for x in escapes if x in piece]
            piece = piece.translate(str.maketrans(escapes))
        return piece


def _any_of(words: set[str]) -> re.Pattern[str]:
    """Matches these words whole, and these signs anywhere."""
    longest_first = sorted(words, key=len, reverse=True)
    whole = (rf"\b{re.escape(x)}\b" if x.isalpha() else re.escape(x) for x in longest_first)
    return re.compile("|".join(whole))


def _closed(gap: re.Match[str]) -> str:
    following = gap.string[gap.end() : gap.end() + 1]
    return "" if following in ".,:;!?)" or not (following.isalnum() or " " in gap[0]) else " "
