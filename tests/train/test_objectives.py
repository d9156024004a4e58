import random
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from ddrs.corpus.symbols import END
from ddrs.decode.ctc import greedy_search
from ddrs.experiment.steps.models import CrossEntropy, Reinforce, Selection
from ddrs.train.batches import Batch
from ddrs.train.objectives import make_objective
from tests.plain import padded, random_model

SUBJECTS, VERBS, TIMES = range(4, 8), range(8, 12), range(12, 16)
SHAPE = {"width": 32, "encoder_layers": 1, "decoder_layers": 1, "norm": "pre"}


def batch_of(sources, references):
    tokens, lengths = padded([ids for row in references for ids in row])
    shape = len(sources), len(references[0])
    return Batch(*padded(sources), tokens.unflatten(0, shape), lengths.view(shape))


def fit(model, settings, batch, updates, rate):
    objective, optimiser = make_objective(settings), torch.optim.Adam(model.parameters(), rate)
    outcomes = []
    for update in range(1, updates + 1):
        optimiser.zero_grad()
        outcomes.append(objective(model, batch, update / updates))
        outcomes[-1].loss.backward()
        optimiser.step()
    return outcomes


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
        hidden, frames = model(*padded(sources))
    outputs = greedy_search(hidden, model.output_weight, frames, None)
    return sum(y in right for y, right in zip(outputs, orders, strict=True)) / len(sources)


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


def test_teacher_forcing_is_the_mean_cross_entropy_of_the_references_that_are_there():
    model = random_model("autoregressive")
    sources, references = [[4, 5], [6]], [[[7, 8, 9], [9]], [[5, 5], []]]
    batch = batch_of(sources, references)
    batch.lengths[1, 1] = -1

    def one(source, target):
        states = model(*padded([source]), torch.tensor([[target]]))[0, 0]
        logits, labels = states @ model.output_weight.T, torch.tensor([*target, END])
        return F.cross_entropy(logits, labels, label_smoothing=0.1, reduction="sum")

    objective = make_objective(CrossEntropy(kind="cross_entropy", label_smoothing=0.1))
    expected = (one([4, 5], [7, 8, 9]) + one([4, 5], [9])) / 2 + one([6], [5, 5])
    assert_close(objective(model, batch, 0).loss, expected)
    batch.lengths.fill_(-1)
    assert objective(model, batch, 0).loss == 0
