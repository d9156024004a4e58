"""Gather a planned table's measures, and write it as CSV, Markdown and booktabs LaTeX."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ddrs.experiment.results import PlannedTable, step_folder
from ddrs.experiment.schema.tables import Column
from ddrs.files import read_versioned, write_text
from ddrs.report.speedups import add_speedups
from ddrs.report.timing import NOT_MEASURED

MEASURES, MEASURES_FORMAT = "measures.json", 1

# Each column's heading, and how its cells are shown. The CSV has the names and unrounded figures.
COLUMNS: dict[Column, tuple[str, str]] = {
    "references": ("k", "{:d}"),
    "updates": ("updates", "{:d}"),
    "beam": ("beam", "{:d}"),
    "bleu": ("sacreBLEU", "{:.1f}"),
    "chrf": ("chrF", "{:.1f}"),
    "compound_split_bleu": ("compound-split BLEU", "{:.1f}"),
    "latency_ms": ("latency (ms)", "{:.1f}"),
    "speedup": ("speed-up", "{:.1f}x"),
    "reference_bleu": ("teachers' reference BLEU", "{:.1f}"),
    "pairwise_bleu": ("teachers' pairwise BLEU", "{:.1f}"),
    "engine": ("engine", "{}"),
    "scenario": ("scenario", "{}"),
    "batch_size": ("batch size", "{:d}"),
    "sentences": ("sentences", "{:d}"),
    "seconds": ("seconds", "{:.2f}"),
    "spread": ("spread", "{:.0%}"),
    "load_seconds": ("load (s)", "{:.1f}"),
    "hardware": ("hardware", "{}"),
    "strongest": ("strongest", "{}"),
    "speedup_over_strongest": ("over strongest", "{:.2f}x"),
}
SYNTHETIC = "Synthetic data: these figures show that the workflow runs, not how well it translates."
LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}"}
)


@dataclass(frozen=True)
class MeasuredTable:
    columns: list[Column]
    rows: list[dict[str, Any]]

    @classmethod
    def gather(cls, table: PlannedTable, results: Path) -> "MeasuredTable":
        rows: list[dict[str, Any]] = []
        for planned in table.rows:
            row = planned.model_dump(include={"system", "test_set", "synthetic"}) | planned.facts
            for step in planned.steps:
                path = step_folder(results, step).output / MEASURES
                measures = read_versioned(path, MEASURES_FORMAT)
                row |= (
                    measures["scenarios"][planned.scenario] if "scenarios" in measures else measures
                )
            rows.append(row)
        add_speedups(rows)
        return cls(table.columns, rows)

    def write(self, folder: Path, name: str) -> None:
        for suffix, text in {"csv": self.csv(), "md": self.markdown(), "tex": self.latex()}.items():
            write_text(folder / f"{name}.{suffix}", text)

    def csv(self) -> str:
        signatures = [f"{column}_signature" for column in self.columns]
        signatures = [name for name in signatures if any(name in row for row in self.rows)]
        names = ["system", "test_set", *self.columns, "synthetic", *signatures]
        text = io.StringIO()
        writer = csv.DictWriter(text, names, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        return text.getvalue()

    def markdown(self) -> str:
        cells = self._cells()
        widths = [max(4, *map(len, column)) for column in zip(*cells, strict=True)]
        sides = list(zip(self._sides(), widths, strict=True))
        cells.insert(1, ["-" * w if side == "l" else "-" * (w - 1) + ":" for side, w in sides])
        lines = []
        for row in cells:
            sized = zip(row, sides, strict=True)
            padded = (cell.ljust(w) if side == "l" else cell.rjust(w) for cell, (side, w) in sized)
            lines.append(f"| {' | '.join(padded)} |")
        return "\n".join([*lines, "", *(f"- {note}" for note in self._notes())]) + "\n"

    def latex(self) -> str:
        head, *body = (
            " & ".join(c.translate(LATEX) for c in row) + r" \\" for row in self._cells()
        )
        lines = [rf"\begin{{tabular}}{{{self._sides()}}}", r"\toprule", head]
        lines += [r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        lines += [rf"\par{{\footnotesize {note.translate(LATEX)}}}" for note in self._notes()]
        return "\n".join(lines) + "\n"

    def _sides(self) -> str:
        """Text goes to the left, and figures to the right."""
        return "ll" + "".join("l" if COLUMNS[column][1] == "{}" else "r" for column in self.columns)

    def _cells(self) -> list[list[str]]:
        cells = [["system", "test set", *(COLUMNS[column][0] for column in self.columns)]]
        for row in self.rows:
            absent = {"seconds": NOT_MEASURED} if "scenario" in row else {}
            shown = (
                COLUMNS[c][1].format(row[c]) if c in row else absent.get(c, "n/a")
                for c in self.columns
            )
            cells.append([row["system"], row["test_set"], *shown])
        return cells

    def _notes(self) -> list[str]:
        notes = [SYNTHETIC] if any(row.get("synthetic") for row in self.rows) else []
        for column in self.columns:
            signatures = dict.fromkeys(row.get(f"{column}_signature") for row in self.rows)
            notes += [f"{COLUMNS[column][0]}: {text}" for text in signatures if text]
        return notes
