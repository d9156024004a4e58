"""The text layer: from lines as people write them to what a model can read, and back again."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ddrs.errors import UserError
from ddrs.formats.accelerators import MARKS, put_accelerator
from ddrs.spans import (
    MESSAGE,
    Finder,
    Span,
    find_spans,
    finder,
    may_have_markup,
    span_pattern,
    with_more,
)
from ddrs.text.alphabet import (
    LETTER,
    Alphabet,
    has_negation,
    in_capitals,
    spell_out_negations,
    usual_case,
)
from ddrs.text.blocks import Part, blocks, branches, cut, entry_ends, outline, rewrap
from ddrs.text.memory import Memory
from ddrs.text.placeholders import PLACEHOLDER, Masked
from ddrs.text.prose import Prose, read_prose
from ddrs.text.repair import BAD_BYTE, SUSPECT, Notes, Repairer, Syntax
from ddrs.text.sentences import CHARACTERS_PER_SUBWORD, encode_in_parts, joiner, sentence_ends
from ddrs.text.subwords import Subwords, unwrap_markup
from ddrs.text.symbols import SPECIALS, UNKNOWN

SURROGATE = re.compile("[\ud800-\udfff]")
IN_BRANCH = finder(re.compile("#|'[{}#]'"))  # an ICU message's count, and its quoted signs
WORD = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class Translation:
    """A line's translation, and how far to trust it."""

    text: str
    confidence: float  # from 0 to 1; NaN if the kind of model gives no likelihood
    repaired: list[str]  # spans that were put back, moved or dropped, and corrected numbers
    missing: list[str]  # numbers that differ, words that seem dropped, and untranslated text
    from_memory: bool = False  # whether it is a known translation, and not the model's


@dataclass(frozen=True)
class TextOptions:
    """What is not given is as in the model's training."""

    protect: Sequence[str] = ()  # patterns beside the model's own
    accelerators: str | None = None
    split_sentences: bool | None = None  # if false, only an unusually long line is split
    copies_untranslated: bool = True  # if false, a source never stands in for the model's output
    spells_out_negations: bool = False  # whether the model gets `not` for `n't`
    terms: Finder | None = None  # a glossary: the parts of prose that have a given translation
    memory: Sequence[tuple[str, str]] = ()  # known translations of whole lines

    def __post_init__(self) -> None:
        if isinstance(self.protect, str):
            raise TypeError("protect takes a list of patterns: write protect=[pattern]")
        if set(marks := self.accelerators or "") - set(MARKS):
            raise UserError(f"an accelerator's mark is one of {' '.join(MARKS)}, not {marks}")


@dataclass
class _Sentence:
    masked: Masked
    gap: str  # what follows it
    parts: range = range(0)  # among the sources; none if it has no words
    capitals: bool = False


@dataclass
class _Line:
    original: str
    prose: Prose
    syntax: Syntax
    sentences: list[_Sentence] = field(default_factory=list)
    # For each ICU message, its branches and where they are in it.
    messages: dict[Span, list[tuple[int, int, "_Line"]]] = field(default_factory=dict)

    def all_sentences(self) -> list[_Sentence]:
        if not self.messages:
            return self.sentences
        lines = (line for message in self.messages.values() for *_, line in message)
        return self.sentences + [x for line in lines for x in line.all_sentences()]


@dataclass
class Encoded:
    """Lines that are ready for an engine.

    `sources` starts with the ids of each line, or with none for one that is in `taken_apart`.
    """

    lines: Sequence[str]
    sources: list[list[int]]
    taken_apart: dict[int, _Line]
    html: bool
    known: dict[int, str]  # the memory's translations, whose lines have no sources

    def parts(self, number: int) -> list[int]:
        """Which of the sources a line became."""
        line = self.taken_apart.get(number)
        own = [] if number in self.known else [number]
        return [i for x in line.all_sentences() for i in x.parts] if line else own


class TextLayer:
    def __init__(
        self,
        subwords: Subwords,
        most: int,
        usual: int,
        options: TextOptions,
        writes_unknown: bool = False,
    ) -> None:
        """`most` is the longest source that the model reads, and `usual` one that few exceed."""
        self.subwords, markup = unwrap_markup(subwords)
        self._most, self._placeholders = most, markup.placeholders
        split = (
            not markup.paragraphs if options.split_sentences is None else options.split_sentences
        )
        self._longest_whole = 0 if split else usual
        self._marks = markup.accelerators if options.accelerators is None else options.accelerators
        own, raw = (*markup.protect, *options.protect), not self.subwords.tokenised
        self._alphabet, self._raw = Alphabet(self.subwords.alphabet), raw
        self._spells_out = options.spells_out_negations
        # In tokenised text, escapes and symbols such as </s> are words.
        words = ("&", *SPECIALS) if not raw else (SPECIALS[UNKNOWN],) * writes_unknown
        self._pattern = span_pattern(own, raw, words)
        self._repairer = Repairer(self._placeholders, raw, self.subwords.languages, self._pattern)
        self._copies, self._terms = options.copies_untranslated, options.terms
        self._joiner = joiner(self.subwords.languages[1])
        self._memory = self.memory_of(options.memory) if options.memory else None

    def memory_of(self, pairs: Iterable[tuple[str, str]]) -> Memory:
        return Memory(pairs, self._pattern, self._marks)

    def encode(self, lines: Sequence[str], threads: int = 1, html: bool = False) -> Encoded:
        """A plain sentence, as most lines are, costs one regular expression."""
        is_plain = self._alphabet.plain_sentence.fullmatch
        try:
            plain = [x if is_plain(x) and "  " not in x else "" for x in lines]
        except TypeError:
            wrong = next(x for x in lines if not isinstance(x, str))
            raise TypeError(f"each line must be a str, not {type(wrong).__name__}") from None
        if self._pattern.own:
            plain = ["" if x and find_spans(x, self._pattern) else x for x in plain]
        if self._spells_out:
            plain = ["" if has_negation(x) else x for x in plain]
        known = {}
        if memory := self._memory:
            known = {i: y for i, x in enumerate(lines) if (y := memory.find(_checked(x), html))}
            plain = ["" if i in known else x for i, x in enumerate(plain)]
        if terms := self._terms:
            plain = ["" if x and any(terms(x)) else x for x in plain]
        encoded = Encoded(lines, self.subwords.encode_all(plain, threads), {}, html, known)
        sources, most = encoded.sources, self._most
        for i in [i for i, ids in enumerate(sources) if not (0 < len(ids) <= most or i in known)]:
            sources[i] = []
            encoded.taken_apart[i] = self._take_apart(_checked(lines[i]), html)
        if encoded.taken_apart:
            sentences = [x for line in encoded.taken_apart.values() for x in line.all_sentences()]
            self._encode_sentences(sentences, sources, threads)
        return encoded

    def decode(self, encoded: Encoded, outputs: Mapping[int, str]) -> list[str]:
        """Put each line's translation together.

        `outputs` has the model's text for each source that is not empty.
        """
        return self._decode(encoded, outputs)[0]

    def decode_with_scores(
        self,
        encoded: Encoded,
        outputs: Mapping[int, str],
        scores: Mapping[int, float],
        dropped: Mapping[int, list[str]],
    ) -> list[Translation]:
        """Put each line's translation together, with its confidence and notes.

        `scores` are mean log-probabilities. A line is as doubtful as its parts, by length.
        `dropped` has the words that each output probably lacks.
        """
        (texts, noted), translations = self._decode(encoded, outputs), []
        for i, text in enumerate(texts):
            notes = noted.get(i) or Notes()
            lengths = {part: len(encoded.sources[part]) for part in encoded.parts(i)}
            mean = sum(scores[x] * n for x, n in lengths.items()) / max(1, sum(lengths.values()))
            confidence = 0.0 if notes.untranslated else math.exp(mean)
            missing = notes.missing + [x for part in lengths for x in dropped.get(part, ())]
            known = i in encoded.known
            translations.append(Translation(text, confidence, notes.repaired, missing, known))
        return translations

    def _decode(
        self, encoded: Encoded, outputs: Mapping[int, str]
    ) -> tuple[list[str], dict[int, Notes]]:
        """A plain sentence's translation is what the model wrote, unless that may need repair."""
        texts = [outputs.get(i, "").strip() for i in range(len(encoded.lines))]
        joined = "\n".join(texts)
        noted: dict[int, Notes] = {}
        odd = {i for i, x in enumerate(texts) if not (x and (x[0].isalnum() or WORD.search(x)))}
        if "  " in joined:
            odd |= {i for i, text in enumerate(texts) if "  " in text}
        if self._pattern.own or may_have_markup(joined) or "}" in joined or BAD_BYTE in joined:
            pattern = self._pattern
            odd |= {i for i, x in enumerate(texts) if x and find_spans(x, pattern)}
            odd |= {i for i, x in enumerate(texts) if x and SUSPECT.search(x)}
        for i, text in encoded.known.items():
            texts[i] = text
        for i in odd - encoded.known.keys():
            if not (line := encoded.taken_apart.get(i)):
                prose = Prose(text := encoded.lines[i], [], "", ("", ""))
                whole = _Sentence(prose.whole(), "", range(i, i + 1))
                line = _Line(text, prose, Syntax(text, [], encoded.html), [whole])
            texts[i] = self._put_together(line, outputs, noted.setdefault(i, Notes()))
        return texts, noted

    def _take_apart(self, original: str, html: bool, is_branch: bool = False) -> _Line:
        prose = read_prose(original, self._pattern, self._marks)
        text, spans = prose.text, prose.spans
        line = _Line(original, prose, Syntax(text, spans, html, is_branch))
        for span in spans:
            if span.name.startswith(MESSAGE):
                line.messages[span] = [
                    (start, end, self._take_apart(span.text[start:end], html, True))
                    for start, end in branches(span)
                ]
        if is_branch:
            spans = with_more(text, spans, IN_BRANCH)
        for block in blocks(text, spans, html):
            line.sentences += self._sentences(text, self._with_words(text, block, line.syntax))
        return line

    def _with_words(self, text: str, block: Part, syntax: Syntax) -> Part:
        """The block with more spans: a glossary's terms, and words that the model cannot read."""
        start, end, spans, gap = block
        if terms := self._terms:

            def escaped(prose: str) -> list[tuple[int, int, str]]:
                return [(i, j, syntax.escaped(term)) for i, j, term in terms(prose)]

            spans = with_more(text, spans, escaped, start, end)
        if self._raw and self._alphabet.unknown.search(text, start, end):
            spans = with_more(text, spans, finder(self._alphabet.foreign), start, end)
        return block if spans is block.spans else Part(start, end, spans, gap)

    def _sentences(self, text: str, block: Part) -> Iterator[_Sentence]:
        start, end, spans, gap = block
        cuts = {x: x for x in entry_ends(text, block)} if len(spans) > 3 else {}
        ends = list(sentence_ends(outline(text, block), self.subwords.languages[0]))
        if not (cuts or ends):
            yield _Sentence(Masked(text, spans, start, end), gap)
            return
        joined = {}
        if ends and not self._stays_whole(text, block):
            joined = {start + x: start + y for x, y in ends}
        for part in cut(text, block, sorted((cuts | joined).items())):
            gap = self._joiner if part.end in joined and part.gap in ("", " ") else part.gap
            yield _Sentence(Masked(text, part.spans, part.start, part.end), gap)

    def _stays_whole(self, text: str, block: Part) -> bool:
        if not (whole := self._longest_whole):
            return False
        masked = Masked(text, block.spans, block.start, block.end)
        return sum(map(len, self._encode(self._shown(masked)))) <= whole

    def _shown(self, masked: Masked) -> str:
        text = masked.shown(self._placeholders)
        text = spell_out_negations(text) if self._spells_out else text
        return text if text.isascii() else text.translate(self._alphabet.plainer)

    def _encode(self, text: str) -> list[list[int]]:
        return encode_in_parts(text, self.subwords.encode, self._most)

    def _encode_sentences(
        self, sentences: list[_Sentence], sources: list[list[int]], threads: int
    ) -> None:
        """Add those with words to `sources`."""
        sentences = [x for x in sentences if any(map(LETTER.search, x.masked.texts))]
        texts = [self._shown(x.masked) for x in sentences]
        short = [x if len(x) <= self._most * CHARACTERS_PER_SUBWORD else "" for x in texts]
        encoded = self.subwords.encode_all(short, threads)
        for sentence, text, ids in zip(sentences, texts, encoded, strict=True):
            parts = [ids] if 0 < len(ids) <= self._most else self._encode(text)
            if text.isupper():
                cased = usual_case(text, self.subwords.encode, self.subwords.languages[0])
                if sum(map(len, usual := self._encode(cased))) < sum(map(len, parts)):
                    parts, sentence.capitals = usual, True
            sentence.parts = range(len(sources), len(sources) + len(parts))
            sources += parts

    def _put_together(self, line: _Line, outputs: Mapping[int, str], notes: Notes) -> str:
        for span, message in line.messages.items():
            parts, last = [], 0
            for start, end, branch in message:
                parts += [span.text[last:start], self._put_together(branch, outputs, notes)]
                last = end
            span.replacement = "".join(parts) + span.text[last:]
        prose, syntax = line.prose, line.syntax
        text = "".join([self._restore(x, outputs, syntax, notes) for x in line.sentences])
        if text == prose.text and not any(x.parts for x in line.sentences):
            return line.original
        if prose.accelerator:
            text = put_accelerator(text, prose.accelerator, self._pattern)
        return prose.margins[0] + text + prose.margins[1]

    def _restore(
        self, sentence: _Sentence, outputs: Mapping[int, str], syntax: Syntax, notes: Notes
    ) -> str:
        masked, text = sentence.masked, None
        output = self._joiner.join(filter(None, [outputs[i].strip() for i in sentence.parts]))
        if sentence.capitals:
            output = in_capitals(output, self.subwords.languages[1])
        if output[:1].isalnum() or WORD.search(PLACEHOLDER.sub("", output)):
            text = self._repairer.restore(masked, output, syntax, notes)
        if text and "\n" in masked.source:
            text = rewrap(text, find_spans(text, self._pattern), "\0".join(masked.texts))
        if not text and sentence.parts and not self._copies:
            text = output
        elif not text:
            text = masked.copied()
            words = (x for x in masked.spans if not x.replacement and x not in syntax.known)
            if sentence.parts or any(LETTER.search(x.text) for x in words):
                notes.add_untranslated(masked.source)
        return masked.before + text + masked.after + sentence.gap


def _checked(line: str) -> str:
    """A single line loses its line feed, as when it is read from a file."""
    if found := SURROGATE.search(line):
        raise UserError(
            f"{line[:60]!r} holds the lone surrogate U+{ord(found[0]):04X}, which is no "
            "character: decode the text in its real encoding"
        )
    return line if "\n" in line[:-1] else line.removesuffix("\n").removesuffix("\r")
