"""Sentence-level rewards on subword ids, computed on the device where the samples are."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

ORDER = 4
CHUNK_COMPARISONS = 1 << 24

# [B, N, K] rewards of [B, N, L] samples and their lengths, against [B, K, M] references and theirs.
Reward = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def sentence_bleu(
    samples: Tensor, lengths: Tensor, references: Tensor, reference_lengths: Tensor
) -> Tensor:
    """Unsmoothed BLEU, from 0 to 1. A short sample is judged on the orders that it has."""
    matches = _matches(samples, lengths, references, reference_lengths)
    length = lengths[..., None]
    log_precisions = torch.zeros(matches.shape[1:], device=samples.device)
    for order in range(ORDER):
        log_precisions += (matches[order] / (length - order)).log().where(length > order, 0)
    brevity = (1 - reference_lengths[:, None] / length).clamp(max=0)
    return (brevity + log_precisions / length.clamp(max=ORDER)).exp().where(length > 0, 0)


def sentence_gleu(
    samples: Tensor, lengths: Tensor, references: Tensor, reference_lengths: Tensor
) -> Tensor:
    """Wu et al. (2016): the lower of precision and recall, over all n-grams up to four."""
    longer = torch.maximum(lengths[..., None], reference_lengths[:, None])
    ngrams = (longer[..., None] - torch.arange(ORDER, device=longer.device)).clamp(min=0).sum(3)
    return _matches(samples, lengths, references, reference_lengths).sum(0) / ngrams.clamp(min=1)


def _matches(
    samples: Tensor, lengths: Tensor, references: Tensor, reference_lengths: Tensor
) -> Tensor:
    """[ORDER, B, N, K] clipped counts of the n-grams that a sample shares with a reference."""
    # Padding becomes an id that the other side cannot have.
    samples, references = _pad(samples, lengths, -1), _pad(references, reference_lengths, -2)
    _, n, width = samples.shape
    size = max(1, CHUNK_COMPARISONS // max(1, n * width * (width + references[0].numel())))
    chunks = zip(samples.split(size), references.split(size), strict=True)
    return torch.cat([torch.stack([*_by_order(*chunk)]) for chunk in chunks], 1)


def _by_order(samples: Tensor, references: Tensor) -> Iterator[Tensor]:
    in_reference = samples[:, :, None, :, None] == references[:, None, :, None, :]  # [B,N,K,L,M]
    earlier = (samples[..., :, None] == samples[..., None, :]).tril(-1)[:, :, None]  # [B,N,1,L,L]
    for _ in range(ORDER):
        # Clipping: an n-gram matches if the reference has more of it than came before.
        yield (_count(earlier) < _count(in_reference)).sum(3)
        # Two (n + 1)-grams are equal if their first and their last n-grams are.
        in_reference = in_reference[..., :-1, :-1] & in_reference[..., 1:, 1:]
        earlier = earlier[..., :-1, :-1] & earlier[..., 1:, 1:]


def _pad(tokens: Tensor, lengths: Tensor, value: int) -> Tensor:
    inside = torch.arange(tokens.shape[2], device=tokens.device) < lengths[..., None]
    return tokens.int().where(inside, value)


def _count(equal: Tensor) -> Tensor:
    return equal.sum(-1, dtype=torch.int16)
