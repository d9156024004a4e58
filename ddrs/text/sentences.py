"""Where a line's sentences end, and a sentence that is too long for the model as shorter parts."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from ddrs.metrics.needs import tokeniser
from ddrs.text.moses_rules import nonbreaking_prefixes

CLOSING_TAG = "\x01"  # stands for each character of one, in the text that is searched
_CLOSERS = f"['\")\\]\u2019\u201c\u201d\xab\xbb{CLOSING_TAG}]*+"
# A full stop, question or exclamation mark, with the closing marks and the space after it.
SENTENCE_END = re.compile(
    rf"([.!?\u2026\u061f\u06d4\u0964\u0589\u1362](?: [\xbb\u203a](?= ))?{_CLOSERS}) +"
    f"|([\u3002\uff01\uff1f]++[\u300d\u300f\u201d\uff09{CLOSING_TAG}]*+) *"
)
LAST_WORD = re.compile(r"[\w.]*+")  # of text that is read backwards
FIRST_CHARACTER = re.compile(r"[^\w]{0,200}+(\w?)")
STARTER = re.compile(
    r"(?:The|Th[ei]s\w?|That|Then|It|If|In|To|You|We|She|They|Click|Select|Choose|Press|Enter|Use"
    r"|Der|Die|Das|Es|Sie|Wir|Eine?|Wenn|Klicken|Wählen) "
)
LONGEST_ABBREVIATION = 12
NUMERIC_ONLY = " #NUMERIC_ONLY#"  # Moses's mark of an abbreviation that only precedes a number
# Moses's lists lack these.
MORE = {"en": "approx cf esp incl excl resp viz Mt Ft Jr Dept Ave Blvd", "de": "inkl zzgl Hr Fr"}
BEFORE_NUMBERS = "abb c ca ch est ext fig max min no nr p pg pp sec tab tel ver vol"
CHARACTERS_PER_SUBWORD = 32  # at most, by which text is cut before it is encoded


def joiner(language: str) -> str:
    """What stands between the translations of a line's sentences.

    Thai and its neighbours have no space between words, but do have one between sentences.
    """
    return "" if tokeniser(language) in ("zh", "ja-mecab") else " "


def sentence_ends(line: str, language: str) -> Iterator[tuple[int, int]]:
    """Where each sentence but the last ends, and where the next one starts."""
    starts_low = _first(line, 0).islower()
    for match in SENTENCE_END.finditer(line):
        if not (following := _first(line, match.end())):
            continue
        goes_on = following.islower() and not starts_low and not match[2]
        if not (goes_on or _is_abbreviation(line, match.start(), following, language)):
            yield match.end(1 if match[1] else 2), match.end()
            starts_low = following.islower()


def split_sentences(line: str, language: str) -> list[str]:
    edges = [0, *(x for cut in sentence_ends(line, language) for x in cut), len(line)]
    return [line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _first(line: str, start: int) -> str:
    found = FIRST_CHARACTER.match(line, start)
    return found[1] if found else ""


def _is_abbreviation(line: str, stop: int, following: str, language: str) -> bool:
    found = LAST_WORD.match(line[max(0, stop - LONGEST_ABBREVIATION) : stop][::-1])
    if line[stop : stop + 2] != ". " or not found or not (word := found[0][::-1]):
        return False
    if len(letter := word.rpartition(".")[2]) == 1 and letter.isalpha():  # an initial
        # "column A. Click" has two sentences, and "z. B. Die" one.
        alone = letter == word and line[max(0, stop - 3) : stop - 1] != ". "
        return not (alone and STARTER.match(line, stop + 2))
    always, before_numbers = _abbreviations(re.split("[-_]", language.lower())[0])
    forms = {word, word[0].lower() + word[1:]}
    if word.isupper():
        forms |= {word.lower(), word.title()}
    return bool(forms & always) or (following.isdigit() and word.lower() in before_numbers)


@cache
def _abbreviations(language: str) -> tuple[set[str], set[str]]:
    """The abbreviations that end no sentence, such as ordinals, and those that precede numbers."""
    listed = nonbreaking_prefixes(language)
    numeric = [x.removesuffix(NUMERIC_ONLY).lower() for x in listed if x.endswith(NUMERIC_ONLY)]
    return {*listed, *MORE.get(language, "").split()}, {*numeric, *BEFORE_NUMBERS.split()}


def encode_in_parts(text: str, encode: Callable[[str], list[int]], most: int) -> list[list[int]]:
    """Cut text between words into parts of at most `most` ids. One long word is cut anywhere."""
    if len(text) > (longest := most * CHARACTERS_PER_SUBWORD):
        pieces = re.findall(rf"\S.{{0,{longest - 1}}}(?= |$)|\S{{1,{longest}}}", text)
        return [part for piece in pieces for part in encode_in_parts(piece, encode, most)]
    ids = encode(text)
    if len(ids) <= most or len(words := text.split()) < 2:
        return [ids[start : start + most] for start in range(0, len(ids), most)]
    halves = words[: len(words) // 2], words[len(words) // 2 :]
    return [part for half in halves for part in encode_in_parts(" ".join(half), encode, most)]
