"""Resolve a table into rows."""

from collections.abc import Callable, Iterator
from typing import Any

from ddrs.experiment import scenarios
from ddrs.experiment.cells import Cells, Measurer, role_of
from ddrs.experiment.published import published
from ddrs.experiment.results import PlannedTable, Row, Source
from ddrs.experiment.schema.tables import (
    COST,
    DIVERSITY,
    EFFORT,
    FACTS,
    PAIRED,
    SCORES,
    SIZES,
    Outline,
    Table,
)
from ddrs.experiment.steps.base import Decoder
from ddrs.experiment.steps.measures import CountStep
from ddrs.experiment.subject import Add, Subject

NO_TEXT = FACTS | COST | EFFORT


def plan_tables(
    experiment_tables: dict[str, Table],
    outline: Outline,
    subject: Callable[[str, int], Subject],
    add: Add,
    pin_folder: Callable[[str], tuple[str, dict[str, str]]],
) -> dict[str, PlannedTable]:
    """`subject` gives a variant with its student's seeds raised by a number."""
    measurer = Measurer(add, pin_folder(outline.comet) if outline.comet else None)
    planned = {}
    for name, table in experiment_tables.items():
        repeated = (SCORES | PAIRED) & set(table.columns) and not table.scenarios
        seeds = (table.seeds or outline.seeds) if repeated else 1
        subjects = {x: [subject(x, repeat) for repeat in range(seeds)] for x in table.variants}
        planned[name] = _plan_table(table, subjects, measurer)
    return planned


def _plan_table(table: Table, seeds: dict[str, list[Subject]], measurer: Measurer) -> PlannedTable:
    columns, subjects = table.columns, {variant: own[0] for variant, own in seeds.items()}
    if table.scenarios:
        columns = list(dict.fromkeys(["scenario", "engine", *columns]))  # which tell its rows apart
        rows = _speed_rows(table, subjects, measurer)
    elif SIZES & set(columns):
        rows = _corpus_rows(table, subjects, measurer.add)
    else:
        rows = _variant_rows(table, seeds, measurer)
    uses_models = table.scenarios or set(columns) - NO_TEXT - DIVERSITY - SIZES
    return PlannedTable(
        title=table.title,
        caption=table.caption,
        columns=columns,
        rows=list(rows),
        models=[x for x, one in subjects.items() if uses_models and _is_one_model(one)],
        speed=bool(table.scenarios),
        plot=table.plot,
    )


def _is_one_model(subject: Subject) -> bool:
    decoder = subject.decoder
    return isinstance(decoder, Decoder) and not decoder.ensemble and not decoder.choice


def _test_sets(table: Table, subject: Subject) -> dict[str, str]:
    """The test sets and their text steps, or else the validation set."""
    if set(table.columns) <= NO_TEXT and not table.scenarios:
        return {"": ""}
    return subject.tests if table.split == "test" and subject.tests else {"valid": subject.valid}


def _variant_rows(
    table: Table, seeds: dict[str, list[Subject]], measurer: Measurer
) -> Iterator[Row]:
    cells = {
        (variant, name): measurer.cells(set(table.columns), own, name, text)
        for variant, own in seeds.items()
        for name, text in _test_sets(table, own[0]).items()
    }
    baseline = table.baseline or table.variants[0]
    if PAIRED & set(table.columns):
        for name in dict.fromkeys(name for _, name in cells):
            peers = {variant: one for (variant, other), one in cells.items() if other == name}
            measurer.pair(peers, baseline, table.labels.get(baseline, baseline))
    for (variant, name), one in cells.items():
        yield _row(table, variant, seeds[variant][0], name, one)


def _speed_rows(table: Table, subjects: dict[str, Subject], measurer: Measurer) -> Iterator[Row]:
    """Each variant in its fastest engine, after the paper's baseline: the first one in torch."""
    first, latencies = (
        table.variants[0],
        list(dict.fromkeys(map(scenarios.latency_of, table.scenarios))),
    )
    runs = [(first, "torch", latencies)] if _is_one_model(subjects[first]) else []
    runs += [(variant, "auto", table.scenarios) for variant in subjects]
    for scenario in dict.fromkeys([*table.scenarios, *latencies]):
        for variant, engine, names in (run for run in runs if scenario in run[2]):
            subject = subjects[variant]
            for name, text in _test_sets(table, subject).items():
                cells = Cells(subject, text, facts={"scenario": scenario})
                if step := measurer.time(cells, set(table.columns), engine, names):
                    cells.sources.append(Source(step=step, part=scenario))
                yield _row(table, variant, subject, name, cells)


def _corpus_rows(table: Table, subjects: dict[str, Subject], add: Add) -> Iterator[Row]:
    for variant, subject in subjects.items():
        if not subject.prepared:
            reasons = dict.fromkeys(SIZES, "no corpus is prepared for it")
            yield _row(table, variant, subject, "", Cells(subject, "", not_measured=reasons))
            continue
        step = add(CountStep(kind="count", prepared=subject.prepared, filtered=subject.filtered))
        data = subject.system.data
        names = {"clean": "parallel, clean"}
        names |= {"noisy": "parallel, noisy"} if any(text.noisy for text in data.train) else {}
        for side, language in zip(("source", "target"), data.languages, strict=True):
            names |= {side: f"monolingual, {language}"} if side in subject.prepared else {}
        for part, name in names.items():
            cells = Cells(subject, "", sources=[Source(step=step, part=part)])
            yield _row(table, variant, subject, name, cells)


def _row(table: Table, variant: str, subject: Subject, test_set: str, cells: Cells) -> Row:
    data = subject.system.data
    scored_on = (data.test or {}).get(test_set) or data.valid or []
    return Row(
        system=variant,
        label=table.labels.get(variant, variant),
        languages=data.languages,
        test_set=test_set,
        synthetic=any(text.synthetic for text in [*data.train, *scored_on]),
        facts=_facts(subject) | cells.facts | published(table, variant, data, test_set),
        sources=cells.sources,
        repeats=cells.repeats,
        not_measured={c: why for c, why in cells.not_measured.items() if c in table.columns},
        warnings=subject.warnings,
        text=cells.text or None,
        score=next(iter(cells.scores), None),
    )


def _facts(subject: Subject) -> dict[str, Any]:
    system, decoder = subject.system, subject.decoder
    if system.command or system.outputs:
        return {}
    facts = {
        "references": subject.references,
        "updates": subject.updates,
        "tokens_per_update": subject.updates and role_of(subject).training.tokens_per_update,
        "beam": decoder.decoding.beam if isinstance(decoder, Decoder) else None,
        "autoregressive": role_of(subject).model.kind == "autoregressive",
    }
    return {name: value for name, value in facts.items() if value is not None}
