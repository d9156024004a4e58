"""The objectives of fine-tuning."""

from functools import partial
from pathlib import Path

from ddrs.corpus.subwords import Subwords
from ddrs.corpus.symbols import BLANK
from ddrs.errors import UserError
from ddrs.experiment.steps.models import NMLA, Reinforce
from ddrs.loss import reinforce
from ddrs.loss.nmla import bigram_f1
from ddrs.metrics import needs, text_rewards
from ddrs.metrics.rewards import Reward, sentence_bleu, sentence_gleu
from ddrs.model.transformer import Model
from ddrs.train.batches import Batch
from ddrs.train.outcome import Objective, Outcome


def nmla(settings: NMLA, model: Model, batch: Batch, _: float) -> Outcome:
    """One less the bigram F1, against the best reference, a random one, or their mean counts."""
    hidden, frames = model(batch.source, batch.source_lengths)
    used, pooled = batch.lengths, settings.reference == "average"
    if settings.reference == "random":
        used = reinforce.random_reference(used)
    f1 = bigram_f1(hidden, model.output_weight, frames, batch.references, used, pooled, BLANK)
    best = f1.amax(1)
    return Outcome((1 - best).sum(), means={"bigram_f1": best.detach().sum()})


def rl_objective(settings: Reinforce, subwords: Subwords, folder: Path) -> Objective:
    """`folder` is the step's."""
    return partial(max_reward_rl, settings, make_reward(settings, subwords, folder))


def max_reward_rl(
    settings: Reinforce, reward: Reward, model: Model, batch: Batch, _: float
) -> Outcome:
    """Equations 13 and 14, or with the average or a random reference as in Table 5."""
    hidden, frames = model(batch.source, batch.source_lengths)
    weight = model.output_weight
    samples, lengths = reinforce.sample(hidden, weight, frames, settings.samples, BLANK)
    used = batch.lengths
    if settings.reference == "random":
        used = reinforce.random_reference(used)
    combine = reinforce.max_reward if settings.reference == "max" else reinforce.average_reward
    rewards = combine(reward(samples, lengths, batch.references, used), used)
    estimators = {"best_sample": reinforce.best_sample, "leave_one_out": reinforce.leave_one_out}
    estimator = estimators[settings.estimator]
    loss = reinforce.rl_loss(hidden, weight, frames, samples, lengths, rewards, estimator, BLANK)
    return Outcome(loss, means={"reward": rewards.mean(1).sum()})


def make_reward(settings: Reinforce, subwords: Subwords, folder: Path) -> Reward:
    name, model = settings.reward, settings.reward_model
    if model and settings.reward_files:
        model = str((folder / model).resolve())
    if missing := needs.lacking(name, model):
        raise UserError(missing)
    scorer: text_rewards.Scorer
    match name:
        case "bleu":
            return sentence_bleu
        case "gleu":
            return sentence_gleu
        case "chrf":
            scorer = text_rewards.chrf
        case "meteor":
            scorer = text_rewards.meteor(subwords.languages[1])
        case "bertscore" | "bleurt":
            from ddrs.metrics.model_rewards import BertScore, Bleurt

            kind = BertScore if name == "bertscore" else Bleurt
            scorer = kind(needs.model_folder(model or needs.DEFAULT_MODELS[name]))
    return partial(text_rewards.on_text, scorer, subwords.decode)
