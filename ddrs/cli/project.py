"""A new project: a config, two profiles, and a Snakefile that includes the installed workflow."""

import math
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from ddrs.cli.sizing import Schedule, read_size
from ddrs.config.experiment import load_experiment, preset_settings
from ddrs.config.yaml_file import suggest
from ddrs.corpus.size import Size, held_out_share
from ddrs.errors import UserError
from ddrs.files import write_text
from ddrs.formats.reader import is_catalogue
from ddrs.formats.unpack import Entry, files_under
from ddrs.languages import same_language, swapped
from ddrs.teachers.pretrained import files as pretrained
from ddrs.teachers.pretrained.tokeniser import CONFIG
from ddrs.text.pieces import ELIDED
from ddrs.workflow import ROOT

SNAKEFILE = """\
# snakemake --cores all [--profile slurm] [TABLE ...]
#
# The experiment is in config.yaml. The rules are those of the installed ddrs.
from ddrs.workflow import ROOT


include: ROOT / "Snakefile"


rule _default:
    default_target: True
    input:
        rules.all.input,
"""
# Snakemake looks for profiles before it reads any rule, so a project needs copies.
PROFILES = "profiles/default/config.yaml", "slurm/config.yaml"

BOTH_LANGUAGES = {".tsv", ".csv", ".tmx", ".jsonl", ".po", ".mo", ".xlf", ".xliff"}
WITH_CODES = {".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".xml"}
ROMANIAN = """
  # Romanian text writes s and t with a cedilla or with a comma below. This gives all the comma.
  normalise_romanian: true"""
HUMAN = """\
# The student learns from the human translations. Each teacher adds a reference for every sentence,
# and costs about as much as the student. The paper's tables need `[{teachers: 3}]`.
references: [human]
"""
PRETRAINED = """\
# The teacher's three best translations of each sentence are its references.
references:
  - pretrained: {name}
    prefix: {prefix}
    count: 3
teacher:
  decoding: {{beam: 4, length_penalty: 1}}
"""
TEMPLATE = """\
# `snakemake --cores all` runs this experiment. The manual's configuration.md lists every setting.

name: {name}   # models and tables go to results/<name>/
preset: {preset}   # tiny, small (tens of thousands of pairs, on a CPU), medium, base or big
# This multiplies the updates of every stage. For a quick trial, try a tenth of it.
schedule_scale: {scale}

data:
  source_language: {source}
  target_language: {target}
  # One file with both languages, or a `source` and a `target`, line for line, or a `source` for a
  # teacher to translate. A list joins several corpora. Paths start at this file.
  train:{train}
{valid}
{test}{spelling}
  # The model learns to place tags and variables, and to copy digits.
  subwords: {{placeholders: true{elisions}}}

{teachers}
# The student is ddrs-lean, the one that we recommend. To change its settings:
# variants:
#   ddrs-lean: {{student: {{training: {{updates: x2}}}}}}

# What a bare `snakemake` makes. With teachers, add `main` for the paper's DDRS and its baseline.
tables:
  - name: quality
    title: The student's quality
    variants: [{rows}]
    columns: [valid_bleu, bleu, bleu_interval, chrf, length_ratio, dropped_content]
"""


def recipes() -> dict[str, Path]:
    paths = sorted((ROOT / "recipes").glob("*.yaml"))
    return {"demo": ROOT / "config.yaml"} | {x.stem: x for x in paths if x.stem != "published"}


def recipe_config(name: str) -> str:
    known = recipes()
    if name not in known:
        raise UserError(f"no recipe is called `{name}`; {suggest(name, known)}")
    return known[name].read_text("utf-8")


def check_room(folder: Path, *others: str) -> None:
    """The folder may hold other files than a project's, such as the corpus."""
    for path in (folder / name for name in ("config.yaml", "Snakefile", *PROFILES, *others)):
        obstacles = [x for x in path.parents if x.exists() and not x.is_dir()]
        if path.exists() or path.is_symlink() or obstacles:
            raise UserError(f"{[*obstacles, path][0]} is in the way: name another folder")


def create(folder: Path, config: str) -> None:
    check_room(folder)
    files = {"config.yaml": config, "Snakefile": SNAKEFILE}
    files |= {name: (ROOT / name).read_text("utf-8") for name in PROFILES}
    for name, text in files.items():
        write_text(folder / name, text)


@dataclass
class OwnProject:
    """A project for a user's own files.

    `files` has those of train, valid and test: none, one, or a source and its references.
    """

    folder: Path
    languages: tuple[str, str]
    files: Mapping[str, Sequence[str]]
    teacher: str | None = None
    prefix: str | None = None
    accelerators: str = ""
    source_only: set[str] = field(default_factory=set)  # of train, valid and test
    size: Size | None = None  # of the training text, once it is read

    def __post_init__(self) -> None:
        train = self.files["train"]
        if len(train) > 2 or sum(map(_has_both_languages, train)) > 1:
            raise UserError(
                "--train takes one file with both languages, or a source and then a target; "
                "list further corpora in config.yaml"
            )
        for part, names in self.files.items():
            _check_order(part, names, self.languages)
            if self.teacher and len(names) == 1 and not _has_both_languages(names[0]):
                self.source_only.add(part)

    def read(self) -> Size | None:
        """Read every file, and return the size of the training text."""
        sizes = {part: self._read(part) for part, names in self.files.items() if names}
        self.size = sizes["train"]
        return self.size

    def reading(self, names: Sequence[str]) -> dict[str, Any]:
        """The reading options that these files get."""
        options = {"keep_codes": _may_have_codes(names), "accelerators": self.accelerators}
        return {key: value for key, value in options.items() if value}

    def _read(self, part: str) -> Size | None:
        names, alone = self.files[part], part in self.source_only
        reading = self.reading(names)
        try:
            return read_size(names, self.languages, alone, reading)
        except UserError as error:
            if self.teacher and len(names) == 1:  # its name may mislead
                with suppress(UserError):
                    size = read_size(names, self.languages, not alone, reading)
                    self.source_only ^= {part}
                    return size
            raise UserError(
                f"{error}\nTo give such settings in config.yaml, add --no-check. "
                "Text in one language needs --teacher."
            ) from None

    def find_teacher(self) -> None:
        """Check its name, and take the prefix that it gives itself unless there is one."""
        assert self.teacher
        pretrained.require_packages()
        if (folder := Path(self.teacher).expanduser()).is_dir():
            pretrained.model_files(folder)
        file = folder / CONFIG if folder.is_dir() else pretrained.hub_config(self.teacher)
        config = pretrained.read_config(file, self.teacher)
        if self.prefix is None:
            self.prefix = pretrained.own_prefix(config, self.languages)

    def config(self, schedule: Schedule, movable: bool = True) -> str:
        """Unless it is `movable`, its paths are absolute."""
        folder, languages = self.folder if movable else None, self.languages

        def text(part: str, indent: int) -> str:
            names = [path_from(folder, x) for x in self.files[part]]
            return _text(names, indent, part in self.source_only, _may_have_codes(self.files[part]))

        valid = "  # With no `valid`, that set is held out of the training text."
        test = "  # With no `test`, that set is held out of the training text."
        if self.files["valid"]:
            valid = f"  valid:{text('valid', 4)}"
            test = "  # With `valid` and no `test`, tables use the validation set."
        elif self.size:
            share = held_out_share(self.size.sentences)
            if share > float(preset_settings(schedule.preset)["data"]["held_out"]):
                valid += f"\n  held_out: {share:g}   # the share of each such set, for enough lines"
        teachers = HUMAN
        if name := self.teacher:
            name = _from_project(folder, name) if Path(name).expanduser().is_dir() else name
            teachers = PRETRAINED.format(name=_quoted(name), prefix=_quoted(self.prefix or ""))
        config = TEMPLATE.format(
            name=_quoted(experiment_name(self.folder, languages)),
            preset=_quoted(schedule.preset),
            scale=f"{schedule.scale:g}",
            source=_quoted(languages[0]),
            target=_quoted(languages[1]),
            train=text("train", 4),
            valid=valid,
            test=f"  test:\n    test:{text('test', 6)}" if self.files["test"] else test,
            spelling=ROMANIAN if any(same_language(x, "ro") for x in languages) else "",
            elisions=", elisions: true" * any(same_language(x, languages[1]) for x in ELIDED),
            teachers=teachers,
            rows="teachers, ddrs-lean" if self.teacher else "ddrs-lean",
        )
        _check(config)
        return config


def _has_both_languages(name: str) -> bool:
    return bool(BOTH_LANGUAGES & set(Path(name.lower()).suffixes))


def _may_have_codes(names: Sequence[str]) -> bool:
    """Whether any of these is a TMX or XLIFF file, or a folder or an archive that has one."""
    found = list(names)
    for path in (Path(name).expanduser() for name in names if "://" not in name):
        found += map(str, files_under(path))
        with suppress(UserError, OSError):  # reading the file will tell what is wrong
            found += [x.name for x in Entry(path).members()] if path.is_file() else []
    return any(WITH_CODES & set(Path(name.lower()).suffixes) for name in found)


def experiment_name(folder: Path, languages: tuple[str, str]) -> str:
    name = unicodedata.normalize("NFKD", folder.resolve().name)
    name = "".join(x for x in name if not unicodedata.combining(x))
    return re.sub(r"[^A-Za-z0-9._-]+", "-", name)[:80].strip("._-") or "-".join(languages)


def _check_order(part: str, names: Sequence[str], languages: tuple[str, str]) -> None:
    if names[1:] and swapped((Entry(Path(names[0])).name, Entry(Path(names[1])).name), languages):
        raise UserError(f"give the source first: --{part} {names[1]} --{part} {names[0]}")


def path_from(folder: Path | None, name: str) -> str:
    """How a config in that folder names a text, which must exist."""
    path = Path(name).expanduser()
    if not (
        "://" in name or path.is_file() or any(is_catalogue(x.name) for x in files_under(path))
    ):
        raise UserError(
            f"{name}: {'this is a folder without catalogues' if path.is_dir() else 'no such file'}"
        )
    return _from_project(folder, name)


def _from_project(folder: Path | None, name: str) -> str:
    """A file in or near the project is named from there, so that they can move together."""
    if "://" in name:
        return name
    path = Path(name).expanduser()
    path = path.parent.resolve() / path.name
    if not folder:
        return str(path)
    short = os.path.relpath(path, folder.resolve())
    # A tilde would mean a home folder.
    return str(path) if short.startswith(("~", "../../../")) else short


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).rstrip("\n")


def _text(files: Sequence[str], indent: int, source_only: bool, keep_codes: bool) -> str:
    source, *targets = map(_quoted, files)
    if not (targets or source_only or keep_codes):
        return f" {source}"
    key = "source" if targets or source_only else "url" if "://" in files[0] else "path"
    lines = [f"{key}: {source}"]
    if targets:
        lines.append("target: " + (f"[{', '.join(targets)}]" if targets[1:] else targets[0]))
    lines += ["keep_codes: true   # its tags and variables, for the placeholders"] * keep_codes
    return "".join(f"\n{' ' * indent}{line}" for line in lines)


def _check(config: str) -> None:
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "config.yaml"
        path.write_text(config, "utf-8")
        try:
            load_experiment(path)
        except UserError as error:
            # Leave out the file and line, which the user has not got.
            faults = (fault.partition(": ")[2] for fault in str(error).splitlines())
            raise UserError("\n".join(faults)) from None
