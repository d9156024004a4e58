"""All that defines one row of a table."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ddrs.config.base import Name, Settings, Several, Share, Words, fraction, one_of
from ddrs.config.data import Data, Lines
from ddrs.config.models import Finetune, Search, Student, Teacher

TRAINED = (
    "teachers", "ensemble", "beam", "diverse_beam", "hard_moe", "head_sampling", "concrete_dropout",
)  # fmt: skip
OUTSIDE = ("model", "command", "pretrained")  # systems that are not trained here
STORED = ("translations", "human")  # references that already exist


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
    pretrained: Words | None = None  # a name on the Hugging Face hub, or a folder
    translations: Lines | None = None
    human: bool = False

    right_to_left: bool = False
    early_stop: bool = False  # each of k teachers has 1/k of the updates
    strength: NonNegativeFloat = 0.5  # of diverse beam's penalty
    count: Annotated[int, Field(ge=1, le=64)] = 1  # of a command's or a pretrained model's
    # For a pretrained model.
    search: Search = "beam"
    prefix: str = ""
    languages: tuple[Words, Words] | None = None  # its own codes, if the data's do not find them
    revision: Words | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_word(cls, value: Any) -> Any:
        return {"human": True} if value == "human" else value

    @model_validator(mode="after")
    def _options_fit_the_origin(self) -> Self:
        seeds = ("teachers", "ensemble")
        fitting: dict[str, tuple[str, ...]]
        fitting = {"right_to_left": seeds, "early_stop": seeds, "strength": ("diverse_beam",)}
        fitting |= {"count": ("pretrained", "command")}
        for option in ("search", "prefix", "languages", "revision"):
            fitting[option] = ("pretrained",)
        for option, origins in fitting.items():
            if self.origin not in origins and option in self.model_fields_set:
                raise ValueError(f"`{option}` goes with {' or '.join(origins)}")
        return self

    @property
    def origin(self) -> str:
        return one_of(self, *TRAINED, *OUTSIDE, *STORED)

    @property
    def systems(self) -> int:
        """A file or an outside system is one, however many references it gives."""
        return getattr(self, self.origin) if self.origin in TRAINED and not self.ensemble else 1

    @property
    def architecture(self) -> dict[str, Any]:
        """What it changes in the teacher's model."""
        return {
            "right_to_left": self.right_to_left,
            "experts": self.hard_moe or 1,
            "concrete_dropout": bool(self.concrete_dropout),
        }


@dataclass(frozen=True)
class ReferenceSet:
    """One system's references for every sentence."""

    source: References
    index: int  # among that source's
    seeds: list[int]  # of the teachers that are trained for it
    updates: int  # of each

    def teacher_variant(self, seed: int) -> dict[str, Any]:
        """The settings that make its teacher a row of a table. Stored references have none."""
        source = self.source
        if source.command:
            first = f"(\n{source.command}\n) | awk 'NR % {source.count} == 1'"
            return {"command": first if source.count > 1 else source.command}
        if source.origin in STORED:
            return {}
        if not self.seeds:
            given = source.model_dump(exclude_unset=True, exclude={"count", "search"})
            return {"role": "teacher", "references": [given]}
        alone: dict[str, Any] = {"teachers": 1, "right_to_left": source.right_to_left}
        if source.hard_moe or source.concrete_dropout:
            alone = source.model_dump(exclude_unset=True)
        training = {"seed": seed, "updates": self.updates}
        return {"role": "teacher", "references": [alone], "teacher": {"training": training}}


class Filter(Teacher):
    """Dual cross-entropy filtering. Its two models have the teacher's settings, unless given."""

    keep: Share = 0.75


class BackTranslation(Teacher):
    """Back-translation of monolingual targets. Its models default to the teacher's settings."""

    ensemble: NonNegativeInt = 4
    tag: bool = True


class Replay(Settings):
    """A stored corpus that a continued student goes on learning, so that it does not forget it."""

    corpus: Words
    new_share: Annotated[Share, Field(gt=0, lt=1)] = 0.25  # `data.train` is repeated to make it


class Variant(Settings):
    """A variant overrides any of it."""

    role: Literal["student", "teacher"] = "student"
    command: Words | None = None  # with this or one of the next two, it is an outside system
    folder: Words | None = None  # of a model
    outputs: dict[Name, Lines] = {}  # by the name of the test set
    data: Data
    init_from: Several[Words] = []
    replay: Replay | None = None
    filter: Filter
    back_translation: BackTranslation
    teacher: Teacher
    references: Annotated[Several[References], Field(min_length=1)] = [References(teachers=3)]
    with_human: bool = False  # adds `human` to `references`, whatever they are
    max_references: PositiveInt | None = None
    student: Student
    finetune: Finetune
    schedule_scale: Annotated[PositiveFloat, BeforeValidator(fraction)] = 1

    @model_validator(mode="after")
    def _finetuning_needs_ctc(self) -> Self:
        if self.finetune.objective != "none" and not self.student.model.traits.has_frames:
            raise ValueError("only a CTC student is fine-tuned: set finetune.objective to none")
        return self

    @model_validator(mode="after")
    def _one_outside_system(self) -> Self:
        if sum(map(bool, (self.command, self.outputs, self.folder))) > 1:
            raise ValueError("give either `command` or `outputs` or `folder`")
        return self

    @model_validator(mode="after")
    def _models_fit_their_uses(self) -> Self:
        plain = References(teachers=1).architecture
        for role in (self.teacher, self.student, self.filter, self.back_translation):
            if role.model.model_dump(include=set(plain)) != plain:
                raise ValueError(f"a source of `references` sets a model's {', '.join(plain)}")
        searched = any(x.origin in TRAINED and not x.teachers for x in self.references)
        needs = {
            "teacher": searched or any(x.right_to_left for x in self.references),
            "filter": any(text.noisy for text in self.data.train),
            "back_translation": self.data.monolingual.target,
        }
        for name, needed in needs.items():
            if needed and not getattr(self, name).model.traits.autoregressive:
                raise ValueError(f"with this data and these references, `{name}` is autoregressive")
        return self

    @model_validator(mode="after")
    def _replay_needs_its_model(self) -> Self:
        if self.replay and not self.init_from:
            raise ValueError("`replay` goes with `init_from`, whose subwords its corpus has")
        return self

    def scaled(self, keep_teacher_updates: bool = False) -> Self:
        """A copy with every stage's updates and warm-up multiplied by `schedule_scale`."""
        stages, scale = {}, self.schedule_scale
        for name in ("filter", "back_translation", "teacher", "student", "finetune"):
            old = (stage := getattr(self, name)).training
            new = {
                "updates": max(1, round(old.updates * scale)),
                "warmup": round(old.warmup * scale),
            }
            if name == "teacher" and keep_teacher_updates:
                del new["updates"]
            stages[name] = stage.model_copy(update={"training": old.model_copy(update=new)})
        return self.model_copy(update=stages)

    @property
    def reference_sets(self) -> list[ReferenceSet]:
        """Sources of like teachers go on with the next seed. Any other starts at the first."""
        first, found = self.teacher.training.seed, []
        taken: Counter[tuple[bool, int]] = Counter()
        human = References(human=True)
        wanted = self.with_human and self.data.parallel
        added = [human] if wanted and human not in self.references else []
        for source in self.references + added:
            share = (source.teachers or source.ensemble or 1) if source.early_stop else 1
            updates = max(1, self.teacher.training.updates // share)
            for index in range(source.systems):
                seeds = list(range(first, first + (source.ensemble or source.origin in TRAINED)))
                if source.teachers:
                    seeds = [first + taken[source.right_to_left, updates]]
                    taken[source.right_to_left, updates] += 1
                found.append(ReferenceSet(source, index, seeds, updates))
        return found[: self.max_references]

    @property
    def outside_teacher(self) -> References | None:
        """The first source of references that can translate without being trained here."""
        return next((source for source in self.references if source.origin in OUTSIDE), None)

    @property
    def trains_teachers(self) -> bool:
        return any(one.seeds for one in self.reference_sets)

    @property
    def default_set(self) -> ReferenceSet:
        training = self.teacher.training
        return ReferenceSet(References(teachers=1), 0, [training.seed], training.updates)
