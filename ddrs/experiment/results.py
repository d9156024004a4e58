"""The results folder: where steps and plans lie, and the files in which jobs find their orders."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from ddrs.experiment.schema import Column, Settings
from ddrs.experiment.steps import Decoder, Step
from ddrs.files import holds_json, read_versioned, write_json

FORMAT = 1
_STEP: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Field(discriminator="kind")])


@dataclass(frozen=True)
class StepFolder:
    """results/steps/<name>: step.json, working files, and `output` once the step has finished."""

    path: Path

    @property
    def output(self) -> Path:
        return self.path / "output"

    def output_of(self, name: str) -> Path:
        return self.path.parent / name / "output"

    def read(self) -> Step:
        return _STEP.validate_python(read_versioned(self.path / "step.json", FORMAT))

    def write(self, step: Step) -> None:
        write_json(self.path / "step.json", {"format": FORMAT, **step.model_dump(mode="json")})


class Row(Settings):
    system: str
    test_set: str
    synthetic: bool
    facts: dict[str, Any]  # the cells that the config alone decides
    steps: list[str]  # the steps that measure the others
    scenario: str | None = None  # which of a time step's measures


class PlannedTable(Settings):
    columns: list[Column]
    rows: list[Row]
    models: list[str]  # the variants whose models it measures
    has_figures: bool = False

    @property
    def steps(self) -> list[str]:
        return list(dict.fromkeys(step for row in self.rows for step in row.steps))


class Plan(Settings):
    """results/<name>/plan.json: which steps make the experiment's models and tables."""

    name: str
    models: dict[str, Decoder]
    tables: dict[str, PlannedTable]
    default_tables: list[str]

    @classmethod
    def read(cls, path: Path) -> "Plan":
        return cls.model_validate(read_versioned(path, FORMAT))

    def write(self, results: Path) -> None:
        write_json(self.path(results), self._stored())

    def is_written(self, results: Path) -> bool:
        return holds_json(self.path(results), self._stored())

    def path(self, results: Path) -> Path:
        return results / self.name / "plan.json"

    def _stored(self) -> dict[str, Any]:
        return {"format": FORMAT, **self.model_dump(mode="json")}


def step_folder(results: Path, name: str) -> StepFolder:
    return StepFolder(results / "steps" / name)
