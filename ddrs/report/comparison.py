"""A speed table for any model folders and any text."""

import logging
from pathlib import Path
from typing import Any

from ddrs.corpus.read import read_aligned
from ddrs.errors import UserError
from ddrs.experiment.scenarios import FIVE, Scenario
from ddrs.experiment.schema.tables import SPEED_COLUMNS
from ddrs.model.folder import ModelSettings
from ddrs.report.speedups import add_speedups
from ddrs.report.tables import MeasuredTable
from ddrs.report.timing import time_scenario

log = logging.getLogger(__name__)


def compare(
    models: list[Path],
    options: dict[str, Any],
    scenarios: list[str] | None,
    source: Path,
    references: list[Path],
    repeats: int,
) -> MeasuredTable:
    """`options` go to Translator.load."""
    scenarios = scenarios or FIVE
    for name in scenarios:
        Scenario.named(name)
    texts = list(zip(*read_aligned(source, *references), strict=True))
    if not texts:
        raise UserError(f"{source} is empty: there is nothing to time")
    settings = {model: ModelSettings.read(model) for model in models}
    short = len({model.name for model in settings}) == len(settings)

    rows = []
    for name in scenarios:
        for model, stored in settings.items():
            log.info("timing %s: %s", model, name)
            facts = {
                "system": model.name if short else str(model),
                "test_set": source.name,
                "beam": options["beam"] or stored.decoding.beam,
                "autoregressive": stored.blueprint.architecture.kind == "autoregressive",
            }
            rows.append(facts | time_scenario(model, options, name, texts[0], texts[1:], repeats))
    add_speedups(rows)
    return MeasuredTable([c for c in SPEED_COLUMNS if references or c != "bleu"], rows)
