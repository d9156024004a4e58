"""The prepare step: learn subwords, filter by length, and store, all as a stream."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ddrs.corpus import pieces, store, text
from ddrs.corpus.bpe import MosesBPE
from ddrs.corpus.subwords import Subwords
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.schema.data import Clean
from ddrs.experiment.steps.corpora import PrepareStep

log = logging.getLogger(__name__)


def prepare(step: PrepareStep, folder: StepFolder, output: Path) -> None:
    def pairs() -> Iterator[tuple[str, ...]]:
        return text.read_text(folder.output_of(step.text))

    subwords: Subwords
    languages = step.source_language, step.target_language
    if step.subwords.kind == "moses-bpe":
        subwords = MosesBPE.learn(pairs(), step.subwords.merges, languages)
    else:
        stride = 2 * sum(1 for _ in pairs()) // pieces.MOST_LINES + 1
        lines = chain.from_iterable(islice(pairs(), 0, None, stride))
        subwords = pieces.SentencePieces.learn(lines, step.subwords.size, languages)
    subwords.save(output)

    counts: Counter[str] = Counter()
    with (
        store.sentence_writer(output / store.SOURCE) as add_source,
        store.sentence_writer(store.reference_stem(output, 0)) as add_target,
        (output / text.SOURCE).open("wb") as kept,
    ):
        for source, target in pairs():
            ids = subwords.encode(source), subwords.encode_target(target)
            verdict = _verdict(len(ids[0]), len(ids[1]), step.clean)
            counts[verdict] += 1
            if verdict == "kept":
                add_source(ids[0])
                add_target(ids[1])
                kept.write(f"{source}\n".encode())

    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    if not counts["kept"]:
        raise UserError(f"the corpus is empty after filtering ({summary}): loosen data.clean")
    store.describe_corpus(output, 1, step.clean.max_length, counts)
    log.info("%s: %d subwords; pairs: %s", step.label, len(subwords.symbols), summary)


def _verdict(source: int, target: int, clean: Clean) -> str:
    shorter, longer = sorted((source, target))
    if shorter == 0:
        return "empty"
    if longer > clean.max_length:
        return "over max_length"
    if clean.max_ratio and longer > clean.max_ratio * shorter:
        return "over max_ratio"
    return "kept"
