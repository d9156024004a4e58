"""Max-reward reinforcement learning: Equations 12 to 14 of Shao et al. (2022)."""

from collections.abc import Callable

import torch
from torch import Tensor

from ddrs.loss.ctc import collapse, fused_ctc
from ddrs.loss.projection import Projection

# From the [B, N] rewards: which samples to learn from, and their weights, both [B, n].
Estimator = Callable[[Tensor], tuple[Tensor, Tensor]]


def sample(
    hidden: Tensor, weight: Tensor, frames: Tensor, count: int, blank: int = 0
) -> tuple[Tensor, Tensor]:
    """Draw alignments a ~ p(a | x) and collapse them: [B, count, L] tokens, and their lengths."""
    draws = torch.rand(*hidden.shape[:2], count, device=hidden.device)
    alignments = torch.empty_like(draws, dtype=torch.long)  # [B, T, count]
    for rows, buffer in Projection(hidden, weight):
        cumulative = torch.softmax(buffer, 2, out=buffer).cumsum_(2)
        alignments[rows] = torch.searchsorted(
            cumulative, draws[rows] * cumulative[..., -1:], right=True
        )
    return collapse(alignments.clamp_(max=len(weight) - 1).transpose(1, 2), frames, blank)


def max_reward(rewards: Tensor, reference_lengths: Tensor) -> Tensor:
    """Equation 14: from [B, N, K] rewards, each sample's best. With no reference it is 0."""
    absent = reference_lengths[:, None] < 0
    return rewards.masked_fill(absent, -torch.inf).amax(2).masked_fill(absent.all(2), 0)


def average_reward(rewards: Tensor, reference_lengths: Tensor) -> Tensor:
    present = reference_lengths[:, None] >= 0
    return rewards.where(present, 0).sum(2) / present.sum(2).clamp(min=1)


def random_reference(reference_lengths: Tensor) -> Tensor:
    """The [B, K] lengths with all but one of each sentence's references marked as absent."""
    draws = torch.rand(reference_lengths.shape, device=reference_lengths.device)
    chosen = draws.masked_fill(reference_lengths < 0, -1).argmax(1, keepdim=True)
    absent = torch.full_like(reference_lengths, -1)
    return absent.scatter(1, chosen, reference_lengths.gather(1, chosen))


def best_sample(rewards: Tensor) -> tuple[Tensor, Tensor]:
    """The authors' estimator: the best sample alone, weighted by its standard score."""
    best, which = rewards.max(1, keepdim=True)
    lead = (best - rewards).mean(1, keepdim=True)  # exactly 0 where all rewards are equal
    return which, lead / (rewards.std(1, keepdim=True) + 1e-4)


def leave_one_out(rewards: Tensor) -> tuple[Tensor, Tensor]:
    """REINFORCE: every sample, against the mean reward of the others. It is unbiased."""
    count = rewards.shape[1]
    baseline = (rewards.sum(1, keepdim=True) - rewards) / (count - 1)
    which = torch.arange(count, device=rewards.device).expand_as(rewards)
    return which, (rewards - baseline) / count


def rl_loss(
    hidden: Tensor,
    weight: Tensor,
    frames: Tensor,
    samples: Tensor,
    lengths: Tensor,
    rewards: Tensor,
    estimator: Estimator,
    blank: int = 0,
) -> Tensor:
    """Minus Equation 13 with a baseline, estimated from `samples` and summed over sentences."""
    which, advantages = estimator(rewards)
    sentence = torch.arange(len(which), device=which.device)[:, None]

    def loss_of(log_probs: Tensor, rows: slice) -> Tensor:
        return -(advantages[rows] * log_probs).sum(1)

    chosen = samples[sentence, which], lengths[sentence, which]
    return fused_ctc(hidden, weight, frames, *chosen, loss_of, blank)[0]
