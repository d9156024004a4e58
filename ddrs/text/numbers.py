"""Give a translation the source's digits. It may keep its own notation: 12.5 is 12,5 in German."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

Number = re.Match[str]

NUMBER = re.compile(
    r"(?P<sign>(?<![\w)\0%-])[-\u2212\u2013])?"
    r"(?P<digits>[0-9]{1,3}+(?:[ \xa0\u202f\u2009][0-9]{3}(?![0-9]))++(?:[.,][0-9]++)?"
    r"|(?:(?<![^\s(=])\.)?[0-9]++(?:[.,][0-9]++|:[0-9]{2}(?![0-9]))*+)"
)
GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[^0-9][0-9]{3})+")
RUN = re.compile("[0-9]+")
DECIMAL_POINT = {"en", "zh", "ja", "ko", "th", "he", "hi", "bn", "ta", "te", "ms", "ga", "mt", "sw"}
AFTERNOON = re.compile(r"(?<=[0-9]) ?p\.?m\b", re.I)
# Myriads, and digits other than 0 to 9: such a translation writes numbers in a way of its own.
OTHER_NOTATION = re.compile("[\u4e07\u842c\u5104\u4ebf\ub9cc\uc5b5]|(?![0-9])\\d")
# The capitals that make a name of a number, as in F5, A4 and 3D.
PREFIX, SUFFIX = re.compile(r"(?<!\w)[A-Z]{1,2}$"), re.compile(r"[A-Z]{1,2}(?!\w)")
LARGEST_IN_WORDS = 12
ARTICLE = re.compile(r"an?|no|ein(e\w?)?", re.I)
# The words for 0 to 12, and then any other word that a translation may write in digits.
IN_WORDS = {
    "de": r"null ein(?:e[mnrs]?|s|mal)?|erst\w+ zwei\w*|beide\w?|doppel\w+ drei\w*|dritt\w+ "
    r"vier\w* fünf\w* sechs\w* sieb[et]\w+ acht(?:e\w?)? neun\w* zehn\w* elf\w* zwölf\w* "
    r"\w+(?:zehn|zig|ßig)\w*|\w*(?:hundert|tausend)\w*|halb\w*|januar|februar|märz|april|mai|"
    r"ju[nl]i|august|(?:septem|okto|novem|dezem)ber",
    "en": r"zero|no one|an?|first|once two|second|both|twice three|third four(?:th)? five|fifth "
    r"six(?:th)? seven(?:th)? eighth? nine|ninth ten(?:th)? eleven(?:th)? twelve|twelfth|dozen "
    r"\w+teen(?:th)?|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ie\w+)|"
    r"hundred\w*|thousand\w*|half|"
    r"january|february|march|april|(?-i:May)|june|july|august|(?:septem|octo|novem|decem)ber",
}


class Numbers(NamedTuple):
    output: str
    changed: list[str]  # the source's numbers that replaced others, and others that were dropped
    absent: list[tuple[int, int]]  # where the source has those that are to be inserted
    doubtful: list[str]  # small numbers that are absent, but may have become words


def mend_numbers(source: str, output: str, languages: tuple[str, str], gap: str) -> Numbers:
    """Put the source's numbers in the places of garbled ones, and `gap` for invented ones."""
    wanted = list(NUMBER.finditer(source))
    if not wanted or (OTHER_NOTATION.search(output) and not OTHER_NOTATION.search(source)):
        return Numbers(output, [], [], [])
    own, other = (re.split("[-_]", language.lower())[0] for language in languages)
    absent, stray = _unmatched(wanted, list(NUMBER.finditer(output)), own, other)
    spelled = _in_words(source, own)
    absent, stray = _not_rearranged(absent, stray, own, spelled)
    small = [x for x in absent if _may_be_a_word(x, output, other)]
    absent = sorted({*absent} - {*small}, key=re.Match.start)
    # The words for 0 and 1 have other meanings, so finding them proves nothing.
    doubtful = [x[0] for x in small if other not in IN_WORDS or int(x[0]) < 2]
    repeats = {x[0] for x in wanted}
    stray = [
        x
        for x in stray
        if x[0] in repeats or (absent and len(x["digits"]) > 2) or not spelled(x["digits"])
    ]

    pieces, changed, end = [], [], 0
    for i, wrong in enumerate(stray):
        if i < len(absent):
            (start, stop), right = wrong.span(), _in_notation(absent[i], wrong)
        else:
            (start, stop), right = _with_name(wrong), gap
            stop += stop > wrong.end() and output[stop : stop + 1] == "-"
        pieces += [output[end:start], right]
        changed.append(absent[i][0] if i < len(absent) else wrong[0])
        end = max(end, stop)
    mended = "".join([*pieces, output[end:]])
    return Numbers(mended, changed, list(map(_with_name, absent[len(stray) :])), doubtful)


def _value(number: Number, language: str) -> str:
    """Its sign and digits, as that language reads them."""
    digits = number["digits"]
    whole, mark, fraction = digits.partition("." if language in DECIMAL_POINT else ",")
    if GROUPED.fullmatch(whole):
        whole = "".join(RUN.findall(whole))
    return "-" * bool(number["sign"]) + ".".join(RUN.findall(f"{whole or 0}{mark}{fraction}"))


def _unmatched(
    wanted: list[Number], written: list[Number], own: str, other: str
) -> tuple[list[Number], list[Number]]:
    """The output may be in either language's notation."""
    left, stray, absent = Counter(_value(x, own) for x in wanted), [], []
    for number in written:
        if value := next((x for x in (_value(number, other), _value(number, own)) if left[x]), ""):
            left[value] -= 1
        else:
            stray.append(number)
    for number in reversed(wanted):
        if left[value := _value(number, own)]:
            left[value] -= 1
            absent.append(number)
    return absent[::-1], stray


def _not_rearranged(
    absent: list[Number], stray: list[Number], language: str, spelled: Callable[[str], bool]
) -> tuple[list[Number], list[Number]]:
    """Leave out the dates, times and lists whose parts are all there, as 5/3 is in 03.05."""

    def parts(number: Number) -> list[str]:
        return [x.lstrip("0") if len(x) == 2 else x for x in RUN.findall(number[0])]

    def forms(number: Number) -> list[list[str]]:
        own = parts(number)
        if AFTERNOON.match(number.string, number.end()) and 0 < len(own[0]) <= 2:
            return [own, [str(int(own[0]) + 12), *own[1:]]]
        return [own]

    known = {"", *(part for x in absent for form in forms(x) for part in form)}  # "" as in 19:00
    dates = dict.fromkeys(
        x
        for x in stray
        if not (x["sign"] or re.fullmatch(r"\d+,\d+|\d\.\d{3}", x[0]))
        and all(part in known or spelled(part) for part in parts(x))
    )
    free, used, lost = Counter(part for x in dates for part in parts(x)), set[str](), []
    decimal = r"\d*\.\d+" if language in DECIMAL_POINT else r"\d*,\d+"
    for number in absent:
        found = next((x for x in map(Counter, forms(number)) if x <= free), None)
        if found and not number["sign"] and not re.fullmatch(decimal, number[0]):
            free -= found
            used |= found.keys()
        else:
            lost.append(number)
    return lost, [x for x in stray if x not in dates or used.isdisjoint(parts(x))]


def _with_name(number: Number) -> tuple[int, int]:
    """Where a number starts and ends, with any capitals that belong to it."""
    line, (start, end) = number.string, number.span()
    prefix, suffix = PREFIX.search(line, max(0, start - 2), start), SUFFIX.match(line, end)
    return prefix.start() if prefix else start, suffix.end() if suffix else end


def _may_be_a_word(number: Number, output: str, language: str) -> bool:
    """In a language whose words for numbers are not known here, any small one may be."""
    text = number[0]
    if not (text.isdigit() and len(text) <= 2 and _with_name(number) == number.span()):
        return False
    if int(text) > LARGEST_IN_WORDS or language not in IN_WORDS:
        return int(text) <= LARGEST_IN_WORDS
    return bool(re.search(rf"\b(?:{IN_WORDS[language].split()[int(text)]})\b", output, re.I))


def _in_words(source: str, language: str) -> Callable[[str], bool]:
    """Whether some digits may stand for a word of the source, as 2 does for "second".

    Any may, if the words of its language are not known here, or if it has one for a larger number
    or a month.
    """
    if language not in IN_WORDS:
        return lambda _: True
    groups = "|".join(f"({words})" for words in IN_WORDS[language].split())
    found = re.finditer(rf"\b(?:{groups})\b", source, re.I)
    values = {str((x.lastindex or 0) - 1) for x in found if not ARTICLE.fullmatch(x[0])}
    return lambda digits: bool({digits, str(LARGEST_IN_WORDS + 1)} & values)


def _in_notation(number: Number, attempt: Number) -> str:
    """With the separators of the model's attempt, if that has as many."""
    runs, sign = RUN.findall(number[0]), number["sign"] or ""
    if len(runs) != len(RUN.findall(attempt[0])) or number["digits"][0] == "." or " " in attempt[0]:
        return number[0]
    own = iter(runs)
    return sign + RUN.sub(lambda _: next(own), attempt["digits"])
