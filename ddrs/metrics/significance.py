"""Bootstrap intervals and the paired bootstrap test (Koehn, 2004), as sacrebleu draws them.

sacrebleu's own functions take one output for a system, read their seed from the environment, and
count the n-grams again for every question.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.significance import estimate_ci

from ddrs.metrics.scores import Lines, Score, bleu_metric, check_aligned, present

SAMPLES = 1000
SEED = 12345
METRICS = "bleu", "chrf"


@dataclass(frozen=True)
class _Resampled:
    score: float
    samples: NDArray[np.float64]  # the scores of SAMPLES test sets, drawn with replacement
    signature: str


def intervals(
    hypotheses: Lines,
    references: Sequence[Lines],
    language: str | None = None,
    lowercase: bool = False,
) -> dict[str, float | str]:
    """Half the width of the 95% intervals of BLEU and chrF."""
    fields: dict[str, float | str] = {}
    for name in METRICS:
        found = _mean(name, [hypotheses], references, language, lowercase)
        half_width = float(estimate_ci(found.samples)[1])
        fields |= Score(half_width, found.signature).fields(f"{name}_interval")
    return fields


def paired_test(
    systems: Sequence[Lines],
    baselines: Sequence[Lines],
    references: Sequence[Lines],
    language: str | None = None,
    lowercase: bool = False,
) -> dict[str, float | str]:
    """The p-values of the differences in BLEU and chrF. Each side has an output for each seed."""
    fields: dict[str, float | str] = {}
    for name in METRICS:
        system = _mean(name, systems, references, language, lowercase)
        baseline = _mean(name, baselines, references, language, lowercase)
        differences = np.abs(system.samples - baseline.samples)
        # sacrebleu has > here, by which a system differs from itself at p = 0.001.
        as_large = differences - differences.mean() >= abs(system.score - baseline.score)
        p = (int(as_large.sum()) + 1) / (SAMPLES + 1)
        signature = f"test:paired-bs|outputs:{len(systems)}v{len(baselines)}|{system.signature}"
        fields |= Score(p, signature).fields(f"{name}_p")
    return fields


def _mean(
    name: str,
    outputs: Sequence[Lines],
    references: Sequence[Lines],
    language: str | None,
    lowercase: bool,
) -> _Resampled:
    for lines in outputs:
        check_aligned(lines, references)
    fixed = tuple(map(tuple, references))
    each = [_resample(name, tuple(lines), fixed, language, lowercase) for lines in outputs]
    score = sum(x.score for x in each) / len(each)
    return _Resampled(score, np.mean([x.samples for x in each], axis=0), each[0].signature)


@lru_cache(maxsize=64)  # a table asks for its baseline in every row
def _resample(
    name: str, output: Lines, references: Sequence[Lines], language: str | None, lowercase: bool
) -> _Resampled:
    metric = _metric(name, references, language, lowercase)
    statistics = metric._extract_corpus_statistics(output, None)
    table, size = np.array(statistics, dtype=float), len(output)
    draws = np.random.default_rng(SEED).choice(size, size=(SAMPLES, size))
    sums = (np.bincount(drawn, minlength=size) @ table for drawn in draws)
    samples = np.array([metric._compute_score_from_stats(x.tolist()).score for x in sums])
    score = metric._aggregate_and_compute(statistics).score
    return _Resampled(score, samples, str(metric.get_signature()))


@lru_cache(maxsize=len(METRICS))
def _metric(
    name: str, references: Sequence[Lines], language: str | None, lowercase: bool
) -> Metric:
    metric: Metric
    if name == "bleu":
        metric = bleu_metric(language, lowercase, present(references))
    else:
        metric = CHRF(lowercase=lowercase, references=present(references))
    vars(metric).update(n_bootstrap=SAMPLES, seed=str(SEED))  # for the signature
    return metric
