from collections import Counter
from itertools import product

import pytest
import torch
from torch.testing import assert_close

from ddrs.loss.reinforce import (
    average_reward,
    best_sample,
    leave_one_out,
    max_reward,
    random_reference,
    rl_loss,
    sample,
)
from tests import plain


@pytest.fixture
def lattice():
    hidden = torch.randn(1, 3, 2, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(3, 2, dtype=torch.float64, requires_grad=True)
    return hidden, weight, plain.sentence_probabilities(hidden[0] @ weight.T)


def test_samples_follow_the_models_distribution(chunks, lattice):
    hidden, weight, probabilities = lattice
    hidden = torch.cat([hidden, torch.randn(1, 2, 2)], 1).expand(10, -1, -1)  # with padding frames
    tokens, lengths = sample(hidden, weight, torch.full((10,), 3), 3000)
    pairs = zip(tokens.flatten(0, 1).tolist(), lengths.flatten().tolist(), strict=True)
    counts = Counter(tuple(ids[:n]) for ids, n in pairs)
    assert set(counts) <= set(probabilities)
    for sentence, probability in probabilities.items():
        assert counts[sentence] / 30000 == pytest.approx(probability.item(), abs=0.01)


def test_reinforce_has_the_gradient_of_the_expected_reward(lattice):
    """Over every pair of samples that can be drawn, each by its probability."""
    hidden, weight, probabilities = lattice
    reward = {sentence: torch.rand((), dtype=torch.float64) for sentence in probabilities}
    exact = -sum(probability * reward[y] for y, probability in probabilities.items())

    estimate = 0
    for pair in product(probabilities, repeat=2):
        tokens, lengths = plain.padded(pair)
        drawn = tokens[None], lengths[None], torch.stack([reward[y] for y in pair])[None]
        loss = rl_loss(hidden, weight, torch.tensor([3]), *drawn, leave_one_out)
        estimate += (probabilities[pair[0]] * probabilities[pair[1]]).detach() * loss
    assert_close(*(torch.autograd.grad(x, (hidden, weight)) for x in (estimate, exact)))


def test_the_authors_estimator_trains_on_the_best_sample_by_its_standard_score(lattice):
    hidden, weight, probabilities = lattice
    tokens, lengths = plain.padded([(1,), (1, 1), (2, 1)])
    drawn = tokens[None], lengths[None], torch.tensor([[0.1, 0.5, 0.3]], dtype=torch.float64)
    found = rl_loss(hidden, weight, torch.tensor([3]), *drawn, best_sample)
    expected = -probabilities[1, 1].log() * (0.5 - 0.3) / (0.2 + 1e-4)
    assert_close(*(torch.autograd.grad(x, (hidden, weight)) for x in (found, expected)))


@pytest.mark.parametrize("estimator", [best_sample, leave_one_out])
def test_all_blank_samples_teach_nothing(estimator):
    hidden = torch.ones(2, 4, 1, requires_grad=True)
    weight, frames = torch.tensor([[50.0], [0], [0]]), torch.tensor([4, 2])
    tokens, lengths = sample(hidden, weight, frames, 5)
    assert lengths.max() == 0
    rl_loss(hidden, weight, frames, tokens, lengths, torch.zeros(2, 5), estimator).backward()
    assert (hidden.grad == 0).all()


def test_the_reward_is_that_of_the_best_reference_that_is_there():
    rewards = torch.tensor([[[0.25, 0.5, 1], [0.75, 0, 1]]])
    assert max_reward(rewards, torch.tensor([[3, 2, -1]])).tolist() == [[0.5, 0.75]]


def test_rewards_may_be_negative_and_a_sentence_without_references_earns_nothing():
    rewards = torch.tensor([[[-1, 9, -0.5]], [[9, 9, 9]]])
    lengths = torch.tensor([[3, -1, 0], [-1, -1, -1]])
    assert max_reward(rewards, lengths).tolist() == [[-0.5], [0]]
    assert average_reward(rewards, lengths).tolist() == [[-0.75], [0]]


def test_a_random_reference_is_any_one_of_those_that_are_there():
    drawn = random_reference(torch.tensor([[3, -1, 0], [-1, -1, -1]]).repeat(400, 1))
    rows, counts = drawn.unique(dim=0, return_counts=True)
    assert rows.tolist() == [[-1, -1, -1], [-1, -1, 0], [3, -1, -1]]
    assert counts.tolist() == pytest.approx([400, 200, 200], abs=30)
