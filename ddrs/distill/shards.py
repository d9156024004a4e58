"""The translate step: one teacher's translations of one shard of a corpus, as ids and as text."""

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

    with (
        sentence_writer(output / SHARD_IDS) as append,
        (output / SHARD_TEXT).open("wb") as text,
        Progress(step.label, len(shard), folder.path) as progress,
    ):
        for window in windows(shard, BATCH_SIZE):
            sources = [corpus.source[i] for i in window]
            for ids in in_sorted_batches(engine.translate, sources, BATCH_SIZE):
                append(ids)
                text.write(f"{subwords.decode(ids)}\n".encode())
            progress.advance_to(window[-1] + 1 - shard.start)
