"""A config's `tables`, with the built-in ones."""

from typing import Any

from ddrs.experiment.document import Document, suggest
from ddrs.experiment.schema.tables import Outline, Table


def expand_tables(document: Document, listed: Any, catalogue: dict[str, Any]) -> Any:
    """Put each built-in table in the place of its name, or of its group's."""
    builtin, groups = catalogue["tables"], catalogue["groups"]
    if listed is None:
        listed = catalogue["default_tables"]
    if not isinstance(listed, list):
        raise document.error(("tables",), "expected a list, such as [main, diversity]")
    tables, grouped = [], []
    for number, table in enumerate(listed):
        if isinstance(table, str):
            if table not in builtin and table not in groups:
                problem = f"no table is called `{table}`; {suggest(table, [*builtin, *groups])}"
                raise document.error(("tables", number), problem)
            # A group's first table takes its place, so that the others keep their numbers.
            first, *others = groups.get(table, [table])
            table = {"name": first, "grouped": True} if table in groups else {"name": first}
            grouped += others
        tables.append(table)
    return tables
