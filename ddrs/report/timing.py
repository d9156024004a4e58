"""Time a model from raw text to raw text. Each scenario has a new process, so loading is cold."""

import logging
import os
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any

from ddrs.corpus.subwords import load_subwords
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.choice import AUTO, allowed_backends
from ddrs.decode.translator import Translator
from ddrs.errors import UserError
from ddrs.experiment.machine import available_cores, gpu_name, processor
from ddrs.experiment.scenarios import Scenario
from ddrs.metrics.scores import Lines, bleu
from ddrs.model.folder import ModelSettings

log = logging.getLogger(__name__)

REPEATS = 3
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
    device = {"gpu": "cuda", "any": AUTO}.get(scenario.hardware, "cpu")
    threads = available_cores() if scenario.hardware in ("gpu", "all-cores") else 1
    facts = {"scenario": name, "batch_size": scenario.batch_size, "sentences": len(sources)}
    unmeasured = facts | {"engine": options["engine"], "hardware": NOT_MEASURED}
    wanted = Backend(options["engine"], AUTO, options.get("precision", AUTO))
    devices = {one.device for one in allowed_backends(model, ModelSettings.read(model), wanted)}
    if device not in {AUTO, *devices} or (device == "cuda" and not gpu):
        return unmeasured
    options = options | {"device": device, "threads": threads}
    try:
        with ProcessPoolExecutor(1, get_context("spawn"), _end_with_parent) as pool:
            job = pool.submit(_rounds, model, options, scenario.batch_size, sources, repeats)
            used, load_seconds, rounds = job.result()
    except UserError as error:
        if device != "cuda":
            raise
        log.warning("warning: %s is not measured: %s", name, error)
        return unmeasured

    engine = f"{used.engine} {used.precision}"
    times = [seconds for seconds, _ in rounds]
    seconds = statistics.median_low(times)
    cpu = f"{processor()}, {threads} core{'s' * (threads > 1)}"
    hardware = gpu if used.device == "cuda" else cpu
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


def _end_with_parent() -> None:
    def wait() -> None:
        parent = parent_process()
        assert parent
        parent.join()
        os._exit(1)

    Thread(target=wait, daemon=True).start()


def _rounds(
    model: Path, options: dict[str, Any], batch_size: int, sources: Lines, repeats: int
) -> tuple[Backend, float, list[tuple[float, list[str]]]]:
    """What it ran on, the seconds to the first answer, and each run's seconds and translations."""
    if options["threads"] == 1 and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    start = time.perf_counter()
    translator = Translator.load(model, **options)
    translator.translate(WARM_UP[:1])
    load_seconds, rounds = time.perf_counter() - start, []
    if translator.device == "cuda":  # each shape of batch has a graph to capture
        translator.translate(sources, batch_size=batch_size)
    for _ in range(repeats):
        translator._subwords = load_subwords(model)  # whose caches do not know the text
        translator.translate(WARM_UP, batch_size=batch_size)
        start = time.perf_counter()
        translations = translator.translate(sources, batch_size=batch_size)
        rounds.append((time.perf_counter() - start, translations))
    return Backend(translator.engine, translator.device, translator.precision), load_seconds, rounds
