"""Translate sentences in batches of like length, and give them back in their own order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
SourceBatch = Sequence[list[int]]

BATCH_SIZE = 64
# By default, a batch's limit in tokens is this many times its limit in sentences.
TOKENS_PER_SENTENCE = 64
# A stream is sorted within windows of this many batches.
WINDOW_BATCHES = 64
FEWEST_SHARED, MOST_SHARED = 16, 256  # lines in a thread's share of a window


def in_sorted_batches(
    run: Callable[[Sequence[SourceBatch]], Iterable[Item]],
    sources: SourceBatch,
    size: int,
    tokens: int | None = None,
) -> dict[int, Item]:
    """What `run` yields for each source, by the source's index. Empty sources are skipped.

    A batch has at most `size` sentences and `tokens` tokens, padding included.
    """
    order = sorted((i for i, ids in enumerate(sources) if ids), key=lambda i: -len(sources[i]))
    batches, start = [], 0
    while start < len(order):
        fitting = (tokens or size * TOKENS_PER_SENTENCE) // len(sources[order[start]])
        batches.append([sources[i] for i in order[start : start + max(1, min(size, fitting))]])
        start += len(batches[-1])
    return dict(zip(order, run(batches), strict=True)) if order else {}


def windows(items: Iterable[Item], batch_size: int) -> Iterator[list[Item]]:
    """Cut a stream into lists to sort within. At batch size 1 nothing is read ahead."""
    iterator = iter(items)
    while window := list(islice(iterator, batch_size * WINDOW_BATCHES if batch_size > 1 else 1)):
        yield window


def shares(window: list[Item], threads: int) -> list[list[Item]]:
    """Cut a window into parts for threads, unless it is too short to pay.

    Each part costs some waits for Python's lock, so most are large. The first are small so that
    the engine starts soon, and the last so that the threads end together.
    """
    if len(window) < 4 * threads * FEWEST_SHARED:
        return [window]
    parts, start, size = [], 0, FEWEST_SHARED
    while left := len(window) - start:
        size = max(FEWEST_SHARED, min(2 * size, left // (2 * threads), MOST_SHARED))
        parts.append(window[start : start + size])
        start += len(parts[-1])
    return parts
