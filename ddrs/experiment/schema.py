"""Every setting of an experiment, with its range and default. docs/configuration.md explains them.

A default here is frozen once released: fingerprints leave out the settings that have theirs, which
is what lets a later release add a setting and retrain nothing. Presets lay their values over these.
"""

from contextlib import suppress
from fractions import Fraction
from itertools import count, islice
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ddrs.errors import UserError
from ddrs.experiment.scenarios import Scenario


def _fraction(value: Any) -> Any:
    if isinstance(value, str) and "/" in value:
        with suppress(ValueError, ZeroDivisionError):
            return float(Fraction(value))
    return value


Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=80)]
Probability = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_fraction)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class File(Settings):
    """A local file, for which its path alone may stand, or a download with its checksum."""

    path: Annotated[str, Field(min_length=1)] | None = None
    url: Annotated[str, Field(pattern=r"^https?://.+")] | None = None
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"url" if "://" in value else "path": value}
        return value

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either a path or a url")
        if self.url and not self.sha256:
            raise ValueError("a download needs its checksum: write {url: ..., sha256: ...}")
        return self


class Text(Settings):
    """Parallel text: two line-aligned files, or so many pairs from the demo's grammar."""

    source: File | None = None
    target: File | None = None
    synthetic: Annotated[int, Field(ge=1, le=100_000)] | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        files = (self.source is not None) + (self.target is not None)
        if files != (0 if self.synthetic else 2):
            raise ValueError("give both `source` and `target` files, or `synthetic` alone")
        return self


class Subwords(Settings):
    kind: Literal["moses-bpe", "sentencepiece"] = "moses-bpe"
    merges: NonNegativeInt = 40_000  # for moses-bpe
    size: Annotated[int, Field(ge=300)] = 32_000  # for sentencepiece


class Clean(Settings):
    max_length: PositiveInt = 250
    max_ratio: Annotated[float, Field(ge=1)] | None = None


class Data(Settings):
    source_language: Name
    target_language: Name
    train: Text
    valid: Text
    test: dict[Name, Text] = Field(default_factory=dict)
    subwords: Subwords = Subwords()
    clean: Clean = Clean()

    @field_validator("test", mode="before")
    @classmethod
    def _tests_have_names(cls, value: Any) -> Any:
        if isinstance(value, dict) and any(isinstance(text, str) for text in value.values()):
            raise ValueError("name each test set: write {NAME: {source: ..., target: ...}}")
        return value


DIMENSIONS = ("width", "heads", "feedforward", "encoder_layers", "decoder_layers")
SIZES = {
    "tiny": (64, 4, 128, 2, 2),
    "small": (128, 4, 256, 2, 2),
    "medium": (256, 4, 1024, 3, 3),
    "base": (512, 8, 2048, 6, 6),
    "big": (1024, 16, 4096, 6, 6),
}


class Architecture(Settings):
    """A Transformer. `size` names one of SIZES, and fills in the dimensions that are not given."""

    kind: Literal["autoregressive", "ctc"] = "autoregressive"
    width: Annotated[int, Field(ge=4, multiple_of=2)]
    heads: PositiveInt
    feedforward: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: PositiveInt
    norm: Literal["pre", "post"] = "post"
    activation: Literal["relu", "gelu"] = "relu"
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"
    shared_embeddings: bool = True
    init: Literal["xavier", "normal"] = "xavier"
    frames_per_token: PositiveInt = 3

    @model_validator(mode="before")
    @classmethod
    def _expand_size(cls, value: Any) -> Any:
        if not isinstance(value, dict) or "size" not in value:
            return value
        given = dict(value)
        size = given.pop("size")
        if not isinstance(size, str) or size not in SIZES:
            raise ValueError(f"`size` must be one of {', '.join(SIZES)}, not {size!r}")
        return dict(zip(DIMENSIONS, SIZES[size], strict=True)) | given

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        return self


class Training(Settings):
    updates: PositiveInt
    tokens_per_update: PositiveInt
    learning_rate: PositiveFloat
    warmup: NonNegativeInt
    schedule: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    dropout: Probability = 0.1
    weight_decay: NonNegativeFloat = 0.0
    checkpoints: PositiveInt = 10
    average: PositiveInt = 1
    precision: Literal["mixed", "float32"] = "mixed"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1

    @model_validator(mode="after")
    def _enough_checkpoints(self) -> Self:
        if self.average > self.checkpoints:
            raise ValueError(f"cannot average {self.average} of {self.checkpoints} checkpoints")
        return self


class Decoding(Settings):
    beam: PositiveInt = 1
    length_penalty: NonNegativeFloat = 0.6


SelectionLoss = Literal["annealed", "sum", "mid", "max"]
Toolkit = Literal["ddrs", "fairseq"]
Estimator = Literal["best_sample", "leave_one_out"]


class Role(Settings):
    """A model of either kind, with how it is trained and decoded."""

    model: Architecture
    training: Training
    decoding: Decoding = Decoding()
    label_smoothing: Probability = 0.1


class Teacher(Role):
    shards: PositiveInt = 1
    backend: Toolkit = "ddrs"

    @model_validator(mode="after")
    def _fairseq_can_build_it(self) -> Self:
        usual = self.model.kind == "autoregressive" and self.model.init == "xavier"
        if self.backend == "fairseq" and not usual:
            raise ValueError("fairseq trains only an autoregressive model with `init: xavier`")
        return self


class ShortlistSize(Settings):
    frequent: NonNegativeInt = 1000
    per_token: NonNegativeInt = 50


class LanguageModel(Settings):
    """An n-gram model for CTC beam search. A weight that is not given is searched for."""

    order: Annotated[int, Field(ge=2, le=8)] = 4
    arpa: File | None = None
    alpha: NonNegativeFloat | None = None
    beta: Annotated[float, Field(ge=-50, le=50)] | None = None


class Student(Role):
    loss: SelectionLoss = "annealed"
    first_stage: Share = 2 / 3
    shortlist: ShortlistSize | None = None
    lm: LanguageModel | None = None

    @model_validator(mode="after")
    def _lm_needs_a_ctc_beam(self) -> Self:
        if self.lm and (self.model.kind != "ctc" or self.decoding.beam == 1):
            raise ValueError("`lm` needs a CTC model and a decoding.beam over 1")
        return self

    @model_validator(mode="after")
    def _selection_needs_ctc(self) -> Self:
        if self.model.kind != "ctc" and self.loss != "sum":
            raise ValueError("an autoregressive student learns from all references: set loss: sum")
        return self


class References(Settings):
    """One source of references: SeedDiv with so many teachers, or a model folder that exists."""

    teachers: PositiveInt | None = None
    model: Annotated[str, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.teachers is None) == (self.model is None):
            raise ValueError("give either `teachers` or `model`")
        return self


class Finetune(Settings):
    objective: Literal["rl", "none"] = "rl"
    samples: Annotated[int, Field(ge=2)] = 20
    estimator: Estimator = "best_sample"
    training: Training


class System(Settings):
    """All that defines one model in a table. A variant overrides any of it."""

    role: Literal["student", "teacher"] = "student"
    data: Data
    teacher: Teacher
    references: Annotated[list[References], Field(min_length=1)] = [References(teachers=3)]
    max_references: PositiveInt | None = None
    student: Student
    finetune: Finetune

    @model_validator(mode="after")
    def _rl_needs_ctc(self) -> Self:
        if self.finetune.objective == "rl" and self.student.model.kind != "ctc":
            raise ValueError("RL fine-tunes a CTC student only: set finetune.objective to none")
        return self

    @property
    def teachers(self) -> list[int | str]:
        """For each reference, the seed of a teacher to train or the path of one that exists."""
        seeds = count(self.teacher.training.seed)
        found: list[int | str] = []
        for source in self.references:
            found += [source.model] if source.model else islice(seeds, source.teachers)
        return found[: self.max_references]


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
