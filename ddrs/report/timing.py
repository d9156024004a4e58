"""Time a model from raw text to raw text. Each scenario has a new process, so loading is cold."""

import os
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from ddrs.experiment.machine import available_cores, gpu_name, processor
from ddrs.experiment.scenarios import Scenario
from ddrs.metrics.scores import Lines, bleu

REPEATS = 3
# Libraries set themselves up, or are compiled, on their first sentences. That counts as loading.
WARM_UP = ["A first line, to warm up.", "And 2 more."]
NOT_MEASURED = "not measured"


def time_scenario(
    model: Path,
    options: dict[str, Any],
    name: str,
    sources: Lines,
    references: Sequence[Lines],
    repeats: int = REPEATS,
) -> dict[str, Any]:
    """The measures of one row. `options` go to Translator.load."""
    scenario, gpu = Scenario.named(name), gpu_name()
    facts = {"scenario": name, "batch_size": scenario.batch_size, "sentences": len(sources)}
    if scenario.hardware == "gpu" and not gpu:
        return facts | {"engine": options["engine"], "hardware": NOT_MEASURED}
    on_gpu = gpu is not None and scenario.hardware in ("gpu", "any")
    threads = available_cores() if on_gpu or scenario.hardware == "all-cores" else 1
    options = options | {"device": "cuda" if on_gpu else "cpu", "threads": threads}
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        job = pool.submit(_rounds, model, options, scenario.batch_size, sources, repeats)
        engine, load_seconds, rounds = job.result()

    times = [seconds for seconds, _ in rounds]
    seconds = statistics.median_low(times)
    hardware = gpu if on_gpu else f"{processor()}, {threads} core{'s' * (threads > 1)}"
    measures = facts | {
        "engine": engine,
        "hardware": hardware,
        "seconds": seconds,
        "seconds_signature": f"raw text to raw text, without loading; the median of {repeats} runs",
        "spread": (max(times) - min(times)) / seconds,
        "spread_signature": "the slowest run less the fastest, over the median",
        "load_seconds": load_seconds,
        "latency_ms": 1000 * seconds / len(sources),
        "latency_ms_signature": (
            f"{len(sources)} sentences at batch size {scenario.batch_size}, raw text to raw text, "
            f"median of {repeats} runs; {engine} on {hardware}"
        ),
    }
    if references:
        measures |= bleu(rounds[times.index(seconds)][1], references).fields("bleu")
    return measures


def _rounds(
    model: Path, options: dict[str, Any], batch_size: int, sources: Lines, repeats: int
) -> tuple[str, float, list[tuple[float, list[str]]]]:
    """The engine, the seconds of the first load, and each run's seconds and translations."""
    if options["threads"] == 1 and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    start = time.perf_counter()
    from ddrs.decode.translator import Translator

    loads, rounds = [], []
    for _ in range(repeats):
        # Loaded anew, or its caches would know every word from the run before.
        translator = Translator.load(model, **options)
        translator.translate(WARM_UP * batch_size, batch_size=batch_size)
        loads.append(time.perf_counter())
        translations = translator.translate(sources, batch_size=batch_size)
        rounds.append((time.perf_counter() - loads[-1], translations))
    return f"{translator.engine} {translator.precision}", loads[0] - start, rounds
