"""The translate step: one teacher's translations of one shard of a corpus, as ids and as text."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ddrs.corpus import text
from ddrs.corpus.dictionaries import Dictionaries
from ddrs.corpus.read import read_lines
from ddrs.corpus.store import Corpus, sentence_writer
from ddrs.corpus.subwords import SETTINGS, load_subwords
from ddrs.corpus.symbols import SPECIALS, UNKNOWN
from ddrs.decode.batching import BATCH_SIZE, Batch, in_sorted_batches, windows
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.choice import AUTO, load_engine
from ddrs.decode.translator import Translator
from ddrs.distill.merge import SHARD_IDS, SHARD_TEXT, shard_range
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.corpora import TranslateStep
from ddrs.jobs.allocation import Allocation
from ddrs.model.folder import ModelSettings, output_limit
from ddrs.progress import Progress

log = logging.getLogger(__name__)

SAMPLE, MOST_UNKNOWN = 1000, 0.2  # sources, and a share of their tokens
Translations = Iterator[list[int]]


def translate_shard(
    step: TranslateStep, folder: StepFolder, output: Path, allocation: Allocation
) -> None:
    origin, model = folder.output_of(step.corpus), folder.output_of(step.decoder.model)
    corpus, subwords = Corpus(origin), load_subwords(origin)
    shard = shard_range(len(corpus), step.shard, step.shards)
    sources = (corpus.source[i] for i in shard)
    with (
        Progress(step.label, len(shard), folder.path) as progress,
        sentence_writer(output / SHARD_IDS) as append,
        (output / SHARD_TEXT).open("wb") as lines,
    ):
        if step.backend == "fairseq":
            from ddrs.fairseq.teacher import translate

            found = translate(model, sources, step.decoder.decoding, folder.path, allocation.gpus)
            translations = progress.counting(found)
        elif (model / SETTINGS).read_bytes() == (origin / SETTINGS).read_bytes():
            translations = _of_ids(step, model, sources, allocation, progress)
        else:
            raw = islice(read_lines(origin / text.SOURCE), shard.start, shard.stop)
            translations = progress.counting(_of_text(step, model, raw, origin, allocation))
        for ids in translations:
            append(ids)
            lines.write(f"{subwords.decode(ids)}\n".encode())


def _of_ids(
    step: TranslateStep,
    model: Path,
    sources: Iterable[list[int]],
    allocation: Allocation,
    progress: Progress,
) -> Translations:
    settings = ModelSettings.read(model).model_copy(update={"decoding": step.decoder.decoding})
    wanted = Backend(AUTO, allocation.device, AUTO)
    engine, backend = load_engine(model, settings, wanted, allocation.threads)
    log.info("%s: with %s", step.label, backend)

    def translate(batches: Sequence[Batch]) -> Translations:
        return progress.counting(engine.translate(batches))

    for window in windows(sources, BATCH_SIZE):
        found = in_sorted_batches(translate, window, BATCH_SIZE)
        yield from (found.get(i, []) for i in range(len(window)))


def _of_text(
    step: TranslateStep, model: Path, lines: Iterable[str], corpus: Path, allocation: Allocation
) -> Translations:
    """For a teacher whose subwords are not the corpus's."""
    options = step.decoder.decoding.model_dump()
    translator = Translator.load(
        model, threads=allocation.threads, device=allocation.device, **options
    )
    log.info("%s: from raw text, with %s", step.label, translator.engine)
    _check_reading(model, list(islice(read_lines(corpus / text.SOURCE), SAMPLE)))
    subwords, most = load_subwords(corpus), output_limit(Corpus(corpus).max_length)
    for window in windows(lines, BATCH_SIZE):
        for line in translator.translate(window):
            ids = subwords.encode_target(line)
            # No student has the positions for more, or should learn to write this.
            yield ids if len(ids) <= most and SPECIALS[UNKNOWN] not in line else []


def _check_reading(model: Path, lines: list[str]) -> None:
    teacher = load_subwords(model)
    ids = [i for line in lines for i in teacher.encode(line)]
    if (unknown := ids.count(UNKNOWN) / max(1, len(ids))) > MOST_UNKNOWN:
        raise UserError(
            f"the teacher in {model} does not know {unknown:.0%} of the sources' tokens. "
            "A model from fairseq reads raw text only if it was imported with --codes."
        )
    if isinstance(teacher, Dictionaries) and teacher.lacks_codes_for(lines):
        raise UserError(f"the teacher in {model} reads segmented text: import it with --codes")
