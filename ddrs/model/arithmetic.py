"""A model's parameters, and the multiply-adds of its matrix products, whatever the engine."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from ddrs.config.models import Architecture, Training
from ddrs.config.objectives import CrossEntropy, ObjectiveSettings, Selection
from ddrs.model.folder import WEIGHTS

WMT_LENGTH = 28  # about the mean of WMT14's sentences, in subwords


class Workload(NamedTuple):
    """What the cost of training depends on in a corpus."""

    vocabulary: int
    references: int = 1
    length: int = WMT_LENGTH  # the mean, of sources and of references


def parameters(folder: Path) -> int:
    """The number of the network's parameters. An LM's n-grams are not counted."""
    with safe_open(folder / WEIGHTS, "numpy") as stored:
        names = stored.keys()
        return sum(math.prod(stored.get_slice(name).get_shape()) for name in names)


def weights(shape: Architecture, vocabulary: int) -> int:
    """The approximate parameters of a model that is not built yet: its matrices and embeddings."""
    layers = shape.encoder_layers + shape.decoder_layers
    attention = 4 * shape.width * (layers + shape.decoder_layers)
    tables = vocabulary * (1 if shape.shared_embeddings else 2 + shape.traits.autoregressive)
    return shape.width * (attention + 2 * shape.feedforward * layers + tables)


def multiply_adds(shape: Architecture, source: int, output: int, columns: int, beam: int) -> int:
    """The work for a sentence of so many subwords in and out, with `columns` logits.

    The model is a CTC or an autoregressive one. A CTC model's beam multiplies no matrix.
    """
    d = shape.width

    def attention(queries: int, keys: int, pairs: int) -> int:
        """Queries and outputs, keys and values, and a score and a sum for each pair."""
        return 2 * d * d * queries + 2 * d * d * keys + 2 * d * pairs

    if shape.traits.has_frames:
        states = source + 2  # with both marks
        positions = shape.frames_per_token * states
        pairs, split = positions**2, d * d * positions * (shape.decoder_input == "split")
    else:
        states, steps = source + 1, output + 1  # with the end mark
        positions, pairs, split = beam * steps, beam * steps * (steps + 1) // 2, 0
    feedforward = 2 * d * shape.feedforward
    encoder = attention(states, states, states**2) + feedforward * states
    encoder += 2 * shape.local_mixing * d * states  # before each of the two blocks
    decoder = attention(positions, positions, pairs) + feedforward * positions
    decoder += attention(positions, states, positions * states)
    layers = shape.encoder_layers * encoder + shape.decoder_layers * decoder
    return layers + split + positions * d * columns


def training_flops(
    shape: Architecture, training: Training, objective: ObjectiveSettings, workload: Workload
) -> float:
    """Per source subword: 2 for each multiply-add, and twice that again for the backward pass."""
    vocabulary, references, length = workload
    columns, tokens = vocabulary, training.tokens_per_update
    if training.sampled_softmax and isinstance(objective, CrossEntropy | Selection):
        own = -np.expm1(-tokens * zipf(vocabulary)).sum()  # an update's distinct subwords
        columns = min(vocabulary, round(own) + training.sampled_softmax)
    total = 3.0 * multiply_adds(shape, length, length, columns, references)
    if isinstance(objective, Selection) and objective.glancing:  # a first pass of the decoder
        decoder = shape.model_copy(update={"encoder_layers": 0})
        total += multiply_adds(decoder, length, length, vocabulary, 1)
    if training.optimiser == "muon":  # 5 steps, each about 2.5 products with a width-sized square
        total += 12.5 * shape.width * weights(shape, 0) * length / tokens
    return 2 * total / length


def zipf(vocabulary: int) -> NDArray[np.float64]:
    """Each subword's share of a text, by Zipf's law."""
    shares = 1 / np.arange(1, vocabulary + 1)
    return shares / shares.sum()
