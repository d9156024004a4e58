"""Where a sentence's spans go in its translation, if the model did not place them all well."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from ddrs.span_patterns import UNSPACED
from ddrs.spans import POSITIONAL, Span, is_mark
from ddrs.text.numbers import NUMBER

MARK = "\0"  # where a span stands
WORD = re.compile(
    rf"[{UNSPACED}]|[^\W{UNSPACED}]"
    rf"(?:[^\s{UNSPACED}]*[^\s{UNSPACED}.,;:!?)\]\"'\u2019\u201c\u201d\xab\xbb\u2026\u3002])?"
)
BETWEEN_WORDS = re.compile(rf"[\s{UNSPACED}\u3000-\u303f\uff00-\uffef]")
NAME_OR_NUMBER = re.compile(rf"\b[A-Z][^\W{UNSPACED}]++|{NUMBER.pattern}")
PUNCTUATION = re.compile(r"[.,:;!?)]++(?: |$)")


@dataclass(eq=False)
class Item:
    """A span of the source, and its place in the output."""

    span: Span
    source_offset: int  # in the source with a MARK for each span
    offset: int = -1  # in the output without its placeholders
    rank: int = -1  # among the placeholders that the model wrote
    placed_by_model: bool = False


def with_spans(
    output: str, placed: Sequence[Item], items: Sequence[Item], source: str, cautious: bool
) -> str:
    """The output with all `items`. It has a MARK for each of those that the model has `placed`."""
    texts = output.split(MARK)
    for rank, (item, end) in enumerate(zip(placed, accumulate(map(len, texts)), strict=False)):
        item.offset, item.rank = end, rank
    output = "".join(texts)
    if not all(item.placed_by_model for item in items):
        _place_the_rest(items, source, output)
        _follow_copied_words(items, source, output)
    order = _tighten(_mend_order(items), items)
    _hug(order, output)
    return _assemble(order, source, output, cautious)


def _place_the_rest(items: Sequence[Item], source: str, output: str) -> None:
    """Put each between two words, as far from its placed neighbours as it is in the source."""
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
        opens = item.span.opens
        left, right = _neighbours(item, source)
        if opens:
            j = min(j, max(0, len(words) - 1)) if k < len(own) else j
            opened[item.span] = k, j
        elif (start := opened.get(item.span.partner)) and k > start[0]:
            j = min(max(j, start[1] + 1), len(words))  # a pair that held words still does
        if item.source_offset <= first or item.source_offset >= last:
            item.offset = 0 if item.source_offset <= first else len(output)
        elif j < len(words) and (opens or not j or (right.isalnum() and not left.isalnum())):
            item.offset = words[j][0]
        else:
            item.offset = words[j - 1][1] if j else 0
        if after > 1 and j == j0:
            item.offset = max(item.offset, items[numbers[after - 1]].offset)


def _follow_copied_words(items: Sequence[Item], source: str, output: str) -> None:
    """Keep a lone span beside a name or a number that each side has once, as in `$35`."""
    own, written = (_single_names(x) for x in (source, output))
    copies = [(x, written[key]) for key, x in own.items() if key in written]
    starts = {x.start(): y.start() for x, y in copies}
    ends = {x.end(): y.end() for x, y in copies}
    for item in items:
        if not (item.placed_by_model or item.span.is_tag):
            at = item.source_offset
            places = [starts.get(at + 1), ends.get(at)]
            places += [ends.get(at - 1)] * (source[at - 1 : at] == " ")
            item.offset = next((x for x in places if x is not None), item.offset)


def _single_names(text: str) -> dict[str, re.Match[str]]:
    found = [(re.sub(r"\W", "", x[0]), x) for x in NAME_OR_NUMBER.finditer(text)]
    counts = Counter(key for key, _ in found)
    return {key: x for key, x in found if counts[key] == 1}


def _neighbours(item: Item, source: str) -> tuple[str, str]:
    """The characters beside it in the source. One of a script without spaces counts as a space."""
    at = item.source_offset
    left, right = (
        BETWEEN_WORDS.sub(" ", x) for x in (source[at - 1 : at], source[at + 1 : at + 2])
    )
    return left, right


def _mend_order(items: Sequence[Item]) -> list[Item]:
    """The items in the output's order. Tags that lost their nesting take the source's order.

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


def _tighten(order: list[Item], items: Sequence[Item]) -> list[Item]:
    """A pair that held only another pair, as `<a><img>x</img></a>` does, gains no words."""
    by_span = {item.span: item for item in items}
    for outer, inner in reversed(list(pairwise(items))):
        one, other = outer.span, inner.span
        if not (one.opens and other.opens and one.end == other.start):
            continue
        last, before = one.partner, other.partner
        if last and before and last in by_span and last.start == before.end:
            for moved, fixed in ((outer, inner), (by_span[last], by_span[before])):
                moved.placed_by_model &= moved.offset == fixed.offset
                moved.offset = fixed.offset
    return sorted(order, key=lambda item: item.offset)


def _is_tag(item: Item) -> bool:
    return item.span.is_tag


def _is_positional(item: Item) -> bool:
    return bool(POSITIONAL.search(item.span.text))


def _read_alike(original: list[Item], written: list[Item]) -> bool:
    return [item.span.text for item in original] == [item.span.text for item in written]


def _filled_alike(original: list[Item], written: list[Item]) -> bool:
    return _read_alike(*(list(filter(_is_positional, items)) for items in (original, written)))


def _nested_alike(original: list[Item], written: list[Item]) -> bool:
    if original == written:
        return True
    parents = _parents(item.span for item in original)
    return parents is not None and parents == _parents(item.span for item in written)


def _parents(tags: Iterable[Span]) -> dict[Span, Span | None] | None:
    """The pair that each tag is in. None if some tag is not closed here, or not opened."""
    parents: dict[Span, Span | None] = {}
    stack: list[Span | None] = [None]
    for tag in tags:
        if tag.closes:
            if stack.pop() is not tag.partner:
                return None
        elif tag.opens or tag.text.endswith("/>"):
            parents[tag] = stack[-1]
            stack += [tag] * tag.opens
        else:
            return None
    return parents if len(stack) == 1 else None


def _hug(order: Sequence[Item], output: str) -> None:
    """Move Markdown's marks up to their words, since `** a**` is no emphasis."""
    limit = len(output)
    for item in reversed(order):
        if item.span.opens and is_mark(item.span):
            while item.offset < limit and output[item.offset] == " ":
                item.offset += 1
        limit = item.offset
    limit = 0
    for item in order:
        if item.span.closes and is_mark(item.span):
            while item.offset > limit and output[item.offset - 1] == " ":
                item.offset -= 1
        limit = item.offset


def _assemble(order: Sequence[Item], source: str, output: str, cautious: bool) -> str:
    """What the model has not placed itself is set apart from words as it was in the source."""
    parts, end, wants_space = [""], 0, False

    def add(text: str) -> None:
        nonlocal wants_space
        if text:
            spaced = not PUNCTUATION.match(text) if cautious else text[0].isalnum()
            parts.append(" " + text if wants_space and spaced and _may_part(text[0]) else text)
            wants_space = False

    for item in order:
        span = item.span
        add(_single_spaced(output[end : item.offset]))
        end, (left, right) = item.offset, _neighbours(item, source)
        apart = cautious and (not span.is_tag or is_mark(span))
        loose = not (item.placed_by_model or span.partner)
        spaced = left == " " or (not span.is_tag and not left.isalnum() and left != MARK)
        previous = parts[-1][-1:]
        wanted = (apart and not span.closes) or (loose and spaced and previous not in "([")
        if wanted and previous and _may_part(previous):
            parts.append(" ")
        wants_space &= not span.closes and parts[-1] != " "
        add(span.replacement or span.text)
        ends_word = span.text[-1].isalnum() or not right.isalnum()
        wants_space = (apart and not span.opens) or (loose and ends_word)
    add(_single_spaced(output[end:]))
    return "".join(parts)


def _may_part(character: str) -> bool:
    """Whether a space may be added beside this character."""
    return not BETWEEN_WORDS.match(character)


def _single_spaced(text: str) -> str:
    """A span that has moved leaves its two spaces behind."""
    return re.sub("  +", " ", text) if "  " in text else text
