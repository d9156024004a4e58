"""The characters that a model knows, and what becomes of others, capitals and contractions."""

import re
from collections.abc import Callable, Iterable
from string import ascii_letters, digits

from ddrs.span_patterns import FOLDERS, UNSPACED

# Scripts of so many characters that a model spells the rare ones in bytes.
LARGE_SCRIPTS = "\u3005\u3040-\u30ff\u3400-\u9fff", "\uac00-\ud7a3", "\u1200-\u137f"
LETTER = re.compile(r"[^\W\d_]")
CASED_WORD = re.compile(r"[^\W\d_]{1,40}(?:['\u2019][^\W\d_]{1,3})?")
NEGATED = re.compile(r"\b([a-z]{2,6})n['\u2019](t)\b", re.I)
SPELLED_OUT = {"ca": "cannot", "wo": "will not", "sha": "shall not", "ai": "is not"}
PLAINER = dict.fromkeys("\u2018\u2019\u201a", "'") | dict.fromkeys(
    "\u201c\u201d\u201e\xab\xbb", '"'
)
PLAINER |= dict.fromkeys("\u2010\u2011\u2012\u2013\u2014", "-") | {"\u2026": "..."}
ALWAYS_KNOWN = ascii_letters + digits + ".,:;!?'\"-"


class Alphabet:
    """The characters that a model can read. `characters` are those of a model's source subwords."""

    def __init__(self, characters: str) -> None:
        known = {*characters, *characters.lower(), *characters.upper(), *ALWAYS_KNOWN}
        self.plainer = {ord(x): plain for x, plain in PLAINER.items() if x not in known}
        large = "".join(x for x in LARGE_SCRIPTS if re.search(f"[{x}]", characters))
        letter = rf"[^\W\d_{UNSPACED}]"
        letters = _set(x for x in known if re.match(letter, x))
        unknown = rf"[^{_set({*known, *PLAINER})}{large}\s\d\u200c\u200d]"
        self.unknown = re.compile(unknown)
        # A word with an unknown letter, or a run of other unknown characters.
        self.foreign = re.compile(
            rf"(?<!{letter})[{letters}]*+(?={letter})(?={unknown})(?:{letter}|[\u0300-\u036f])++"
            rf"|{unknown}++"
        )
        # A sentence of known letters and harmless marks, with one letter that is no capital.
        capitals = _set(x for x in known if x.isalpha() and x.isupper())
        others = _set(x for x in known if x.isalpha() and not x.isupper())
        marks = " " + _set(known & set(",;'\"\u2013\u2018\u2019\u201c\u201d\u201e)"))
        rest = f"[{capitals}{others}{marks}]*+"
        # These are code in other places, as in `-a`, `/etc` and `close()`.
        no_folder = "".join(f"(?<!{x}/)" for x in FOLDERS)
        signs = {"-": r"(?<=\w)-|-(?= )", "/": rf"(?<=\w)/{no_folder}|/(?= )", "(": r"\((?!\))"}
        sign = "|".join(x for character, x in signs.items() if character in known)
        self.plain_sentence = re.compile(
            f'(?![- \u2013])(?=[^{others}]*+.){rest}(?:(?:{sign}){rest})*+(?<! )[.:!?]?"?'
        )


def _set(characters: Iterable[str]) -> str:
    return re.escape("".join(sorted(characters)))


def usual_case(text: str, encode: Callable[[str], list[int]], language: str) -> str:
    """Text in capitals as it would usually be written. A word's usual form has the fewest ids."""
    first = CASED_WORD.search(text)
    dotless = language[:2] in ("tr", "az")

    def recase(match: re.Match[str]) -> str:
        word = match[0]
        lower = (word.replace("I", "\u0131") if dotless else word).replace("\u0130", "i").lower()
        forms = [lower, word[0] + lower[1:], word]
        starts = first is not None and match.start() == first.start()
        if starts or (language[:2] == "en" and re.match(r"I\b", word)):
            del forms[0]
        lengths = [len(encode(form)) for form in forms]
        # Outside German, whose nouns have capitals, a small gain is chance.
        gains = 2 * min(lengths) <= lengths[0] or language[:2] == "de"
        return forms[lengths.index(min(lengths)) if gains else 0]

    return CASED_WORD.sub(recase, text)


def in_capitals(text: str, language: str) -> str:
    return (text.replace("i", "\u0130") if language[:2] in ("tr", "az") else text).upper()


def spell_out_negations(text: str) -> str:
    """Write `n't` as `not`. A model that has seldom read it drops it, and says the opposite."""

    def spelled(match: re.Match[str]) -> str:
        verb = match[1].lower()
        words = SPELLED_OUT.get(verb, f"{verb} not")
        if match[2].isupper():
            return words.upper()
        return words.capitalize() if match[1][0].isupper() else words

    return NEGATED.sub(spelled, text) if has_negation(text) else text


def has_negation(text: str) -> bool:
    return ("'" in text or "\u2019" in text) and bool(NEGATED.search(text))
