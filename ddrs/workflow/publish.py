"""Gather an experiment's finished steps into its tables and its report."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import yaml

from ddrs.config.columns import measured_by
from ddrs.config.yaml_file import suggest
from ddrs.corpus.texts import read_references
from ddrs.errors import UserError
from ddrs.metrics.significance import gain_interval
from ddrs.report.curves import Run, training_run
from ddrs.report.reproduction import add_differences, compared_column, verdicts
from ddrs.report.samples import Sample, read_output, read_samples, worst_samples
from ddrs.report.tables import SYNTHETIC, Cells, MeasuredTable, add_seeds, add_speedups
from ddrs.train.history import read_history
from ddrs.workflow.records import Provenance
from ddrs.workflow.results import Plan, PlannedRow, PlannedTable, Source, StepFolder, step_folder
from ddrs.workflow.steps.base import label_of, read_measures
from ddrs.workflow.steps.measures import DecodeStep
from ddrs.workflow.warnings import training_warnings

ROLES = {"teacher": "Teachers", "student": "Students", "finetune": "Fine-tuning"}


def measured_table(table: PlannedTable, results: Path) -> MeasuredTable:
    rows = [_cells(row, results) for row in table.rows]
    add_speedups(rows)
    add_differences(rows)
    measured = MeasuredTable.of(table.columns, rows, table.title, table.caption)
    return replace(measured, verdicts=[] if table.speed else _verdicts(table, rows, results))


def _verdicts(table: PlannedTable, rows: list[Cells], results: Path) -> list[str]:
    """Compare a table with its paper, on each test set. The noise is that of the translations."""
    by_text: dict[str, list[tuple[Cells, StepFolder]]] = defaultdict(list)
    for row, cells in zip(table.rows, rows, strict=True):
        if row.text and row.score and compared_column(cells):
            by_text[row.text].append((cells, step_folder(results, row.score)))

    def judged(text: Path, compared: list[tuple[Cells, StepFolder]]) -> Iterable[str]:
        outputs, step = [read_output(x.output) for _, x in compared], compared[0][1].read()
        assert isinstance(step, DecodeStep)
        how = list(zip(*read_references(text), strict=True))[1:], step.language, step.lowercase
        own = [cells for cells, _ in compared]
        return verdicts(own, lambda a, b: gain_interval(outputs[a], outputs[b], *how))

    texts = {step_folder(results, name).output: x for name, x in by_text.items()}
    return [line for text, x in texts.items() if text.exists() for line in judged(text, x)]


def finished_table(name: str, experiment: Path) -> MeasuredTable:
    """A finished table of the experiment whose folder the user gave to `ddrs gather`."""
    if not (experiment / "plan.json").is_file():
        raise UserError(f"{experiment} is not an experiment that has been run: name results/NAME")
    plan, results = Plan.read(experiment / "plan.json"), experiment.resolve().parent
    if name not in plan.tables:
        raise UserError(f"{experiment} has no table `{name}`; {suggest(name, plan.tables)}")
    if plan.tables[name].speed:
        raise UserError(f"`{name}` is a speed table, whose rows do not compare across experiments")
    if not plan.tables[name].is_measured(results):
        raise UserError(f"{experiment} has not finished `{name}`: run its config with that target")
    return measured_table(plan.tables[name], results)


def _cells(row: PlannedRow, results: Path) -> Cells:
    cells = row.model_dump(include={"system", "label", "test_set", "synthetic", "not_measured"})
    cells |= row.facts | {"languages": "-".join(row.languages)}
    if row.agreement:
        cells["agreement"] = " and ".join(row.agreement)
    warnings = [cells["warning"]] if "warning" in cells else []
    for source in row.sources:
        measures = _read(source, results)
        reasons = measures.get("not_measured", {}) | cells["not_measured"]
        cells |= measures | {"not_measured": reasons}
        warnings += filter(None, [measures.get("warning")])
    if warnings:
        cells["warning"] = "; ".join(dict.fromkeys(warnings))
    for column in measured_by("pair") & cells.keys():
        signature = f"{column}_signature"
        cells[signature] = f"against {cells['baseline']}; {cells[signature]}"
    seeds = [{k: v for x in seed for k, v in _read(x, results).items()} for seed in row.repeats]
    add_seeds(cells, seeds)
    return cells


def _read(source: Source, results: Path) -> Cells:
    measures = read_measures(step_folder(results, source.step).output)
    if source.part:
        measures = measures["parts"][source.part]
    if not source.keys:
        return measures
    names = {c + end: key + end for c, key in source.keys.items() for end in ("", "_signature")}
    names["warning"] = "warning"

    def renamed(found: Cells) -> Cells:
        return {column: found[key] for column, key in names.items() if key in found}

    return renamed(measures) | {"not_measured": renamed(measures.get("not_measured", {}))}


def report_page(plan: Plan, results: Path) -> str:
    """The report's HTML. The tables that the config lists come first."""
    from ddrs.report.page import render, section  # Jinja comes only with the extra [workflow]

    names = dict.fromkeys([*plan.default_tables, *plan.tables])
    tables = {name: plan.tables[name] for name in names}
    shown = {name: x for name, x in tables.items() if x.steps or name in plan.default_tables}
    finished = {name: x for name, x in shown.items() if x.is_measured(results)}
    rows = [row for table in finished.values() for row in table.rows]
    return render(
        [
            section(name, measured_table(x, results), x.speed, x.plot)
            for name, x in finished.items()
        ],
        plan=plan,
        settings=yaml.safe_dump(plan.settings, sort_keys=False, allow_unicode=True),
        languages=list(dict.fromkeys(row.languages for row in rows)),
        warning=SYNTHETIC if any(row.synthetic for row in rows) else None,
        warnings=training_warnings(plan, results, plan.steps),
        waiting=[name for name in plan.default_tables if name not in finished],
        runs=training_runs(plan, results, {row.system for row in rows}),
        samples=gather_samples(rows, results),
        worst=gather_worst(rows, results),
        provenance=Provenance.gather(plan, results),
    )


def training_runs(plan: Plan, results: Path, shown: set[str]) -> dict[str, list[Run]]:
    """The finished training runs, by role. The validation charts of a role share one scale.

    A run is named after those of its variants that are `shown` in a table, if there are any.
    """
    own, users = _variants(plan)

    def chosen(variants: list[str]) -> list[str]:
        return [variant for variant in variants if variant in shown] or variants

    runs = defaultdict(list)
    for role, heading in ROLES.items():
        folders = [step_folder(results, x) for x in plan.of_rule(role)]
        histories = {x.path.name: read_history(x.path) for x in folders if x.output.exists()}
        best = max((row.get("valid_bleu", 0) for x in histories.values() for row in x), default=0)
        for step in filter(histories.get, histories):
            name = ", ".join(chosen(own[step])) or label_of(step)
            used_by = [] if own[step] else chosen(users[step])
            runs[heading].append(training_run(step, name, used_by, histories[step], best))
    return dict(runs)


def _variants(plan: Plan) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """For each step: the variants whose weights it trained last, and all that are built on it."""
    own, users = defaultdict(list), defaultdict(list)
    for variant, spec in plan.models.items():
        own[plan.training_of(variant)].append(variant)
        for name in plan.with_inputs([spec.model]):
            users[name].append(variant)
    return own, users


def gather_samples(rows: list[PlannedRow], results: Path) -> dict[str, list[Sample]]:
    """Sample translations by test set, with the variants in the order of `rows`."""
    texts: dict[str, tuple[str, dict[str, Path]]] = {}
    for row in rows:
        if row.score and row.text:
            _, outputs = texts.setdefault(row.text, (row.test_set, {}))
            outputs.setdefault(row.system, step_folder(results, row.score).output)
    samples: dict[str, list[Sample]] = {}
    for text, (name, outputs) in texts.items():
        if (folder := step_folder(results, text).output).exists():
            title = f"{name} ({text})" if name in samples else name
            samples[title] = read_samples(folder, outputs)
    return samples


def gather_worst(rows: list[PlannedRow], results: Path) -> dict[str, list[Sample]]:
    """Each variant's worst sentences, under a heading with its name and the test set's."""
    worst = {}
    for (variant, name), row in {(x.system, x.test_set): x for x in rows if x.score}.items():
        text, output = (step_folder(results, str(x)).output for x in (row.text, row.score))
        if text.exists() and output.exists():
            worst[f"{variant}, {name}"] = worst_samples(text, variant, output)
    return worst
