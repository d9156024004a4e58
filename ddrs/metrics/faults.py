"""Counts of the errors that BLEU hides, on raw text and without regard to case."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Sequence
from functools import cache
from itertools import groupby, pairwise

from ddrs.metrics.scores import Lines, Score, check_aligned
from ddrs.spans import are_intact, find_spans, span_pattern, without_spans

_UNSPACED = "CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"
_MARKS = re.compile("@@|\u2581|\u2047|<unk>")
_URL = re.compile(r"(?:https?://|www\.)[a-z0-9._~:/?#@!$&*+,;=%-]*[a-z0-9]")
_NUMBER = re.compile(
    r"(?P<whole>\d{1,3}(?:[.,' \u00a0\u2009\u202f\u2019\u066c]\d{3})+(?!\d)|\d+)"
    r"(?:(?:[.,\u066b]|:(?=\d\d))(?P<fraction>\d+))?"  # 10:30 is one number, and 3:1 is two
)
_THOUSANDS = re.compile(r"\D(?=\d{3}(?!\d))")
_BROKEN = (
    "of the {} lines with protected spans, those where one is lost, added, changed or not nested"
)
_CHANGED = (
    "of the {} lines with digits, those whose numbers do not have exactly the source's digits"
)
_INVENTED = (
    "of the {} lines, those with a word that neither the training targets nor its source have"
)
SHORTEST_PART = 4  # of a compound; shorter ones are mostly endings
FEWEST_COPIED = 4  # words; fewer may well be a name

Found = Callable[[str], Counter[str]]


def count_faults(
    sources: Lines, hypotheses: Lines, references: Sequence[Lines]
) -> dict[str, float | str]:
    """Count the faults that the test set alone shows."""
    rows = _rows(sources, hypotheses, references)
    kept = "of the source that a reference keeps and the output does not"
    scores = {
        "repeated_tokens": Score(
            _added(_repeats, rows),
            "tokens equal to the one before, beyond those of the source or a reference",
        ),
        "lost_numbers": Score(_lost(_numbers, rows), f"numbers {kept}, in any notation"),
        "lost_urls": Score(_lost(lambda line: Counter(_URL.findall(line)), rows), f"URLs {kept}"),
        "dropped_content": Score(
            _dropped_content(rows),
            "letters of distinct words that lines lack, against both source and reference",
        ),
        "length_ratio": Score(
            _length_ratio(rows), "characters of the output over the references' mean, less spaces"
        ),
    }
    return {key: x for name, score in scores.items() for key, x in score.fields(name).items()}


def broken_subwords(
    sources: Lines, hypotheses: Lines, references: Sequence[Lines], known_words: Container[str]
) -> Score:
    """Count stray subword marks and unknown words.

    `known_words` are those of the training text, as `words` finds them.
    """
    rows = _rows(sources, hypotheses, references)
    seen = {word for source, _, *rest in rows for line in (source, *rest) for word in words(line)}
    written = (word for row in rows for word in words(_MARKS.sub(" ", row[1])))
    unknown = sum(not _is_sound(word, lambda x: x in seen or x in known_words) for word in written)
    return Score(
        unknown + _added(lambda line: Counter(_MARKS.findall(line)), rows),
        "stray subword marks, and words that are not in the test set or the training text, "
        "whole or as two words",
    )


def copying_faults(
    sources: Lines, hypotheses: Lines, references: Sequence[Lines], protect: Sequence[str] = ()
) -> dict[str, float | str]:
    """The shares of lines with broken spans and with changed digits, and the first reference's."""
    check_aligned(hypotheses, references, sources)
    pattern = span_pattern(tuple(protect)) if protect else None
    own = [find_spans(line, pattern) for line in sources]
    digits = [_digits(without_spans(*line)) for line in zip(sources, own, strict=True)]
    fields: dict[str, float | str] = {}
    for prefix, lines in (("", hypotheses), ("reference_", references[0])):
        spans = [find_spans(line, pattern) for line in lines]
        written = (_digits(without_spans(*line)) for line in zip(lines, spans, strict=True))
        broken = [not are_intact(x, y) for x, y in zip(own, spans, strict=True) if x]
        changed = [x != y for x, y in zip(digits, written, strict=True) if x]
        fields |= share(prefix + "broken_spans", broken, _BROKEN)
        fields |= share(prefix + "changed_digits", changed, _CHANGED)
    return fields


def invented_words(
    sources: Lines, hypotheses: Lines, references: Sequence[Lines], known_words: Container[str]
) -> dict[str, float | str]:
    """The share of lines with a word that neither the source nor training has.

    `known_words` are those of the training targets, as `words` finds them.
    """
    check_aligned(hypotheses, references, sources)

    def invents(source: str, output: str) -> bool:
        written = words(without_spans(output, find_spans(output)))
        return not {x for x in written if x not in known_words} <= set(words(source))

    own = share("invented_words", list(map(invents, sources, hypotheses)), _INVENTED)
    human = list(map(invents, sources, references[0]))
    return own | share("reference_invented_words", human, _INVENTED)


def share(column: str, faulty: Sequence[bool], signature: str) -> dict[str, float | str]:
    """A column has no value if no line could have its fault."""
    if not faulty:
        return {}
    return Score(sum(faulty) / len(faulty), signature.format(f"{len(faulty):,}")).fields(column)


def _digits(line: str) -> Counter[str]:
    """The digits of each number, without its separators. Their order in the line is free."""
    numbers = (_THOUSANDS.sub("", x[0]) for x in _NUMBER.finditer(line))
    runs = (run for number in numbers for run in re.findall(r"\d+", number))
    return Counter("".join(str(int(x)) for x in run) for run in runs)


def words(line: str) -> list[str]:
    """Runs of letters, in lower case. Scripts that are written without spaces have none."""
    return [token for token in _tokens(_fold(line)) if _kind(token[0]) == "letter"]


def is_mostly_copied(source: str, translation: str) -> bool:
    """Whether most word pairs are the source's. Related languages share many single words."""
    given, written = (list(pairwise(words(x))) for x in (source, translation))
    return len(given) >= FEWEST_COPIED - 1 and 2 * sum(x in given for x in written) > len(written)


def _rows(sources: Lines, hypotheses: Lines, references: Sequence[Lines]) -> list[list[str]]:
    check_aligned(hypotheses, references, sources)
    return [list(map(_fold, row)) for row in zip(sources, hypotheses, *references, strict=True)]


def _fold(line: str) -> str:
    return unicodedata.normalize("NFC", line).lower()


@cache
def _kind(character: str) -> str:
    if unicodedata.name(character, "").startswith(_UNSPACED):
        return "single"
    if unicodedata.category(character)[0] in "LM":
        return "letter"
    return "digit" if character.isdecimal() else "space" if character.isspace() else "single"


def _tokens(line: str) -> list[str]:
    tokens: list[str] = []
    for kind, run in groupby(line.replace("...", "\u2026"), _kind):
        text = "".join(run)
        if kind != "space":
            tokens += text if kind == "single" else [text]
    return tokens


def _is_sound(word: str, known: Callable[[str], bool]) -> bool:
    cuts = range(SHORTEST_PART, len(word) - SHORTEST_PART + 1)
    parts = ((word[:cut], word[cut:]) for cut in cuts)
    return known(word) or any(one != other and known(one) and known(other) for one, other in parts)


def _repeats(line: str) -> Counter[str]:
    return Counter(one for one, other in pairwise(_tokens(line)) if one == other)


def _numbers(line: str) -> Counter[str]:
    """1,000.5 and 1.000,50 and 1 000,5 all give 1000.5."""

    def digits(text: str) -> str:
        return "".join(str(int(x)) for x in text if x.isdecimal())

    return Counter(
        f"{digits(whole).lstrip('0')}.{digits(fraction).rstrip('0')}"
        for whole, fraction in _NUMBER.findall(line)
    )


def _in_any(found: Found, lines: Lines) -> Counter[str]:
    most: Counter[str] = Counter()
    for line in lines:
        most |= found(line)
    return most


def _added(found: Found, rows: Sequence[Lines]) -> int:
    return sum(
        (there - _in_any(found, [source, *references])).total()
        for source, output, *references in rows
        if (there := found(output))
    )


def _lost(found: Found, rows: Sequence[Lines]) -> int:
    return sum(
        ((found(source) & _in_any(found, references)) - found(output)).total()
        for source, output, *references in rows
    )


def _content(line: str) -> int:
    """The letters of a line's distinct words, so that a repeated word hides no lost one."""
    tokens = [x for x in _tokens(line) if x[0].isalpha()]
    return sum(map(len, set(tokens)))


def _dropped_content(rows: Sequence[Lines]) -> float:
    """A line should hold as much as its shortest reference, or as its source suggests if less.

    A paraphrase replaces words, and so costs little. A long line does not make up for a short one.
    """
    sizes = [
        (_content(source), _content(output), min(map(_content, [first, *filter(None, further)])))
        for source, output, first, *further in rows
    ]
    ratio = sum(x[2] for x in sizes) / max(1, sum(x[0] for x in sizes))
    pairs = [(min(ratio * source, reference), output) for source, output, reference in sizes]
    lacking = sum(max(0.0, expected - output) for expected, output in pairs)
    return lacking / max(1.0, sum(expected for expected, _ in pairs))


def _length_ratio(rows: Sequence[Lines]) -> float:
    written, expected = 0, 0.0
    for row in rows:
        _, output, first, *further = (len("".join(line.split())) for line in row)
        lengths = [first, *filter(None, further)]
        written, expected = written + output, expected + sum(lengths) / len(lengths)
    return written / max(expected, 1)
