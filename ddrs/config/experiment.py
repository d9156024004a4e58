"""Read a config: apply it to its preset, and resolve every variant's settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

from ddrs.config.lineage import Lineage, lineage_of
from ddrs.config.models import Architecture
from ddrs.config.overrides import FACTOR, overlay
from ddrs.config.table_list import all_tables, listed_tables
from ddrs.config.tables import Outline, Table
from ddrs.config.variant import Variant
from ddrs.config.yaml_file import Place, YamlFile
from ddrs.errors import UserError
from ddrs.files import read_json

BUILTIN = Path(__file__).with_name("builtin")
# An experiment's folder lies beside these.
RESERVED_NAMES = {"steps", "downloads"}
VARIANTS_KEYS = {"extends", "role", "command", "outputs", "folder"}  # not the top level's
# A student that starts from its teacher has these as the teacher does, unless the config sets them.
TEACHERS_LAYERS = {"activation", "positions", "shared_embeddings"}


@dataclass(frozen=True)
class Experiment:
    outline: Outline
    document: YamlFile
    config: Variant  # the top level's
    variants: dict[str, Variant]
    tables: dict[str, Table]
    groups: dict[str, list[str]]
    lineages: dict[str, Lineage]  # of each variant

    @property
    def name(self) -> str:
        return self.outline.name

    @property
    def default_tables(self) -> list[str]:
        return [table.name for table in self.outline.tables if table.default]

    def is_built_in(self, variant: str) -> bool:
        """Whether it is a built-in variant, or extends one."""
        return variant in self.lineages and bool(self.lineages[variant].built_in)

    def setter(self, variant: str, *keys: str | int) -> str | None:
        """Which of the config's variants sets `keys` for this one: itself, or one it extends."""
        names = reversed(list(self.lineages[variant].own) if variant else [])
        return next((x for x in names if self.document.has(("variants", x, *keys))), None)

    def place(self, variant: str, *keys: str | int) -> Place:
        """Where the config sets `keys` for this variant."""
        name = self.setter(variant, *keys[: 2 if keys[0] in ("data", "student") else 1])
        return ("variants", name, *keys) if name else keys


def load_experiment(path: Path, overrides: Mapping[str, Any] | None = None) -> Experiment:
    document = YamlFile(path)
    catalogue = _builtin("tables")
    content = overlay(document.content, overrides or {})

    head = {key: content.pop(key) for key in Outline.model_fields if key in content}
    listed = listed_tables(document, head.get("tables"), catalogue)
    head["tables"] = list(listed.values())
    head["variants"] = {} if head.get("variants") is None else head["variants"]
    # The Variant comes first, so that a misspelt top-level key is reported as one.
    preset = preset_settings(str(head.get("preset", Outline.model_fields["preset"].default)))
    builtin = overlay(_builtin("variants"), preset.pop("variants", {}))
    base = _top_level(document, preset, content)
    config = _variant(document, base, content, ()).scaled()
    _check_starts(document, config)
    outline = document.validate(Outline, head)
    if outline.name in RESERVED_NAMES:
        raise document.error(("name",), f"results/{outline.name} is taken: choose another name")

    teachers = {f"teacher-{i}": x for i, x in enumerate(_teachers(config), 1)}
    for name in outline.variants.keys() & {"teachers", *teachers}:
        problem = "this name stands for the student's teachers: choose another, or set `teacher`"
        raise document.error(("variants", name), problem)
    known: dict[str, Any] = {"teacher-1": {"role": "teacher"}} | teachers | builtin
    wanted = {name for table in outline.tables for name in table.variants}
    lineages = {
        x: lineage_of(x, known, outline.variants, document) for x in known | outline.variants
    }
    for name in (x for x in builtin if "extends" in outline.variants.get(x, {})):
        problem = f"`{name}` is built in, and this would replace all that defines it: choose "
        problem += "another name, or give the settings without `extends`"
        raise document.error(("variants", name, "extends"), problem)
    variants = {}
    for name, lineage in lineages.items():
        layers = [*lineage.built_in.values(), *lineage.own.values()]
        own, place = outline.variants.get(name, {}), ("variants", name)
        try:
            variant = _variant(document, reduce(overlay, [base, *layers]), own, place)
            if fitted := _as_teacher(document, variant, content):
                variant = _variant(document, reduce(overlay, [base, fitted, *layers]), own, place)
            variants[name] = variant.scaled(_has_scaled_updates(lineage, teachers))
        except UserError:  # one that nothing asks for need not fit this config
            if name in wanted or name in outline.variants:
                raise

    tables = all_tables(document, listed, catalogue, list(variants), list(teachers))
    groups = {
        name: [x for x in group if x in tables] for name, group in catalogue["groups"].items()
    }
    return Experiment(outline, document, config, variants, tables, groups, lineages)


def preset_settings(name: str) -> dict[str, Any]:
    """An unknown name gives `base`'s, and is refused by the schema."""
    presets = _builtin("presets")
    return overlay(presets["base"], presets.get(name, {}))


def stored_architecture(document: YamlFile, folder: str, place: Place) -> Architecture:
    path = document.path_to(folder)
    try:
        (path / "subwords.json").stat()
        return Architecture(**read_json(path / "model.json")["blueprint"]["architecture"])
    except (OSError, KeyError, TypeError, ValueError):
        raise document.error(
            place,
            f"{path} is not a model folder (paths start at the config). "
            "`ddrs import-fairseq` makes one of a fairseq checkpoint.",
        ) from None


@cache
def _builtin(name: str) -> dict[str, Any]:
    return YamlFile(BUILTIN / f"{name}.yaml").content


def _top_level(
    document: YamlFile, preset: dict[str, Any], content: dict[str, Any]
) -> dict[str, Any]:
    """The config over its preset, with the settings that others give their defaults to."""
    starts = content.get("init_from") or []
    for folder in reversed(starts if isinstance(starts, list) else [starts]):
        shape = stored_architecture(document, str(folder), ("init_from",))
        role = "teacher" if shape.traits.autoregressive else "student"
        stored = read_json(document.path_to(str(folder)) / "subwords.json")
        lowercase = stored.get("normalise", {}).get("lowercase", False)
        given = {role: {"model": shape.model_dump()}, "data": {"lowercase": lowercase}}
        preset = overlay(preset, given)
    teacher = overlay(preset, {"teacher": content.get("teacher")})["teacher"]
    if not isinstance(teacher, dict):
        raise document.error(("teacher",), "expected settings of the form `key: value`")
    inherited = dict.fromkeys(("filter", "back_translation"), teacher)
    rest = {key: value for key, value in content.items() if key != "teacher"}
    return overlay(preset | inherited | {"teacher": teacher}, rest)


def _check_starts(document: YamlFile, config: Variant) -> None:
    """Refuse an `init_from` that no model would use, or whose folders differ in subwords."""
    place, shapes = ("init_from",), (config.teacher.model, config.student.model)
    for folder in config.init_from:
        if stored_architecture(document, folder, place) not in shapes:
            problem = f"{folder} has another shape than the teacher and the student: drop `model`"
            raise document.error(place, problem)
    files = [document.path_to(folder) / "subwords.json" for folder in config.init_from]
    if len({file.read_bytes() for file in files}) > 1:
        raise document.error(place, "these models have different subwords: give one of them")


def _as_teacher(document: YamlFile, config: Variant, content: dict[str, Any]) -> dict[str, Any]:
    """Settings that fit a student to its teacher's weights, unless `init_from` has its own."""
    shapes = (stored_architecture(document, x, ("init_from",)) for x in config.init_from)
    if not config.student.from_teacher or config.student.model in shapes:
        return {}
    chosen = (content.get("student") or {}).get("model") or {}
    layers = config.teacher.model.model_dump(include=TEACHERS_LAYERS - chosen.keys())
    return {"student": {"model": layers}}


def _teachers(config: Variant) -> list[dict[str, Any]]:
    """A variant for each model or command that the references come from."""
    found = [
        one.teacher_variant(seed) for one in config.reference_sets for seed in one.seeds or [0]
    ]
    return [one for i, one in enumerate(found) if one and one not in found[:i]]


def _has_scaled_updates(lineage: Lineage, teachers: Mapping[str, Any]) -> bool:
    """A teacher's variant has its updates from the top level, where they were scaled."""
    if not any("teacher" in teachers.get(name, {}) for name in lineage.built_in):
        return False
    own = (((x.get("teacher") or {}).get("training") or {}) for x in lineage.own.values())
    return all(FACTOR.fullmatch(str(x.get("updates", "x1"))) for x in own)


def _variant(document: YamlFile, merged: Any, own: Mapping[str, Any], place: Place) -> Variant:
    if not isinstance(own.get("finetune", {}), dict):
        problem = "expected settings; for no fine-tuning, write `finetune: {objective: none}`"
        raise document.error((*place, "finetune"), problem)
    for key in own.keys() & (Outline.model_fields if place else VARIANTS_KEYS):
        problem = f"{'only the top level' if place else 'only a variant'} can set this"
        raise document.error((*place, key), problem)
    config = document.validate(Variant, merged, place)
    kind = config.data.subwords.kind
    idle = (*place, "data", "subwords", "merges" if kind == "sentencepiece" else "size")
    if document.has(idle):
        raise document.error(idle, f"{kind} does not use this: drop it, or set `kind`")
    return config
