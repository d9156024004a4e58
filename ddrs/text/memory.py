"""A translation memory: known translations, for lines that a model would read as their sources."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from html import unescape
from pathlib import Path

from ddrs.errors import UserError
from ddrs.formats.accelerators import drop_accelerator, put_accelerator
from ddrs.spans import ESCAPES, MESSAGE, POSITIONAL, Span, SpanPattern, find_spans, span_pattern
from ddrs.text.alphabet import LETTER
from ddrs.text.placeholders import Masked, interleave, texts_around
from ddrs.text.prose import SPELLING, Prose, read_prose
from ddrs.text.repair import Syntax
from ddrs.text.spacing import clean

SPAN, ANY_WORD = "\0", ""
GAPS = {x: " " for x in range(32, 128) if not chr(x).isalpha()}  # what parts words
PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9\xc0-\u024f ,.;:!?'\"()-]*+(?<! )")  # is its own key


def read_pairs(path: Path, languages: tuple[str, str]) -> list[tuple[str, str]]:
    """Read a glossary or a memory, in any format of a corpus, with the first of its targets."""
    from ddrs.config.data import Reading
    from ddrs.formats.reader import Reader
    from ddrs.formats.unpack import Entry

    def read(*columns: str) -> list[tuple[str, str]]:
        reading = Reading(keep_codes=True, unescape=False, segmented=False, columns=list(columns))
        return [(x[0], x[1]) for x in Reader(reading).pairs([Entry(path)], languages) if all(x[:2])]

    try:
        pairs = read()
    except UserError as error:
        if "`" not in str(error):  # its cure is no setting
            raise
        try:
            pairs = read(*languages)  # the guess of columns expects sentences, not names like X100
        except UserError:
            raise UserError(
                f"{error}\nA glossary or a memory has no settings: give it the header "
                f"`{languages[0]}<TAB>{languages[1]}`, or convert it with `ddrs corpus`."
            ) from None
    if not pairs:
        raise UserError(f"{path} has no pair of texts in {' and '.join(languages)}: give another")
    return pairs


class Memory:
    """A translation memory. Of a source's translations it uses the commonest, then the first."""

    def __init__(
        self, pairs: Iterable[tuple[str, str]], pattern: SpanPattern | None = None, marks: str = ""
    ) -> None:
        """`pattern` finds the protected spans, and `marks` are those of accelerators."""
        self._pattern, self._marks = pattern or span_pattern(), marks
        self._targets: dict[str, str] = {}
        for (source, target), _ in Counter(pairs).most_common():
            self._targets.setdefault(source, target)
        self._sources: dict[str, str] = {}  # those that have been read, by their key
        # Finding spans is slow, so a source with some waits here until a line has one of its words.
        self._unread: dict[str, list[str]] = defaultdict(list)
        self._gaps = GAPS | dict.fromkeys(map(ord, marks))
        for source in self._targets:
            if PLAIN.fullmatch(source) and not ("  " in source or find_spans(source, pattern)):
                self._sources[source] = source
            else:
                for word in (ANY_WORD, *clean(unescape(source)).translate(self._gaps).split()):
                    self._unread[word].append(source)

    def find(self, line: str, html: bool = False) -> str | None:
        """The known translation, with this line's own spans, margins and accelerator."""
        if line in self._targets and not html:
            return self._targets[line]
        prose = self._read(line)
        if not (source := line if line in self._targets else self._source_like(prose.whole())):
            return None
        known, target = self._read(source), self._targets[source].strip()
        if other_key := known.accelerator != prose.accelerator:
            target = drop_accelerator(target, self._marks, self._pattern)[0]
        text = self._with_spans(target, known, prose, html)
        if text and other_key and prose.accelerator:
            text = put_accelerator(text, prose.accelerator, self._pattern)
        return text and prose.margins[0] + text + prose.margins[1]

    def _read(self, line: str) -> Prose:
        return read_prose(line, self._pattern, self._marks)

    def _source_like(self, masked: Masked) -> str | None:
        """Such a source has every word of the line, apart from those that touch a variable."""
        if not any(map(LETTER.search, masked.texts)):
            return None
        text = interleave(masked.texts, [" " if x.is_tag else SPAN for x in masked.spans])
        words = [x for x in text.translate(self._gaps).split() if SPAN not in x]
        rarest = min([*words, ANY_WORD], key=lambda x: len(self._unread.get(x, ())))
        for source in self._unread.get(rarest, ()):
            self._sources.setdefault(_key(self._read(source).whole()), source)
        self._unread.pop(rarest, None)  # only now, since other threads search too
        return self._sources.get(_key(masked))

    def _with_spans(self, target: str, known: Prose, prose: Prose, html: bool) -> str | None:
        """Exchange the known source's spans for the line's. None if the result could be wrong."""
        old, new = known.whole(), prose.whole()
        changes = [(x, y.text) for x, y in zip(old.spans, new.spans, strict=True)]
        changes += [(x, "") for x in old.outer]
        wanted: dict[str, deque[str]] = defaultdict(deque)
        for span, text in sorted(changes, key=lambda change: change[0].start):
            wanted[span.text].append(text)
        spans = find_spans(target, self._pattern)
        written = [wanted[x.text].popleft() if wanted[x.text] else x.text for x in spans]
        if any(text != own for own, left in wanted.items() for text in left):
            return None  # the translator changed or dropped a span that this line does not share
        texts = texts_around(target, spans, 0, len(target))
        texts = [SPELLING.sub(lambda x: unescape(x[0]), text) for text in texts]
        syntax, done = Syntax(prose.text, prose.spans, html), Syntax(known.text, known.spans)
        texts = ["".join([x if x in done.escapes else syntax.escaped(x) for x in t]) for t in texts]
        inner = interleave(texts, written).strip().removeprefix(_marker(known)).strip()
        text = _marker(prose) + new.before + inner + new.after
        if [x.text for x in known.spans] == [x.text for x in prose.spans]:
            return text
        return text if _is_safe(prose.spans, find_spans(text, self._pattern)) else None


def _key(masked: Masked) -> str:
    """What a model with placeholders reads, but with the line feeds."""
    return interleave(masked.texts, masked.symbols) if masked.spans else masked.source


def _marker(prose: Prose) -> str:
    """What starts the line as a list's item or a heading."""
    masked = prose.whole()
    return prose.text[: -len(masked.before + masked.source + masked.after)]


def _is_safe(source: Sequence[Span], output: Sequence[Span]) -> bool:
    """Whether spans that were exchanged are whole, and variables such as `%s` keep their order.

    An ICU message has text of its own, which the known translation does not hold.
    """
    own, written = ([x.text for x in spans if x.text not in ESCAPES] for spans in (source, output))
    return (
        sorted(own) == sorted(written)
        and list(filter(POSITIONAL.search, own)) == list(filter(POSITIONAL.search, written))
        and not any(x.name.startswith(MESSAGE) for x in source)
    )
