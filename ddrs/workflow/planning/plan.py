"""Resolve an experiment's variants into a graph of steps."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from ddrs.config.experiment import Experiment
from ddrs.config.variant import Variant
from ddrs.workflow.planning.inputs import Checksums, Inputs
from ddrs.workflow.planning.tables import plan_tables
from ddrs.workflow.planning.teacher_scores import comparisons, outside_scores
from ddrs.workflow.planning.variant import PlannedVariant, VariantPlanner
from ddrs.workflow.results import Plan
from ddrs.workflow.steps.base import Step
from ddrs.workflow.steps.systems import is_one_model

Steps = dict[str, Step]


def make_plan(experiment: Experiment, results: Path) -> tuple[Plan, Steps]:
    found: Steps = {}

    def add(step: Step) -> str:
        name = step.name
        found.setdefault(name, step)
        return name

    inputs = Inputs(experiment, results, Checksums(results / ".checksums.json"), add)

    @cache
    def planned(variant: str, repeat: int) -> PlannedVariant:
        config = _reseeded(experiment.variants[variant], repeat)
        return VariantPlanner(replace(inputs, variant=variant), config).planned()

    # First, so that an error in the top level is not reported as a variant's.
    top = VariantPlanner(inputs, experiment.config).planned()
    variants = {variant: planned(variant, 0) for variant in experiment.variants}
    tables = plan_tables(experiment.tables, experiment.outline, planned, add, inputs.folder)
    waits = [*outside_scores(variants, add), *comparisons(variants, tables, found, add)]
    needs = {name: step.needs for name, step in found.items()}
    for name, score in dict.fromkeys(waits):
        needs[name].append(score)
    single = (
        x for x in variants.values() if x.distillation and x.references == 1 != top.references
    )
    plan = Plan(
        name=experiment.name,
        models={name: x.system for name, x in variants.items() if is_one_model(x.system)},
        tables=tables,
        default_tables=experiment.default_tables,
        groups=experiment.groups,
        prepared=top.prepared,
        config=experiment.document.text,
        settings=experiment.config.model_dump(mode="json"),
        steps=needs,
        rules={name: step.rule_name for name, step in found.items()},
        baselines=sorted({name for student in single for name in student.training}),
        by_teacher=sorted({text for x in variants.values() for text in x.by_teacher}),
    )
    return plan, found


def _reseeded(config: Variant, repeat: int) -> Variant:
    stages = {}
    for name in ("student", "finetune"):
        stage = getattr(config, name)
        training = stage.training.model_copy(update={"seed": stage.training.seed + repeat})
        stages[name] = stage.model_copy(update={"training": training})
    return config.model_copy(update=stages)
