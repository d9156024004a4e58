"""Tables, and the top level of a config."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from ddrs.errors import UserError
from ddrs.experiment.scenarios import Scenario
from ddrs.experiment.schema.base import Name, Settings

Column = Literal[
    "references",
    "updates",
    "beam",
    "bleu",
    "chrf",
    "compound_split_bleu",
    "latency_ms",
    "speedup",
    "reference_bleu",
    "pairwise_bleu",
    "engine",
    "scenario",
    "batch_size",
    "sentences",
    "seconds",
    "spread",
    "load_seconds",
    "hardware",
    "strongest",
    "speedup_over_strongest",
]
QUALITY: set[Column] = {"bleu", "chrf", "compound_split_bleu"}
DIVERSITY: set[Column] = {"reference_bleu", "pairwise_bleu"}
FACTS: set[Column] = {"references", "updates", "beam"}
TIMING = set(get_args(Column)) - QUALITY - DIVERSITY - FACTS
SPEED_COLUMNS: list[Column] = [
    "scenario", "engine", "beam", "sentences", "seconds", "spread", "load_seconds", "bleu",
    "speedup", "speedup_over_strongest", "strongest", "hardware",
]  # fmt: skip


def _scenario(name: str) -> str:
    try:
        Scenario.named(name)
    except UserError as error:
        raise ValueError(str(error)) from None
    return name


ScenarioName = Annotated[str, AfterValidator(_scenario)]


class Table(Settings):
    """Variants by columns. A built-in table's name may stand for it."""

    name: Name
    variants: Annotated[list[Name], Field(min_length=1)]
    columns: Annotated[list[Column], Field(min_length=1)] = ["bleu", "chrf"]
    split: Literal["test", "valid"] = "test"
    scenarios: list[ScenarioName] = []  # with any, it is a speed table

    @model_validator(mode="before")
    @classmethod
    def _speed_has_its_own_columns(cls, value: Any) -> Any:
        speed = isinstance(value, dict) and value.get("scenarios")
        return {"columns": SPEED_COLUMNS} | value if speed else value

    @model_validator(mode="after")
    def _speed_is_scored_by_bleu(self) -> Self:
        if self.scenarios and (others := set(self.columns) - TIMING - FACTS - {"bleu"}):
            raise ValueError(f"a table with `scenarios` has no column {', '.join(sorted(others))}")
        return self


class Outline(Settings):
    """What a config holds beside the settings of its System."""

    name: Name
    preset: Literal["tiny", "small", "base", "big"] = "small"
    variants: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    tables: list[Table]
