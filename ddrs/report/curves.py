"""Each trained model's history, as the coordinates of small charts."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

MOST_POINTS = 80
SELECTED = "selected_"
HistoryRows = list[dict[str, Any]]


@dataclass(frozen=True)
class Chart:
    """A chart whose coordinates run from 0 to 100, with y pointing down, as in SVG."""

    low: float
    high: float
    last: float
    shapes: list[str]  # the points of a line, or of each band of a stack


@dataclass(frozen=True)
class Run:
    step: str
    name: str
    used_by: list[str]  # variants, where it is not itself a variant's model
    updates: int
    loss: Chart | None
    valid_bleu: Chart | None
    selected: Chart | None


def training_run(step: str, name: str, used_by: list[str], rows: HistoryRows, best: float) -> Run:
    """A training step's curves, for the report.

    `best` is the top of the validation chart, which several runs share.
    """
    loss, valid_bleu = _line(rows, "loss"), _line(rows, "valid_bleu", (0, best))
    return Run(step, name, used_by, rows[-1]["update"], loss, valid_bleu, _stack(rows))


def _series(rows: HistoryRows, key: str) -> list[tuple[float, float]]:
    end = rows[-1]["update"]
    return [(100 * x["update"] / end, x[key]) for x in rows if math.isfinite(x.get(key, math.nan))]


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """A long history as the means of runs of its points."""
    size = -(-len(points) // MOST_POINTS)
    runs = (points[start : start + size] for start in range(0, len(points), size))
    return [(run[-1][0], sum(y for _, y in run) / len(run)) for run in runs]


def _text(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{100 - 100 * y:.1f}" for x, y in points)


def _line(rows: HistoryRows, key: str, scale: tuple[float, float] | None = None) -> Chart | None:
    if not (series := _series(rows, key)):
        return None
    points = _thinned(series)
    low, high = scale or (min(0, *(y for _, y in points)), max(0, *(y for _, y in points)))
    scaled = [(x, (y - low) / ((high - low) or 1)) for x, y in points]
    return Chart(low, high, series[-1][1], [_text(scaled)])


def _stack(rows: HistoryRows) -> Chart | None:
    """Each reference's share of the selections. A band runs from its top edge down to zero."""
    shares = [_series(rows, key) for key in rows[-1] if key.startswith(SELECTED)]
    if len(shares) < 2 or not all(shares):
        return None
    tops = accumulate(
        map(_thinned, shares),
        lambda below, own: [(x, a + b) for (x, a), (_, b) in zip(below, own, strict=False)],
    )
    bands = [_text([(0, 0), (0, top[0][1]), *top, (100, 0)]) for top in tops]
    return Chart(0, 1, 1, bands)
