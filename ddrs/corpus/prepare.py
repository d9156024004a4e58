"""The prepare step: tokenise, learn subwords, filter by length, and store, all as a stream."""

import logging
from collections import Counter
from pathlib import Path
from tempfile import TemporaryFile

from ddrs.corpus import store, text
from ddrs.corpus.moses import Moses
from ddrs.corpus.read import read_lines
from ddrs.corpus.subwords import Subwords
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.schema import Clean
from ddrs.experiment.steps import PrepareStep

log = logging.getLogger(__name__)


def prepare(step: PrepareStep, folder: StepFolder, output: Path) -> None:
    raw = folder.output_of(step.text)
    source, target = Moses(step.source_language), Moses(step.target_language)
    counts: Counter[str] = Counter()

    with TemporaryFile(dir=output) as tokenised:
        words: Counter[str] = Counter()
        for source_line, target_line in text.read_text(raw):
            pair = source.tokenise(source_line), target.tokenise(target_line)
            words.update(pair[0] + pair[1])
            tokenised.write(f"{' '.join(pair[0])}\t{' '.join(pair[1])}\n".encode())
        subwords = Subwords.learn(source, target, words, step.subwords.merges)
        subwords.save(output)

        tokenised.seek(0)
        with (
            store.sentence_writer(output / store.SOURCE) as add_source,
            store.sentence_writer(store.reference_stem(output, 0)) as add_target,
            (output / text.SOURCE).open("wb") as kept,
        ):
            for line, row in zip(read_lines(raw / text.SOURCE), tokenised, strict=True):
                ids = [subwords.segment(side.split()) for side in row.decode().split("\t")]
                verdict = _verdict(len(ids[0]), len(ids[1]), step.clean)
                counts[verdict] += 1
                if verdict == "kept":
                    add_source(ids[0])
                    add_target(ids[1])
                    kept.write(f"{line}\n".encode())

    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    if not counts["kept"]:
        raise UserError(f"the corpus is empty after filtering ({summary}): loosen data.clean")
    store.describe_corpus(output, 1, step.clean.max_length, counts)
    log.info("%s: %d subwords; pairs: %s", step.label, len(subwords), summary)


def _verdict(source: int, target: int, clean: Clean) -> str:
    shorter, longer = sorted((source, target))
    if shorter == 0:
        return "empty"
    if longer > clean.max_length:
        return "over max_length"
    if clean.max_ratio and longer > clean.max_ratio * shorter:
        return "over max_ratio"
    return "kept"
