"""Resolve a table into rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ddrs.config import scenarios
from ddrs.config.columns import PER_SEED, measured_by
from ddrs.config.tables import Outline, Table
from ddrs.decode.engines.backend import AUTO, backends_for
from ddrs.errors import UserError
from ddrs.metrics.needs import DEFAULT_MODELS, lacking, lacking_package
from ddrs.workflow.planning.inputs import Add
from ddrs.workflow.planning.published import published
from ddrs.workflow.planning.rows import Measurer, RowSpec, role_of
from ddrs.workflow.planning.variant import PlannedVariant
from ddrs.workflow.results import PlannedRow, PlannedTable, Source
from ddrs.workflow.steps.measures import CountStep
from ddrs.workflow.steps.systems import ModelSpec, PretrainedSpec, is_one_model

NO_TEXT = measured_by("config", "cost", "effort")
PAIRED, SIZES = measured_by("pair"), measured_by("count")


def plan_tables(
    experiment_tables: dict[str, Table],
    outline: Outline,
    planned: Callable[[str, int], PlannedVariant],
    add: Add,
    pin_folder: Callable[[str], tuple[str, dict[str, str]]],
) -> dict[str, PlannedTable]:
    """Plan the steps that fill each table.

    `planned` gives a variant with its student's seeds raised by a number.
    """
    encoder, files = pin_folder(outline.bertscore or DEFAULT_MODELS["bertscore"])
    # A folder is checked when it is loaded.
    missing = (
        lacking_package("bertscore", "column") if files else lacking("bertscore", encoder, "column")
    )
    comet = pin_folder(outline.comet) if outline.comet else None
    measurer = Measurer(add, comet, missing or (encoder, files))
    tables = {}
    for name, table in experiment_tables.items():
        repeated = (PER_SEED | PAIRED) & set(table.columns) and not table.scenarios
        seeds = (table.seeds or outline.seeds) if repeated else 1
        variants = {x: [planned(x, repeat) for repeat in range(seeds)] for x in table.variants}
        tables[name] = _plan_table(table, variants, measurer)
    return tables


def _plan_table(
    table: Table, seeds: dict[str, list[PlannedVariant]], measurer: Measurer
) -> PlannedTable:
    columns, variants = table.columns, {variant: own[0] for variant, own in seeds.items()}
    if table.scenarios:
        columns = list(dict.fromkeys(["scenario", "engine", *columns]))  # which tell its rows apart
        rows = _speed_rows(table, variants, measurer)
    elif SIZES & set(columns):
        rows = _corpus_rows(table, variants, measurer.add)
    else:
        rows = _variant_rows(table, seeds, measurer)
    uses_models = table.scenarios or set(columns) - NO_TEXT - measured_by("diversity") - SIZES
    return PlannedTable(
        title=table.title,
        caption=table.caption,
        columns=columns,
        rows=list(rows),
        models=[x for x, one in variants.items() if uses_models and is_one_model(one.system)],
        speed=bool(table.scenarios),
        plot=table.plot,
    )


def _test_sets(table: Table, planned: PlannedVariant) -> dict[str, str]:
    """The test sets and their text steps, or else the validation set."""
    if set(table.columns) <= NO_TEXT and not table.scenarios:
        return {"": ""}
    return planned.tests if table.split == "test" and planned.tests else {"valid": planned.valid}


def _variant_rows(
    table: Table, seeds: dict[str, list[PlannedVariant]], measurer: Measurer
) -> Iterator[PlannedRow]:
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
        sets = {name: one.text} if one.scores else {}
        sets |= {"valid": one.planned.valid} if measured_by("valid") & set(table.columns) else {}
        measurer.overlap(one, sets)
        yield _row(table, variant, seeds[variant][0], name, one)


def _speed_rows(
    table: Table, variants: dict[str, PlannedVariant], measurer: Measurer
) -> Iterator[PlannedRow]:
    """A row for each variant and engine, after the paper's baseline: the first variant in torch."""
    first, latencies = (
        table.variants[0],
        list(dict.fromkeys(map(scenarios.latency_of, table.scenarios))),
    )
    has_baseline = "speedup" in table.columns or not table.run_seconds
    runs = [(first, "torch", latencies)] * (has_baseline and is_one_model(variants[first].system))
    for variant, planned in variants.items():
        runs += [(variant, x, table.scenarios) for x in _engines(table, variant, planned)]
    for scenario in dict.fromkeys([*table.scenarios, *latencies]):
        rows, in_turns = [], []
        timed = {(variant, engine): names for variant, engine, names in runs if scenario in names}
        for (variant, engine), names in timed.items():
            planned = variants[variant]
            for name, text in _test_sets(table, planned).items():
                cells = RowSpec(planned, text, facts={"scenario": scenario})
                rows.append((variant, planned, name, cells))
                if table.run_seconds:
                    in_turns.append((cells, engine))
                elif step := measurer.time(cells, set(table.columns), engine, names):
                    cells.sources.append(Source(step=step, part=scenario))
        if table.run_seconds:
            measurer.take_turns(in_turns, scenario, table.run_seconds)
        yield from (_row(table, *row) for row in rows)


def _engines(table: Table, variant: str, planned: PlannedVariant) -> Sequence[str]:
    """The engines to time a variant in. One that cannot run it is refused before it is trained."""
    if not (wanted := table.engines.get(variant)):
        return [AUTO]
    config = planned.config
    has_lm = config.role != "teacher" and bool(config.student.lm)
    backends = backends_for(role_of(planned).model, has_lm) if is_one_model(planned.system) else []
    possible = sorted({one.engine for one in backends})
    refused = [engine for engine in wanted if engine not in possible]
    if refused and not config.folder:  # a folder's own settings are checked when it is loaded
        cure = f"choose from {', '.join(possible)}" if possible else "it is not one model of ours"
        raise UserError(f"the table `{table.name}` cannot time `{variant}` in {refused[0]}: {cure}")
    return list(dict.fromkeys(wanted))


def _corpus_rows(
    table: Table, variants: dict[str, PlannedVariant], add: Add
) -> Iterator[PlannedRow]:
    for variant, planned in variants.items():
        if not planned.prepared:
            reasons = dict.fromkeys(SIZES, "no corpus is prepared for it")
            yield _row(table, variant, planned, "", RowSpec(planned, "", not_measured=reasons))
            continue
        step = add(CountStep(prepared=planned.prepared, filtered=planned.filtered))
        data = planned.config.data
        names = {"clean": "parallel, clean"} if data.parallel else {}
        names |= {"noisy": "parallel, noisy"} if any(text.noisy for text in data.train) else {}
        for side, language in zip(("source", "target"), data.languages, strict=True):
            names |= {side: f"monolingual, {language}"} if side in planned.prepared else {}
        for part, name in names.items():
            cells = RowSpec(planned, "", sources=[Source(step=step, part=part)])
            yield _row(table, variant, planned, name, cells)


def _row(
    table: Table, variant: str, planned: PlannedVariant, test_set: str, cells: RowSpec
) -> PlannedRow:
    data = planned.config.data
    scored_on = (data.test or {}).get(test_set) or data.valid or []
    sets = {test_set: cells.text}
    sets |= {"valid": planned.valid} if measured_by("valid") & set(table.columns) else {}
    return PlannedRow(
        system=variant,
        label=table.labels.get(variant, variant),
        languages=data.languages,
        test_set=test_set,
        synthetic=any(text.synthetic for text in [*data.train, *scored_on]),
        agreement=[name for name, text in sets.items() if text in planned.by_teacher],
        facts=_facts(planned) | cells.facts | published(table, variant, data, test_set),
        sources=cells.sources,
        repeats=cells.repeats,
        not_measured={c: why for c, why in cells.not_measured.items() if c in table.columns},
        warnings=planned.warnings,
        text=cells.text or None,
        score=next(iter(cells.scores), None),
    )


def _facts(planned: PlannedVariant) -> dict[str, Any]:
    config, system = planned.config, planned.system
    if config.command or config.outputs or config.folder:
        return {}
    facts = {
        "references": planned.references,
        "updates": planned.updates,
        "tokens_per_update": planned.updates and role_of(planned).training.tokens_per_update,
        "beam": system.decoding.beam if isinstance(system, ModelSpec | PretrainedSpec) else None,
        "autoregressive": role_of(planned).model.traits.autoregressive,
    }
    return {name: value for name, value in facts.items() if value is not None}
