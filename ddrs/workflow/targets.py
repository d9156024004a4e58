"""What Snakemake's targets stand for, and what a run prints at its end."""

import re
import sys
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from ddrs.config.yaml_file import suggest
from ddrs.workflow.results import Plan
from ddrs.workflow.rules import NEW_PLAN, RESULTS, Session, fail, finished
from ddrs.workflow.warnings import training_warnings

Entry = TypeVar("Entry")
SPEED_FIGURES = ["-frontier", "-batch-size"]


def _planned(entries: Mapping[str, Entry], name: str) -> Entry:
    if name not in entries:
        fail(f"this config has no `{name}`; {suggest(name, entries)}")
    return entries[name]


@cache
def _warn_once(message: str) -> None:
    print(f"ddrs: warning: {message}", file=sys.stderr)


class Targets:
    """The files that Snakemake is asked for. The methods with `wildcards` are input functions."""

    def __init__(self, session: Session) -> None:
        self._workflow = session.workflow
        self._plan = session.plan or Plan(
            name="", models={}, tables={}, default_tables=[], steps={}
        )
        self._folder = RESULTS / self._plan.name

    def plan_file(self, wildcards: Any) -> Path:
        """plan.json. If this run is going to change it, a file that is as new as it will be."""
        plan = self._plan
        if wildcards.name != plan.name:
            fail(
                f"this config is called `{plan.name}`: give the --configfile of `{wildcards.name}`"
            )
        return plan.path(RESULTS) if plan.is_written(RESULTS) else NEW_PLAN

    def prepared(self, wildcards: Any) -> list[str]:
        return finished(self._plan.prepared.values())

    def pretrained_teachers(self, wildcards: Any) -> list[str]:
        """The steps that convert pretrained teachers.

        `look` fetches them, so that it can measure their speed.
        """
        steps = self._plan.unfinished(RESULTS, self._plan.default_steps)
        return finished(self._plan.of_rule("convert", among=steps))

    def trained_model(self, wildcards: Any) -> list[str]:
        return finished([_planned(self._plan.models, wildcards.variant).model])

    def measures(self, wildcards: Any) -> list[str]:
        """Snakemake calls this before any job starts, and in a dry run, so it gives warnings."""
        table = _planned(self._plan.tables, wildcards.table)
        for row in table.rows:
            for warning in row.warnings:
                _warn_once(warning)
            for reason in row.not_measured.values():
                _warn_once(f"some cells will not be measured: {reason}")
        return finished(table.steps)

    def reported_steps(self, wildcards: Any) -> list[str]:
        """The report waits for this run's tables, and starts no work for any other."""
        tables = self._plan.tables
        names = self._asked() + [name for name, x in tables.items() if x.is_measured(RESULTS)]
        return finished({step for name in names for step in tables[name].steps})

    def default(self, wildcards: Any) -> list[Path]:
        tables = self._plan.default_tables
        return self.files(tables) if tables else [self._model("ddrs")]

    def file(self, name: str) -> Path:
        return self._folder / name

    def files(self, tables: list[str]) -> list[Path]:
        """The tables, their figures, the models that they measure, and the report."""
        files = []
        for name in tables:
            table = self._plan.tables[name]
            drawn = SPEED_FIGURES * table.speed + [""] * bool(table.plot)
            files += [self.file(f"figures/{name}{ending}.png") for ending in drawn]
            files += [self._table(name), *map(self._model, table.models)]
        return [*files, self.file("report.html")]

    @cached_property
    def named(self) -> dict[str, list[str]]:
        """The tables that each name stands for. Read it once all other rules are defined."""
        names = self._plan.groups | {table: [table] for table in self._plan.tables}
        return {name: tables for name, tables in names.items() if not self._workflow.is_rule(name)}

    def tables_with(self, drawing: str) -> str:
        """A pattern of their names, so that only one rule can claim `speed-frontier.png`."""
        names = [name for name, table in self._plan.tables.items() if getattr(table, drawing)]
        return "|".join(map(re.escape, names)) or "(?!)"

    def show_results(self) -> None:
        """Print the tables that were asked for, and list the models that are up to date."""

        def current(path: Path) -> bool:
            return (
                path.exists() and path.stat().st_mtime >= self._plan.path(RESULTS).stat().st_mtime
            )

        for path in filter(current, map(self._table, self._asked())):
            print(f"\n{path} (also .csv and .tex)\n\n{path.read_text(encoding='utf-8')}", end="")
        if variants := [variant for variant in self._plan.models if current(self._model(variant))]:
            print(f"\nModels in {self._model('')}: {', '.join(variants)}")
        if current(report := self.file("report.html")):
            print(f"\nThe report is {report}")
        models = [self._plan.models[variant].model for variant in variants]
        for warning in training_warnings(self._plan, RESULTS, models):
            print(f"\nWARNING: {warning}")

    def _asked(self) -> list[str]:
        """The tables that this run's targets name: alone, in a group or by a file."""
        names, asked = self.named | {"all": self._plan.default_tables}, []
        for target in sorted(self._workflow.dag_settings.targets) or ["all"]:
            path = Path(target)
            is_file = path.parent.name == "tables" and path.stem in self._plan.tables
            asked += [path.stem] if is_file else names.get(target, [])
        return list(dict.fromkeys(asked))

    def _table(self, name: str) -> Path:
        return self.file(f"tables/{name}.md")

    def _model(self, variant: str) -> Path:
        return self._folder / "models" / variant
