"""The steps that measure. Each leaves measures.json, whose keys are the columns of tables."""

from itertools import islice
from pathlib import Path
from typing import Any

from ddrs.corpus import text
from ddrs.corpus.read import read_lines
from ddrs.corpus.subwords import load_subwords
from ddrs.decode.translator import Translator
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.measures import DivergeStep, ScoreStep, TimeStep
from ddrs.files import write_json, write_text
from ddrs.jobs.allocation import Allocation
from ddrs.metrics.diversity import pairwise_bleu, reference_bleu
from ddrs.metrics.scores import bleu, chrf, tokenised_bleu
from ddrs.report.tables import MEASURES, MEASURES_FORMAT
from ddrs.report.timing import time_scenario

TRANSLATIONS = "translations.txt"


def score(step: ScoreStep, folder: StepFolder, output: Path, allocation: Allocation) -> None:
    """In torch and float32, so that a score does not depend on which engines there are."""
    model, options = folder.output_of(step.decoder.model), step.decoder.decoding.model_dump()
    options |= {"threads": allocation.threads, "device": allocation.device}
    translator = Translator.load(model, engine="torch", precision="float32", **options)
    sources, references = zip(*text.read_text(folder.output_of(step.text)), strict=True)
    translations = translator.translate(sources)
    write_text(output / TRANSLATIONS, "".join(f"{line}\n" for line in translations))
    language = load_subwords(model).languages[1]
    compound_split = tokenised_bleu(translations, [references], language, split_compounds=True)
    _write(
        output,
        bleu(translations, [references]).fields("bleu")
        | chrf(translations, [references]).fields("chrf")
        | compound_split.fields("compound_split_bleu"),
    )


def diverge(step: DivergeStep, folder: StepFolder, output: Path) -> None:
    reference = list(read_lines(folder.output_of(step.text) / text.TARGET))
    translations = [list(read_lines(folder.output_of(s) / TRANSLATIONS)) for s in step.scores]
    measures = reference_bleu(translations, reference, step.language).fields("reference_bleu")
    if len(translations) > 1:
        measures |= pairwise_bleu(translations, step.language).fields("pairwise_bleu")
    _write(output, measures)


def speed(step: TimeStep, folder: StepFolder, output: Path) -> None:
    pairs = islice(text.read_text(folder.output_of(step.text)), step.sentences)
    sources, references = zip(*pairs, strict=True)
    model = folder.output_of(step.decoder.model)
    options = step.decoder.decoding.model_dump() | {"engine": step.engine}
    rows = {x: time_scenario(model, options, x, sources, [references]) for x in step.scenarios}
    _write(output, {"scenarios": rows})


def _write(output: Path, measures: dict[str, Any]) -> None:
    write_json(output / MEASURES, {"format": MEASURES_FORMAT, **measures})
