"""Sentence-level rewards on subword ids, computed on the device where the samples are."""

import torch
from torch import Tensor

ORDER = 4
CHUNK_COMPARISONS = 1 << 24


def sentence_bleu(
    samples: Tensor, lengths: Tensor, references: Tensor, reference_lengths: Tensor
) -> Tensor:
    """[B, N, K] unsmoothed BLEU, from 0 to 1, of [B, N, L] samples against [B, K, M] references.

    A sample of fewer than four tokens is judged on the orders that it has.
    """
    _, n, width = samples.shape
    size = CHUNK_COMPARISONS // max(1, n * width * (width + references[0].numel()))
    tensors = samples, lengths, references, reference_lengths
    chunks = zip(*(tensor.split(max(1, size)) for tensor in tensors), strict=True)
    return torch.cat([_bleu(*chunk) for chunk in chunks])


def _bleu(
    samples: Tensor, lengths: Tensor, references: Tensor, reference_lengths: Tensor
) -> Tensor:
    # Padding becomes an id that the other side cannot have.
    samples, references = _pad(samples, lengths, -1), _pad(references, reference_lengths, -2)
    in_reference = samples[:, :, None, :, None] == references[:, None, :, None, :]  # [B,N,K,L,M]
    earlier = (samples[..., :, None] == samples[..., None, :]).tril(-1)[:, :, None]  # [B,N,1,L,L]
    length = lengths[..., None]
    log_precisions = torch.zeros(in_reference.shape[:3], device=samples.device)
    for order in range(ORDER):
        # Clipping: an n-gram matches if the reference has more of it than came before.
        matches = (_count(earlier) < _count(in_reference)).sum(3)
        log_precisions += (matches / (length - order)).log().where(length > order, 0)
        # Two (n + 1)-grams are equal if their first and their last n-grams are.
        in_reference = in_reference[..., :-1, :-1] & in_reference[..., 1:, 1:]
        earlier = earlier[..., :-1, :-1] & earlier[..., 1:, 1:]
    brevity = (1 - reference_lengths[:, None] / length).clamp(max=0)
    return (brevity + log_precisions / length.clamp(max=ORDER)).exp().where(length > 0, 0)


def _pad(tokens: Tensor, lengths: Tensor, value: int) -> Tensor:
    inside = torch.arange(tokens.shape[2], device=tokens.device) < lengths[..., None]
    return tokens.int().where(inside, value)


def _count(equal: Tensor) -> Tensor:
    return equal.sum(-1, dtype=torch.int16)
