"""A prepared corpus on disk, memory-mapped: one source and k references for each sentence.

`<name>.tokens` holds all ids of one side (little-endian int32), and `<name>.offsets` where each
sentence starts, followed by where the last one ends (int64). An empty reference is an absent one.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ddrs.corpus.symbols import BLANK
from ddrs.errors import UserError
from ddrs.files import read_versioned, write_json

FORMAT = 1
SOURCE = "source"
USUAL_PERCENTILE = 99  # of source lengths; a longer line is translated sentence by sentence
Integers = NDArray[np.int64]


class Sentences:
    def __init__(self, stem: Path) -> None:
        self.tokens = _map(stem.with_suffix(".tokens"), "<i4")
        self.offsets = _map(stem.with_suffix(".offsets"), "<i8")
        if not len(self.offsets) or self.offsets[-1] != len(self.tokens):
            raise UserError(f"{stem}.tokens is damaged: delete {stem.parent} to have it made again")
        self.lengths: Integers = np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> list[int]:
        return self.tokens[self.offsets[index] : self.offsets[index + 1]].tolist()

    def padded(self, indices: Integers, width: int) -> Integers:
        """[len(indices), width] ids, padded with blanks."""
        positions = np.arange(width)
        inside = positions < self.lengths[indices, None]
        ids = np.full(inside.shape, BLANK, np.int64)
        ids[inside] = self.tokens[(self.offsets[indices, None] + positions)[inside]]
        return ids


@contextmanager
def sentence_writer(stem: Path) -> Iterator[Callable[[Sequence[int]], None]]:
    """Yield a function that appends one sentence."""
    with (
        stem.with_suffix(".tokens").open("wb") as tokens,
        stem.with_suffix(".offsets").open("wb") as offsets,
    ):

        def append(ids: Sequence[int]) -> None:
            tokens.write(struct.pack(f"<{len(ids)}i", *ids))
            offsets.write(struct.pack("<q", tokens.tell() // 4))

        append([])  # the first offset
        yield append


class Corpus:
    """A folder with the sides, the subwords, the raw sources (source.txt) and corpus.json."""

    def __init__(self, folder: Path) -> None:
        facts = read_versioned(folder / "corpus.json", FORMAT)
        self.max_length: int = facts["max_length"]
        self.source = Sentences(folder / SOURCE)
        self.references = [Sentences(reference_stem(folder, i)) for i in range(facts["references"])]

    def __len__(self) -> int:
        return len(self.source)

    @property
    def usual_length(self) -> int:
        return int(np.percentile(self.source.lengths, USUAL_PERCENTILE))


def reference_stem(folder: Path, index: int) -> Path:
    return folder / f"reference-{index + 1}"


def describe_corpus(folder: Path, references: int, max_length: int, counts: dict[str, int]) -> None:
    facts = {"references": references, "max_length": max_length, "counts": counts}
    write_json(folder / "corpus.json", {"format": FORMAT, **facts})


def _map(path: Path, dtype: str) -> NDArray[Any]:
    # An empty file cannot be mapped. The plain view spares np.memmap's overhead on every index.
    count = path.stat().st_size // np.dtype(dtype).itemsize
    return np.asarray(np.memmap(path, dtype, "r", shape=count)) if count else np.empty(0, dtype)
