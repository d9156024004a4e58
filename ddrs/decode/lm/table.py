"""A back-off language model in one hash table. Its figures are log10, as in ARPA.

An n-gram is known by its key, a 64-bit hash of its ids. A free slot is all zeros. An exact table
(format 1) has slots of 16 bytes. A compact one (format 2) has slots of 8: the key's low 40 bits,
and then the log-probability and the back-off, each as 12 bits that count steps of -1/256.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ddrs.errors import UserError
from ddrs.files import read_versioned, write_json

FORMAT = 2
# An unpruned model comes with a pruned one, which takes its place in an export.
FILES = SETTINGS, SLOTS, PRUNED = "lm.json", "lm.npy", "lm.pruned.npy"
ZEROS = 1 << 16  # bytes in one write
SLOT = np.dtype([("key", "<u8"), ("log_prob", "<f4"), ("backoff", "<f4")])
COMPACT_SLOT = np.dtype("<u8")
FIGURE_BITS, STEP = 12, -1 / 256
MOST_STEPS = (1 << FIGURE_BITS) - 1
SLOTS_PER_NGRAM = 1.5

Grams = NDArray[np.int32]  # [count, n]
Slots = NDArray[Any]


@dataclass(frozen=True)
class NgramTable:
    slots: Slots
    order: int
    shareable: bool = False  # whether it may be exported: it was pruned, or the user supplied it

    @classmethod
    def create(cls, folder: Path, order: int, ngrams: int, shareable: bool = False) -> "NgramTable":
        """An empty exact table, which is filled in its file and so may be larger than memory."""
        slots = np.lib.format.open_memmap(folder / SLOTS, "w+", SLOT, (_size(ngrams),))
        # The new file is sparse, and a write to its map that finds the disk full is a SIGBUS.
        with (folder / SLOTS).open("r+b") as file:
            file.seek(slots.offset)
            for start in range(0, slots.nbytes, ZEROS):
                file.write(bytes(min(ZEROS, slots.nbytes - start)))
        table = cls(np.asarray(slots), order, shareable)
        table._describe(folder)
        return table

    @classmethod
    def of_entries(cls, entries: Slots, order: int, compact: bool, shareable: bool) -> "NgramTable":
        """A table in memory, from exact slots. Of those with the same key, the first counts."""
        from ddrs.decode.lm.hashing import claim_places

        tags = entries["key"] << 2 * FIGURE_BITS * compact
        entries = entries[np.unique(tags, return_index=True)[1]]
        slots: NDArray[Any] = np.zeros(_size(len(entries)), COMPACT_SLOT if compact else SLOT)
        table = cls(slots, order, shareable)
        places = claim_places(table.words, entries["key"].copy())
        if compact:
            slots[places] |= _steps(entries["log_prob"]) << FIGURE_BITS | _steps(entries["backoff"])
        else:
            slots[places] = entries
        return table

    @classmethod
    def load(cls, folder: Path, pruned: bool = False) -> "NgramTable":
        """Read it into memory, so that the folder may be replaced while it is in use.

        `pruned` prefers the pruned model that comes with an unpruned one.
        """
        try:
            stored = read_versioned(folder / SETTINGS, FORMAT)
            if pruned and (folder / PRUNED).exists():
                return cls(np.load(folder / PRUNED), stored["order"], shareable=True)
            return cls(np.load(folder / SLOTS), stored["order"], stored.get("shareable", False))
        except (OSError, ValueError, EOFError) as error:
            raise UserError(f"cannot load the language model in {folder}: {error}") from None

    def save(self, folder: Path) -> None:
        np.save(folder / SLOTS, self.slots)
        self._describe(folder)

    def _describe(self, folder: Path) -> None:
        settings = {"order": self.order, "shareable": self.shareable}
        write_json(folder / SETTINGS, {"format": FORMAT if self.compact else 1, **settings})

    @property
    def compact(self) -> bool:
        return bool(self.slots.dtype == COMPACT_SLOT)

    @property
    def words(self) -> NDArray[np.uint64]:
        """[slots, 1 or 2]: either kind of table as one type, for the compiled loops."""
        return self.slots.view(np.uint64).reshape(len(self.slots), -1)

    def entries(self) -> Slots:
        """The n-grams as exact slots. Those of a compact table have only their keys' low bits."""
        used = self.slots[self.words[:, 0] != 0]
        if not self.compact:
            return used
        figures = (STEP * (x & MOST_STEPS) for x in (used >> FIGURE_BITS, used))
        return np.rec.fromarrays([used >> 2 * FIGURE_BITS, *figures], SLOT)

    def put(self, grams: Grams, **fields: Any) -> None:
        """Set the n-grams' `log_prob` or `backoff` in an exact table. They start at 0."""
        from ddrs.decode.lm.hashing import claim_places, keys_of  # only these need numba

        places = claim_places(self.words, keys_of(grams))
        for name, values in fields.items():
            self.slots[name][places] = values

    def get(self, grams: Grams) -> Slots:
        """The n-grams as exact slots. One that is absent has its backed-off log-probability."""
        from ddrs.decode.lm.hashing import figures_of, keys_of

        return np.rec.fromarrays([keys_of(grams), *figures_of(self.words, grams)], SLOT)

    def has(self, grams: Grams) -> NDArray[np.bool_]:
        from ddrs.decode.lm.hashing import are_present, keys_of

        return are_present(self.words, keys_of(grams))


def ngrams_in(megabytes: float) -> int:
    """How many n-grams a compact table of this size holds, after its file's header."""
    return int((megabytes * 1e6 - 256) / (COMPACT_SLOT.itemsize * SLOTS_PER_NGRAM))


def _size(ngrams: int) -> int:
    return int(ngrams * SLOTS_PER_NGRAM) + 2


def _steps(figures: NDArray[np.float32]) -> NDArray[np.uint64]:
    return np.rint(figures / STEP).clip(0, MOST_STEPS).astype(np.uint64)
