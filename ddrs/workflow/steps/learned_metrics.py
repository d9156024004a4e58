"""The steps that score translations with a pretrained model: BERTScore and COMET."""

import os
import statistics
from pathlib import Path
from typing import Any

from ddrs.files import read_json, write_json
from ddrs.workflow.steps.base import Job, Needed, Rule, Step, write_measures
from ddrs.workflow.steps.measures import (
    PairedBootstrapStep,
    Scoring,
    system_label,
    test_set_of,
    translations_of,
)

SENTENCE_SCORES = "sentence-scores.json"


class LearnedMetricStep(Scoring):
    """A pretrained model's score of the translations of a decode step."""

    score: Needed[str]
    model: str  # a name on the hub, or a path
    files: dict[str, str] = {}  # a folder's checksums, which are fingerprinted in place of its path

    @property
    def label(self) -> str:
        return f"{self.kind}-{system_label(self.score)}"

    def model_from(self, folder: Path) -> str:
        """The model, for a process that runs anywhere. `folder` is the step's own."""
        return os.path.normpath(folder.resolve() / self.model) if self.files else self.model

    def identity(self) -> dict[str, Any]:
        return {k: v for k, v in super().identity().items() if k != "model" or not self.files}

    def texts(self, job: Job) -> list[list[str]]:
        """The translations, the sources, and then each reference."""
        texts = translations_of(job, self.score), *test_set_of(job, self.text)
        return list(map(self.scope(job).scored, texts))


class BertScoreStep(LearnedMetricStep):
    kind = "bertscore"
    rules = {"bertscore": Rule(gpu=True, cores="share")}

    def run(self, job: Job) -> None:
        from ddrs.metrics.model_rewards import BertScore, bertscores
        from ddrs.metrics.needs import model_folder
        from ddrs.metrics.scores import Score

        output, _, *references = self.texts(job)
        scorer = BertScore(model_folder(self.model_from(job.folder)))
        scores = bertscores(scorer, output, references, job.allocation.device)
        write_json(job.output / SENTENCE_SCORES, {"format": 1, "scores": scores})
        how = f"F1|model:{Path(self.model).name}|layer:{scorer.layer}|idf:no|rescaled:no"
        found = Score(statistics.fmean(scores), how + self.scope(job).signature)
        write_measures(job.output, found.fields("bertscore"))


class CometStep(LearnedMetricStep):
    kind = "comet"
    rules = {"comet": Rule(gpu=True)}

    @property
    def tool(self) -> str:
        return "comet"

    def run(self, job: Job) -> None:
        from ddrs.metrics.comet import comet

        output, sources, *references = self.texts(job)
        found = comet(sources, output, references, self.model_from(job.folder), job.allocation.gpus)
        write_measures(job.output, self.scope(job).signed(found.fields("comet")))


class PairedBertScoreStep(Step):
    """The paired test of one system's BERTScore. Each side has such a step for each seed."""

    kind = "pair_bertscore"
    rules = PairedBootstrapStep.rules

    system: Needed[list[str]]
    baseline: Needed[list[str]]

    @property
    def label(self) -> str:
        return "pair-bertscore"

    def run(self, job: Job) -> None:
        from ddrs.metrics.significance import paired_test_of_means

        sides = (
            [read_json(job.input(name) / SENTENCE_SCORES)["scores"] for name in seeds]
            for seeds in (self.system, self.baseline)
        )
        write_measures(job.output, paired_test_of_means(*sides).fields("bertscore_p"))
