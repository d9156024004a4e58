"""The scores of the dual cross-entropy filter: how likely a model finds given pairs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ddrs.corpus.store import CROSS_ENTROPIES, Corpus, shard_range
from ddrs.model.arrays import Floats
from ddrs.model.likelihood import TeacherForced
from ddrs.model.transformer import Batch, padded
from ddrs.model.weights import load_model
from ddrs.progress import job_progress
from ddrs.train.batches import BUCKET_TOKENS

BLOCK = 50_000  # pairs


@torch.no_grad()
def cross_entropies(
    model_folder: Path,
    sources: Sequence[list[int]],
    targets: Sequence[list[int]],
    device: torch.device | str,
) -> Floats:
    """Each pair's cross-entropy in nats per target token, the end mark included."""
    model = load_model(model_folder).to(device).eval()
    assert isinstance(model, TeacherForced) and len(sources) == len(targets)
    pairs = range(len(sources))
    widths = np.fromiter((1 + max(len(sources[i]), len(targets[i])) for i in pairs), np.int64)
    order, found, start = np.argsort(-widths), np.empty(len(widths), np.float32), 0
    while start < len(order):
        rows = order[start : start + max(1, BUCKET_TOKENS // widths[order[start]])].tolist()
        references, lengths = padded([targets[i] for i in rows], device)
        source = padded([sources[i] for i in rows], device)
        log_probs = model.force(Batch(*source, references[:, None], lengths[:, None])).log_probs()
        found[rows] = (-log_probs[:, 0] / (lengths + 1)).cpu().numpy()
        start += len(rows)
    return found


def score_noisy_pairs(
    corpus: Path, model: Path, backward: bool, shard: tuple[int, int], device: str, output: Path
) -> None:
    """Write the cross-entropy of each noisy pair in a shard.

    `shard` is an index and a count. A `backward` model translates the targets to the sources.
    """
    stored = Corpus(corpus)
    (noisy,) = stored.noisy.nonzero()
    rows = shard_range(len(noisy), *shard)
    pairs, found = noisy[rows.start : rows.stop].tolist(), [np.empty(0, np.float32)]
    sides = [stored.source, stored.references[0]][:: -1 if backward else 1]
    with job_progress(len(pairs)) as progress:
        for start in range(0, len(pairs), BLOCK):
            sources, targets = ([side[i] for i in pairs[start : start + BLOCK]] for side in sides)
            found.append(cross_entropies(model, sources, targets, device))
            progress.advance(len(sources))
    np.save(output / CROSS_ENTROPIES, np.concatenate(found))
