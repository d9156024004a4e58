"""A config's `tables`, with the built-in ones."""

from typing import Any

from ddrs.config.tables import Table
from ddrs.config.yaml_file import Place, YamlFile, suggest

Catalogue = dict[str, Any]  # builtin/tables.yaml


def listed_tables(document: YamlFile, listed: Any, catalogue: Catalogue) -> dict[Place, Table]:
    """The tables, by their places in the config. One with a built-in table's name overrides it."""
    builtin, groups = catalogue["tables"], catalogue["groups"]
    if listed is None:
        listed = catalogue["default_tables"]
    if not isinstance(listed, list):
        raise document.error(("tables",), "expected a list, such as [main, diversity]")
    own: dict[str, tuple[Place, Table]] = {}
    order: list[str] = []
    for number, entry in enumerate(listed):
        place = "tables", number
        if isinstance(entry, str):
            if entry in groups:
                order += groups[entry]
                continue
            if entry not in builtin:
                problem = f"no table is called `{entry}`; {suggest(entry, [*builtin, *groups])}"
                raise document.error(place, problem)
            entry = {"name": entry}
        if isinstance(entry, dict):
            entry = _over(builtin.get(str(entry.get("name")), {}), entry)
        table = document.validate(Table, entry, place)
        if table.name in own or table.name in groups:
            raise document.error(place, f"`{table.name}` is listed twice, or is a group's name")
        own[table.name] = place, table
        order.append(table.name)
    return dict(own.get(x) or (("tables", x), Table(name=x, **builtin[x])) for x in order)


def _over(builtin: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    """Labels are merged, and the built-in baseline goes if its row does."""
    merged = builtin | entry
    if isinstance(entry.get("labels"), dict):
        merged["labels"] = builtin.get("labels", {}) | entry["labels"]
    lists = [x for x in (merged.get("variants"), merged.get("add")) if isinstance(x, list)]
    if "baseline" not in entry and not any(merged.get("baseline") in rows for rows in lists):
        merged["baseline"] = None
    return merged


def all_tables(
    document: YamlFile,
    listed: dict[Place, Table],
    catalogue: Catalogue,
    variants: list[str],
    teachers: list[str],
) -> dict[str, Table]:
    """The listed tables, and the built-in ones whose variants fit this config."""
    known = ["teachers", *variants]
    builtin = (Table(name=name, **table) for name, table in catalogue["tables"].items())
    tables = {table.name: table for table in builtin if set(table.variants) <= set(known)}
    for place, table in listed.items():
        for name in table.variants:
            if name not in known:
                problem = f"no variant is called `{name}`; {suggest(name, known)}"
                raise document.error((*place, "variants"), problem)
        tables[table.name] = table
    for name, table in tables.items():
        rows = [row for v in table.variants for row in (teachers if v == "teachers" else [v])]
        tables[name] = table.model_copy(update={"variants": rows or ["teacher-1"]})
    for place, table in listed.items():
        rows = tables[table.name].variants
        if table.baseline and table.baseline not in rows:
            problem = f"the baseline `{table.baseline}` is not a row of `{table.name}`"
            raise document.error(
                (*place, "baseline"), f"{problem}; {suggest(table.baseline, rows)}"
            )
        for name in (x for x in table.engines if x not in rows):
            problem = f"`{name}` is not a row of `{table.name}`; {suggest(name, rows)}"
            raise document.error((*place, "engines"), problem)
    return tables
