"""Which of an experiment's steps are done, running and still to run."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from ddrs.files import disk_use, size_text
from ddrs.lock import Lock
from ddrs.progress import State, duration
from ddrs.train.history import read_history
from ddrs.workflow.estimates import Estimator, Rates
from ddrs.workflow.jobs import busy_steps
from ddrs.workflow.records import longest_chain
from ddrs.workflow.results import Plan, StepFolder, configs_of, step_folder, stored_plan
from ddrs.workflow.steps.comparison import ComparisonStep
from ddrs.workflow.steps.models import TrainStep
from ddrs.workflow.warnings import training_warnings

HEADINGS = ("step", "state", "progress", "valid BLEU", "time left", "disk")


@dataclass(frozen=True)
class StepState:
    name: str
    state: str  # done, running, queued, stopped, failed or to run
    size: int
    share: float | None = None
    bleu: float | None = None
    progress: State | None = None  # of a running job
    note: str = ""


def describe(experiment: Path) -> str:
    """The status of results/NAME. Training and running steps have rows, and others are counted."""
    plan, results = stored_plan(experiment), experiment.parent
    if not plan:
        files = ", ".join(map(os.path.relpath, configs_of(experiment))) or "a config that has gone"
        return (
            f"{experiment.name}: planned from {files}, but no job has started. "
            "To start, run Snakemake without --dry-run."
        )
    names = _wanted(plan, results)
    busy = busy_steps(results, names)
    states = [_state(step_folder(results, name), busy.get(name)) for name in names]
    groups: dict[tuple[str, str], list[StepState]] = defaultdict(list)
    for one in states:
        rule = plan.rules[one.name]
        alone = rule in TrainStep.rules or one.state not in ("done", "queued", "to run")
        groups[one.name if alone else rule, one.state].append(one)
    rows = [_row(name, group) for (name, _), group in groups.items()]
    sides = ["left"] * 2 + ["right"] * (len(HEADINGS) - 2)
    lines = tabulate(rows, HEADINGS, "plain", disable_numparse=True, colalign=sides).split("\n")
    counts = ", ".join(f"{n} {state}" for state, n in Counter(x.state for x in states).items())
    head = f"{plan.name}: {counts}; {size_text(sum(one.size for one in states))} on disk"
    notes = [f"{one.name}: {one.note}" for one in states if one.note]
    for name in plan.of_rule(*ComparisonStep.rules):
        folder = step_folder(results, name)
        if folder.output.exists() and isinstance(step := folder.read(), ComparisonStep):
            notes.append(step.verdict(folder.output))
    notes += [f"warning: {text}" for text in training_warnings(plan, results, names)]
    if (checked := results / plan.name / "check" / "machine.txt").exists():
        notes += [x for x in checked.read_text().splitlines() if x.startswith("warning:")]
    if (failed := checked.with_name("error.log")).exists():
        notes += [f"check: {error}"] if (error := failed.read_text().strip()) else []
    notes = [*_time_left(plan, results, states), *notes]
    return "\n".join([head, "", *lines, *[""] * bool(notes), *notes])


def _time_left(plan: Plan, results: Path, states: list[StepState]) -> list[str]:
    """The run's time left: what running jobs report, and estimates from `check` for the rest."""
    asked = {one.name: one for one in states if step_folder(results, one.name).is_pending()}
    rates = Rates.of_check(results / plan.name)
    costs = Estimator(results, lambda name: step_folder(results, name).stored(), rates).costs(asked)
    seconds = {}
    for name, cost in costs.items():
        if progress := asked[name].progress:
            seconds[name] = progress.seconds_left
        elif cost.seconds is not None:
            seconds[name] = cost.seconds * (1 - (asked[name].share or 0))
    if not seconds:
        return []
    least, most = duration(longest_chain(seconds, plan.steps)), duration(sum(seconds.values()))
    line = f"Training and distillation have about {most} left"
    line += f", or {least} with all jobs side by side" * (least != most)
    return [
        line
        + f", and {len(costs) - len(seconds)} jobs of unknown length" * (len(costs) > len(seconds))
        + "."
    ]


def _row(name: str, group: list[StepState]) -> tuple[str, ...]:
    one, size = group[0], sum(step.size for step in group)
    return (
        name if name == one.name else f"{name} ({len(group)})",
        one.state,
        "" if one.share is None else f"{one.share:.0%}",
        "" if one.bleu is None else f"{one.bleu:.1f}",
        one.progress.time_left if one.progress else "",
        size_text(size) if size else "",
    )


def _wanted(plan: Plan, results: Path) -> list[str]:
    """The steps that any run has asked for, and those that the default targets still need."""
    needed = set(plan.unfinished(results, plan.default_steps))
    return [x for x in plan.steps if x in needed or step_folder(results, x).path.exists()]


def _state(folder: StepFolder, job: str | None) -> StepState:
    name, size, rows = folder.path.name, disk_use([folder.path]), read_history(folder.path)
    bleu = next((row["valid_bleu"] for row in reversed(rows) if "valid_bleu" in row), None)
    if folder.output.exists():
        return StepState(name, "done", size, bleu=bleu)
    share = None
    if rows and isinstance(step := folder.read(), TrainStep):
        share = rows[-1]["update"] / step.training.updates
    if job and Lock(folder.path).holder():
        progress = State.read(folder.path)
        share = progress.share if progress else share
        return StepState(name, "running", size, share, bleu, progress, job)
    if job:
        return StepState(name, "queued", size, share, bleu)
    if message := folder.fatal_error():
        return StepState(name, "failed", size, share, bleu, note=message)
    return StepState(name, "stopped" if folder.last_saved() else "to run", size, share, bleu)
