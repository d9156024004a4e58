"""Bootstrap intervals and the paired bootstrap test (Koehn, 2004), with sacrebleu's resamples.

sacrebleu's own functions take one output per system, read their seed from the environment, and
recount the n-grams for every comparison.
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
        p = _p_value(system.samples - baseline.samples, system.score - baseline.score)
        signature = f"test:paired-bs|outputs:{len(systems)}v{len(baselines)}|{system.signature}"
        fields |= Score(p, signature).fields(f"{name}_p")
    return fields


def paired_test_of_means(
    systems: Sequence[Sequence[float]], baselines: Sequence[Sequence[float]]
) -> Score:
    """The paired test of a mean over sentences. Each side has their scores for each seed."""
    gains = np.mean(systems, axis=0) - np.mean(baselines, axis=0)
    draws = np.random.default_rng(SEED).choice(len(gains), size=(SAMPLES, len(gains)))
    signature = f"test:paired-bs|outputs:{len(systems)}v{len(baselines)}|bs:{SAMPLES}|seed:{SEED}"
    return Score(_p_value(gains[draws].mean(1), float(gains.mean())), signature)


def gain_interval(
    system: Lines, baseline: Lines, references: Sequence[Lines], language: str, lowercase: bool
) -> float:
    """Half the width of the 95% interval of the difference in BLEU, from paired resamples."""
    ours, theirs = (_mean("bleu", [x], references, language, lowercase) for x in (system, baseline))
    return float(estimate_ci(ours.samples - theirs.samples)[1])


def _p_value(resampled: NDArray[np.float64], observed: float) -> float:
    differences = np.abs(resampled)
    # sacrebleu uses > here, which makes a system differ from itself at p = 0.001.
    return (int((differences - differences.mean() >= abs(observed)).sum()) + 1) / (SAMPLES + 1)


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


@lru_cache(maxsize=64)  # every row of a table is compared with the same baseline
def _resample(
    name: str, output: Lines, references: Sequence[Lines], language: str | None, lowercase: bool
) -> _Resampled:
    metric = _metric(name, references, language, lowercase)
    # Private, since no public call of sacrebleu's returns chrF's per-sentence statistics.
    table = np.array(metric._extract_corpus_statistics(output, None), dtype=float)
    size = len(output)
    draws = np.random.default_rng(SEED).choice(size, size=(SAMPLES, size))
    sums = [table.sum(0), *(np.bincount(drawn, minlength=size) @ table for drawn in draws)]
    # Private, since no public call turns summed statistics into chrF.
    score, *samples = (metric._compute_score_from_stats(x.tolist()).score for x in sums)
    signature = metric.get_signature()
    signature.update("bs", SAMPLES)
    signature.update("seed", SEED)
    return _Resampled(score, np.array(samples), str(signature))


@lru_cache(maxsize=len(METRICS))
def _metric(
    name: str, references: Sequence[Lines], language: str | None, lowercase: bool
) -> Metric:
    if name == "bleu":
        return bleu_metric(language, lowercase, present(references))
    return CHRF(lowercase=lowercase, references=present(references))
