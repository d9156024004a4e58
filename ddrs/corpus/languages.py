"""Whether a code or a name means a language: de, DE-at, deu, ger, deu_Latn, German, Deutsch."""

import re
from contextlib import suppress
from functools import cache, lru_cache

TAG = re.compile(r"[a-z]{2,3}(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{2,3}))?")


@lru_cache(1024)
def _subtags(code: str) -> tuple[str, ...]:
    from babel.core import get_global

    first, *rest = re.split("[-_]", code.strip().lower())
    first = get_global("language_aliases").get(first, first).partition("_")[0]
    return "no" if first == "nb" else first, *rest


@lru_cache(1024)
def closeness(code: str, language: str) -> int:
    """2 for the same code, 1 if one adds a script or a region to the other, and otherwise 0."""
    (one, *narrower), (other, *wanted) = _subtags(code), _subtags(language)
    if one != other:
        return 0
    return (set(narrower) <= set(wanted)) + (set(narrower) >= set(wanted))


@cache
def _names(spoken: str) -> dict[str, str]:
    from babel import Locale, UnknownLocaleError

    with suppress(UnknownLocaleError, ValueError):
        names = Locale.parse(_subtags(spoken)[0]).languages
        return {name.casefold(): code for code, name in names.items()}
    return {}


def code_of(label: str, spoken: tuple[str, ...]) -> str | None:
    """The code for a label, which is one already or a name in English or a `spoken` language."""
    label = label.casefold()
    for language in ("en", *spoken):
        if code := _names(language).get(label):
            return code
    if not TAG.fullmatch(label):
        return None
    known = {*_names("en").values(), *(_subtags(language)[0] for language in spoken)}
    return label if _subtags(label)[0] in known else None


def named_for(name: str, language: str, other: str) -> bool:
    """Whether a file's name ends in a language, as train.de and ref.de.sgm do, not a.de-en."""
    last = re.sub(r"\.(txt|sgml?|xml)$", "", name).rpartition(".")[2]
    if not TAG.fullmatch(last) or closeness(last, language) <= closeness(last, other):
        return False
    return not any(closeness(part, other) for part in re.split("[-_]", last)[1:])


def named_in_order(name: str, first: str, second: str) -> bool:
    """Whether a file's name holds a pair of languages, as news.de-en.tsv does."""
    pairs = re.findall(r"(?<![a-z])(?=([a-z]{2,3})[-_]([a-z]{2,3})(?![a-z]))", name)
    return any(closeness(a, first) and closeness(b, second) and a != b for a, b in pairs)
