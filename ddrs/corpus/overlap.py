"""Find the held-out lines whose sources a model was trained on, and leave them out.

Cleaning compares raw text. A model reads less than that, so `<b>Open %s</b>` in a test set can
still be the training source `Open {name}`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from ddrs.corpus.chunks import Chunk, Workers, read_chunks
from ddrs.corpus.held_out import Keys, Mask, keys_of
from ddrs.corpus.texts import SOURCE, stored_lines, target_files
from ddrs.errors import UserError
from ddrs.files import read_json, write_text
from ddrs.text.sentences import split_sentences
from ddrs.text.subwords import SETTINGS, Markup, Normaliser, load_subwords, unwrap_markup

KEPT = "kept.npy"  # which lines of the original text a stored one has


@dataclass(frozen=True)
class SourceKeys:
    """Gives two sources one key if a model reads them alike, apart from case."""

    markup: Markup
    normaliser: Normaliser
    language: str

    @classmethod
    def of(cls, folder: Path) -> Self:
        """A reader for the subwords of a corpus or a model."""
        subwords = load_subwords(folder)
        normaliser = Normaliser(**read_json(folder / SETTINGS).get("normalise", {}))
        return cls(unwrap_markup(subwords)[1], normaliser, subwords.languages[0])

    def __call__(self, lines: Sequence[str]) -> Keys:
        return keys_of(self.normaliser.apply(self.markup.read(x), self.language) for x in lines)

    def sentences(self, line: str) -> list[str]:
        """A model may be given each of them alone."""
        return split_sentences(self.markup.read(line), self.language)


def are_seen(lines: Sequence[str], corpora: Sequence[Path], cores: int = 1) -> Mask:
    """Which lines are sources of these prepared corpora, whole or sentence by sentence."""
    keys = SourceKeys.of(corpora[0])
    whole, parts = keys(lines), [keys(keys.sentences(line)) for line in lines]
    search = partial(_found, keys, np.concatenate([whole, *parts]))
    with Workers(cores) as workers:
        found = workers.map(search, read_chunks([[x / SOURCE] for x in corpora]))
        seen = set[int]().union(*found)
    pairs = zip(whole.tolist(), parts, strict=True)
    return np.array([key in seen or seen.issuperset(own.tolist()) for key, own in pairs], bool)


def _found(keys: SourceKeys, wanted: Keys, chunk: Chunk) -> list[int]:
    return np.intersect1d(keys(chunk.columns()[0]), wanted).tolist()


def write_unseen(text: Path, corpora: Sequence[Path], output: Path, cores: int = 1) -> str:
    """Store a text without the lines that are training sources. Return a one-line summary."""
    kept = ~are_seen(list(stored_lines(text / SOURCE)), corpora, cores)
    if not kept.any():
        raise UserError(
            f"all {len(kept):,} held-out sources are training sources, as the model reads them: "
            "give other text as data.valid and data.test, or raise data.held_out"
        )
    for file in (text / SOURCE, *target_files(text)):
        lines = compress(stored_lines(file), kept)
        write_text(output / file.name, "".join(f"{line}\n" for line in lines))
    np.save(output / KEPT, kept)
    return f"{kept.sum()} kept, {(~kept).sum()} left out as training sources"


def kept_lines(text: Path) -> list[bool]:
    """The mask that `write_unseen` applied. It is empty for any other text."""
    return np.load(text / KEPT).tolist() if (text / KEPT).exists() else []


def overlap_warning(name: str, text: Path, corpora: Sequence[Path], cores: int = 1) -> str:
    """What the reader of a set's scores must know about its training sources, if anything."""
    seen, kept = are_seen(list(stored_lines(text / SOURCE)), corpora, cores), kept_lines(text)
    notes = []
    if left_out := kept.count(False):
        notes.append(
            f"{name} is scored without {left_out:,} of its {len(kept):,} lines, "
            "which are training sources as the model reads them"
        )
    if seen.any():
        notes.append(
            f"{seen.sum():,} of the {len(seen):,} scored lines of {name} are training sources "
            "as the model reads them, which raises the scores"
        )
    return "; ".join(notes)
