"""Parallel text whose targets a teacher writes: to learn subwords from, or to hold out."""

import logging
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from pathlib import Path

from ddrs.config.data import HeldOut
from ddrs.corpus.chunks import read_chunks
from ddrs.corpus.held_out import EMPTY, is_held_out, keys_of
from ddrs.corpus.texts import SOURCE, TARGET
from ddrs.errors import UserError
from ddrs.files import write_text
from ddrs.spans import breaks_spans
from ddrs.teachers.distil import Block, in_blocks, probe
from ddrs.teachers.system import System

log = logging.getLogger(__name__)


def write_teacher_text(
    system: System,
    texts: Sequence[Path],
    held_out: HeldOut | None,
    most: int | None,
    work: Path,
    output: Path,
) -> None:
    """Translate stored lines: those that are `held_out`, and `most` evenly spaced ones at most."""
    count = sum(1 for _ in _lines(texts, held_out))
    if not count:
        raise UserError(
            "no source sentence falls into the share that is held out: "
            "raise data.held_out, or give data.valid"
        )
    stride = -(-count // (most or count))
    sources = list(islice(_lines(texts, held_out), 0, None, stride))
    probe(system, sources, len(sources))

    def translate(rows: range) -> Block:
        """A block stores numbers, so these are the bytes of each translation."""
        translations = system.translate(sources[rows.start : rows.stop])
        return [[list(row[0].encode())] for row in translations]

    blocks = in_blocks(work, range(len(sources)), system.block_size, translate)
    targets = [bytes(target).decode() for block in blocks for (target,) in block]
    pairs = [pair for pair in zip(sources, targets, strict=True) if pair[1].strip()]
    pairs = [pair for pair in pairs if most or not breaks_spans(*pair)]
    if not pairs:
        raise UserError(f"the teacher wrote nothing usable for any of {len(sources)} sentences")
    if lost := len(sources) - len(pairs):
        log.warning(
            "left out %d of %d sentences, whose translation is empty or breaks a protected span",
            lost,
            len(sources),
        )
    for side, name in enumerate([SOURCE, TARGET]):
        write_text(output / name, "".join(f"{pair[side]}\n" for pair in pairs))


def _lines(texts: Sequence[Path], held_out: HeldOut | None) -> Iterator[str]:
    for chunk in read_chunks([[text / TARGET] for text in texts]):
        (lines,) = chunk.columns()
        keys = keys_of(lines)
        yield from compress(lines, (keys != EMPTY) & (not held_out or is_held_out(keys, held_out)))
