"""The steps that measure costs: the time to translate or to train, and a model's size."""

from functools import partial

from ddrs.config.models import Architecture, Training
from ddrs.machine import gpu_name, processor
from ddrs.workflow.steps.base import Job, Needed, Rule, Runs, Step, WithNeeds, write_measures
from ddrs.workflow.steps.measures import DecodeStep, OnText, scope_of, test_set_of
from ddrs.workflow.steps.systems import ModelSpec, SystemSpec


class TimeStep(OnText):
    """Time the translation of a test set, or of its first sentences, in some scenarios."""

    kind = "time"
    rules = {"time": Rule(gpu=True, cores="all")}  # even to use one, so that nothing disturbs it
    version = DecodeStep.version

    system: Runs[SystemSpec]
    machine: str
    engine: str
    scenarios: list[str]
    sentences: int | None = None

    @property
    def label(self) -> str:
        return f"time-{self.system.label}"

    def run(self, job: Job) -> None:
        from ddrs.decode.engines.backend import Backend
        from ddrs.metrics.scores import table_bleu
        from ddrs.report.timing import time_scenario

        sources, *references = (lines[: self.sentences] for lines in test_set_of(job, self.text))
        system, wanted = self.system.open(job), Backend(self.engine)
        scorer = partial(
            table_bleu,
            references=references,
            language=self.language,
            lowercase=self.lowercase,
            scope=self.scope(job),
        )
        parts = {x: time_scenario(system, wanted, x, sources, scorer) for x in self.scenarios}
        write_measures(job.output, {"parts": parts})


class TimedSystem(WithNeeds):
    system: Runs[SystemSpec]
    engine: str
    language: str
    lowercase: bool
    without_tags: bool | None = None
    protect: list[str] = []


class TurnsStep(Step):
    """Time several systems on a test set in one scenario. They take turns."""

    kind = "turns"
    rules = TimeStep.rules
    version = TimeStep.version

    text: Needed[str]
    systems: Needed[list[TimedSystem]]
    scenario: str
    run_seconds: float
    machine: str

    @property
    def label(self) -> str:
        return f"time-{self.scenario}"

    def run(self, job: Job) -> None:
        from ddrs.decode.engines.backend import Backend
        from ddrs.metrics.scores import table_bleu
        from ddrs.report.timing import Contestant, time_in_turns

        sources, *references = test_set_of(job, self.text)
        contestants = [
            Contestant(
                one.system.open(job),
                Backend(one.engine),
                partial(
                    table_bleu,
                    references=references,
                    language=one.language,
                    lowercase=one.lowercase,
                    scope=scope_of(job, self.text, one.without_tags, one.protect),
                ),
            )
            for one in self.systems
        ]
        rows = time_in_turns(contestants, self.scenario, sources, self.run_seconds)
        write_measures(job.output, {"parts": dict(enumerate(rows))})


class SizeStep(Step):
    """Count a model's parameters, and its multiply-adds for the translations of a decode step."""

    kind = "size"
    rules = {"size": Rule(local=True)}

    system: Runs[ModelSpec]
    score: Needed[str]
    text: Needed[str]

    @property
    def label(self) -> str:
        return f"size-{self.system.label}"

    def run(self, job: Job) -> None:
        from ddrs.report.samples import read_output
        from ddrs.report.size import model_size

        sources = test_set_of(job, self.text)[0]
        model, output = job.input(self.system.model), read_output(job.input(self.score))
        write_measures(job.output, model_size(model, self.system.decoding.beam, sources, output))


class CostStep(Step):
    """Time the forward and backward passes of L_sum and L_max, on a corpus with k references."""

    kind = "cost"
    rules = {"cost": Rule(gpu=True, cores="all")}

    corpus: Needed[str]
    model: Architecture
    training: Training
    machine: str

    @property
    def label(self) -> str:
        return f"cost-{self.model.kind}"

    def run(self, job: Job) -> None:
        from ddrs.train.cost import measure_cost

        costs = measure_cost(
            job.input(self.corpus), self.model, self.training, job.allocation.device
        )
        hardware = gpu_name() if job.allocation.gpus else processor()
        how = f"a pass's time with k references over its time with one, on {hardware}"
        write_measures(job.output, costs | {f"{column}_signature": how for column in costs})


class HoursStep(Step):
    """Add up the wall time and the device hours that some steps recorded."""

    kind = "effort"
    rules = {"effort": Rule(local=True)}
    incidental = {"shards": True}

    distillation: Needed[list[str]]
    training: Needed[list[str]]
    shards: list[str] = []  # among `distillation`

    @property
    def needs(self) -> list[str]:
        """The needs but for the shards: a finished merge may have been made of others."""
        return [name for name in super().needs if name not in self.shards]

    def run(self, job: Job) -> None:
        from ddrs.workflow.records import hours

        distillation = [name for name in self.needs if name in self.distillation]
        write_measures(job.output, hours(job.folder.parents[1], distillation, self.training))
