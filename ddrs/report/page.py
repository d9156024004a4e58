"""report.html: one page that needs no other file, no network and no script."""

import base64
import io
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ddrs.config.columns import PUBLISHED
from ddrs.config.tables import Plot
from ddrs.progress import duration
from ddrs.report.formats import Sheet
from ddrs.report.tables import NO_VALUE, NOT_MEASURED, MeasuredTable


@dataclass(frozen=True)
class Section:
    name: str
    sheet: Sheet
    variants: list[str]  # of each row
    published: list[bool]  # of each column
    figures: list[str]  # SVG, in base 64

    @property
    def constant(self) -> dict[int, str]:
        """The columns of text that is the same in every row. Shown once, they save width."""
        columns = enumerate(zip(*self.sheet.body, strict=True))
        return {
            i: cells[0]
            for i, cells in columns
            if i and not self.sheet.figures[i] and len(set(cells)) == 1
        }


def render(sections: list[Section], **parts: Any) -> str:
    """Render the report's HTML. `parts` are the other values that templates/report.html reads."""
    environment = Environment(
        loader=PackageLoader("ddrs.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["duration"] = duration
    template = environment.get_template("report.html")
    return template.render(sections=sections, absent=(NOT_MEASURED, NO_VALUE), **parts)


def section(name: str, table: MeasuredTable, speed: bool, plot: Plot | None) -> Section:
    sheet, figures = table.sheet(), []
    if speed or plot:
        from ddrs.report.figures import draw_figures  # matplotlib takes a second to import

        for figure in draw_figures(table, plot).values():
            if figure.axes:  # none if nothing that it shows was measured
                figure.savefig(svg := io.BytesIO(), format="svg")
                figures.append(base64.b64encode(svg.getvalue()).decode())
    published = [False] * (len(sheet.head) - len(table.columns))
    published += [column.startswith(PUBLISHED) for column in table.columns]
    return Section(name, sheet, list(table["system"]), published, figures)
