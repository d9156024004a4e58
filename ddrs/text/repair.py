"""Turn whatever a model wrote into a sentence that has each protected span once, and nested."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from ddrs.spans import POSITIONAL, Span, without_spans
from ddrs.text.alphabet import UNSPACED
from ddrs.text.numbers import mend_numbers
from ddrs.text.placeholders import PLACEHOLDER, Masked, interleave

MARK, GAP = "\0", "\x01"  # where a span stands, and where something was dropped
GAPS = re.compile(f"(?<![ {GAP}]) *+{GAP}[ {GAP}]*+")
WORD = re.compile(
    rf"[{UNSPACED}]|[^\W{UNSPACED}]"
    rf"(?:[^\s{UNSPACED}]*[^\s{UNSPACED}.,;:!?)\]\"'\u2019\u201c\u201d\xab\xbb\u2026\u3002])?"
)
SPACES, DIGIT = re.compile("  +"), re.compile("[0-9]")
BAD_BYTE = "\N{REPLACEMENT CHARACTER}"  # from a byte that is no whole character
SYNTAX = "%{}<>$&@"  # characters that could form a span, or break a format string
SUSPECT = re.compile(f"[{SYNTAX}{BAD_BYTE}{MARK}{GAP}]")


@dataclass
class Notes:
    repaired: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


@dataclass(eq=False)
class _Item:
    """A span or a number of the source, and its place in the output."""

    text: str
    source_offset: int  # in the source without its spans
    span: Span | None = None
    offset: int = -1  # in the output without its placeholders
    rank: int = -1  # among the placeholders that the model wrote
    placed_by_model: bool = False


@dataclass(frozen=True)
class Repairer:
    placeholders: bool  # whether the model writes them
    raw: bool  # if not, its text is tokenised: numbers are split, and @ and & are in its words
    languages: tuple[str, str]
    find: Callable[[str], list[Span]]

    def restore(
        self, masked: Masked, output: str, notes: Notes, has_markup: bool, cautious: bool
    ) -> str:
        """`has_markup` is of the whole line. If `cautious`, no word can join a span or form one."""
        source = MARK.join(masked.texts)
        pieces = PLACEHOLDER.split(output) if self.placeholders else [output]
        if not cautious and self._is_sound(masked, source, pieces):
            return interleave(pieces[::2], [span.text for span in masked.spans])
        offsets = accumulate(len(text) + 1 for text in masked.texts)
        items = [_Item(x.text, end - 1, x) for x, end in zip(masked.spans, offsets, strict=False)]
        found = _claim(pieces[1::2], masked.symbols, items)
        unwanted = [x for x in SYNTAX if cautious or (has_markup and self.raw and x not in source)]
        unwanted += [BAD_BYTE] * (BAD_BYTE not in source)
        pieces[::2] = (self._without_own_spans(x, unwanted, notes) for x in pieces[::2])
        text = interleave(pieces[::2], [MARK if item else GAP for item in found])
        if self.raw and DIGIT.search(source):
            text = _with_numbers(source, text, self.languages, items, notes)
        text = GAPS.sub(_closed, text) if GAP in text else text
        if not items and not found:
            return text.strip()
        texts = SPACES.sub(" ", text).strip().split(MARK)
        for rank, (item, end) in enumerate(
            zip(filter(None, found), accumulate(map(len, texts)), strict=False)
        ):
            item.offset, item.rank, item.placed_by_model = end, rank, True
        text = "".join(texts)
        _place_the_rest(items, source, text)
        order = _tighten(_mend_order(items), items)
        repeated = [x for x, item in zip(pieces[1::2], found, strict=True) if item is None]
        originals = dict(zip(masked.symbols, masked.spans, strict=True))
        notes.repaired += [originals[x].text if x in originals else x for x in repeated]
        notes.repaired += [item.text for item in items if not item.placed_by_model]
        return _assemble(order, source, text, cautious)

    def _is_sound(self, masked: Masked, source: str, pieces: list[str]) -> bool:
        """Whether the model kept the source's order, and wrote nothing that might need repair."""
        if pieces[1::2] != masked.symbols or "" in masked.texts[1:-1] or DIGIT.search(source):
            return False
        texts, text = pieces[::2], "x".join(pieces[::2])
        is_tidy = text == text.strip() and "  " not in text
        return is_tidy and not SUSPECT.search(text) and not any(map(self.find, texts))

    def _without_own_spans(self, piece: str, unwanted: list[str], notes: Notes) -> str:
        """A span that the model spells out is not the source's. Dropping one may expose another."""
        piece, before = piece.replace(MARK, " "), None
        while piece != before:
            before = piece
            if spans := self.find(piece):
                notes.repaired += [span.text for span in spans if span.text != GAP]
                piece = without_spans(piece, spans, GAP)
            for character in unwanted:
                if character in piece:
                    notes.repaired.append(character)
                    piece = piece.replace(character, GAP)
        return piece


def _with_numbers(
    source: str, output: str, languages: tuple[str, str], items: list[_Item], notes: Notes
) -> str:
    """Mend the output's numbers, and add those that it lacks to `items`."""
    output, changed, absent, doubtful = mend_numbers(source, output, languages, GAP)
    notes.repaired += changed
    notes.missing += doubtful
    items += (_Item(source[start:end], start) for start, end in absent)
    items.sort(key=lambda item: item.source_offset)
    return output


def _closed(gap: re.Match[str]) -> str:
    following = gap.string[gap.end() : gap.end() + 1]
    return "" if following in ".,:;!?)" or not (following.isalnum() or " " in gap[0]) else " "


def _claim(written: list[str], symbols: list[str], items: list[_Item]) -> list[_Item | None]:
    """The span of each placeholder in the output, or None if it is repeated or invented."""
    free: dict[str, deque[_Item]] = defaultdict(deque)
    for symbol, item in zip(symbols, items, strict=True):
        free[symbol].append(item)
    return [free[symbol].popleft() if free[symbol] else None for symbol in written]


def _place_the_rest(items: Sequence[_Item], source: str, output: str) -> None:
    """Put each between two words, as far from its placed neighbours as it is in the source."""
    if all(item.placed_by_model for item in items):
        return
    words = [x.span() for x in WORD.finditer(output)]
    starts = [start for start, _ in words]
    own = [x.start() for x in WORD.finditer(source.replace(MARK, " "))]
    anchors = [(-1, 0, 0, -1)]  # an item's number, the words before it on each side, and its rank
    for i, x in enumerate(items):
        if x.placed_by_model:
            anchors.append(
                (i, bisect_left(own, x.source_offset), bisect_left(starts, x.offset), x.rank)
            )
    anchors.append((len(items), len(own), len(words), len(items)))
    numbers, last = [anchor[0] for anchor in anchors], len(source.rstrip(f"{MARK} "))
    first = len(source) - len(source.lstrip(f"{MARK} "))
    opened: dict[Span | None, tuple[int, int]] = {}
    for i, item in enumerate(items):
        if item.placed_by_model:
            continue
        after = bisect_right(numbers, i)
        (_, k0, j0, item.rank), (_, k1, j1, _) = anchors[after - 1], anchors[after]
        if j1 < j0:
            k1, j1 = len(own), len(words)
        k = bisect_left(own, item.source_offset)
        j = j0 + round((k - k0) * (j1 - j0) / max(1, k1 - k0))
        opens = bool(item.span and item.span.opens)
        left, right = _neighbours(item, source)
        if opens:
            j = min(j, max(0, len(words) - 1)) if k < len(own) else j
            opened[item.span] = k, j
        elif item.span and (start := opened.get(item.span.partner)) and k > start[0]:
            j = min(max(j, start[1] + 1), len(words))  # a pair that held words still does
        if item.source_offset <= first or item.source_offset >= last:
            item.offset = 0 if item.source_offset <= first else len(output)
        elif j < len(words) and (opens or not j or (right.isalnum() and not left.isalnum())):
            item.offset = words[j][0]
        else:
            item.offset = words[j - 1][1] if j else 0
        if after > 1 and j == j0:
            item.offset = max(item.offset, items[numbers[after - 1]].offset)


def _neighbours(item: _Item, source: str) -> tuple[str, str]:
    start, end = item.source_offset, item.source_offset + (1 if item.span else len(item.text))
    return source[start - 1 : start] if start else "", source[end : end + 1]


def _mend_order(items: Sequence[_Item]) -> list[_Item]:
    """In the output's order. Tags that are not nested as they were take the source's order.

    So do variables such as `%s`, which are filled one after the other.
    """
    order = sorted(items, key=lambda item: (item.offset, item.rank))
    rules = [(_is_tag, _nested_alike), (_is_positional, _read_alike)]
    if any(_is_tag(item) and _is_positional(item) for item in items):  # as <a href="%s"> is
        rules[1] = (lambda item: True, _filled_alike)
    for belongs, is_sound in rules:
        places = [i for i, item in enumerate(order) if belongs(item)]
        original, written = list(filter(belongs, items)), [order[i] for i in places]
        if not is_sound(original, written):
            offsets = [item.offset for item in written]
            for place, item, offset in zip(places, original, offsets, strict=True):
                item.placed_by_model &= order[place] is item
                order[place], item.offset = item, offset
    return order


def _tighten(order: list[_Item], items: Sequence[_Item]) -> list[_Item]:
    """A pair that held only another pair, as `<a><img>x</img></a>` does, gains no words."""
    by_span = {item.span: item for item in items}
    for outer, inner in reversed(list(pairwise(items))):
        one, other = outer.span, inner.span
        if not (one and other and one.opens and other.opens and one.end == other.start):
            continue
        last, before = one.partner, other.partner
        if last and before and last in by_span and last.start == before.end:
            for moved, fixed in ((outer, inner), (by_span[last], by_span[before])):
                moved.placed_by_model &= moved.offset == fixed.offset
                moved.offset = fixed.offset
    return sorted(order, key=lambda item: item.offset)


def _is_tag(item: _Item) -> bool:
    return bool(item.span and item.span.is_tag)


def _is_positional(item: _Item) -> bool:
    return bool(item.span and POSITIONAL.search(item.text))


def _read_alike(original: list[_Item], written: list[_Item]) -> bool:
    return [item.text for item in original] == [item.text for item in written]


def _filled_alike(original: list[_Item], written: list[_Item]) -> bool:
    return _read_alike(*(list(filter(_is_positional, items)) for items in (original, written)))


def _nested_alike(original: list[_Item], written: list[_Item]) -> bool:
    if original == written:
        return True
    parents = _parents(item.span for item in original)
    return parents is not None and parents == _parents(item.span for item in written)


def _parents(tags: Iterable[Span | None]) -> dict[Span, Span | None] | None:
    """The pair that each tag is in. None if some tag is not closed here, or not opened."""
    parents: dict[Span, Span | None] = {}
    stack: list[Span | None] = [None]
    for tag in filter(None, tags):
        if tag.closes:
            if stack.pop() is not tag.partner:
                return None
        elif tag.opens or tag.text.endswith("/>"):
            parents[tag] = stack[-1]
            stack += [tag] * tag.opens
        else:
            return None
    return parents if len(stack) == 1 else None


def _assemble(order: Sequence[_Item], source: str, output: str, cautious: bool) -> str:
    """What the model has not placed itself is set apart from words as it was in the source."""
    parts, end, wants_space = [""], 0, False

    def add(text: str) -> None:
        nonlocal wants_space
        if text:
            parts.append(" " + text if wants_space and (cautious or text[0].isalnum()) else text)
            wants_space = False

    for item in order:
        add(output[end : item.offset])
        end, apart = item.offset, cautious and not _is_tag(item)
        paired = bool(item.span and item.span.partner)
        loose = not (item.placed_by_model or paired)
        left, right = _neighbours(item, source)
        spaced = left == " " or (not _is_tag(item) and not left.isalnum() and left != MARK)
        previous = parts[-1][-1:]
        spaced |= previous.isdigit() and not item.span  # or two numbers would become one
        if previous not in " " and (apart or (loose and spaced and previous not in "([")):
            parts.append(" ")
        add(item.text)
        is_word = not item.span or item.text[-1].isalnum()
        wants_space = apart or (loose and (is_word or not right.isalnum()))
    add(output[end:])
    return "".join(parts)
