"""The steps that measure."""

from typing import Literal

from ddrs.experiment.steps.base import BaseStep, Decoder


class ScoreStep(BaseStep):
    """Translate a test set, raw text to raw text, and score it."""

    kind: Literal["score"]
    decoder: Decoder
    text: str

    @property
    def label(self) -> str:
        return f"score-{self.decoder.label}"

    @property
    def needs(self) -> list[str]:
        return [*self.decoder.needs, self.text]


class DivergeStep(BaseStep):
    """Compare the translations of several scoring steps: reference BLEU and pairwise BLEU."""

    kind: Literal["diverge"]
    scores: list[str]
    text: str
    language: str

    @property
    def label(self) -> str:
        return f"diverge-k{len(self.scores)}"

    @property
    def needs(self) -> list[str]:
        return [*self.scores, self.text]


class TimeStep(BaseStep):
    """Time the translation of a test set, or of its first sentences, in some scenarios."""

    kind: Literal["time"]
    decoder: Decoder
    text: str
    machine: str
    engine: str
    scenarios: list[str]
    sentences: int | None = None

    @property
    def label(self) -> str:
        return f"time-{self.decoder.label}"

    @property
    def needs(self) -> list[str]:
        return [*self.decoder.needs, self.text]


MeasureStep = ScoreStep | DivergeStep | TimeStep
