"""The translate step: one teacher's translations of one shard of a corpus, as ids and as text."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ddrs.corpus import text
from ddrs.corpus.dictionaries import Dictionaries
from ddrs.corpus.store import Corpus, sentence_writer, shard_range
from ddrs.corpus.subwords import SETTINGS, Subwords, load_subwords
from ddrs.corpus.symbols import SPECIALS, UNKNOWN
from ddrs.decode.batching import BATCH_SIZE, Batch, in_sorted_batches, windows
from ddrs.decode.decoders import load_decoder, load_decoder_engine
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.choice import AUTO
from ddrs.distill.merge import SHARD_IDS, SHARD_TEXT
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.base import Command, Decoder
from ddrs.experiment.steps.corpora import TranslateStep
from ddrs.files import read_json
from ddrs.jobs.allocation import Allocation
from ddrs.jobs.commands import translate_with
from ddrs.progress import Progress

log = logging.getLogger(__name__)

SAMPLE, MOST_UNKNOWN = 1000, 0.2  # sources, and a share of their tokens
MARKS, MOST_MARKED = {"@@ ", "\u2581"}, 0.1  # and a share of the lines
Translations = Iterator[list[int]]


def translate_shard(
    step: TranslateStep, folder: StepFolder, output: Path, allocation: Allocation
) -> None:
    origin, decoder = folder.output_of(step.corpus), step.decoder
    corpus, subwords = Corpus(origin), load_subwords(origin)
    shard = shard_range(len(corpus), step.shard, step.shards)
    sources = (corpus.source[i] for i in shard)
    raw = islice(text.stored_lines(origin / text.SOURCE), shard.start, shard.stop)
    with (
        Progress(step.label, len(shard), folder.path) as progress,
        sentence_writer(output / SHARD_IDS) as append,
        (output / SHARD_TEXT).open("wb") as lines,
    ):
        translations: Iterable[list[int]]
        if isinstance(decoder, Command):
            translations = _of_command(decoder, folder, list(raw), subwords)
        elif step.backend == "fairseq":
            from ddrs.fairseq.teacher import translate

            model = folder.output_of(decoder.model)
            found = translate(model, sources, decoder.decoding, folder.path, allocation.gpus)
            translations = progress.counting(found)
        elif read_json(folder.output_of(decoder.model) / SETTINGS) == read_json(origin / SETTINGS):
            translations = _of_ids(decoder, folder, sources, allocation, progress)
        else:
            translations = progress.counting(_of_text(decoder, folder, raw, origin, allocation))
        for ids in translations:
            append(ids)
            lines.write(f"{subwords.decode(ids)}\n".encode())


def _of_ids(
    decoder: Decoder,
    folder: StepFolder,
    sources: Iterable[list[int]],
    allocation: Allocation,
    progress: Progress,
) -> Translations:
    wanted = Backend(AUTO, allocation.device, AUTO)
    engine, backend = load_decoder_engine(decoder, folder, wanted, allocation.threads)
    log.info("%s: with %s", folder.path.name, backend)

    def translate(batches: Sequence[Batch]) -> Translations:
        return progress.counting(engine.translate(batches))

    for window in windows(sources, BATCH_SIZE):
        found = in_sorted_batches(translate, window, BATCH_SIZE)
        yield from (found.get(i, []) for i in range(len(window)))


def _of_text(
    decoder: Decoder, folder: StepFolder, lines: Iterable[str], corpus: Path, allocation: Allocation
) -> Translations:
    """For a teacher whose subwords are not the corpus's."""
    wanted = Backend(AUTO, allocation.device, AUTO)
    translator = load_decoder(decoder, folder, wanted, allocation.threads)
    log.info("%s: from raw text, with %s", folder.path.name, translator.engine)
    sample = list(islice(text.stored_lines(corpus / text.SOURCE), SAMPLE))
    _check_reading(folder.output_of(decoder.model), sample)
    subwords = load_subwords(corpus)
    for window in windows(lines, BATCH_SIZE):
        for line in translator.translate(window):  # no student should learn to write <unk>
            yield [] if SPECIALS[UNKNOWN] in line else subwords.encode_target(line)


def _of_command(
    command: Command, folder: StepFolder, sources: list[str], subwords: Subwords
) -> Translations:
    marked = 0
    for source, line in zip(sources, translate_with(command, folder, sources), strict=True):
        marks = {
            mark for mark in (*MARKS, SPECIALS[UNKNOWN]) if mark in line and mark not in source
        }
        marked += bool(marks & MARKS)
        yield [] if marks else subwords.encode_target(line)
    if marked > MOST_MARKED * len(sources):
        raise UserError(f"`{command.command}` writes subword marks: have it take them out")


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
