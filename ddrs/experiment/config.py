"""Read a config: lay it over its preset, and resolve every variant into a whole System."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from ddrs.experiment.document import Document, Place, suggest
from ddrs.experiment.schema.models import DIMENSIONS
from ddrs.experiment.schema.system import System
from ddrs.experiment.schema.tables import Outline, Table

HERE = Path(__file__).parent
# These name things outside the config, so a variant replaces them whole.
ATOMIC = {"train", "valid", "test"}
# These sections are switched off by `null`.
OPTIONAL = {"shortlist", "lm"}
# An experiment's folder lies beside these.
RESERVED_NAMES = {"steps", "downloads"}


@dataclass(frozen=True)
class Experiment:
    name: str
    document: Document
    variants: dict[str, System]
    tables: dict[str, Table]
    default_tables: list[str]

    def place(self, variant: str, *keys: str) -> Place:
        """Where the config sets `keys` for this variant."""
        own = (self.document.content.get("variants") or {}).get(variant) or {}
        for key in keys[:2]:
            own = own.get(key) or {}
        return ("variants", variant, *keys) if own else keys


def load_experiment(path: Path, overrides: Mapping[str, Any] | None = None) -> Experiment:
    document = Document(path)
    builtin = Document(HERE / "builtin.yaml").content
    presets = Document(HERE / "presets.yaml").content
    content = overlay(document.content, overrides or {})

    head = {key: content.pop(key) for key in Outline.model_fields if key in content}
    head["tables"] = _expand_tables(document, head.get("tables"), builtin)
    head["variants"] = {} if head.get("variants") is None else head["variants"]
    # The System comes first, so that a misspelt top-level key is told as such.
    preset = presets.get(str(head.get("preset", Outline.model_fields["preset"].default)), {})
    preset = overlay(presets["base"], preset)
    builtin_variants = overlay(builtin["variants"], preset.pop("variants", {}))
    base = overlay(preset, content)
    system = _system(document, base, content, ())
    outline = document.validate(Outline, head)
    if outline.name in RESERVED_NAMES:
        raise document.error(("name",), f"results/{outline.name} is taken: choose another name")

    teachers = {f"teacher-{i}": _teacher(one) for i, one in enumerate(system.teachers, 1)}
    for name in outline.variants.keys() & {"teachers", *teachers}:
        problem = "this name stands for the student's teachers: choose another, or set `teacher`"
        raise document.error(("variants", name), problem)
    known = teachers | builtin_variants
    variants = {}
    for name in known | outline.variants:
        own = outline.variants.get(name, {})
        settings = reduce(overlay, [base, known.get(name, {}), own])
        variants[name] = _system(document, settings, own, ("variants", name))

    tables = {name: Table(name=name, **table) for name, table in builtin["tables"].items()}
    for number, table in enumerate(outline.tables):
        _check_table(document, ("tables", number), table, ["teachers", *variants])
        if table.name in [earlier.name for earlier in outline.tables[:number]]:
            raise document.error(("tables", number), f"`{table.name}` is listed twice")
        tables[table.name] = table
    for name, table in tables.items():
        rows = [row for v in table.variants for row in (teachers if v == "teachers" else [v])]
        tables[name] = table.model_copy(update={"variants": rows})
    return Experiment(outline.name, document, variants, tables, [t.name for t in outline.tables])


def overlay(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Merge sections, and replace values and lists. An empty section changes nothing."""
    merged = {k: v for k, v in below.items() if not (k in DIMENSIONS and "size" in above)}
    for key, value in above.items():
        old = merged.get(key)
        if isinstance(old, dict) and value is None and key not in OPTIONAL:
            continue
        if isinstance(old, dict) and isinstance(value, dict) and key not in ATOMIC:
            value = overlay(old, value)
        merged[key] = {} if key == "test" and value is None else value
    return merged


def _teacher(origin: int | str) -> dict[str, Any]:
    if isinstance(origin, str):
        return {"role": "teacher", "references": [{"model": origin}]}
    seeded = {"training": {"seed": origin}}
    return {"role": "teacher", "references": [{"teachers": 1}], "teacher": seeded}


def _system(document: Document, merged: Any, own: Mapping[str, Any], place: Place) -> System:
    if not isinstance(own.get("finetune", {}), dict):
        problem = "expected settings; for no fine-tuning, write `finetune: {objective: none}`"
        raise document.error((*place, "finetune"), problem)
    for key in own.keys() & (Outline.model_fields if place else {"role"}):
        problem = f"{'only the top level' if place else 'only a variant'} can set this"
        raise document.error((*place, key), problem)
    return document.validate(System, merged, place)


def _expand_tables(document: Document, listed: Any, builtin: dict[str, Any]) -> Any:
    """Put each built-in table in the place of its name."""
    if listed is None:
        listed = builtin["default_tables"]
    if not isinstance(listed, list):
        raise document.error(("tables",), "expected a list, such as [main, diversity]")
    tables = []
    for number, table in enumerate(listed):
        if isinstance(table, str):
            if table not in builtin["tables"]:
                problem = f"no table is called `{table}`; {suggest(table, builtin['tables'])}"
                raise document.error(("tables", number), problem)
            table = {"name": table, **builtin["tables"][table]}
        tables.append(table)
    return tables


def _check_table(document: Document, place: Place, table: Table, variants: list[str]) -> None:
    for name in table.variants:
        if name not in variants:
            problem = f"no variant is called `{name}`; {suggest(name, variants)}"
            raise document.error((*place, "variants"), problem)
