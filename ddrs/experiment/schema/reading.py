"""Where text is, and how to read it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ddrs.experiment.schema.base import File, Settings, Several, Words, one_of

Format = Literal["lines", "tsv", "csv", "jsonl", "tmx", "sgml", "xml", "ted", "fairseq-generate"]


class Reading(Settings):
    """What a file may leave open. Whatever is not given is found out from the file."""

    format: Format | None = None
    encoding: Words | None = None
    columns: Several[Words] = []  # the source's, then each target's: names, or positions from 1
    header: bool | None = None
    segmented: bool | None = None  # whether it has subword marks, which are then taken out
    detokenise: bool = False  # whether to undo Moses's tokens and escapes

    @field_validator("columns", mode="before")
    @classmethod
    def _parted_by_commas(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class Lines(Reading):
    """Text in one language: monolingual data, or another system's translations."""

    file: File | None = None
    synthetic: Annotated[int, Field(ge=1, le=100_000)] | None = None  # from the demo's grammar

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
    """Parallel text. A file that holds both languages may stand for it."""

    source: File | None = None
    target: Several[File] = []  # one for each reference
    sacrebleu: Words | None = None
    mtdata: Words | None = None
    noisy: bool = False

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.source) != bool(self.target):
            raise ValueError("give both `source` and `target`, or the `path` of a file with both")
        one_of(self, "file", "source", "sacrebleu", "mtdata", "synthetic")
        return self
