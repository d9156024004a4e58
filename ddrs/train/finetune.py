"""The objective of fine-tuning."""

from functools import partial
from pathlib import Path

from ddrs.corpus.subwords import Subwords
from ddrs.corpus.symbols import BLANK
from ddrs.experiment.steps.models import Reinforce
from ddrs.loss import reinforce
from ddrs.metrics.rewards import sentence_bleu
from ddrs.model.transformer import Model
from ddrs.train.batches import Batch
from ddrs.train.outcome import Objective, Outcome


def rl_objective(settings: Reinforce, subwords: Subwords, folder: Path) -> Objective:
    """`folder` is the step's."""
    return partial(max_reward_rl, settings)


def max_reward_rl(settings: Reinforce, model: Model, batch: Batch, _: float) -> Outcome:
    """Equations 13 and 14, with sentence BLEU as the reward."""
    hidden, frames = model(batch.source, batch.source_lengths)
    weight = model.output_weight
    samples, lengths = reinforce.sample(hidden, weight, frames, settings.samples, BLANK)
    bleu = sentence_bleu(samples, lengths, batch.references, batch.lengths)
    rewards = reinforce.max_reward(bleu, batch.lengths)
    estimators = {"best_sample": reinforce.best_sample, "leave_one_out": reinforce.leave_one_out}
    estimator = estimators[settings.estimator]
    loss = reinforce.rl_loss(hidden, weight, frames, samples, lengths, rewards, estimator, BLANK)
    return Outcome(loss, means={"reward": rewards.mean(1).sum()})
