"""Find lines that are out of step: a translation is about as long as its own source."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ddrs.corpus.texts import SUMMARY
from ddrs.files import read_json

BLOCK, FARTHEST = 100, 10  # lines
# A block is out of step if its lengths correlate this well at some shift, and so much less at none.
CORRELATION, MARGIN = 0.7, 0.4
MOST_SHIFTED = 0.05  # the share of a text, beyond what a crawl's stray documents explain


def shifted_blocks(sources: Sequence[int], targets: Sequence[int]) -> list[int]:
    """Where each block that the lines' lengths show to be misaligned starts."""
    size = len(sources) // BLOCK * BLOCK
    one, other = (np.log1p(x[:size]).reshape(-1, BLOCK) for x in (sources, targets))
    middle = one[:, FARTHEST:-FARTHEST]
    found = []
    for start in range(2 * FARTHEST + 1):
        a, b = (
            x - x.mean(1, keepdims=True) for x in (middle, other[:, start:][:, : middle.shape[1]])
        )
        found.append((a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1) + 1e-9))
    best = np.max(found, 0)
    return (
        BLOCK * ((best > CORRELATION) & (best > found[FARTHEST] + MARGIN)).nonzero()[0]
    ).tolist()


def is_out_of_step(blocks: list[int], lines: int) -> bool:
    return len(blocks) * BLOCK > MOST_SHIFTED * lines


def names_of(text: Path) -> str:
    """The files that a stored text was read from."""
    files = read_json(text / SUMMARY)["files"] if (text / SUMMARY).exists() else []
    return ", ".join(file["name"] for file in files) or str(text)
