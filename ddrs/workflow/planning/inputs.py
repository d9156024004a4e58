"""What a config names outside itself, pinned by checksums and by paths from a step's folder."""

import ast
import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ddrs.checksums import sha256
from ddrs.config.base import File
from ddrs.config.data import Data, Lines, Text
from ddrs.config.experiment import Experiment, stored_architecture
from ddrs.config.models import Architecture
from ddrs.config.objectives import Plugin
from ddrs.config.plugins import PLUGIN
from ddrs.config.yaml_file import suggest
from ddrs.errors import UserError
from ddrs.files import read_json, read_versioned, visible_files, write_json
from ddrs.formats.reader import folder_checksum
from ddrs.teachers.pretrained import files as pretrained
from ddrs.workflow.results import step_folder
from ddrs.workflow.steps.base import Step
from ddrs.workflow.steps.corpora import DownloadStep, LinesStep
from ddrs.workflow.steps.models import ConvertStep, HubStep, ImportCorpusStep, ImportModelStep

Add = Callable[[Step], str]  # enters a step in the plan, and returns its name
Key = str | int
REVISIONS = "revisions.json"  # in results/
Value = TypeVar("Value")
Readable = TypeVar("Readable", bound=Lines)


class Checksums:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        try:
            self._known = read_json(cache)
        except (FileNotFoundError, UserError):
            self._known = {}

    def of(self, path: Path) -> str:
        status = path.stat()
        # Unlike mtime, ctime also moves when a copy that keeps its times replaces the file.
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        key = os.path.relpath(path, self._cache.parent)
        if self._known.get(key, {}).get("stamp") != stamp:
            self._known[key] = {"stamp": stamp, "sha256": sha256(path)}
            write_json(self._cache, self._known)
        return self._known[key]["sha256"]


@dataclass(frozen=True)
class Inputs:
    """Pins a variant's files, folders and downloads by their checksums.

    `keys` are the path of the setting that names an input, for error messages.
    """

    experiment: Experiment
    results: Path
    checksums: Checksums
    add: Add
    variant: str = ""
    known: dict[Hashable, Any] = field(default_factory=dict)  # shared by all variants

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Most variants share most of their steps, and each takes time to name."""
        if key not in self.known:
            self.known[key] = make()
        return self.known[key]

    def error(self, problem: str, *keys: Key) -> UserError:
        return self.experiment.document.error(self.experiment.place(self.variant, *keys), problem)

    def refuse_if_own(self, problem: str, *keys: Key) -> None:
        """Refuse a setting that does not apply, unless a built-in variant only inherits it."""
        experiment, variant = self.experiment, self.variant
        if experiment.setter(variant, *keys) or not experiment.is_built_in(variant):
            raise self.error(problem, *keys)

    def file(self, file: File, *keys: Key, or_folder: bool = False) -> File:
        given = file.sha256 and file.sha256.lower()
        if file.path is None:
            return file.model_copy(update={"sha256": given})
        path = self.experiment.document.path_to(file.path)
        if not (path.is_file() or (or_folder and path.is_dir())):
            raise self.error(f"there is no file {path} (paths start at the config)", *keys)
        of_file = self.checksums.of
        checksum = folder_checksum(path, of_file) if path.is_dir() else of_file(path)
        if given not in (None, checksum):
            raise self.error(f"{path} has the checksum {checksum}, not {given}", *keys)
        return file.model_copy(update={"path": self._from_a_step(path), "sha256": checksum})

    def download(self, file: File | None) -> str | None:
        return self.add(DownloadStep(file=file)) if file and file.url else None

    def text(self, text: Readable, *keys: Key) -> Readable:
        file = text.file and self.file(text.file, *keys, or_folder=isinstance(text, Text))
        pinned: dict[str, Any] = {"file": file}
        if isinstance(text, Text):
            pinned["source"] = text.source and self.file(text.source, *keys, "source")
            pinned["target"] = [self.file(file, *keys, "target") for file in text.target]
            pinned["noisy"] = False  # only the prepare step is fingerprinted by it
        return text.model_copy(update=pinned)

    def plugin(self, setting: str, *keys: Key) -> Plugin | None:
        if not (match := PLUGIN.fullmatch(setting)):
            return None
        file, name = self.file(File(path=match["file"]), *keys), match["name"]
        path = self.experiment.document.path_to(match["file"])
        try:
            bound = self.once(("bound", path), lambda: _bound_names(path))
        except SyntaxError as error:
            raise self.error(f"{path}, line {error.lineno or 1}: {error.msg}", *keys) from None
        if not {name, "*"} & set(bound):
            advice = f"; {suggest(name, bound)}" if bound else ""
            raise self.error(f"{path} defines no class {name}{advice}", *keys)
        return Plugin(file=file, name=match["call"])

    def command(self, command: str) -> dict[str, Any]:
        """The fields of a CommandSpec. A command runs in the config's folder."""
        place = self.experiment.document.path_to(".")
        fields = {"command": command, "directory": self._from_a_step(place)}
        folder = os.path.relpath(place, self.results.resolve().parent)
        return fields if folder == "." else fields | {"folder": folder}

    def translations(self, lines: Lines, data: Data, *keys: Key) -> str:
        """The step that stores a file of translations."""
        source, target = data.languages
        return self.add(
            LinesStep(lines=self.text(lines, *keys), language=target, source_language=source)
        )

    def folder(self, name: str) -> tuple[str, dict[str, str]]:
        """A metric's model: its path and all its files' checksums. A hub's name stays as it is."""
        path = self.experiment.document.path_to(name)
        if not path.is_dir():
            return name, {}
        return self._pinned(path, _nested_files(path))

    def architecture(self, folder: str, *keys: Key) -> Architecture:
        place = self.experiment.place(self.variant, *keys)
        return stored_architecture(self.experiment.document, folder, place)

    def model(self, folder: str, languages: tuple[str, str], key: str) -> str:
        """The step that imports a model folder, which the setting `key` names."""
        self.architecture(folder, key)
        own = (self.results / self.experiment.name / "models").resolve()
        if (given := self.experiment.document.path_to(folder)).is_relative_to(own):
            problem = f"this run would replace {folder}: copy it elsewhere, or change `name`"
            raise self.error(problem, key)
        path, files = self._pinned(given, visible_files(given))
        use: Any = "teacher" if key == "references" else "start"
        step = ImportModelStep(path=path, files=files, languages=languages, use=use)
        return self.add(step)

    def corpus(self, folder: str, *keys: Key) -> str:
        """The step that imports a stored corpus."""
        given = self.experiment.document.path_to(folder)
        if not (given / "corpus.json").is_file():
            raise self.error(f"{given} is not a stored corpus (paths start at the config)", *keys)
        path, files = self._pinned(given, visible_files(given))
        return self.add(ImportCorpusStep(path=path, files=files))

    def pretrained(self, name: str, revision: str | None) -> str:
        """The step that converts a pretrained model: a folder, or else a name on the hub."""
        try:
            return self.once(("pretrained", name, revision), lambda: self._convert(name, revision))
        except UserError as error:
            raise self.error(str(error), "references") from None

    def _convert(self, name: str, revision: str | None) -> str:
        pretrained.require_packages()
        if (folder := self.experiment.document.path_to(name)).is_dir():
            path, files = self._pinned(folder, pretrained.model_files(folder))
            return self.add(ConvertStep(model=name, path=path, files=files))
        # The first plan pins the commit, so that a change on the hub retrains nothing.
        pins, key = self.results / REVISIONS, f"{name}@{revision or 'main'}"
        known = read_versioned(pins, 1) if pins.exists() else {}
        if key not in known:
            pretrained.read_config(config := pretrained.hub_config(name, revision), name)
            known[key] = config.parent.name
            write_json(pins, {"format": 1, **known})
        download = self.add(HubStep(model=name, revision=known[key]))
        return self.add(ConvertStep(model=name, download=download))

    def _pinned(self, folder: Path, files: list[Path]) -> tuple[str, dict[str, str]]:
        checksums = {x.relative_to(folder).as_posix(): self.checksums.of(x) for x in sorted(files)}
        return self._from_a_step(folder), checksums

    def _from_a_step(self, path: Path) -> str:
        return os.path.relpath(path, step_folder(self.results, "any").path.resolve())


def _nested_files(folder: Path) -> list[Path]:
    inner = (x for x in folder.iterdir() if x.is_dir() and not x.name.startswith("."))
    return visible_files(folder) + [file for one in inner for file in _nested_files(one)]


def _bound_names(path: Path) -> list[str]:
    """The names that could be classes of a Python file, without running it."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.alias(name=name, asname=other):
                names.add(other or name)
    return sorted(names)
