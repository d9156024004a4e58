"""The translate step: one teacher's translations of one shard of a corpus, as ids and as text."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from ddrs.corpus.store import Corpus, sentence_writer
from ddrs.corpus.subwords import load_subwords
from ddrs.decode.batching import BATCH_SIZE, Batch, in_sorted_batches, windows
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.choice import AUTO, load_engine
from ddrs.distill.merge import SHARD_IDS, SHARD_TEXT, shard_range
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps import TranslateStep
from ddrs.model.folder import ModelSettings
from ddrs.progress import Progress

log = logging.getLogger(__name__)


def translate_shard(
    step: TranslateStep, folder: StepFolder, output: Path, threads: int | None
) -> None:
    corpus = Corpus(folder.output_of(step.corpus))
    model = folder.output_of(step.decoder.model)
    settings = ModelSettings.read(model).model_copy(update={"decoding": step.decoder.decoding})
    engine, backend = load_engine(model, settings, Backend(AUTO, AUTO, AUTO), threads)
    subwords = load_subwords(model)
    shard = shard_range(len(corpus), step.shard, step.shards)
    log.info("%s: %d sentences, with %s", step.label, len(shard), backend)

    progress = Progress(step.label, len(shard), folder.path)

    def translate(batches: Sequence[Batch]) -> Iterator[list[int]]:
        for ids in engine.translate(batches):
            progress.advance()
            yield ids

    with (
        progress,
        sentence_writer(output / SHARD_IDS) as append,
        (output / SHARD_TEXT).open("wb") as text,
    ):
        for window in windows(shard, BATCH_SIZE):
            found = in_sorted_batches(translate, [corpus.source[i] for i in window], BATCH_SIZE)
            for ids in (found.get(i, []) for i in range(len(window))):
                append(ids)
                text.write(f"{subwords.decode(ids)}\n".encode())
