"""One-pass decoding: the likeliest symbol of every frame, collapsed."""

from torch import Tensor

from ddrs.corpus.symbols import BLANK
from ddrs.loss.ctc import collapse
from ddrs.loss.projection import Projection
from ddrs.model.transformer import CTC


def greedy_search(model: CTC, source: Tensor, lengths: Tensor) -> list[list[int]]:
    hidden, frames = model(source, lengths)
    alignments = source.new_empty(hidden.shape[:2])
    for rows, logits in Projection(hidden, model.output_weight):
        alignments[rows] = logits.max(2).indices
    tokens, counts = collapse(alignments[:, None], frames, BLANK)
    return [ids[:n] for ids, n in zip(tokens[:, 0].tolist(), counts[:, 0].tolist(), strict=True)]
