"""An experiment's text, and how it is prepared."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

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

    @field_validator("test", mode="before")
    @classmethod
    def _tests_have_names(cls, value: Any) -> Any:
        keys = {*Text.model_fields, *File.model_fields} - {"synthetic"}
        if isinstance(value, str | list) or (isinstance(value, dict) and keys & value.keys()):
            raise ValueError("name each test set: write {NAME: {source: ..., target: ...}}")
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
