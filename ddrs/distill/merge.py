"""The merge step: the shards of k teachers become one corpus, and references.tsv to read."""

import logging
import shutil
from itertools import chain
from pathlib import Path

from ddrs.corpus import store, text
from ddrs.corpus.read import read_lines
from ddrs.corpus.subwords import load_subwords
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.corpora import MergeStep

log = logging.getLogger(__name__)

SHARD_IDS, SHARD_TEXT = "translations", "translations.txt"


def shard_range(sentences: int, shard: int, shards: int) -> range:
    return range(sentences * shard // shards, sentences * (shard + 1) // shards)


def merge(step: MergeStep, folder: StepFolder, output: Path) -> None:
    origin = folder.output_of(step.corpus)
    corpus = store.Corpus(origin)
    teachers = [[folder.output_of(name) for name in shards] for shards in step.shards]

    empty = 0
    for index, shards in enumerate(teachers):
        with store.sentence_writer(store.reference_stem(output, index)) as append:
            for number, shard in enumerate(shards):
                expected = len(shard_range(len(corpus), number, len(shards)))
                translations = _checked(shard, expected)
                empty += int((translations.lengths == 0).sum())
                for i in range(expected):
                    append(translations[i])

    columns = [chain.from_iterable(read_lines(s / SHARD_TEXT) for s in one) for one in teachers]
    with (output / "references.tsv").open("wb") as tsv:
        header = ["source", *(f"reference-{i + 1}" for i in range(len(teachers)))]
        for row in chain([header], zip(read_lines(origin / text.SOURCE), *columns, strict=True)):
            # White space of any kind becomes a space, so that none can break a row or a column.
            tsv.write("\t".join(" ".join(cell.split()) for cell in row).encode() + b"\n")

    for file in origin.glob(f"{store.SOURCE}.*"):
        shutil.copyfile(file, output / file.name)
    load_subwords(origin).save(output)
    counts = {"kept": len(corpus), "empty references": empty}
    store.describe_corpus(output, len(teachers), corpus.max_length, counts)
    log.info("%s: %d sentences, %d empty references", step.label, len(corpus), empty)


def _checked(shard: Path, expected: int) -> store.Sentences:
    translations = store.Sentences(shard / SHARD_IDS)
    for found in (len(translations), sum(1 for _ in read_lines(shard / SHARD_TEXT))):
        if found != expected:
            raise UserError(
                f"{shard} has {found} translations of {expected} sources: delete it and run again"
            )
    return translations
