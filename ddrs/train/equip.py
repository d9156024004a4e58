"""The lm step, and the equip step, which gives a trained model its shortlist and its tuned LM."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from ddrs.corpus.store import Corpus
from ddrs.corpus.subwords import load_subwords
from ddrs.corpus.text import DOWNLOADED, locate, read_text
from ddrs.decode import shortlist
from ddrs.decode.batching import BATCH_SIZE, in_sorted_batches
from ddrs.decode.lm import table
from ddrs.decode.lm.arpa import read_arpa
from ddrs.decode.lm.kneser_ney import estimate
from ddrs.decode.strategy import Strategy
from ddrs.experiment.results import StepFolder
from ddrs.experiment.schema.models import Decoding
from ddrs.experiment.steps.models import EquipStep, LMStep, LMUse
from ddrs.files import link_or_copy, visible_files
from ddrs.metrics.scores import bleu_against
from ddrs.model.folder import SETTINGS, LMWeights, ModelSettings

log = logging.getLogger(__name__)

# The search for alpha and beta starts from the best of a grid, and climbs in ever smaller steps.
ALPHAS, BETAS = (0.0, 0.2, 0.4, 0.6), (0.0, 1.0, 2.0, 3.0)
STEPS = ((0.1, 0.5), (0.05, 0.25))


def make_lm(step: LMStep, folder: StepFolder, output: Path) -> None:
    origin = folder.output_of(step.corpus)
    symbols = load_subwords(origin).symbols
    if step.arpa:
        fetched = step.download and folder.output_of(step.download) / DOWNLOADED
        read_arpa(fetched or locate(step.arpa, folder), symbols, output)
        return
    assert step.order
    sides = Corpus(origin).references
    sentences = (side[int(i)] for side in sides for i in side.lengths.nonzero()[0])
    estimate(sentences, sum(len(side.tokens) for side in sides), symbols, step.order, output)


def equip(step: EquipStep, folder: StepFolder, output: Path) -> None:
    model = folder.output_of(step.model)
    files = [file for file in visible_files(model) if file.name != SETTINGS]
    if step.shortlist:
        files.append(folder.output_of(step.shortlist) / shortlist.FILE)
    if step.lm:
        files += [folder.output_of(step.lm.step) / name for name in table.FILES]
    for file in files:
        link_or_copy(file, output / file.name)
    settings = ModelSettings.read(model).model_copy(update={"shortlist": bool(step.shortlist)})
    settings.write(output)
    if step.lm:
        weights = _weights(step.lm, folder, output)
        log.info("%s: alpha %g, beta %g", step.label, weights.alpha, weights.beta)
        settings.model_copy(update={"lm": weights}).write(output)


def _weights(use: LMUse, folder: StepFolder, model: Path) -> LMWeights:
    if use.alpha is not None and use.beta is not None:
        return LMWeights(alpha=use.alpha, beta=use.beta)
    assert use.valid and use.beam
    score = _validation_bleu(model, use.beam, folder.output_of(use.valid))
    alpha, beta = best_weights(score, use.alpha, use.beta)
    return LMWeights(alpha=alpha, beta=beta)


def best_weights(
    score: Callable[[float, float], float], alpha: float | None, beta: float | None
) -> tuple[float, float]:
    """The weights with the best score. One that is given stays as it is."""
    score = cache(score)
    grid = product(ALPHAS if alpha is None else [alpha], BETAS if beta is None else [beta])
    best = max(grid, key=lambda point: score(*point))
    for a, b in STEPS:
        a, b, centre = a * (alpha is None), b * (beta is None), None
        while best != centre:
            centre = best
            moves = product((0, -a, a), (0, -b, b))  # a tie stays where it is
            near = [(max(0.0, round(best[0] + x, 9)), round(best[1] + y, 9)) for x, y in moves]
            best = max(near, key=lambda point: score(*point))
    return best


def _validation_bleu(model: Path, beam: int, valid: Path) -> Callable[[float, float], float]:
    """sacreBLEU as a function of alpha and beta. The model runs only once."""
    from ddrs.decode.engines.torch_engine import TorchEngine
    from ddrs.model.weights import best_device, load_model

    untuned = {"decoding": Decoding(beam=beam), "lm": LMWeights(alpha=0, beta=0)}
    settings = ModelSettings.read(model).model_copy(update=untuned)
    strategy, subwords = Strategy.load(model, settings), load_subwords(model)
    engine = TorchEngine(load_model(model).to(best_device()).eval(), strategy)
    search = strategy.prefix_search
    assert search

    sources, references = zip(*read_text(valid), strict=True)
    lattices = in_sorted_batches(
        lambda batches: (x for one in batches for x in engine.lattices(one, search.candidates)),
        [subwords.encode(line)[: settings.blueprint.max_length] for line in sources],
        BATCH_SIZE,
    )
    bleu = bleu_against([references], subwords.languages[1], subwords.lowercase)

    def score(alpha: float, beta: float) -> float:
        weighted = replace(search, alpha=alpha, beta=beta)
        found = {i: subwords.decode(weighted.of_candidates(*x)) for i, x in lattices.items()}
        value = bleu([found.get(i, "") for i in range(len(sources))])
        log.debug("alpha %g, beta %g: validation BLEU %.2f", alpha, beta, value)
        return value

    return score
