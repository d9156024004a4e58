"""Sentence keys, which ignore case and spacing, and the sets that are held out by them."""

import unicodedata
from collections.abc import Iterable
from contextlib import ExitStack
from hashlib import blake2b
from itertools import compress, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ddrs.config.data import HeldOut
from ddrs.corpus.chunks import read_chunks
from ddrs.corpus.texts import SOURCE, target_files
from ddrs.errors import UserError

Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]


def keys_of(lines: Iterable[str]) -> Keys:
    plain = (" ".join(unicodedata.normalize("NFC", line).casefold().split()) for line in lines)
    return np.frombuffer(
        b"".join(blake2b(x.encode(), digest_size=8).digest() for x in plain), "<u8"
    )


(EMPTY,) = keys_of([""])


def is_held_out(sources: Keys, held_out: HeldOut) -> Mask:
    """Which pairs are held out. Only the source counts, so more data moves no pair."""
    places = sources / 2.0**64
    ends = {"valid": places < held_out.share, "test": places >= 1 - held_out.share}
    return np.logical_or.reduce([ends[part] for part in held_out.parts])


def join_texts(folders: list[Path], held_out: HeldOut | None, backward: bool, output: Path) -> None:
    """One text of several, or of their held-out pairs. `backward` swaps the sides."""
    texts = [[x / SOURCE, *target_files(x)] for x in folders]
    names = [file.name for file in max(texts, key=len)]
    if backward:
        texts, names = [files[1::-1] for files in texts], names[:2]
    pairs = read = 0
    with ExitStack() as stack:
        files = [stack.enter_context((output / name).open("wb")) for name in names]
        for chunk in read_chunks(texts):
            columns = chunk.columns()
            wanted = np.ones(len(columns[0]), bool)
            if held_out:
                sources = keys_of(columns[0])
                wanted = is_held_out(sources, held_out) & (sources != EMPTY)
                wanted[wanted] = [bool(line.strip()) for line in compress(columns[1], wanted)]
            for file, lines in zip_longest(files, columns):
                chosen = compress(lines or [""] * len(wanted), wanted)
                file.write("".join(f"{line}\n" for line in chosen).encode())
            pairs, read = pairs + int(wanted.sum()), read + len(wanted)
    if held_out and not pairs:
        raise UserError(
            f"none of the {read} training pairs falls into the {held_out.share:.1%} that are "
            f"held out as `{held_out.parts[0]}`: raise data.held_out, or give data.valid"
        )
