"""Which steps fill a row's cells, and why some cannot be filled."""

from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ddrs.config import scenarios
from ddrs.config.columns import COLUMNS, measured_by
from ddrs.config.models import Role
from ddrs.machine import machine_label
from ddrs.workflow.planning.inputs import Add
from ddrs.workflow.planning.variant import PlannedVariant
from ddrs.workflow.results import Source
from ddrs.workflow.steps.learned_metrics import BertScoreStep, CometStep, PairedBertScoreStep
from ddrs.workflow.steps.measures import (
    BrokenWordsStep,
    DecodeStep,
    DiversityStep,
    InventedWordsStep,
    MetricsStep,
    OverlapStep,
    PairedBootstrapStep,
    WordsStep,
)
from ddrs.workflow.steps.speed import (
    CostStep,
    HoursStep,
    SizeStep,
    TimedSystem,
    TimeStep,
    TurnsStep,
)
from ddrs.workflow.steps.systems import SystemSpec, is_one_model

LATENCY_SENTENCES = 200  # in a table that is not about speed
UNTIMED = "a system that is given by its outputs cannot be timed"
BERTSCORE = {"bertscore", "bertscore_p"}
BY_TRAINING_WORDS = measured_by("spell", "invent")
OF_A_SCORE = measured_by("decode", "metrics", "spell", "invent", "pair", "comet", "bertscore")


@dataclass
class RowSpec:
    """The plan of one row: a variant on a text step."""

    planned: PlannedVariant
    text: str
    facts: dict[str, Any] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    repeats: list[list[Source]] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)  # a decode step for each seed
    bertscores: list[str] = field(default_factory=list)  # likewise
    not_measured: dict[str, str] = field(default_factory=dict)

    def lack(self, wanted: Iterable[str], why: str) -> None:
        for column in sorted(set(wanted) - measured_by("config") - {"scenario"}):
            self.not_measured.setdefault(column, self.planned.lacking or why)

    def on(self, text: str | None = None) -> dict[str, Any]:
        data = self.planned.config.data
        language = {"language": data.target_language, "lowercase": data.lowercase}
        return {"text": text or self.text} | language | self.scope

    @property
    def scope(self) -> dict[str, Any]:
        data = self.planned.config.data
        return {"without_tags": data.score_without_tags, "protect": data.protect}


def role_of(planned: PlannedVariant) -> Role:
    return planned.config.teacher if planned.config.role == "teacher" else planned.config.student


@dataclass
class Measurer:
    add: Add
    comet: tuple[str, dict[str, str]] | None  # the model, and its checksums if it is a folder
    bertscore: tuple[str, dict[str, str]] | str  # likewise, or why it cannot run

    @cached_property
    def machine(self) -> str:
        return machine_label()

    def cells(
        self, wanted: Set[str], seeds: list[PlannedVariant], test_set: str, text: str
    ) -> RowSpec:
        cells = RowSpec(seeds[0], text)
        if cells.planned.config.replay:
            cells.lack(wanted & BY_TRAINING_WORDS, "it needs the raw text of `replay.corpus`")
            wanted -= BY_TRAINING_WORDS
        self._times(cells, wanted)  # first, so that a score of the whole set replaces their BLEU
        first, *further = (self._scores(cells, wanted, seed, test_set) for seed in seeds)
        cells.sources += first
        cells.repeats = [sources for sources in further if sources != first]
        if "broken_subwords" in wanted and cells.scores:
            words = self.add(WordsStep(texts=cells.planned.train))
            step = BrokenWordsStep(score=cells.scores[0], text=text, words=words)
            cells.sources.append(Source(step=self.add(step)))
        if wanted & measured_by("diversity"):
            self._diversity(cells)
        if wanted & measured_by("cost"):
            self._cost(cells)
        if wanted & measured_by("effort"):
            self._hours(cells)
        if wanted & measured_by("size"):
            self._size(cells)
        return cells

    def time(
        self,
        cells: RowSpec,
        wanted: Set[str],
        engine: str,
        names: list[str],
        most: int | None = None,
    ) -> str | None:
        if not (system := cells.planned.system):
            cells.lack(wanted, UNTIMED)
            return None
        how: dict[str, Any] = {
            "machine": self.machine,
            "engine": engine,
            "scenarios": sorted(set(names)),
        }
        step = TimeStep(system=system, sentences=most, **how, **cells.on())
        return self.add(step)

    def take_turns(self, rows: list[tuple[RowSpec, str]], scenario: str, seconds: float) -> None:
        """Time rows, each in its engine, in one step for each text."""
        by_text: dict[str, list[TimedSystem]] = defaultdict(list)
        timed = []
        for cells, engine in rows:
            if system := cells.planned.system:
                scoring = {key: value for key, value in cells.on().items() if key != "text"}
                timed.append((cells, str(len(by_text[cells.text]))))
                by_text[cells.text].append(TimedSystem(system=system, engine=engine, **scoring))
            else:
                cells.lack([*measured_by("time"), "bleu"], UNTIMED)
        how: dict[str, Any] = {"scenario": scenario, "run_seconds": seconds}
        for cells, part in timed:
            systems = by_text[cells.text]
            step = TurnsStep(text=cells.text, systems=systems, machine=self.machine, **how)
            cells.sources.append(Source(step=self.add(step), part=part))

    def pair(self, rows: dict[str, RowSpec], baseline: str, label: str) -> None:
        """Test each of the rows of one test set against the baseline's."""
        base, tested = rows.get(baseline), []
        for cells in (one for name, one in rows.items() if name != baseline and one.scores):
            if base and base.scores and base.text == cells.text:
                tested.append(cells)
            else:
                cells.lack(
                    measured_by("pair"), f"the baseline, {label}, has no output for this text"
                )
        if base and tested:
            systems = [cells.scores for cells in tested]
            step = self.add(PairedBootstrapStep(systems=systems, baseline=base.scores, **base.on()))
            for number, cells in enumerate(tested):
                cells.sources.append(Source(step=step, part=str(number)))
                cells.facts["baseline"] = label
                if cells.bertscores and base.bertscores:
                    test = PairedBertScoreStep(system=cells.bertscores, baseline=base.bertscores)
                    cells.sources.append(Source(step=self.add(test)))

    def overlap(self, cells: RowSpec, sets: dict[str, str]) -> None:
        """Look for the training sources in some text steps. The grammar's sets share none."""
        planned = cells.planned
        if planned.training and not all(text.synthetic for text in planned.config.data.train):
            for name, text in sets.items():
                step = OverlapStep(text=text, corpora=planned.trained_on, test_set=name)
                cells.sources.append(Source(step=self.add(step)))

    def _times(self, cells: RowSpec, wanted: Set[str]) -> None:
        if timing := wanted & measured_by("time"):
            step = self.time(cells, timing, "torch", [scenarios.PAPER_SCENARIO], LATENCY_SENTENCES)
            cells.sources += [Source(step=step, part=scenarios.PAPER_SCENARIO)] if step else []
        beside = {name: COLUMNS[name] for name in sorted(wanted & measured_by("scenario"))}
        names = [column.scenario for column in beside.values()]
        if beside and (step := self.time(cells, beside.keys(), "auto", names)):
            for name, column in beside.items():
                cells.sources.append(
                    Source(step=step, part=column.scenario, keys={name: column.key})
                )

    def _scores(
        self, cells: RowSpec, wanted: Set[str], seed: PlannedVariant, test_set: str
    ) -> list[Source]:
        sources = []
        if valid := wanted & measured_by("valid"):
            if origin := seed.system or seed.outputs.get("valid"):
                keys = {column: COLUMNS[column].key for column in sorted(valid)}
                decoded = self._decode(cells, origin, seed.valid)
                sources.append(Source(step=self._metrics(cells, decoded, seed.valid), keys=keys))
            else:
                cells.lack(valid, "it has no output for the validation set")
        if not wanted & OF_A_SCORE:
            return sources
        if not (origin := seed.system or seed.outputs.get(test_set)):
            cells.lack(OF_A_SCORE, f"it has no output for {test_set}")
            return sources
        score = self._decode(cells, origin)
        sources += [Source(step=score), Source(step=self._metrics(cells, score))]
        cells.scores += [score] * (score not in cells.scores)
        if wanted & measured_by("invent"):
            words = self.add(WordsStep(texts=cells.planned.train))
            invented = InventedWordsStep(score=score, text=cells.text, words=words)
            sources.append(Source(step=self.add(invented)))
        return sources + self._learned_metrics(cells, wanted, score)

    def _learned_metrics(self, cells: RowSpec, wanted: Set[str], score: str) -> list[Source]:
        steps = []
        on: dict[str, Any] = {"score": score, "text": cells.text} | cells.scope
        if not self.comet:
            cells.lack(["comet"], "COMET needs a model, which the setting comet names")
        elif "comet" in wanted:
            steps.append(self.add(CometStep(model=self.comet[0], files=self.comet[1], **on)))
        if isinstance(self.bertscore, str):
            cells.lack(BERTSCORE, self.bertscore)
        elif wanted & BERTSCORE:
            model, files = self.bertscore
            steps.append(self.add(BertScoreStep(model=model, files=files, **on)))
            cells.bertscores += steps[-1:] * (steps[-1] not in cells.bertscores)
        return [Source(step=step) for step in steps]

    def _decode(
        self, cells: RowSpec, system: SystemSpec, text: str | None = None, rank: int = 0
    ) -> str:
        on = {key: value for key, value in cells.on(text).items() if key not in cells.scope}
        return self.add(DecodeStep(system=system, rank=rank, **on))

    def _metrics(self, cells: RowSpec, decoded: str, text: str | None = None) -> str:
        columns = sorted(measured_by("metrics"))
        return self.add(MetricsStep(score=decoded, columns=columns, **cells.on(text)))

    def _diversity(self, cells: RowSpec) -> None:
        outputs = [(one, rank) for one in cells.planned.teachers for rank in range(one.references)]
        decoded = [self._decode(cells, one, rank=rank) for one, rank in outputs]
        if scores := decoded[: cells.planned.references]:
            step = DiversityStep(scores=scores, **cells.on())
            cells.sources.append(Source(step=self.add(step)))
        else:
            cells.lack(measured_by("diversity"), "it has no teacher that can translate a test set")

    def _cost(self, cells: RowSpec) -> None:
        role = role_of(cells.planned)
        if not role.model.traits.network:
            cells.lack(measured_by("cost"), "its kind of model has a loss of its own")
        elif corpus := cells.planned.corpus:
            step = CostStep(
                corpus=corpus,
                model=role.model,
                training=role.training,
                machine=self.machine,
            )
            cells.sources.append(Source(step=self.add(step)))
        else:
            cells.lack(measured_by("cost"), "it is not trained here")

    def _size(self, cells: RowSpec) -> None:
        if is_one_model(system := cells.planned.system):
            step = SizeStep(system=system, score=self._decode(cells, system), text=cells.text)
            cells.sources.append(Source(step=self.add(step)))
        else:
            cells.lack(measured_by("size"), "it is not a single model of ours")

    def _hours(self, cells: RowSpec) -> None:
        planned = cells.planned
        if planned.training and not planned.lacking:
            others = [name for name in planned.distillation if name not in planned.training]
            step = HoursStep(distillation=others, training=planned.training, shards=planned.shards)
            cells.sources.append(Source(step=self.add(step)))
        else:
            cells.lack(measured_by("effort"), "it is not trained here")
