"""What all steps share: a name that is a fingerprint, their needs, and the job that runs them."""

import hashlib
import json
import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AliasChoices, ConfigDict, Field

from ddrs.config.base import File, Settings
from ddrs.files import read_versioned, write_json
from ddrs.machine import Allocation

if TYPE_CHECKING:
    from ddrs.corpus.texts import TextFiles

Value = TypeVar("Value")
# Marks a field that names steps, at any depth, which must finish first.
Needed = Annotated[Value, "needed"]
# The type of a field `system`. Its stored and fingerprinted key is `decoder`.
Runs = Annotated[
    Needed[Value],
    Field(validation_alias=AliasChoices("system", "decoder"), serialization_alias="decoder"),
]
MEASURES, MEASURES_FORMAT = "measures.json", 1
DOWNLOADED = "file"  # in the output of a download step
# The keys that no fingerprint counts, by the key that they stand beside.
UNHASHED = {"sha256": ["path", "url"], "command": ["directory"], "decoding": ["imported"]}


@dataclass(frozen=True)
class Rule:
    """How Snakemake schedules a kind of step."""

    local: bool = False  # it needs the network, or is too short for a cluster job
    gpu: bool = False  # whether it can use one
    cores: Literal["one", "share", "all"] = "one"  # a share lets several such jobs run at once
    priority: int = 0


@dataclass(frozen=True)
class Job:
    """One attempt at a step."""

    folder: Path  # the step's own, for checkpoints and logs
    output: Path  # an empty folder, which becomes the step's output if `run` returns
    allocation: Allocation

    def input(self, step: str) -> Path:
        return self.folder.parent / step / "output"

    def path(self, relative: str) -> Path:
        """A step stores a user's paths relative to its folder, so that a project can move."""
        return Path(os.path.normpath(self.folder.resolve() / relative))

    def files(self) -> "TextFiles":
        from ddrs.corpus.texts import TextFiles

        return TextFiles(self.folder, self.folder.parents[1] / "downloads")

    def locate(self, file: File, download: str | None = None) -> File:
        """The file as a local one that passed its checksum. The step `download` fetched it."""
        path = self.input(download) / DOWNLOADED if download else self.files().find(file)
        return File(path=str(path), member=file.member)


class WithNeeds(Settings):
    model_config = ConfigDict(serialize_by_alias=True)

    @property
    def needs(self) -> list[str]:
        """The steps that must finish first, in the order of the fields."""
        fields = (name for name, x in type(self).model_fields.items() if "needed" in x.metadata)
        return list(dict.fromkeys(_step_names([getattr(self, name) for name in fields])))


def _step_names(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case WithNeeds():
            yield from value.needs
        case dict():
            yield from _step_names(list(value.values()))
        case list():
            for item in value:
                yield from _step_names(item)


class Step(WithNeeds):
    """The kind, the label, and the fields' names and defaults are released: see `name`."""

    kind: ClassVar[str]
    rules: ClassVar[dict[str, Rule]]  # by the names that users' profiles give resources to
    # Raise a kind's version when a change to the code corrects its results.
    version: ClassVar[int] = 1
    # The fields that cannot change the result, in the form of pydantic's `exclude`.
    incidental: ClassVar[dict[str, Any]] = {}

    @abstractmethod
    def run(self, job: Job) -> None:
        """Fill `job.output`. Each `run` imports what it calls, so that planning stays quick."""

    @property
    def rule_name(self) -> str:
        return next(iter(self.rules))

    @property
    def rule(self) -> Rule:
        return self.rules[self.rule_name]

    @property
    def label(self) -> str:
        """The readable part of the step's name. It starts with the rule's name, for Snakemake."""
        return self.rule_name

    @property
    def tool(self) -> str | None:
        """The environment in envs/ whose commands the step calls, if any."""
        return None

    def identity(self) -> dict[str, Any]:
        stored = self.model_dump(mode="json", exclude=self.incidental, exclude_defaults=True)
        return {"kind": self.kind} | _hashed(stored)

    @property
    def name(self) -> str:
        """A field at its default is not hashed, so a new field with a default moves no name."""
        text = json.dumps([self.version, self.identity()], sort_keys=True)
        return f"{self.label}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def _hashed(value: Any) -> Any:
    """Drop what no fingerprint counts, such as the path or address of a file with a checksum."""
    if isinstance(value, list):
        return [_hashed(item) for item in value]
    if not isinstance(value, dict):
        return value
    dropped = {key for beside in UNHASHED.keys() & value for key in UNHASHED[beside]}
    return {key: _hashed(item) for key, item in value.items() if key not in dropped}


def label_of(name: str) -> str:
    """A step's name without its fingerprint, for display and for the labels of later steps."""
    return name.rpartition("-")[0]


def write_measures(output: Path, measures: Mapping[str, Any]) -> None:
    """A step's cells, by column. One that measures several rows keeps them under `parts`."""
    write_json(output / MEASURES, {"format": MEASURES_FORMAT, **measures})


def read_measures(output: Path) -> dict[str, Any]:
    return read_versioned(output / MEASURES, MEASURES_FORMAT)
