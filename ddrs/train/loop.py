"""The train step: resume, update, validate and checkpoint, then average into a model folder."""

import logging
import time
from pathlib import Path

import numpy as np
import torch

from ddrs.corpus.store import Corpus
from ddrs.corpus.subwords import Subwords, load_subwords
from ddrs.corpus.text import read_text
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.torch_engine import TorchEngine
from ddrs.decode.strategy import Strategy
from ddrs.decode.translator import Translator
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps import TrainStep
from ddrs.metrics.scores import bleu
from ddrs.model.folder import Blueprint, ModelSettings
from ddrs.model.transformer import Model, build_model
from ddrs.model.weights import best_device, load_model, save_model
from ddrs.progress import Progress
from ddrs.train import schedule
from ddrs.train.checkpoints import Checkpoints
from ddrs.train.hardware import tune_process
from ddrs.train.history import History
from ddrs.train.objectives import make_objective
from ddrs.train.trainer import Tally, Trainer

log = logging.getLogger(__name__)

RECORD_EVERY = 100  # updates
USUAL_PERCENTILE = 99  # of source lengths; a longer line is translated sentence by sentence


def train(step: TrainStep, folder: StepFolder, output: Path, micro_batch_tokens: int) -> None:
    tune_process()
    training = step.training
    trainer, subwords = set_up(step, folder, micro_batch_tokens)
    checkpoints = Checkpoints(folder.path / "checkpoints", schedule.averaged_updates(training))
    done = checkpoints.restore(trainer)
    log.info(
        "%s: %s %d updates, %.1fM parameters, on %s in %s",
        step.label,
        f"resuming after {done} of" if done else "starting",
        training.updates,
        sum(parameter.numel() for parameter in trainer.model.parameters()) / 1e6,
        trainer.device.type,
        "mixed bfloat16" if trainer.mixed else "float32",
    )

    if training.warmup >= training.updates:
        log.warning("%s: warning: all its updates are warm-up: lower `warmup`", step.label)

    saved = set(schedule.checkpoint_updates(training))
    with (
        History(folder.path, step.label, done) as history,
        Progress(step.label, training.updates, folder.path, done) as progress,
    ):
        tally, started = Tally(), time.perf_counter()
        for update in range(done + 1, training.updates + 1):
            try:
                trainer.update(update, tally)
            except torch.OutOfMemoryError:
                raise UserError(
                    "out of GPU memory: run again with "
                    f"--set-resources {step.role}:micro_batch_tokens={micro_batch_tokens // 2}"
                ) from None
            if update in saved or update % RECORD_EVERY == 0:
                seconds = time.perf_counter() - started
                score = None
                if update in saved:
                    score = _validate(trainer.model, subwords, folder.output_of(step.valid))
                history.record(
                    update, tally, seconds, schedule.learning_rate(training, update), score
                )
                if update in saved:
                    checkpoints.save(trainer, update)
                tally, started = Tally(), time.perf_counter()
            progress.advance()

    trainer.model.load_state_dict(checkpoints.average())
    lengths = Corpus(folder.output_of(step.corpus)).source.lengths
    save_model(trainer.model, output, int(np.percentile(lengths, USUAL_PERCENTILE)))
    subwords.save(output)


def set_up(
    step: TrainStep, folder: StepFolder, micro_batch_tokens: int
) -> tuple[Trainer, Subwords]:
    """A trainer that has made no update yet, and its corpus's subwords."""
    corpus = Corpus(folder.output_of(step.corpus))
    subwords = load_subwords(folder.output_of(step.corpus))
    if step.start:
        model = load_model(folder.output_of(step.start), step.training.dropout)
    else:
        torch.manual_seed(step.training.seed)
        blueprint = Blueprint(
            architecture=step.model, vocabulary=len(subwords.symbols), max_length=corpus.max_length
        )
        model = build_model(blueprint, step.training.dropout)
    model.to(best_device())
    objective = make_objective(step.objective)
    return Trainer(model, objective, corpus, step.training, micro_batch_tokens), subwords


def _validate(model: Model, subwords: Subwords, text: Path) -> float:
    """sacreBLEU of the greedy translations."""
    sources, references = zip(*read_text(text), strict=True)
    engine = TorchEngine(model.eval(), Strategy())
    backend = Backend("torch", model.output_weight.device.type, "float32")
    translator = Translator(subwords, ModelSettings(blueprint=model.blueprint), engine, backend)
    translations = translator.translate(sources)
    model.train()
    return bleu(translations, [references]).value
