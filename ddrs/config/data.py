"""An experiment's text: where it is, how it is read, and how it is prepared."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from ddrs.config.base import File, Name, Settings, Several, Share, Words, one_of
from ddrs.errors import UserError
from ddrs.spans import span_pattern

Format = Literal[
    "lines", "tsv", "csv", "jsonl", "tmx", "sgml", "xml", "ted", "fairseq-generate",
    "po", "mo", "xliff",
]  # fmt: skip
Marks = Annotated[str, Field(pattern=r"^[~_&]*$")]


class Reading(Settings):
    """How to read a file. Settings that are not given are detected from it."""

    format: Format | None = None
    encoding: Words | None = None
    columns: Several[Words] = []  # the source's, then each target's: names, or positions from 1
    header: bool | None = None
    segmented: bool | None = None  # whether it has subword marks, which are then taken out
    detokenise: bool = False  # whether to undo Moses's tokens and escapes
    unescape: bool | None = None  # whether to undo escapes such as &amp;, and nothing else
    keep_codes: bool = False  # whether the tags and variables of a TMX or XLIFF file stay
    accelerators: Marks = ""  # the marks of a menu's keys, to drop
    include: Several[Words] = []  # patterns of the catalogues to read in a folder or an archive
    exclude: Several[Words] = []

    @field_validator("columns", mode="before")
    @classmethod
    def _parted_by_commas(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class Lines(Reading):
    """Text in one language: monolingual data, or another system's translations."""

    file: File | None = None
    synthetic: Annotated[int, Field(ge=1, le=100_000)] | None = None  # from the demo's grammar
    grammar: Literal["plain", "free-order"] = "plain"

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, value: Any) -> Any:
        if isinstance(value, dict) and (own := value.keys() & File.model_fields):
            rest = {key: value[key] for key in value.keys() - own}
            file = value.get("file") or {}
            if isinstance(file, str):
                file = {"url" if "://" in file else "path": file}
            if not isinstance(file, dict) or own & file.keys():
                raise ValueError("the file is named twice: leave out `file`")
            if not {"path", "url"} & {*own, *file} and "source" in value:
                raise ValueError(f"put `{min(own)}` beside the `path` or `url` of each side")
            return rest | {"file": file | {key: value[key] for key in own}}
        return {"file": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        one_of(self, "file", "synthetic")
        return self


class Text(Lines):
    """Parallel text, or a `source` alone. A file with both languages may be given by its name."""

    source: File | None = None
    target: Several[File] = []  # one for each reference
    sacrebleu: Words | None = None
    mtdata: Words | None = None
    noisy: bool = False

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.target and not self.source:
            raise ValueError("give both `source` and `target`, or the `path` of a file with both")
        one_of(self, "file", "source", "sacrebleu", "mtdata", "synthetic")
        if self.noisy and self.is_source_only:
            raise ValueError("only parallel text can be `noisy`: give its `target`")
        return self

    @property
    def is_source_only(self) -> bool:
        return bool(self.source and not self.target)

    def source_lines(self) -> Lines:
        return Lines(file=self.source, **self.model_dump(include=set(Reading.model_fields)))


Texts = Annotated[Several[Text], Field(min_length=1)]  # several are joined


class SubwordSettings(Settings):
    kind: Literal["sentencepiece", "moses-bpe", "bpe"] = "moses-bpe"
    merges: NonNegativeInt = 40_000  # for either kind of BPE, as is the next
    codes: File | None = None
    size: Annotated[int, Field(ge=300)] = 32_000  # for sentencepiece, as are the next two
    placeholders: bool = False  # for protected spans; it also gives each digit its own subword
    elisions: bool = False  # whether a French, Italian or Catalan target's "l'" is a word

    @property
    def entries(self) -> int:
        """The approximate size of the vocabulary."""
        return self.size if self.kind == "sentencepiece" else max(300, self.merges)

    @model_validator(mode="after")
    def _placeholders_are_for_sentencepiece(self) -> Self:
        if (self.placeholders or self.elisions) and self.kind != "sentencepiece":
            raise ValueError("with `placeholders` or `elisions`, set `kind` to sentencepiece")
        return self

    @model_validator(mode="after")
    def _codes_are_for_bpe(self) -> Self:
        if self.codes and self.kind == "sentencepiece":
            raise ValueError("with `codes`, set `kind`: moses-bpe for raw text, bpe for tokenised")
        return self


class Clean(Settings):
    max_length: PositiveInt = 250
    max_ratio: Annotated[float, Field(ge=1)] | None = None
    duplicates: bool = False
    script: bool | list[Words] = False  # or the only scripts that are allowed
    overlap: bool | list[Name] = False  # or which of `valid` and the test sets
    max_pairs: PositiveInt | None = None  # a larger corpus is cut to a random sample
    check_alignment: bool = True
    check_copies: bool = True  # false for languages so close that a copy is often right

    @field_validator("script", "overlap", mode="before")
    @classmethod
    def _one_name(cls, value: Any) -> Any:
        with suppress(ValidationError):
            return TypeAdapter(bool).validate_python(value)
        return [value] if isinstance(value, str) else value

    @field_validator("script")
    @classmethod
    def _scripts_exist(cls, value: bool | list[str]) -> bool | list[str]:
        for name in value if isinstance(value, list) else []:
            if name.lower() != "han" and name.upper() not in _scripts():
                raise ValueError(f"no script is called `{name}`: write names such as Latin or Han")
        return value


@cache
def _scripts() -> set[str]:
    """The first words of the letters' names in Unicode."""
    letters = filter(str.isalpha, map(chr, range(0x20000)))
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in letters}


class Monolingual(Settings):
    source: Several[Lines] = []  # to distil
    target: Several[Lines] = []  # to back-translate


class Data(Settings):
    source_language: Name
    target_language: Name
    train: Texts
    valid: Texts | None = None
    test: dict[Name, Texts] | None = None
    held_out: Annotated[Share, Field(gt=0, lt=0.5)] = 0.01
    monolingual: Monolingual = Monolingual()
    # For a dry run, until the text is prepared. `source` and `target` are the monolingual texts.
    expected_sentences: dict[Literal["parallel", "source", "target"], PositiveInt] = {}
    lowercase: bool = False
    normalise_punctuation: bool = False
    normalise_romanian: bool = False
    protect: Several[Words] = []  # regular expressions of further protected spans
    score_without_tags: bool | None = None  # and other protected spans; None: if a set has many
    subwords: SubwordSettings = SubwordSettings()
    clean: Clean = Clean()

    @field_validator("protect")
    @classmethod
    def _patterns_compile(cls, value: list[str]) -> list[str]:
        try:
            span_pattern(tuple(value))
        except UserError as error:
            raise ValueError(str(error)) from None
        return value

    @field_validator("source_language", "target_language")
    @classmethod
    def _is_a_code(cls, value: str) -> str:
        """The code chooses the tokenisers, for training and for scores."""
        if len(code := re.split("[-_.]", value)[0]) > 3 or code.lower() == "cn":
            raise ValueError(f"give a language code such as de, zh or pt-BR, not `{value}`")
        return value

    @field_validator("test", mode="before")
    @classmethod
    def _a_lone_test_set_needs_no_name(cls, value: Any) -> Any:
        keys = {*Text.model_fields, *File.model_fields} - {"synthetic"}
        if isinstance(value, str | list) or (isinstance(value, dict) and keys & value.keys()):
            return {"test": value}
        if isinstance(value, dict) and "valid" in value:
            raise ValueError("`valid` is the validation set's name: choose another")
        return value

    @model_validator(mode="after")
    def _only_training_text_is_noisy(self) -> Self:
        held = [self.valid or [], *(self.test or {}).values()]
        if any(text.noisy for texts in held for text in texts):
            raise ValueError("only `train` can be `noisy`: the other sets are never filtered")
        if self.parallel and all(text.noisy for text in self.parallel):
            raise ValueError("the filter learns from the corpora that are not `noisy`: give one")
        return self

    @property
    def parallel(self) -> list[Text]:
        return [text for text in self.train if not text.is_source_only]

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_language, self.target_language

    @property
    def treatment(self) -> dict[str, Any]:
        """The settings that subwords store, so that input is treated as the training text was."""
        names = {"lowercase", "normalise_punctuation", "normalise_romanian", "protect"}
        marks = "".join(sorted({x for text in self.train for x in text.accelerators}))
        return self.model_dump(include=names) | {"accelerators": marks}


class HeldOut(Settings):
    """The sources whose hash lies in a share at the low (valid) or the high (test) end."""

    share: float
    parts: list[Literal["valid", "test"]]


@dataclass(frozen=True)
class Preparation:
    """How to turn stored texts into a corpus."""

    texts: list[Path]
    languages: tuple[str, str]
    subwords: SubwordSettings | Path  # or a folder that has them; `codes` must be a local path
    clean: Clean
    lowercase: bool = False
    normalise_punctuation: bool = False
    normalise_romanian: bool = False
    protect: Sequence[str] = ()
    accelerators: str = ""  # the marks that were dropped from the texts
    held_out: HeldOut | None = None
    avoid: Sequence[Path] = ()  # texts whose sentences it must not have
    noisy: Sequence[int] = ()  # the indices of the texts that the filter is to judge
    monolingual: Literal["source", "target"] | None = None  # the side of text in one language
