"""What the plan knows of a variant, for the tables to measure."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ddrs.experiment.schema.system import System
from ddrs.experiment.steps import Step
from ddrs.experiment.steps.base import Command, Decoder, Given

Add = Callable[[Step], str]  # enters a step in the plan, and returns its name


@dataclass(frozen=True)
class Subject:
    """A variant, with the names of its steps."""

    system: System
    train: list[str]  # the text steps, as they were read
    valid: str
    tests: dict[str, str]
    # What translates. An outside system that is given by its outputs has only `outputs`.
    decoder: Decoder | Command | None = None
    outputs: dict[str, Given] = field(default_factory=dict)  # by the name of the test set
    lacking: str | None = None  # why it cannot be trained here; it then has no decoder
    warnings: list[str] = field(default_factory=list)  # of built-in settings that it does without
    updates: int | None = None  # unknown for a model from elsewhere
    references: int | None = None  # unknown where a file decides it
    teachers: list[Decoder | Command] = field(default_factory=list)  # those that can translate
    training: list[str] = field(default_factory=list)  # the steps that train its own model
    distillation: list[str] = field(default_factory=list)  # its teachers, their shards, the merge
    corpus: str | None = None  # the step whose corpus its own model is trained on
    prepared: dict[str, str] = field(default_factory=dict)  # parallel, source and target (mono)
    filtered: str | None = None  # the parallel corpus after the filter, if it has noisy parts
