"""All that defines one row of a table."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from ddrs.experiment.schema.base import Name, Settings, Several, Share, Words, one_of
from ddrs.experiment.schema.data import Data
from ddrs.experiment.schema.models import Finetune, Student, Teacher
from ddrs.experiment.schema.reading import Lines

# Ways to get several translations from one model (Figure 2).
Method = Literal["beam", "diverse_beam", "hard_moe", "head_sampling", "concrete_dropout"]
TRAINED = (
    "teachers", "ensemble", "beam", "diverse_beam", "hard_moe", "head_sampling", "concrete_dropout",
)  # fmt: skip
GIVEN = ("model", "command", "translations", "human")


class References(Settings):
    """One source of references. A number says how many, but for `ensemble`, which gives one."""

    teachers: PositiveInt | None = None  # SeedDiv
    ensemble: PositiveInt | None = None
    beam: PositiveInt | None = None
    diverse_beam: PositiveInt | None = None
    hard_moe: PositiveInt | None = None
    head_sampling: PositiveInt | None = None
    concrete_dropout: PositiveInt | None = None
    model: Words | None = None
    command: Words | None = None
    translations: Lines | None = None
    human: bool = False

    right_to_left: bool = False
    early_stop: bool = False  # each of k teachers has 1/k of the updates
    strength: NonNegativeFloat = 0.5  # of diverse beam's penalty

    @model_validator(mode="before")
    @classmethod
    def _from_a_word(cls, value: Any) -> Any:
        return {"human": True} if value == "human" else value

    @model_validator(mode="after")
    def _options_fit_the_origin(self) -> Self:
        seeds = ("teachers", "ensemble")
        fitting = {"right_to_left": seeds, "early_stop": seeds, "strength": ("diverse_beam",)}
        for option, origins in fitting.items():
            if self.origin not in origins and option in self.model_fields_set:
                raise ValueError(f"`{option}` goes with {' or '.join(origins)}")
        return self

    @property
    def origin(self) -> str:
        return one_of(self, *TRAINED, *GIVEN)


class Filter(Teacher):
    """Dual cross-entropy filtering. Its two models have the teacher's settings, unless given."""

    keep: Share = 0.75


class BackTranslation(Teacher):
    """Its models have the teacher's settings, unless given."""

    ensemble: NonNegativeInt = 4
    tag: bool = True


class System(Settings):
    """A variant overrides any of it."""

    role: Literal["student", "teacher"] = "student"
    command: Words | None = None  # with this or the next, it is an outside system
    outputs: dict[Name, Lines] = {}  # by the name of the test set
    data: Data
    init_from: Several[Words] = []
    filter: Filter
    back_translation: BackTranslation
    teacher: Teacher
    references: Annotated[Several[References], Field(min_length=1)] = [References(teachers=3)]
    max_references: PositiveInt | None = None
    student: Student
    finetune: Finetune

    @model_validator(mode="after")
    def _rl_needs_ctc(self) -> Self:
        if self.finetune.objective == "rl" and self.student.model.kind != "ctc":
            raise ValueError("RL fine-tunes a CTC student only: set finetune.objective to none")
        return self

    @model_validator(mode="after")
    def _one_outside_system(self) -> Self:
        if self.command and self.outputs:
            raise ValueError("give either `command` or `outputs`")
        return self
