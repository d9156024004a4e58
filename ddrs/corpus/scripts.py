"""Which script a line is written in."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ddrs.corpus.keys import Mask

Scripts = NDArray[np.uint32]

NO_LETTERS = 0
USUAL_SHARE = 0.1  # of a side's lines, from which a script is one of that side's
LATIN_LETTER = re.compile(r"[^\W\d_]")
BEYOND_LATIN = re.compile(r"[^\0-\u024f\u1e00-\u1eff\u2000-\u20cf]")
ALIASES = dict.fromkeys(["cjk", "hiragana", "katakana", "ideographic", "bopomofo"], "han")
WEIGHTS = {"han": 4, "hangul": 3}  # one of these says as much as several letters


def code_of(script: str) -> int:
    return zlib.crc32(ALIASES.get(script.lower(), script.lower()).encode())


def main_script(line: str, allowed: Collection[int] = ()) -> int:
    """The code of most of its letters' script, or of any that is not among some `allowed`."""
    if not BEYOND_LATIN.search(line):
        return code_of("latin") if LATIN_LETTER.search(line) else NO_LETTERS
    letters: Counter[int] = Counter()
    for character, count in Counter(line).items():
        if script := _script(character):
            letters[code_of(script)] += count * WEIGHTS.get(script, 1)
    foreign = [code for code in letters if allowed and code not in allowed]
    return max(foreign or letters, key=letters.__getitem__, default=NO_LETTERS)


def is_foreign(scripts: Scripts, allowed: Collection[int] = ()) -> Mask:
    """Which of a side's lines are not in the `allowed` scripts, or else in its usual ones."""
    if not allowed:
        codes, counts = np.unique(scripts[scripts != NO_LETTERS], return_counts=True)
        allowed = codes[counts >= USUAL_SHARE * counts.sum()].tolist()
    return ~np.isin(scripts, [NO_LETTERS, *allowed])


@cache
def _script(character: str) -> str:
    """The first word of a letter's name in Unicode."""
    if not character.isalpha():
        return ""
    if character <= "\u024f":
        return "latin"
    words = re.findall(r"\w+", unicodedata.name(character, "cjk").lower())
    script = words[words[0] in ("fullwidth", "halfwidth")]
    return "" if script in ("modifier", "mathematical") else ALIASES.get(script, script)
