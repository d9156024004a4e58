"""What training and distillation will cost, from short measurements or from their arithmetic."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError

from ddrs.config.base import Settings
from ddrs.config.objectives import Selection, default_objective
from ddrs.corpus.size import Size
from ddrs.errors import UserError
from ddrs.files import read_versioned, write_json
from ddrs.machine import Allocation, gpu_name, machine_label
from ddrs.model.arithmetic import training_flops
from ddrs.workflow.records import longest_chain
from ddrs.workflow.results import Plan, step_folder
from ddrs.workflow.sizes import Sizes
from ddrs.workflow.steps.base import Job, Step
from ddrs.workflow.steps.models import LMStep, ShortlistStep, TrainStep
from ddrs.workflow.steps.references import DistilStep, TeacherTextStep
from ddrs.workflow.steps.systems import CommandSpec, ModelSpec, SystemSpec

FORMAT = 1
MEASURED, CHECKED = ".rates.json", "check/rates.json"  # in results/, and in an experiment's folder
FEWEST_TOKENS = 100_000  # of all training; less is over before it could be measured
PROBE = 3, 2.0  # updates and seconds: a measurement stops at whichever comes first
WORK = {"tokens_per_update", "dropout", "precision", "optimiser", "sampled_softmax"}
# For a GPU that is not measured: FLOP/s, and the seconds that even a small model's update takes.
STATED_RATE, LEAST_UPDATE = 60e12, 0.03
MOST_CPU_FLOPS = 1e17  # of one training; a core would take about a month
SAMPLE = {"cpu": 32, "cuda": 512}  # sentences that a teacher from elsewhere is timed on
DRY_RUN_SECONDS = 30  # after so much measuring, a dry run starts no further measurement
FORWARD_SHARE = 1 / 3  # of the multiply-adds of training, for each hypothesis in a beam


class Rates(Settings):
    """One machine's measurements, by a hash of what was measured."""

    machine: str = ""
    device: str = "cpu"
    threads: int = 1
    seconds_per_token: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def _read(cls, path: Path) -> Self:
        with suppress(FileNotFoundError, UserError, ValidationError):  # they can be made again
            return cls.model_validate(read_versioned(path, FORMAT))
        return cls()

    @classmethod
    def of_check(cls, experiment: Path) -> Self:
        """The rates that the job `check` measured, on the machine that trains."""
        return cls._read(experiment / CHECKED)

    @classmethod
    def of_this_machine(cls, results: Path, threads: int, device: str | None = None) -> Self:
        device = device or ("cuda" if gpu_name() else "cpu")
        own = cls(machine=machine_label(), device=device, threads=threads)
        stored = cls._read(results / MEASURED)
        return stored if stored.model_copy(update={"seconds_per_token": {}}) == own else own

    def write(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **self.model_dump()})

    @property
    def clock(self) -> Callable[[], float]:
        """One thread's processor time does not count the time that other jobs take from it."""
        alone = self.device == "cpu" and self.threads == 1
        return time.process_time if alone else time.perf_counter


@dataclass(frozen=True)
class Cost:
    passes: float | None  # over its corpus
    seconds: float | None
    updates: int | None = None


@dataclass
class Estimator:
    """Estimates costs. With `measure`, it fills in `rates` until `seconds_left` are used up."""

    results: Path
    steps: Callable[[str], Step | None]
    rates: Rates
    measure: bool = False
    seconds_left: float = math.inf
    plan: Plan | None = None  # which knows the sizes that the config expects
    stated: bool = False  # whether a training that is not measured is estimated at STATED_RATE
    too_short: bool = field(default=False, init=False)
    out_of_time: bool = field(default=False, init=False)
    assumed: bool = field(default=False, init=False)  # whether STATED_RATE has been used

    def __post_init__(self) -> None:
        self.sizes = Sizes(self.results, self.steps, self.plan)

    def needs_a_gpu(self, names: Iterable[str]) -> bool:
        return any(
            training_flops(x.model, x.training, x.objective, self.sizes.workload(x.corpus))
            > MOST_CPU_FLOPS / (x.training.updates * x.training.tokens_per_update)
            for x in map(self.steps, names)
            if isinstance(x, TrainStep)
        )

    def costs(self, names: Iterable[str]) -> dict[str, Cost]:
        """The costs of those steps that train or distil."""
        steps = {name: self.steps(name) for name in names}
        training = (x.training for x in steps.values() if isinstance(x, TrainStep))
        self.too_short = sum(x.updates * x.tokens_per_update for x in training) < FEWEST_TOKENS
        self.measure &= not self.too_short
        costs = {}
        for name, step in steps.items():
            if isinstance(step, TrainStep):
                size, updates = self.sizes.of(step.corpus), step.training.updates
                tokens, rate = updates * step.training.tokens_per_update, self._training_rate(step)
                passes = tokens / size.tokens if size else None
                costs[name] = Cost(passes, rate and rate * tokens, updates)
            elif isinstance(step, DistilStep):
                size, share = self.sizes.of(step.corpus), 1 / step.shards
                rate = self._translation_rate(step.system, step.corpus)
                seconds = rate * size.tokens * share if size and rate else None
                costs[name] = Cost(share, seconds)
            elif isinstance(step, TeacherTextStep):
                costs[name] = self._teacher_text(step)
        return costs

    def _teacher_text(self, step: TeacherTextStep) -> Cost:
        if not (size := self.sizes.total(step.texts)):
            return Cost(None, None)
        share = step.held_out.share if step.held_out else 1.0
        share = min(share, (step.most or size.sentences) / size.sentences)
        rate = self._translation_rate(step.system, step.texts[0])
        return Cost(share, rate and rate * size.tokens * share)

    def _rate(self, measured: object, measure: Callable[[], float | None]) -> float | None:
        key = hashlib.sha256(repr(measured).encode()).hexdigest()[:12]
        known = self.rates.seconds_per_token
        if key not in known and self.measure:
            if self.seconds_left <= 0:
                self.out_of_time = True
                return None
            start = self.rates.clock()
            if rate := measure():
                known[key] = rate
            self.seconds_left -= self.rates.clock() - start
        return known.get(key)

    def _training_rate(self, step: TrainStep) -> float | None:
        """A plug-in is counted as the built-in part, and any reward as BLEU."""
        if not step.model.traits.network:
            return None
        shape, training = step.model.built_in(), step.training.built_in()
        objective = default_objective(shape) if "loss" in step.plugins else step.objective
        trained = shape, training, objective, self.sizes.workload(step.corpus)

        def measure() -> float | None:
            import torch

            from ddrs.train.throughput import Probe

            torch.set_num_threads(self.rates.threads)
            with suppress(torch.OutOfMemoryError):  # training has its own advice for that
                tally, seconds = Probe(*trained, self.rates.device).timed(*PROBE, self.rates.clock)
                return seconds / tally.source_tokens
            return None

        glancing = isinstance(objective, Selection) and objective.glancing
        key = shape, objective.kind, glancing, training.model_dump(include=WORK), trained[3][:2]
        if (rate := step.backend == "ddrs" and self._rate(key, measure)) or not self.stated:
            return rate or None
        self.assumed = True
        return max(
            training_flops(*trained) / STATED_RATE, LEAST_UPDATE / training.tokens_per_update
        )

    def _translation_rate(self, spec: SystemSpec, corpus: str) -> float | None:
        if isinstance(spec, ModelSpec) and isinstance(x := self.steps(spec.model), TrainStep):
            rate, hypotheses = self._training_rate(x), spec.decoding.beam * len(spec.needs)
            return rate and rate * hypotheses * FORWARD_SHARE
        return self._rate(spec, lambda: self._time_teacher(spec, corpus))

    def _time_teacher(self, spec: SystemSpec, corpus: str) -> float | None:
        """A teacher's seconds per token. None before its files are here, and for a command."""
        from ddrs.decode.engines.backend import Backend
        from ddrs.teachers.system import Conditions

        folders, rates = [step_folder(self.results, x) for x in spec.needs], self.rates
        if isinstance(spec, CommandSpec) or not all(x.output.exists() for x in folders):
            return None
        lines = list(islice(filter(str.strip, self.sizes.sources(corpus)), SAMPLE[rates.device]))
        if not lines:
            return None
        system = spec.open(Job(folders[0].path, folders[0].output, Allocation()))
        system.load(Conditions(Backend(device=rates.device), rates.threads))
        system.probe(lines)
        start = rates.clock()
        system.translate(lines)
        return (rates.clock() - start) / Size.of_lines(lines).tokens


def stage_of(step: Step | None) -> str | None:
    """A reader's word for a step that makes a model, a part of one, or references."""
    match step:
        case TrainStep():
            return "fine-tuning" if step.role == "finetune" else step.role
        case DistilStep() | TeacherTextStep():
            return "distillation"
        case LMStep():
            return "LM"
    return "shortlist" if isinstance(step, ShortlistStep) else None


def wall_seconds(costs: dict[str, Cost], needs: dict[str, list[str]], at_once: int | None) -> float:
    """The wall time of the jobs whose cost is known. With `at_once` None, no job has to wait."""
    seconds = {name: cost.seconds or 0 for name, cost in costs.items()}
    return max(longest_chain(seconds, needs), sum(seconds.values()) / at_once if at_once else 0)
