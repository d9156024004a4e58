"""Which steps fill a row's cells, and why some cannot be filled."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ddrs.experiment import scenarios
from ddrs.experiment.machine import machine_label
from ddrs.experiment.results import Source
from ddrs.experiment.schema import tables as columns
from ddrs.experiment.schema.models import Role
from ddrs.experiment.steps.base import Command, Decoder, Given
from ddrs.experiment.steps.measures import (
    CometStep,
    CostStep,
    DivergeStep,
    EffortStep,
    PairStep,
    ScoreStep,
    SpellStep,
    TimeStep,
    WordsStep,
)
from ddrs.experiment.subject import Add, Subject

LATENCY_SENTENCES = 200  # in a table that is not about speed
# The columns that set one scenario's measure beside a row's scores.
SIDE_BY_SIDE = {
    "gpu_batched_seconds": ("gpu-batched", "seconds"),
    "gpu_latency_seconds": ("gpu-latency", "seconds"),
    "cpu_batched_seconds": ("all-cores-batched", "seconds"),
    "gpu_latency_ms": ("gpu-latency", "latency_ms"),
    "cpu_latency_ms": ("one-core-latency", "latency_ms"),
}
OF_A_SCORE = columns.QUALITY | columns.PAIRED | {"comet"}


@dataclass
class Cells:
    """A row in the making: one variant on one text step."""

    subject: Subject
    text: str
    facts: dict[str, Any] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    repeats: list[list[Source]] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)  # a scoring step for each seed
    not_measured: dict[str, str] = field(default_factory=dict)

    def lack(self, wanted: Iterable[str], why: str) -> None:
        for column in sorted(set(wanted) - columns.FACTS - {"scenario"}):
            self.not_measured.setdefault(column, self.subject.lacking or why)

    def on(self, text: str | None = None) -> dict[str, Any]:
        data = self.subject.system.data
        scoring = {"language": data.target_language, "lowercase": data.lowercase}
        return {"text": text or self.text, **scoring}


def role_of(subject: Subject) -> Role:
    return subject.system.teacher if subject.system.role == "teacher" else subject.system.student


@dataclass
class Measurer:
    add: Add
    comet: tuple[str, dict[str, str]] | None  # the model, and its checksums if it is a folder

    @cached_property
    def machine(self) -> str:
        return machine_label()

    def cells(self, wanted: Set[str], seeds: list[Subject], test_set: str, text: str) -> Cells:
        cells = Cells(seeds[0], text)
        self._times(cells, wanted)  # first, so that a score of the whole set replaces their BLEU
        first, *further = (self._scores(cells, wanted, seed, test_set) for seed in seeds)
        cells.sources += first
        cells.repeats = [sources for sources in further if sources != first]
        if "broken_subwords" in wanted and cells.scores:
            words = self.add(WordsStep(kind="words", texts=cells.subject.train))
            step = SpellStep(kind="spell", score=cells.scores[0], text=text, words=words)
            cells.sources.append(Source(step=self.add(step)))
        if wanted & columns.DIVERSITY:
            self._diversity(cells)
        if wanted & columns.COST:
            self._cost(cells)
        if wanted & columns.EFFORT:
            self._effort(cells)
        return cells

    def time(
        self, cells: Cells, wanted: Set[str], engine: str, names: list[str], most: int | None = None
    ) -> str | None:
        if not (decoder := cells.subject.decoder):
            cells.lack(wanted, "a system that is given by its outputs cannot be timed")
            return None
        how: dict[str, Any] = {
            "machine": self.machine,
            "engine": engine,
            "scenarios": sorted(set(names)),
        }
        step = TimeStep(kind="time", decoder=decoder, sentences=most, **how, **cells.on())
        return self.add(step)

    def pair(self, rows: dict[str, Cells], baseline: str, label: str) -> None:
        """Test each of the rows of one test set against the baseline's."""
        base, tested = rows.get(baseline), []
        for cells in (one for name, one in rows.items() if name != baseline and one.scores):
            if base and base.scores and base.text == cells.text:
                tested.append(cells)
            else:
                cells.lack(columns.PAIRED, f"the baseline, {label}, has no output for this text")
        if base and tested:
            systems = [cells.scores for cells in tested]
            step = self.add(
                PairStep(kind="pair", systems=systems, baseline=base.scores, **base.on())
            )
            for number, cells in enumerate(tested):
                cells.sources.append(Source(step=step, part=str(number)))
                cells.facts["baseline"] = label

    def _times(self, cells: Cells, wanted: Set[str]) -> None:
        if timing := wanted & columns.TIMING:
            step = self.time(cells, timing, "torch", [scenarios.PAPERS], LATENCY_SENTENCES)
            cells.sources += [Source(step=step, part=scenarios.PAPERS)] if step else []
        if beside := {c: read for c, read in SIDE_BY_SIDE.items() if c in wanted}:
            step = self.time(cells, beside.keys(), "auto", [name for name, _ in beside.values()])
            for column, (name, key) in beside.items():
                cells.sources += [Source(step=step, part=name, keys={column: key})] if step else []

    def _scores(self, cells: Cells, wanted: Set[str], seed: Subject, test_set: str) -> list[Source]:
        sources = []
        if valid := wanted & columns.VALIDATION:
            if origin := seed.decoder or seed.outputs.get("valid"):
                keys = {column: column.removeprefix("valid_") for column in sorted(valid)}
                sources.append(Source(step=self._score(cells, origin, seed.valid), keys=keys))
            else:
                cells.lack(valid, "it has no output for the validation set")
        if not wanted & OF_A_SCORE:
            return sources
        if not (origin := seed.decoder or seed.outputs.get(test_set)):
            cells.lack(OF_A_SCORE, f"it has no output for {test_set}")
            return sources
        sources.append(Source(step=(score := self._score(cells, origin))))
        cells.scores += [score] * (score not in cells.scores)
        if not self.comet:
            cells.lack(["comet"], "COMET needs a model, which the setting comet names")
        elif "comet" in wanted:
            model, files = self.comet
            step = CometStep(kind="comet", score=score, text=cells.text, model=model, files=files)
            sources.append(Source(step=self.add(step)))
        return sources

    def _score(
        self, cells: Cells, origin: Decoder | Command | Given, text: str | None = None
    ) -> str:
        return self.add(ScoreStep(kind="score", decoder=origin, **cells.on(text)))

    def _diversity(self, cells: Cells) -> None:
        if scores := [self._score(cells, teacher) for teacher in cells.subject.teachers]:
            step = DivergeStep(kind="diverge", scores=scores, **cells.on())
            cells.sources.append(Source(step=self.add(step)))
        else:
            cells.lack(columns.DIVERSITY, "it has no teacher that can translate a test set")

    def _cost(self, cells: Cells) -> None:
        if corpus := cells.subject.corpus:
            role = role_of(cells.subject)
            step = CostStep(
                kind="cost",
                corpus=corpus,
                model=role.model,
                training=role.training,
                machine=self.machine,
            )
            cells.sources.append(Source(step=self.add(step)))
        else:
            cells.lack(columns.COST, "it is not trained here")

    def _effort(self, cells: Cells) -> None:
        subject = cells.subject
        if subject.training and not subject.lacking:
            others = [name for name in subject.distillation if name not in subject.training]
            step = EffortStep(kind="effort", distillation=others, training=subject.training)
            cells.sources.append(Source(step=self.add(step)))
        else:
            cells.lack(columns.EFFORT, "it is not trained here")
