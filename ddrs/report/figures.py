"""A table's plot, and a speed table's time against batch size and quality against speed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ddrs.config.columns import COLUMNS, SPEED_COLUMNS
from ddrs.config.scenarios import Scenario
from ddrs.config.tables import Plot
from ddrs.files import atomic
from ddrs.report.tables import SYNTHETIC, MeasuredTable

Panels = dict[str, pd.DataFrame]
MARKERS = "osD^vPX"


def draw_figures(table: MeasuredTable, plot: Plot | None) -> dict[str, Figure]:
    """A table's plot, or else a speed table's figures, by the suffixes of their file names."""
    return {"": _plot(table, plot)} if plot else _speed(table)


def save_figure(figure: Figure, stem: Path) -> None:
    for kind in ("pdf", "png"):
        with atomic(stem.with_name(f"{stem.name}.{kind}")) as scratch:
            figure.savefig(scratch, format=kind, dpi=130)


def _plot(table: MeasuredTable, plot: Plot) -> Figure:
    rows = table.frame[table[plot.x].notna() & table[plot.y].notna()]
    order = list(rows["system"].unique())

    def points(axes: Axes, rows: pd.DataFrame) -> None:
        for _, row in rows.iterrows():
            number = order.index(row["system"])
            style: dict[str, Any] = {
                "color": colormaps["tab10"](number % 10),
                "marker": MARKERS[number % len(MARKERS)],
            }
            label = row["label"].replace("$", r"\$")  # which would start a formula
            axes.plot(
                row[plot.x], row[plot.y], linestyle="", markersize=9, label=f" {label}", **style
            )
        axes.set(xlabel=COLUMNS[plot.x].heading, ylabel=COLUMNS[plot.y].heading)
        axes.margins(0.1)

    return _draw(_panels(rows, rows["test_set"]), points, rows, None)


def _panels(rows: pd.DataFrame, titles: pd.Series) -> Panels:
    return dict(list(rows.groupby(titles, sort=False)))


def _speed(table: MeasuredTable) -> dict[str, Figure]:
    used = ["system", "test_set", "synthetic", "autoregressive", "batch_size", *SPEED_COLUMNS]
    rows = table.frame.reindex(columns=used).astype(object).dropna(subset="seconds")
    rows = rows.assign(name=rows["system"] + " (" + rows["engine"] + ")")
    hardware = rows["scenario"].map(lambda name: Scenario.named(name).hardware).astype(object)
    by_hardware = _panels(rows, rows["test_set"] + ", " + hardware)
    sweeps = {title: own for title, own in by_hardware.items() if own["batch_size"].nunique() > 1}
    named = rows[~rows["scenario"].str.contains("-batch-").astype(bool)]
    by_scenario = _panels(named, named["test_set"] + ", " + named["scenario"])
    colours = {name: colormaps["tab10"](i % 10) for i, name in enumerate(rows["name"].unique())}

    def style(row: pd.Series) -> dict[str, object]:
        marker = "s" if row["autoregressive"] is True else "o"
        return {"color": colours[row["name"]], "marker": marker, "label": row["name"]}

    def batch_sizes(axes: Axes, rows: pd.DataFrame) -> None:
        for _, own in rows.groupby("name", sort=False):
            own = own.sort_values("batch_size")
            axes.loglog(own["batch_size"], own["seconds"], **style(own.iloc[0]))
        sizes = sorted(rows["batch_size"].unique())
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.set_xticks([], minor=True)
        axes.set(xlabel="batch size", ylabel=f"seconds for {rows['sentences'].iloc[0]} sentences")
        _plain_ticks(axes, "y")

    def frontier(axes: Axes, rows: pd.DataFrame) -> None:
        points = list(zip(rows["sentences"] / rows["seconds"], rows["bleu"], strict=True))
        axes.plot(*zip(*unbeaten(points), strict=True), color="0.75", drawstyle="steps-pre")
        for point, (_, row) in zip(points, rows.iterrows(), strict=True):
            axes.semilogx(*point, linestyle="", markersize=8, **style(row))
        axes.set(xlabel="sentences per second", ylabel="sacreBLEU")
        _plain_ticks(axes, "x")

    key = "squares: autoregressive or outside"
    return {
        "-batch-size": _draw(sweeps, batch_sizes, rows, key),
        "-frontier": _draw(by_scenario, frontier, rows, key),
    }


def unbeaten(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The points, from left to right, that no other equals or passes in both coordinates."""
    return sorted(
        p for p in points if not any(q != p and min(q[0] - p[0], q[1] - p[1]) >= 0 for q in points)
    )


def _plain_ticks(axes: Axes, name: str) -> None:
    axis = getattr(axes, f"{name}axis")
    low, high = axis.get_view_interval()
    # Under a decade, ticks at 1 and 3 may leave one label or none.
    axis.set_major_locator(LogLocator(subs=(1, 3)) if high >= 10 * low else MaxNLocator(4))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _draw(
    panels: Panels, draw: Callable[[Axes, pd.DataFrame], None], shown: pd.DataFrame, key: str | None
) -> Figure:
    note = SYNTHETIC if shown["synthetic"].any() else ""
    columns = min(3, len(panels)) or 1
    lines = -(-len(panels) // columns) or 1
    figure = Figure(figsize=(3.6 * columns + 3, 3.4 * lines), layout="constrained")
    legend: dict[str, Artist] = {}
    for number, (title, rows) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(lines, columns, number)
        draw(axes, rows)
        axes.set_title(title, fontsize="medium")
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    if legend:
        place: Any = "outside right center"  # which matplotlib's own types lack
        figure.legend(legend.values(), legend, loc=place, frameon=False, title=key)
    figure.suptitle(note if panels else "not measured", fontsize="small")
    return figure
