"""The steps that measure. Each leaves measures.json, whose keys are the columns of tables."""

import statistics
import time
from itertools import islice
from pathlib import Path
from typing import Any

from ddrs.corpus import text
from ddrs.corpus.read import read_lines
from ddrs.corpus.subwords import Subwords
from ddrs.decode.translator import Translator
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps import Decoder, DivergeStep, ScoreStep, TimeStep
from ddrs.files import write_json, write_text
from ddrs.metrics.diversity import pairwise_bleu, reference_bleu
from ddrs.metrics.scores import bleu, chrf, tokenised_bleu
from ddrs.report.tables import MEASURES, MEASURES_FORMAT

TRANSLATIONS = "translations.txt"
TIMED_SENTENCES, TIMED_ROUNDS = 200, 3


def score(step: ScoreStep, folder: StepFolder, output: Path) -> None:
    sources, references = zip(*text.read_text(folder.output_of(step.text)), strict=True)
    translations = _load(step.decoder, folder).translate(sources)
    write_text(output / TRANSLATIONS, "".join(f"{line}\n" for line in translations))
    language = Subwords.load(folder.output_of(step.decoder.model)).target.language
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


def latency(step: TimeStep, folder: StepFolder, output: Path) -> None:
    """Milliseconds for a sentence at batch size 1, raw text to raw text, on one thread or a GPU."""
    sources = list(islice(read_lines(folder.output_of(step.text) / text.SOURCE), TIMED_SENTENCES))
    rounds = []
    for _ in range(TIMED_ROUNDS):
        # Loaded anew, or the subword cache would know every word from the round before.
        translator = _load(step.decoder, folder, threads=1)
        translator.translate(sources[:3], batch_size=1)
        start = time.perf_counter()
        translator.translate(sources, batch_size=1)
        rounds.append(1000 * (time.perf_counter() - start) / len(sources))
    method = (
        f"batch size 1, raw text to raw text, the first {len(sources)} sentences, "
        f"median of {TIMED_ROUNDS} rounds; torch in float32 on {translator.hardware}"
    )
    measures = {"latency_ms": statistics.median(rounds), "latency_ms_signature": method}
    _write(output, measures | {"latency_ms_rounds": rounds})


def _load(decoder: Decoder, folder: StepFolder, threads: int | None = None) -> Translator:
    model = folder.output_of(decoder.model)
    return Translator.load(model, threads=threads, **decoder.decoding.model_dump())


def _write(output: Path, measures: dict[str, Any]) -> None:
    write_json(output / MEASURES, {"format": MEASURES_FORMAT, **measures})
