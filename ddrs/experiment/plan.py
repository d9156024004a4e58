"""Resolve an experiment's variants into a graph of steps."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from ddrs.experiment.checksums import Checksums
from ddrs.experiment.config import Experiment
from ddrs.experiment.planning.inputs import Inputs
from ddrs.experiment.planning.variant import Variant
from ddrs.experiment.results import Plan
from ddrs.experiment.schema.system import System
from ddrs.experiment.steps import Step
from ddrs.experiment.steps.base import Decoder
from ddrs.experiment.subject import Subject
from ddrs.experiment.tables import plan_tables

Steps = dict[str, Step]


def make_plan(experiment: Experiment, results: Path) -> tuple[Plan, Steps]:
    found: Steps = {}

    def add(step: Step) -> str:
        name = step.name
        found.setdefault(name, step)
        return name

    inputs = Inputs(experiment, results, Checksums(results / ".checksums.json"), add)

    @cache
    def subject(variant: str, repeat: int) -> Subject:
        system = _reseeded(experiment.variants[variant], repeat)
        return Variant(replace(inputs, variant=variant), system).subject()

    top = Variant(inputs, experiment.system).subject()  # first, so that a fault is told as its own
    decoders = {variant: subject(variant, 0).decoder for variant in experiment.variants}
    plan = Plan(
        name=experiment.name,
        models={
            variant: decoder
            for variant, decoder in decoders.items()
            if isinstance(decoder, Decoder) and not (decoder.ensemble or decoder.choice)
        },
        tables=plan_tables(experiment.tables, experiment.outline, subject, add, inputs.folder),
        default_tables=experiment.default_tables,
        groups=experiment.groups,
        prepared=top.prepared,
        config=experiment.document.text,
        settings=experiment.system.model_dump(mode="json"),
        steps={name: step.needs for name, step in found.items()},
    )
    return plan, found


def _reseeded(system: System, repeat: int) -> System:
    stages = {}
    for name in ("student", "finetune"):
        stage = getattr(system, name)
        training = stage.training.model_copy(update={"seed": stage.training.seed + repeat})
        stages[name] = stage.model_copy(update={"training": training})
    return system.model_copy(update=stages)
