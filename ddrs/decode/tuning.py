"""Give a trained model a shortlist, an LM or a blank penalty, and tune them on validation text."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import groupby, product
from pathlib import Path

import numpy as np

from ddrs.config.models import Decoding
from ddrs.corpus.store import Integers
from ddrs.corpus.texts import read_text
from ddrs.decode import spsa
from ddrs.decode.batching import BATCH_SIZE, in_sorted_batches
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.choice import load_engine
from ddrs.decode.features import Features
from ddrs.decode.lm import table
from ddrs.decode.prefix_search import CANDIDATES, PrefixSearch
from ddrs.decode.shortlist import FILE as SHORTLIST_FILE
from ddrs.decode.strategy import GREEDY, Strategy
from ddrs.files import link_or_copy, visible_files
from ddrs.metrics.scores import BleuPlusChrf, bleu_against
from ddrs.model.arrays import Floats
from ddrs.model.folder import SETTINGS, FeatureWeights, LMWeights, ModelSettings
from ddrs.text.subwords import for_validation, load_subwords
from ddrs.text.symbols import BLANK

log = logging.getLogger(__name__)

# The search for alpha and beta starts from the best of a grid, and climbs in ever smaller steps.
ALPHAS, BETAS = (0.0, 0.2, 0.4, 0.6), (0.0, 1.0, 2.0, 3.0)
STEPS = ((0.1, 0.5), (0.05, 0.25))
BLANK_PENALTIES = [quarters / 4 for quarters in range(25)]
# With features, SPSA tunes all the weights together. Each has its start, its scale and its least.
SPSA_WEIGHTS = {
    "alpha": (0.6, 0.1, 0.0),
    "beta": (2.5, 0.4, -np.inf),
    "sharpness": (1.8, 0.15, 0.5),
    "blank": (1.0, 0.4, -np.inf),
    "word": (1.0, 0.4, -np.inf),
    "prior": (0.3, 0.1, -np.inf),
    "lexical": (0.6, 0.15, 0.0),
    "copied": (3.0, 1.0, 0.0),
    # A reader minds a broken word or a repeat more than either score does.
    "unseen": (2.5, 1.0, 2.0),
    "repeat": (5.0, 1.0, 5.0),
}
# An autoregressive model's network runs again for each set of weights, so sentences share a set.
SENTENCES_PER_STEP, FUSION_GROUP = 250, 25
FUSION_STARTS = {"alpha": 0.15, "beta": 0.8, "prior": 0.05}  # it has an LM of its own inside

Lattice = tuple[Floats, Integers]  # each frame's best logits, and their ids
Search = Callable[[Floats, Integers], list[int]]  # of a lattice


def assemble(model: Path, shortlist: Path | None, lm: Path | None, output: Path) -> None:
    """Make one model folder of a model's, a shortlist's and an LM's."""
    files = [file for file in visible_files(model) if file.name != SETTINGS]
    files += [shortlist / SHORTLIST_FILE] if shortlist else []
    files += [file for file in visible_files(lm) if file.name in table.FILES] if lm else []
    for file in files:
        link_or_copy(file, output / file.name)
    ModelSettings.read(model).model_copy(update={"shortlist": bool(shortlist)}).write(output)


def tune_blank_penalty(model: Path, valid: Path, device: str) -> float:
    """The smallest penalty with the best validation BLEU."""
    settings = ModelSettings.read(model).model_copy(update={"decoding": GREEDY})
    # Only a blank that is the best of its frame can be overtaken, and only by the second best.
    bleu = _validation_bleu(model, Strategy.load(model, settings), 2, valid, device)
    return max(BLANK_PENALTIES, key=lambda penalty: bleu(partial(_greedy, penalty)))


def _greedy(penalty: float, logits: Floats, ids: Integers) -> list[int]:
    best = (logits - penalty * (ids == BLANK)).argmax(1)
    return [x for x, _ in groupby(ids[range(len(ids)), best].tolist()) if x != BLANK]


def tune_lm_weights(
    model: Path,
    valid: Path,
    decoding: Decoding,
    alpha: float | None,
    beta: float | None,
    features: bool,
    device: str,
) -> dict[str, LMWeights | FeatureWeights]:
    """Search for the weights that are not given, and return them as fields of ModelSettings."""
    untuned = {"decoding": decoding, "lm": LMWeights(alpha=0, beta=0)}
    settings = ModelSettings.read(model).model_copy(update=untuned)
    has_frames = settings.blueprint.architecture.traits.has_frames
    if features:
        return _tune_features(model, settings, valid, {"alpha": alpha, "beta": beta}, device)
    bleu = (_prefix_search_bleu if has_frames else _fusion_bleu)(model, settings, valid, device)

    def score(alpha: float, beta: float) -> float:
        value = bleu(alpha, beta)
        log.debug("alpha %g, beta %g: validation BLEU %.2f", alpha, beta, value)
        return value

    alpha, beta = best_weights(score, alpha, beta)
    return {"lm": LMWeights(alpha=alpha, beta=beta)}


def _tune_features(
    model: Path, settings: ModelSettings, valid: Path, given: dict[str, float | None], device: str
) -> dict[str, LMWeights | FeatureWeights]:
    """Tune for BLEU and chrF, since BLEU alone prefers to leave out what the model doubts."""
    start, scales, least = np.array(list(SPSA_WEIGHTS.values())).T
    has_frames = settings.blueprint.architecture.traits.has_frames
    sharpness = SPSA_WEIGHTS["sharpness"][0]
    given = given if has_frames else given | {"sharpness": 1.0, "blank": 0.0}
    for i, name in enumerate(SPSA_WEIGHTS):
        if (value := given.get(name)) is not None:
            start[i], scales[i] = value, 0
        elif not has_frames:  # its log-probabilities are not sharpened, so its terms are smaller
            start[i] = FUSION_STARTS.get(name, start[i] / sharpness)
            scales[i], least[i] = scales[i] / sharpness, least[i] / sharpness

    def named(weights: spsa.Doubles) -> tuple[float, float, FeatureWeights]:
        values = dict(zip(SPSA_WEIGHTS, weights.round(3).tolist(), strict=True))
        return values.pop("alpha"), values.pop("beta"), FeatureWeights(**values)

    settings = settings.model_copy(update={"features": named(start)[2]})
    strategy, text = Strategy.load(model, settings), _Validation(model, valid)
    search = strategy.prefix_search or strategy.fusion
    assert search and search.features
    features, metric = search.features, BleuPlusChrf(text.references, *text.conventions)
    rows, size = [i for i, ids in enumerate(text.sources) if ids], 1 if has_frames else FUSION_GROUP
    groups = [rows[first : first + size] for first in range(0, len(rows), size)]
    lattices = text.lattices(strategy, CANDIDATES, device) if has_frames else {}

    def translate(
        group: list[int], alpha: float, beta: float, features: Features
    ) -> list[list[int]]:
        weighted = replace(search, alpha=alpha, beta=beta, features=features)
        if isinstance(weighted, PrefixSearch):
            return [weighted.of_candidates(*lattices[i], text.sources[i]) for i in group]
        fused = replace(strategy, fusion=weighted)
        engine, _ = load_engine(model, settings, Backend(device=device), 1, fused)
        return list(engine.translate([[text.sources[i] for i in group]]))

    def statistics(index: int, weights: spsa.Doubles) -> spsa.Doubles:
        group, (alpha, beta, others) = groups[index], named(weights)
        found = translate(group, alpha, beta, replace(features, weights=others))
        each = [metric.statistics(i, text.decode(ids)) for i, ids in zip(group, found, strict=True)]
        return np.array(each, float).sum(0)

    def score(sums: spsa.Doubles) -> float:
        return metric.score(sums.tolist())

    per_step = SENTENCES_PER_STEP // size
    best = (
        spsa.climb(statistics, score, len(groups), per_step, start, scales, least)
        if rows
        else start
    )
    alpha, beta, others = named(best)
    return {"lm": LMWeights(alpha=alpha, beta=beta), "features": others}


def _prefix_search_bleu(
    model: Path, settings: ModelSettings, valid: Path, device: str
) -> Callable[[float, float], float]:
    strategy = Strategy.load(model, settings)
    search = strategy.prefix_search
    assert search
    bleu = _validation_bleu(model, strategy, search.candidates, valid, device)
    return lambda alpha, beta: bleu(replace(search, alpha=alpha, beta=beta).of_candidates)


def _fusion_bleu(
    model: Path, settings: ModelSettings, valid: Path, device: str
) -> Callable[[float, float], float]:
    """An autoregressive model reads what it wrote, so it runs again for each pair of weights."""
    text = _Validation(model, valid)

    def score(alpha: float, beta: float) -> float:
        weighted = settings.model_copy(update={"lm": LMWeights(alpha=alpha, beta=beta)})
        engine, _ = load_engine(model, weighted, Backend(device=device), threads=1)
        return text.bleu(in_sorted_batches(engine.translate, text.sources, BATCH_SIZE))

    return score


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


def _validation_bleu(
    model: Path, strategy: Strategy, candidates: int, valid: Path, device: str
) -> Callable[[Search], float]:
    """sacreBLEU as a function of the search. The model runs only once."""
    text = _Validation(model, valid)
    lattices = text.lattices(strategy, candidates, device)
    return lambda search: text.bleu({i: search(*lattice) for i, lattice in lattices.items()})


class _Validation:
    """A validation text as a model reads it. An empty source has no lattice and no translation."""

    def __init__(self, model: Path, valid: Path) -> None:
        subwords, most = load_subwords(model), ModelSettings.read(model).blueprint.max_length
        sources, references = zip(*read_text(valid), strict=True)
        self.sources = [subwords.encode(line)[:most] for line in sources]
        self.references, self.decode = for_validation(subwords, sources, references)
        self.conventions = subwords.languages[1], subwords.lowercase
        self._model, self._bleu = model, bleu_against([self.references], *self.conventions)

    def lattices(self, strategy: Strategy, candidates: int, device: str) -> dict[int, Lattice]:
        from ddrs.decode.engines.torch_engine import TorchEngine
        from ddrs.model.weights import load_model

        engine = TorchEngine(load_model(self._model).to(device).eval(), strategy)
        return in_sorted_batches(
            lambda batches: (x for one in batches for x in engine.lattices(one, candidates)),
            self.sources,
            BATCH_SIZE,
        )

    def bleu(self, found: dict[int, list[int]]) -> float:
        return self._bleu([self.decode(found.get(i, [])) for i in range(len(self.sources))])
