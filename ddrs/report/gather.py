"""One table of several experiments, with a column for each language pair."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ddrs.config.columns import ALL_COLUMNS, COLUMNS, PER_SEED, PUBLISHED, Column, derived
from ddrs.config.yaml_file import suggest
from ddrs.errors import UserError
from ddrs.report.tables import MeasuredTable

Block = tuple[str, str, str]  # a language pair, an experiment and a test set


def gather_tables(name: str, tables: dict[str, MeasuredTable], wanted: list[str]) -> MeasuredTable:
    """Join several experiments' tables into one.

    `tables` are by experiment. By default it shows one score, and any that is published.
    """
    frame = pd.concat([table.frame.assign(experiment=key) for key, table in tables.items()])
    known = list(dict.fromkeys(column for table in tables.values() for column in table.columns))
    for column in set(wanted) - set(known):
        raise UserError(f"`{name}` has no column `{column}`; {suggest(column, known)}")
    if not wanted:
        scores = [x for x in ["bleu", *known] if x in known and x in PER_SEED and x in frame]
        first = [*scores, *known][0]
        wanted = [x for x in known if x == first or (x in PER_SEED and PUBLISHED + x in known)]

    facts = {"label": "first", "synthetic": "any", "agreement": "first"}
    systems = frame.groupby("system", sort=False).agg({x: facts[x] for x in facts if x in frame})
    reasons: dict[str, dict[str, str]] = {system: {} for system in systems.index}
    blocks = dict(list(frame.groupby(["languages", "experiment", "test_set"], sort=False)))
    formats: dict[str, Column] = {}
    cells: dict[str, pd.Series] = {}
    for place, block in zip(_names(list(blocks)), blocks.values(), strict=True):
        block = block.set_index("system").dropna(axis=1, how="all")
        for column in wanted:
            following = [x for x in derived(column) if x in block] if column in COLUMNS else []
            for key in [column, *following]:
                own, form = f"{place} {key}", ALL_COLUMNS[key]
                formats[own] = replace(form, heading=f"{place} {form.heading}")
                cells |= {own + x: block[key + x] for x in ("", "_signature") if key + x in block}
                for system, why in block["not_measured"].items():
                    reasons[system] |= {own: why[key]} if key in why else {}
    gathered = systems.assign(not_measured=list(reasons.values()), **cells).reset_index()
    table = next(iter(tables.values()))
    return MeasuredTable(list(formats), gathered, table.title, table.caption, formats)


def _names(blocks: list[Block]) -> list[str]:
    """The language pair, and whatever else it takes to tell its columns apart."""
    folders = {folder for _, folder, _ in blocks}
    short = len({Path(folder).name for folder in folders}) == len(folders)
    tests = Counter((pair, folder) for pair, folder, _ in blocks)
    experiments = Counter(pair for pair, _ in tests)
    names = []
    for pair, folder, test_set in blocks:
        experiment = [Path(folder).name if short else folder] * (experiments[pair] > 1)
        names.append(" ".join([pair, *experiment, *[test_set] * (tests[pair, folder] > 1)]))
    return names
