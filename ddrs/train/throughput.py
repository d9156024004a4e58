"""How fast a model trains on this machine, from a few updates on random sentences."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
import torch

from ddrs.config.models import Architecture, Training
from ddrs.config.objectives import ObjectiveSettings, Plugin, Reinforce, default_objective
from ddrs.corpus import store
from ddrs.machine import MICRO_BATCH_TOKENS
from ddrs.model.folder import Blueprint
from ddrs.model.weights import build_model
from ddrs.text.symbols import SPECIALS
from ddrs.train.batches import BUCKET_TOKENS
from ddrs.train.hardware import ProcessGroup, tune_process
from ddrs.train.objectives import make_objective
from ddrs.train.trainer import Tally, Trainer

UPDATES, ENOUGH_SECONDS = 3, 2.0  # it stops at whichever comes first
CPU_WORK = 2e10  # tokens times parameters in one update, so that a large model takes seconds too
TARGET_RATIO = 1.1  # of a reference's length to its source's


def training_seconds_per_token(
    shape: Architecture,
    training: Training,
    objective: ObjectiveSettings,
    sizes: tuple[int, int, int],
    device: str,
    clock: Callable[[], float],
) -> float:
    """`sizes` are the vocabulary, the references of a sentence, and its usual length.

    A user's objective is timed as the built-in one, and any reward as BLEU.
    """
    tune_process()
    vocabulary, references, length = sizes
    if isinstance(objective, Plugin):
        objective = default_objective(shape)
    elif isinstance(objective, Reinforce):
        objective = objective.model_copy(update={"reward": "bleu"})
    blueprint = Blueprint(architecture=shape, vocabulary=vocabulary, max_length=4 * length + 8)
    model, tokens = build_model(blueprint, training.dropout), training.tokens_per_update
    if device == "cpu":
        parameters = sum(parameter.numel() for parameter in model.parameters())
        tokens = min(tokens, BUCKET_TOKENS, max(200, int(CPU_WORK / parameters)))
    training = training.model_copy(update={"tokens_per_update": tokens, "learning_rate": 1e-9})
    with TemporaryDirectory() as scratch:
        sentences = 20 * (tokens // length + 1)
        corpus = _random_corpus(Path(scratch), sentences, length, references, vocabulary)
        loss, group = make_objective(objective, cast(Any, None)), ProcessGroup(torch.device(device))
        trainer = Trainer(model, loss, corpus, training, MICRO_BATCH_TOKENS, group)
        tally, seconds = Tally(), 0.0
        for update in range(1, UPDATES + 1):
            trainer.update(update, Tally())  # a new shape of batch compiles kernels
            start = clock()
            trainer.update(update, tally)
            seconds += clock() - start
            if seconds > ENOUGH_SECONDS:
                break
    return seconds / tally.source_tokens


def _random_corpus(
    folder: Path, sentences: int, length: int, references: int, vocabulary: int
) -> store.Corpus:
    rng = np.random.default_rng(0)
    sources = rng.poisson(length, sentences).clip(1, 2 * length)
    sides = {folder / store.SOURCE_STEM: sources}
    for i in range(references):
        lengths = np.rint(sources * rng.normal(TARGET_RATIO, 0.15, sentences).clip(0.5, 1.5))
        sides[store.reference_stem(folder, i)] = lengths.astype(np.int64).clip(1)
    with ExitStack() as stack:
        for stem, lengths in sides.items():
            tokens = rng.integers(len(SPECIALS), vocabulary, lengths.sum(), np.int32)
            stack.enter_context(store.sentence_writer(stem)).extend(tokens, lengths)
    store.describe_corpus(folder, references, 4 * length + 8, {})
    return store.Corpus(folder)
