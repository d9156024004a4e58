"""The figures of a speed table: time against batch size, and quality against speed."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ddrs.experiment.scenarios import Scenario
from ddrs.files import atomic
from ddrs.report.speedups import Row
from ddrs.report.tables import SYNTHETIC, MeasuredTable

Panels = dict[str, list[Row]]


def draw_figures(table: MeasuredTable, folder: Path, name: str) -> None:
    """Write NAME-batch-size and NAME-frontier, as PDF and PNG. They show what was measured."""
    rows = [row for row in table.rows if "seconds" in row]
    by_hardware: Panels = defaultdict(list)
    by_scenario: Panels = defaultdict(list)
    for row in rows:
        by_hardware[f"{row['test_set']}, {Scenario.named(row['scenario']).hardware}"].append(row)
        if "-batch-" not in row["scenario"]:
            by_scenario[f"{row['test_set']}, {row['scenario']}"].append(row)
    sweeps = {k: v for k, v in by_hardware.items() if len({row["batch_size"] for row in v}) > 1}
    systems = dict.fromkeys(map(_label, rows))
    colours = {system: colormaps["tab10"](i % 10) for i, system in enumerate(systems)}

    def style(row: Row) -> dict[str, object]:
        marker = "s" if row["autoregressive"] else "o"
        return {"color": colours[_label(row)], "marker": marker, "label": _label(row)}

    def batch_sizes(axes: Axes, rows: list[Row]) -> None:
        for system in dict.fromkeys(map(_label, rows)):
            own = sorted((r for r in rows if _label(r) == system), key=lambda r: r["batch_size"])
            axes.loglog(
                [r["batch_size"] for r in own], [r["seconds"] for r in own], **style(own[0])
            )
        sizes = sorted({row["batch_size"] for row in rows})
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.set_xticks([], minor=True)
        axes.set(xlabel="batch size", ylabel=f"seconds for {rows[0]['sentences']} sentences")
        _plain_ticks(axes, "y")

    def frontier(axes: Axes, rows: list[Row]) -> None:
        points = [(row["sentences"] / row["seconds"], row["bleu"]) for row in rows]
        axes.plot(*zip(*unbeaten(points), strict=True), color="0.75", drawstyle="steps-pre")
        for point, row in zip(points, rows, strict=True):
            axes.semilogx(*point, linestyle="", markersize=8, **style(row))
        axes.set(xlabel="sentences per second", ylabel="sacreBLEU")
        _plain_ticks(axes, "x")

    note = SYNTHETIC if any(row["synthetic"] for row in rows) else ""
    _draw(sweeps, batch_sizes, note, folder / f"{name}-batch-size")
    _draw(by_scenario, frontier, note, folder / f"{name}-frontier")


def unbeaten(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Those points, from left to right, that no other equals or passes in both coordinates."""
    return sorted(
        p for p in points if not any(q != p and min(q[0] - p[0], q[1] - p[1]) >= 0 for q in points)
    )


def _label(row: Row) -> str:
    return f"{row['system']} ({row['engine']})"


def _plain_ticks(axes: Axes, name: str) -> None:
    axis = getattr(axes, f"{name}axis")
    axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _draw(panels: Panels, draw: Callable[[Axes, list[Row]], None], note: str, stem: Path) -> None:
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
        title = "squares: autoregressive"
        figure.legend(legend.values(), legend, loc=place, frameon=False, title=title)
    figure.suptitle(note if panels else "not measured", fontsize="small")
    for kind in ("pdf", "png"):
        with atomic(stem.with_name(f"{stem.name}.{kind}")) as scratch:
            figure.savefig(scratch, format=kind, dpi=130)
