"""An experiment's text, and how it is prepared."""

import re
import unicodedata
from contextlib import suppress
from functools import cache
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

from ddrs.experiment.schema.base import File, Name, Settings, Several, Share, Words
from ddrs.experiment.schema.reading import Lines, Text

Texts = Annotated[Several[Text], Field(min_length=1)]  # which are joined


class Subwords(Settings):
    kind: Literal["sentencepiece", "moses-bpe", "bpe"] = "moses-bpe"
    merges: NonNegativeInt = 40_000  # for either kind of BPE, as is the next
    codes: File | None = None
    size: Annotated[int, Field(ge=300)] = 32_000  # for sentencepiece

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
    check_alignment: bool = True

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
    lowercase: bool = False
    normalise_punctuation: bool = False
    subwords: Subwords = Subwords()
    clean: Clean = Clean()

    @field_validator("source_language", "target_language")
    @classmethod
    def _is_a_code(cls, value: str) -> str:
        """Tokenisers and scores go by it."""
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
        if all(text.noisy for text in self.train):
            raise ValueError("the filter learns from the corpora that are not `noisy`: give one")
        return self

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_language, self.target_language
