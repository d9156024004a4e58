"""Tables, and the top level of a config."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ddrs.config.base import Name, Settings, Words
from ddrs.config.columns import COLUMNS, SPEED_COLUMNS, ColumnName, measured_by
from ddrs.config.scenarios import Scenario
from ddrs.errors import UserError


def _scenario(name: str) -> str:
    try:
        Scenario.named(name)
    except UserError as error:
        raise ValueError(str(error)) from None
    return name


Preset = Literal["demo", "tiny", "small", "medium", "base", "big"]
EngineName = Literal["torch", "native", "onnx", "ctranslate2"]
ScenarioName = Annotated[str, AfterValidator(_scenario)]


class Plot(Settings):
    """A figure with a point for each row."""

    x: ColumnName
    y: ColumnName


class Table(Settings):
    """Variants by columns. In a config, a built-in table's name is short for it."""

    name: Name
    default: bool = True  # whether a run that names no target makes it
    title: str = ""
    caption: str = ""
    variants: Annotated[list[Name], Field(min_length=1)]
    add: list[Name] = []  # further variants, appended to a built-in table's
    labels: dict[Name, Words] = {}  # what to call a variant's rows
    columns: Annotated[list[ColumnName], Field(min_length=1)] = ["bleu", "chrf"]
    baseline: Name | None = None  # of the paired test, if not the first variant
    seeds: PositiveInt | None = None  # if not the config's
    split: Literal["test", "valid"] = "test"
    scenarios: list[ScenarioName] = []  # with any, it is a speed table
    run_seconds: PositiveFloat | None = None  # with it, the systems take turns for at least so long
    engines: dict[Name, list[EngineName]] = {}  # to time a variant in, if not its fastest
    plot: Plot | None = None

    @model_validator(mode="before")
    @classmethod
    def _speed_has_its_own_columns(cls, value: Any) -> Any:
        speed = isinstance(value, dict) and value.get("scenarios")
        return {"columns": SPEED_COLUMNS} | value if speed else value

    @model_validator(mode="before")
    @classmethod
    def _added_variants_come_last(cls, value: Any) -> Any:
        lists = [value.get(key) for key in ("variants", "add")] if isinstance(value, dict) else [0]
        if all(isinstance(one, list) for one in lists):
            return value | {"variants": value["variants"] + value["add"], "add": []}
        return value

    @model_validator(mode="after")
    def _columns_go_together(self) -> Self:
        columns = set[str](self.columns)
        if self.scenarios and (others := columns - measured_by("time", "config") - {"bleu"}):
            raise ValueError(f"a table with `scenarios` has no column {', '.join(sorted(others))}")
        for key in ("run_seconds", "engines"):
            if getattr(self, key) and not self.scenarios:
                raise ValueError(f"`{key}` goes with `scenarios`")
        if columns & measured_by("count") and columns - measured_by("count"):
            raise ValueError("a table of corpus sizes has a row for each corpus, and only sizes")
        if self.plot and self.scenarios:
            raise ValueError("a table with `scenarios` has figures of its own, and no `plot`")
        if self.plot and not {self.plot.x, self.plot.y} <= {
            x for x in columns if COLUMNS[x].is_figure
        }:
            raise ValueError(
                "`plot` takes two of the table's own columns, and they must be numbers"
            )
        return self


class Outline(Settings):
    """What a config holds beside the settings of its Variant."""

    name: Name
    preset: Preset = "small"
    variants: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    tables: list[Table]
    seeds: PositiveInt = 1  # how many times a table's students are trained
    bertscore: Words | None = None  # an encoder, if not multilingual BERT; given as the next is
    comet: Words | None = None  # a name on the hub, or a folder

    @field_validator("tables")
    @classmethod
    def _one_is_default(cls, tables: list[Table]) -> list[Table]:
        if tables and not any(table.default for table in tables):
            raise ValueError("every table has `default: false`: leave one for a plain run to make")
        return tables
