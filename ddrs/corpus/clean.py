"""The rules that drop training pairs. A pair counts under the first rule that it breaks."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ddrs.corpus.chunks import Chunk, Workers, read_chunks
from ddrs.corpus.keys import EMPTY, Keys, Mask, is_held_out, keys_of
from ddrs.corpus.scripts import Scripts, code_of, is_foreign, main_script
from ddrs.corpus.shifts import is_out_of_step, names_of, shifted_blocks
from ddrs.corpus.store import Integers
from ddrs.corpus.text import SOURCE, stored_lines, target_files
from ddrs.errors import UserError
from ddrs.experiment.schema.data import Clean
from ddrs.experiment.steps.corpora import PrepareStep

Verdicts = NDArray[np.uint8]


class Verdict(IntEnum):
    KEPT = 0
    EMPTY = 1
    HELD_OUT = 2
    OVERLAP = 3
    WRONG_SCRIPT = 4
    DUPLICATE = 5
    TOO_LONG = 6
    LENGTH_RATIO = 7

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class _Survey(NamedTuple):
    text: int
    rows: slice
    keys: Keys  # [sides, lines], as are the scripts
    scripts: Scripts
    shifted: list[int]


def judge_text(
    step: PrepareStep, texts: Sequence[Sequence[Path]], avoid: list[Path], workers: Workers
) -> Verdicts:
    """By the rules that need no subwords. A text is its sources and targets, or one of these."""
    clean, sides = step.clean, [step.monolingual] if step.monolingual else ["source", "target"]
    allowed = [code_of(x) for x in clean.script] if isinstance(clean.script, list) else []
    survey = partial(_survey, allowed if clean.script else None)
    found = list(workers.map(survey, read_chunks([files[:2] for files in texts])))
    for number, files in enumerate(texts):
        if clean.check_alignment and number not in step.noisy:
            _check_alignment(files[0].parent, [one for one in found if one.text == number])
    keys = np.concatenate([one.keys for one in found], 1)
    scripts = np.concatenate([one.scripts for one in found], 1)
    del found

    verdicts = np.zeros(keys.shape[1], np.uint8)
    _drop(verdicts, Verdict.EMPTY, (keys == EMPTY).any(0))
    if step.held_out and sides[0] == "source":
        _drop(verdicts, Verdict.HELD_OUT, is_held_out(keys[0], step.held_out))
    for side, own in zip(sides, keys, strict=True):
        held = (f for x in avoid for f in ([x / SOURCE] if side == "source" else target_files(x)))
        _drop(verdicts, Verdict.OVERLAP, _among(own, held))
    for own in scripts if clean.script else []:
        _drop(verdicts, Verdict.WRONG_SCRIPT, is_foreign(own, allowed))
    if clean.duplicates:
        (left,) = (verdicts == Verdict.KEPT).nonzero()
        pairs = keys[0, left] * np.uint64(3) + keys[-1, left] * np.uint64(len(keys) - 1)
        verdicts[left] = Verdict.DUPLICATE
        verdicts[left[np.unique(pairs, return_index=True)[1]]] = Verdict.KEPT
    return verdicts


def judge_lengths(lengths: Integers, clean: Clean) -> Verdicts:
    """By the [sides, pairs] lengths in subwords."""
    shorter, longer = lengths.min(0), lengths.max(0)
    verdicts = np.zeros(len(shorter), np.uint8)
    _drop(verdicts, Verdict.EMPTY, shorter == 0)
    _drop(verdicts, Verdict.TOO_LONG, longer > clean.max_length)
    if clean.max_ratio:
        _drop(verdicts, Verdict.LENGTH_RATIO, longer > clean.max_ratio * shorter)
    return verdicts


def _drop(verdicts: Verdicts, rule: Verdict, broken: Mask) -> None:
    verdicts[broken & (verdicts == Verdict.KEPT)] = rule


def _among(keys: Keys, files: Iterable[Path]) -> Mask:
    others = np.unique(keys_of(line for file in files for line in stored_lines(file)))
    if not len(others):
        return np.zeros(len(keys), bool)
    return others[others.searchsorted(keys) % len(others)] == keys


def _survey(allowed: list[int] | None, chunk: Chunk) -> _Survey:
    columns = chunk.columns()
    scripts = [[] if allowed is None else [main_script(x, allowed) for x in c] for c in columns]
    lengths = [list(map(len, lines)) for lines in columns]
    shifted = shifted_blocks(*lengths) if len(columns) == 2 else []
    keys = np.stack([keys_of(lines) for lines in columns])
    return _Survey(chunk.text, chunk.rows, keys, np.array(scripts, np.uint32), shifted)


def _check_alignment(text: Path, surveys: list[_Survey]) -> None:
    first, lines = surveys[0].rows.start, surveys[-1].rows.stop - surveys[0].rows.start
    blocks = [one.rows.start - first + start for one in surveys for start in one.shifted]
    if is_out_of_step(blocks, lines):
        raise UserError(
            f"{names_of(text)}: the two sides are out of step from about line {blocks[0] + 1}: "
            "their lengths match a neighbour's, not their own. Mend the text, or if it is right, "
            "set data.clean.check_alignment to false."
        )
