"""The steps that count broken words, by the words of the training text."""

from itertools import islice
from pathlib import Path

from ddrs.corpus import text
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.measures import SpellStep, WordsStep
from ddrs.files import write_text
from ddrs.metrics.faults import broken_subwords, words
from ddrs.report.samples import TRANSLATIONS
from ddrs.report.tables import write_measures

WORDS = "words.txt"
BATCH = 100_000  # lines, whose distinct tokens are looked at once


def list_words(step: WordsStep, folder: StepFolder, output: Path) -> None:
    known: set[str] = set()
    for file in (x for name in step.texts for x in text.target_files(folder.output_of(name))):
        lines = text.stored_lines(file)
        while batch := list(islice(lines, BATCH)):
            for token in set(" ".join(batch).lower().split()) - known:
                known.update(words(token))
    write_text(output / WORDS, "".join(f"{word}\n" for word in sorted(known)))


def spell(step: SpellStep, folder: StepFolder, output: Path) -> None:
    sources, *references = zip(*text.read_references(folder.output_of(step.text)), strict=True)
    translations = list(text.stored_lines(folder.output_of(step.score) / TRANSLATIONS))
    known = set(text.stored_lines(folder.output_of(step.words) / WORDS))
    found = broken_subwords(sources, translations, references, known)
    write_measures(output, found.fields("broken_subwords"))
