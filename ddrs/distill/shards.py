"""The translate step: one teacher's translations of one shard of a corpus, as ids and as text."""

from collections.abc import Sequence
from pathlib import Path

from ddrs.corpus.store import Corpus, sentence_writer
from ddrs.corpus.subwords import Subwords
from ddrs.decode.batching import BATCH_SIZE, in_sorted_batches, windows
from ddrs.decode.torch_engine import TorchEngine
from ddrs.distill.merge import SHARD_IDS, SHARD_TEXT, shard_range
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps import TranslateStep
from ddrs.progress import Progress


def translate_shard(step: TranslateStep, folder: StepFolder, output: Path) -> None:
    corpus = Corpus(folder.output_of(step.corpus))
    model = folder.output_of(step.decoder.model)
    engine = TorchEngine.load(model, step.decoder.decoding, threads=None)
    subwords = Subwords.load(model)
    shard = shard_range(len(corpus), step.shard, step.shards)

    progress = Progress(step.label, len(shard), folder.path)

    def search(batch: Sequence[list[int]]) -> list[list[int]]:
        translations = engine.translate(batch)
        progress.advance(len(batch))
        return translations

    with (
        progress,
        sentence_writer(output / SHARD_IDS) as append,
        (output / SHARD_TEXT).open("wb") as text,
    ):
        for window in windows(shard, BATCH_SIZE):
            for ids in in_sorted_batches(search, [corpus.source[i] for i in window], BATCH_SIZE):
                append(ids)
                text.write(f"{subwords.decode(ids)}\n".encode())
