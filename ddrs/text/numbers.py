"""Compare a translation's numbers with its source's. 12.5 is 12,5 in German, and that is no fault.

A translation may also spell a number out, convert its unit or count in myriads. So a number is
corrected only if it is evidently a garbled copy, and any other difference is reported.
"""

import re
from collections import Counter
from typing import NamedTuple

Number = re.Match[str]

NUMBER = re.compile(
    r"(?=[-\u2212\u2013.0-9])(?P<sign>(?<![\w)\0%-])[-\u2212\u2013])?"
    r"(?P<digits>[0-9]{1,3}+(?:[ \xa0\u202f\u2009][0-9]{3}(?![0-9]))++(?:[.,][0-9]++)?"
    r"|(?:(?<![^\s(=])\.)?[0-9]++(?:[.,][0-9]++|:[0-9]{2}(?![0-9]))*+)"
)
GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[^0-9][0-9]{3})+")
RUN = re.compile("[0-9]+")
DECIMAL_POINT = {"en", "zh", "ja", "ko", "th", "he", "hi", "bn", "ta", "te", "ms", "ga", "mt", "sw"}
TIME = re.compile(r"[0-9]{1,2}[.:][0-5][0-9]")
AFTERNOON = re.compile(r" ?p\.?m\b", re.I)
MYRIADS = re.compile("[\u4e07\u842c\u5104\u4ebf\ub9cc\uc5b5]")
COPIED_DIGITS = range(3, 20)  # in a shorter number, one other digit is no evidence of a copy
MOST_COMPARED = 20  # lost numbers in a sentence; with more, none has an evident copy
SMALL = re.compile("0?[0-9]|1[0-2]")  # a translation adds such a number for a word or a month


class Numbers(NamedTuple):
    output: str
    corrected: list[str]
    doubtful: list[str]  # the source's that the output lacks, or else those that the output adds


def mend_numbers(source: str, output: str, languages: tuple[str, str]) -> Numbers:
    own, other = (language[:2].lower() for language in languages)
    wanted, written = (list(NUMBER.finditer(x)) for x in (source, output))
    lost, added = _unmatched(wanted, written, own, other)
    lost, added = _not_rearranged(lost, added, own)
    if not lost:
        large = (x[0] for x in added if not SMALL.fullmatch(x[0]))
        return Numbers(output, [], list(large))
    copies = {}
    if max(len(lost), len(added)) <= MOST_COMPARED and not MYRIADS.search(source + output):
        pairs = [(x, y) for y in added for x in lost if _is_garbled(x, y)]
        uses = Counter(number for pair in pairs for number in pair)
        copies = {x: y for x, y in pairs if uses[x] == uses[y] == 1}
    for right, wrong in reversed(copies.items()):
        start, end = wrong.span("digits")
        separators = RUN.split(wrong["digits"])  # the model's notation stays
        runs = zip(separators, [*RUN.findall(right[0]), ""], strict=True)
        output = output[:start] + "".join(x + y for x, y in runs) + output[end:]
    return Numbers(output, [x[0] for x in copies], [x[0] for x in lost if x not in copies])


def _value(number: Number, language: str) -> str:
    """A number's sign and digits, as that language reads them."""
    if (digits := number["digits"]).isdigit():
        return "-" + digits if number["sign"] else digits
    whole, mark, fraction = digits.partition("." if language in DECIMAL_POINT else ",")
    if GROUPED.fullmatch(whole):
        whole = "".join(RUN.findall(whole))
    return "-" * bool(number["sign"]) + ".".join(RUN.findall(f"{whole or 0}{mark}{fraction}"))


def _unmatched(
    wanted: list[Number], written: list[Number], own: str, other: str
) -> tuple[list[Number], list[Number]]:
    """The lost numbers and the added ones. The output may be in either language's notation."""
    left, added, lost = Counter(_value(x, own) for x in wanted), [], []
    for number in written:
        if left[value := _value(number, other)] or left[value := _value(number, own)]:
            left[value] -= 1
        else:
            added.append(number)
    for number in reversed(wanted):
        if left[value := _value(number, own)]:
            left[value] -= 1
            lost.append(number)
    return lost[::-1], added


def _not_rearranged(
    lost: list[Number], added: list[Number], language: str
) -> tuple[list[Number], list[Number]]:
    """Leave out the dates, times and lists whose parts are all there, as 5/3 is in 03.05."""

    def parts(number: Number) -> list[str]:
        return [x.lstrip("0") if len(x) == 2 else x for x in RUN.findall(number[0])]

    if not (lost and added):
        return lost, added
    free = Counter(part for x in added if not x["sign"] for part in parts(x))
    decimal = r"\d*\.\d+" if language in DECIMAL_POINT else r"\d*,\d+"
    used, left = set[str](), []
    for number in lost:
        forms = [own := parts(number)]
        if AFTERNOON.match(number.string, number.end()) and 0 < len(own[0]) <= 2:
            forms.append([str(int(own[0]) + 12), *own[1:]])
        wanted = (Counter(filter(None, form)) for form in forms)  # 19:00 may be 19
        found = next((x for x in wanted if all(free[part] >= n for part, n in x.items())), None)
        is_amount = number["sign"] or re.fullmatch(decimal, number[0])
        if found and (not is_amount or TIME.fullmatch(number[0])):
            free.subtract(found)
            used |= found.keys()
        else:
            left.append(number)
    return left, [x for x in added if used.isdisjoint(parts(x))]


def _is_garbled(right: Number, attempt: Number) -> bool:
    """Whether it has the same shape, and a digit dropped, added or changed: two in a long one."""
    own, other = RUN.findall(right[0]), RUN.findall(attempt[0])
    a, b = "".join(own), "".join(other)
    if len(own) != len(other) or len(a) not in COPIED_DIGITS or len(b) not in COPIED_DIGITS:
        return False
    if a == b or (TIME.fullmatch(right[0]) and own[1] == other[1]):  # it may be the same hour
        return False
    if a.endswith("0") and b.endswith("0"):
        if len(a.rstrip("0")) < COPIED_DIGITS.start:  # as 100 miles are 160 kilometres
            return False
    elif len(own) > 1 and a.rstrip("0") == b.rstrip("0"):  # as 22,900 is 22.9 thousand
        return False
    return _edits(a, b) <= 1 + (len(a) > 4)


def _edits(one: str, other: str) -> int:
    """Levenshtein's distance."""
    row = list(range(len(other) + 1))
    for i, x in enumerate(one, 1):
        above, row = row, [i]
        for j, y in enumerate(other):
            row.append(min(above[j] + (x != y), above[j + 1] + 1, row[j] + 1))
    return row[-1]
