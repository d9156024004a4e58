"""Resolve a table into rows, and the steps that measure them."""

from collections.abc import Callable, Iterator

from ddrs.experiment import scenarios
from ddrs.experiment.machine import machine_label
from ddrs.experiment.results import PlannedTable, Row
from ddrs.experiment.schema.tables import DIVERSITY, QUALITY, TIMING, Outline, Table
from ddrs.experiment.steps import Step
from ddrs.experiment.steps.measures import DivergeStep, ScoreStep, TimeStep
from ddrs.experiment.subject import Add, Subject

LATENCY_SENTENCES = 200  # in a table that is not about speed


def plan_tables(
    experiment_tables: dict[str, Table],
    outline: Outline,
    subject: Callable[[str, int], Subject],
    add: Add,
    pin_folder: Callable[[str], tuple[str, dict[str, str]]],
) -> dict[str, PlannedTable]:
    return {
        name: _plan_table(table, {x: subject(x, 0) for x in table.variants}, add)
        for name, table in experiment_tables.items()
    }


def _plan_table(table: Table, subjects: dict[str, Subject], add: Add) -> PlannedTable:
    columns = table.columns
    if table.scenarios:
        columns = list(dict.fromkeys(["scenario", "engine", *columns]))  # which tell its rows apart
        rows = list(_speed_rows(table, subjects, add))
    else:
        rows = [
            row.model_copy(update=_measures(table, subjects[variant], text, add))
            for variant in table.variants
            for row, text in _rows(table, variant, subjects[variant])
        ]
    return PlannedTable(
        columns=columns,
        rows=rows,
        models=table.variants if (QUALITY | TIMING) & set(columns) else [],
        has_figures=bool(table.scenarios),
    )


def _rows(table: Table, variant: str, subject: Subject) -> Iterator[tuple[Row, str]]:
    """A row with no steps yet for each test set, or else the validation set, and its text step."""
    system, on_tests = subject.system, table.split == "test" and subject.tests
    role = system.teacher if system.role == "teacher" else system.student
    facts = {
        **({"references": subject.references} if subject.references else {}),
        **({"updates": subject.updates} if subject.updates else {}),
        "beam": subject.decoder.decoding.beam,
        "autoregressive": role.model.kind == "autoregressive",
    }
    synthetic = any(text.synthetic for text in system.data.train)
    for name, text in (subject.tests if on_tests else {"valid": subject.valid}).items():
        yield Row(system=variant, test_set=name, synthetic=synthetic, facts=facts, steps=[]), text


def _measures(table: Table, subject: Subject, text: str, add: Add) -> dict[str, object]:
    columns, names = set(table.columns), []
    if columns & TIMING:  # first, so that a score of the whole set replaces its BLEU
        names.append(add(_time(subject, text, "torch", [scenarios.PAPERS], LATENCY_SENTENCES)))
    if columns & QUALITY:
        names.append(add(ScoreStep(kind="score", decoder=subject.decoder, text=text)))
    if columns & DIVERSITY:
        scores = [add(ScoreStep(kind="score", decoder=x, text=text)) for x in subject.teachers]
        language = subject.system.data.target_language
        step = DivergeStep(kind="diverge", scores=scores, text=text, language=language)
        names.append(add(step))
    return {"steps": names, "scenario": scenarios.PAPERS if columns & TIMING else None}


def _speed_rows(table: Table, subjects: dict[str, Subject], add: Add) -> Iterator[Row]:
    """Each variant in its fastest engine, after the paper's baseline: the first one in torch."""
    latencies = list(dict.fromkeys(map(scenarios.latency_of, table.scenarios)))
    runs = [(table.variants[0], "torch", latencies)]
    runs += [(variant, "auto", table.scenarios) for variant in table.variants]
    for scenario in dict.fromkeys([*table.scenarios, *latencies]):
        for variant, engine, names in runs:
            for row, text in _rows(table, variant, subjects[variant]) if scenario in names else []:
                step = add(_time(subjects[variant], text, engine, names, None))
                yield row.model_copy(update={"steps": [step], "scenario": scenario})


def _time(subject: Subject, text: str, engine: str, names: list[str], limit: int | None) -> Step:
    return TimeStep(
        kind="time",
        decoder=subject.decoder,
        text=text,
        machine=machine_label(),
        engine=engine,
        scenarios=sorted(set(names)),
        sentences=limit,
    )
