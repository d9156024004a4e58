"""Raw text to subword ids and back, in several ways, behind one interface."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

from ddrs.checksums import sha256
from ddrs.errors import UserError
from ddrs.files import read_json, read_versioned, write_json
from ddrs.spans import SpanPattern, breaks_spans, span_pattern, without_tags
from ddrs.text.moses_rules import punctuation_normaliser
from ddrs.text.prose import Prose, read_prose

# A release must refuse subwords whose text was masked or split in a way that it does not know.
FORMAT, FORMAT_WITH_MARKUP, NEWEST_FORMAT = 1, 2, 3
SETTINGS = "subwords.json"
# Romanian's s and t with a comma below, for the letters with a cedilla that older text has.
COMMA_BELOW = str.maketrans("\u015e\u015f\u0162\u0163", "\u0218\u0219\u021a\u021b")


class Subwords(Protocol):
    languages: tuple[str, str]  # of source and target
    lowercase: bool  # whether it reads and writes lower case alone
    symbols: list[str]  # by id; none holds a space, a tab or a line break
    alphabet: str  # the characters that it has subwords for in a source
    tokenised: bool = False  # whether its text is tokenised already

    def encode(self, source: str) -> list[int]: ...

    def encode_all(self, sources: Sequence[str], threads: int) -> list[list[int]]:
        """Encode many sources, which are already composed."""
        return list(map(self.encode, sources))

    def encode_target(self, target: str) -> list[int]: ...

    def decode(self, target: Iterable[int]) -> str: ...

    def save(self, folder: Path) -> None: ...


def load_subwords(folder: Path) -> Subwords:
    try:
        settings = read_versioned(folder / SETTINGS, NEWEST_FORMAT)
        languages = settings["source_language"], settings["target_language"]
        for name, checksum in settings.get("sha256", {}).items():
            if sha256(folder / name) != checksum:
                raise UserError(f"{folder / name} is damaged: copy it again")
        subwords = _load(settings["kind"], folder, languages)
        if "normalise" in settings:
            subwords = Normalised(subwords, Normaliser(**settings["normalise"]))
        if "markup" in settings:
            subwords = WithMarkup(subwords, Markup(**{"masks_code": False, **settings["markup"]}))
        return subwords
    except FileNotFoundError as error:
        raise UserError(f"{error.filename} is missing: copy the whole folder") from None
    except KeyError as error:
        raise UserError(f"{folder / SETTINGS} is damaged: it has no {error}") from None


def _load(kind: str, folder: Path, languages: tuple[str, str]) -> Subwords:
    if kind == "sentencepiece":
        from ddrs.text.pieces import SentencePieces

        return SentencePieces.load(folder, languages)
    if kind == "fairseq":
        from ddrs.text.dictionaries import Dictionaries

        return Dictionaries.load(folder, languages)
    from ddrs.text.bpe import BytePairs

    return BytePairs.load(folder, languages, kind)


def save_subwords(
    folder: Path, kind: str, languages: tuple[str, str], files: dict[str, bytes]
) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)
    names = {"source_language": languages[0], "target_language": languages[1]}
    checksums = {name: sha256(folder / name) for name in files}
    write_json(folder / SETTINGS, {"format": FORMAT, "kind": kind, **names, "sha256": checksums})


def amend_subwords(folder: Path, **settings: object) -> None:
    write_json(folder / SETTINGS, read_json(folder / SETTINGS) | settings)


def copy_subwords(origin: Path, folder: Path, turned: bool = False) -> None:
    """Copy a folder's subwords. If `turned`, the copy is for the other direction."""
    subwords = load_subwords(origin)
    subwords.save(folder)
    if turned:
        target, source = subwords.languages
        amend_subwords(folder, source_language=source, target_language=target)


@dataclass(frozen=True)
class Normaliser:
    lowercase: bool = False
    punctuation: bool = False
    romanian: bool = False

    def __bool__(self) -> bool:
        return self.lowercase or self.punctuation or self.romanian

    def apply(self, line: str, language: str) -> str:
        if self.romanian:
            line = unicodedata.normalize("NFC", line).translate(COMMA_BELOW)
        if self.punctuation:
            line = punctuation_normaliser(language)(line)
        return line.lower() if self.lowercase else line


class Normalised(Subwords):
    """Subwords that normalise their text before they split it."""

    def __init__(self, subwords: Subwords, normaliser: Normaliser) -> None:
        self.languages, self.symbols = subwords.languages, subwords.symbols
        self.alphabet, self.tokenised = subwords.alphabet, subwords.tokenised
        self.lowercase = normaliser.lowercase
        self._subwords, self._normaliser = subwords, normaliser

    def save(self, folder: Path) -> None:
        self._subwords.save(folder)
        settings = asdict(self._normaliser)
        if not settings["romanian"]:  # these files are compared, so they keep their released form
            del settings["romanian"]
        amend_subwords(folder, normalise=settings)

    def encode(self, source: str) -> list[int]:
        return self._subwords.encode(self._normaliser.apply(source, self.languages[0]))

    def encode_target(self, target: str) -> list[int]:
        return self._subwords.encode_target(self._normaliser.apply(target, self.languages[1]))

    def decode(self, target: Iterable[int]) -> str:
        return self._subwords.decode(target)


@dataclass(frozen=True)
class Markup:
    """How a model's training text was treated, and so how its input must be."""

    placeholders: bool = False
    protect: Sequence[str] = ()  # the user's own patterns
    accelerators: str = ""
    paragraphs: bool = False  # whether most sources had several sentences
    masks_code: bool = True  # false for a corpus of format 2, whose later references must match it

    def __bool__(self) -> bool:
        return bool(self.placeholders or self.protect or self.accelerators or self.paragraphs)

    def prose(self, line: str) -> Prose:
        return read_prose(line, self._pattern, self.accelerators)

    def read(self, line: str) -> str:
        """A source line as the model reads it. Lines that it cannot tell apart give equal text."""
        return self.prose(line).whole().shown(self.placeholders)

    def mask(self, source: str, *targets: str) -> list[str]:
        """A training pair. Without placeholders it is left as it stands, as in the papers."""
        if not self.placeholders:
            return [source, *targets]
        masked, references = self.prose(source).whole(), map(self.prose, targets)
        return [masked.shown(True), *(x.as_translation_of(masked) for x in references)]

    def loses_spans(self, source: str, target: str) -> bool:
        """Whether the model has placeholders, and the target breaks a span of its source."""
        return self.placeholders and breaks_spans(source, target, self._pattern)

    @property
    def _pattern(self) -> SpanPattern:
        return span_pattern(tuple(self.protect), self.masks_code or not self.placeholders)


class WithMarkup(Subwords):
    """Subwords that put placeholders for a line's protected spans before they split it.

    A target alone numbers them in its own order: `encode_pair` gives it the source's.
    """

    def __init__(self, subwords: Subwords, markup: Markup) -> None:
        self.languages, self.symbols = subwords.languages, subwords.symbols
        self.alphabet, self.lowercase = subwords.alphabet, subwords.lowercase
        self.plain, self.markup = subwords, markup

    def save(self, folder: Path) -> None:
        self.plain.save(folder)
        settings, version = asdict(self.markup), NEWEST_FORMAT
        if not (self.markup.masks_code and self.markup.placeholders):
            del settings["masks_code"]
            version = max(FORMAT_WITH_MARKUP, read_json(folder / SETTINGS)["format"])
        amend_subwords(folder, format=version, markup=settings)

    def encode(self, source: str) -> list[int]:
        return self.plain.encode(self.markup.mask(source)[0])

    def encode_target(self, target: str) -> list[int]:
        return self.plain.encode_target(self.markup.mask(target, target)[1])

    def decode(self, target: Iterable[int]) -> str:
        return self.plain.decode(target)


def unwrap_markup(subwords: Subwords) -> tuple[Subwords, Markup]:
    if isinstance(subwords, WithMarkup):
        return subwords.plain, subwords.markup
    return subwords, Markup()


def encode_pair(subwords: Subwords, source: str, *targets: str) -> list[list[int]]:
    """The ids of a source, and of each of its references."""
    plain, markup = unwrap_markup(subwords)
    source, *masked = markup.mask(source, *targets)
    return [plain.encode(source), *map(plain.encode_target, masked)]


def encode_reference(subwords: Subwords, source: str, target: str) -> list[int]:
    plain, markup = unwrap_markup(subwords)
    return plain.encode_target(markup.mask(source, target)[1])


def for_validation(
    subwords: Subwords, sources: Sequence[str], references: Sequence[str]
) -> tuple[Sequence[str], Callable[[Iterable[int]], str]]:
    """References and a decoder whose texts compare, where no text layer puts the spans back."""
    markup = unwrap_markup(subwords)[1]
    if not markup.placeholders:
        return references, subwords.decode
    masked = [without_tags(markup.mask(*pair)[1]) for pair in zip(sources, references, strict=True)]
    return masked, lambda ids: without_tags(subwords.decode(ids))
