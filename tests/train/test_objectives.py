import random
from itertools import product

import pytest
import torch

from ddrs.config.objectives import Reinforce, Selection
from ddrs.model.transformer import SearchOptions
from tests.plain import padded, random_model
from tests.train.fitting import SHAPE, batch_of, fit

SUBJECTS, VERBS, TIMES = range(4, 8), range(8, 12), range(12, 16)


def valid_share(loss, seed):
    """Train on "ich muss morgen" beside "morgen muss ich", and see what the model then writes."""
    torch.manual_seed(seed)
    rng = random.Random(seed)
    sources = [list(words) for words in product(SUBJECTS, VERBS, TIMES)]
    orders = [rng.sample([words, words[::-1]], 2) for words in sources]
    model = random_model("ctc", 16, frames_per_token=1, **SHAPE)
    settings = Selection(kind="selection", loss=loss, first_stage=2 / 3)
    fit(model, settings, batch_of(sources, orders), updates=150, rate=1e-2)
    with torch.no_grad():
        outputs = model.search(*padded(sources), SearchOptions())
    return sum(y in right for y, right in zip(outputs, orders, strict=True)) / len(sources)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_selection_gives_valid_sentences_where_l_sum_gives_mixtures(seed):
    assert valid_share("annealed", seed) > 0.95
    assert valid_share("sum", seed) < 0.75


@pytest.mark.parametrize("estimator", ["best_sample", "leave_one_out"])
def test_rl_raises_the_reward(estimator):
    sources = [[s, v, t, 4] for s, v, t in product(SUBJECTS, VERBS[:2], TIMES[:2])]
    batch = batch_of(sources, [[ids, ids[::-1]] for ids in sources])
    model = random_model("ctc", 16, frames_per_token=1, **SHAPE)
    fit(model, Selection(kind="selection", loss="sum"), batch, updates=50, rate=1e-2)
    settings = Reinforce(kind="reinforce", samples=20, estimator=estimator)
    outcomes = fit(model, settings, batch, updates=60, rate=3e-3)
    first, last = (outcomes[i].means["reward"] / len(sources) for i in (0, -1))
    assert last > first + 0.3
