"""look.json: what cleaning did to a corpus, and what a student can make of the rest."""

from pathlib import Path
from typing import Any

import numpy as np

from ddrs.corpus.clean import Verdict, Verdicts
from ddrs.corpus.store import Corpus, Integers, Sentences
from ddrs.corpus.symbols import UNKNOWN
from ddrs.experiment.steps.corpora import PrepareStep
from ddrs.files import write_json

FILE, FORMAT = "look.json", 1
SAMPLES, SAMPLE_CHARACTERS = 3, 200
FRAMES_PER_TOKEN = range(1, 9)
BLOCK = 100_000  # sentences


class Look:
    def __init__(self, step: PrepareStep) -> None:
        self.texts: list[dict[str, Any]] = [
            {"step": name, "noisy": i in step.noisy, "read": 0, "kept": 0}
            for i, name in enumerate(step.texts)
        ]
        self._rules: dict[str, Any] = {str(x): {"count": 0, "samples": []} for x in Verdict if x}

    @staticmethod
    def sample(columns: list[list[str]], verdicts: Verdicts) -> list[tuple[Verdict, list[str]]]:
        return [
            (rule, [lines[i][:SAMPLE_CHARACTERS] for lines in columns])
            for rule in Verdict
            for i in (verdicts == rule).nonzero()[0][: SAMPLES if rule else 0]
        ]

    def count(
        self, text: int, verdicts: Verdicts, samples: list[tuple[Verdict, list[str]]]
    ) -> None:
        counts = np.bincount(verdicts, minlength=len(Verdict)).tolist()
        self.texts[text]["read"] += len(verdicts)
        self.texts[text]["kept"] += counts[Verdict.KEPT]
        for rule, count in zip(self._rules.values(), counts[1:], strict=True):
            rule["count"] += count
        for verdict, pair in samples:
            if len(kept := self._rules[str(verdict)]["samples"]) < SAMPLES:
                kept.append(pair)

    def write(self, folder: Path) -> None:
        """Into the folder of the stored corpus."""
        corpus = Corpus(folder)
        facts = {"texts": self.texts, "rules": self._rules, "kept": len(corpus)}
        facts["source_tokens"] = len(corpus.source.tokens)
        if corpus.references:
            facts |= _of_pairs(corpus.source, corpus.references[0])
        write_json(folder / FILE, {"format": FORMAT, **facts})


def _of_pairs(source: Sentences, target: Sentences) -> dict[str, Any]:
    ratios = np.percentile(target.lengths / source.lengths, [5, 50, 95]).tolist()
    needed, unknown = target.lengths.copy(), 0
    for start in range(0, len(source), BLOCK):
        rows = slice(start, start + BLOCK)
        tokens = target.read(rows)
        needed[rows] += repeats(tokens, target.lengths[rows])
        unknown += int((tokens == UNKNOWN).sum() + (source.read(rows) == UNKNOWN).sum())
    return {
        "target_tokens": len(target.tokens),
        "length_ratio": dict(zip(("5", "50", "95"), ratios, strict=True)),
        "unknown_rate": unknown / (len(source.tokens) + len(target.tokens)),
        "unalignable": {n: np.mean(needed > n * (source.lengths + 2)) for n in FRAMES_PER_TOKEN},
    }


def repeats(tokens: Any, lengths: Integers) -> Integers:
    """For each sentence, how often a token follows itself. CTC needs a blank between the two."""
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    again = (tokens[1:] == tokens[:-1]) & (sentence[1:] == sentence[:-1])
    return np.bincount(sentence[1:][again], minlength=len(lengths))
