"""Whether a code or a name means a language: de, DE-at, deu, ger, deu_Latn, German, Deutsch."""

import re
from contextlib import suppress
from functools import cache, lru_cache

UNDETERMINED = "und"
TAG = re.compile(r"[a-z]{2,3}(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{2,3}))?")
# As suffixes, these codes of languages more often mean a country or a machine's translation.
NO_LANGUAGE = {"br", "ch", "ee", "in", "kr", "mt", "se", "ts", "tw"}
# The scripts that the modifiers of gettext's locales name, as in sr@latin.
MODIFIERS = {"latin": "Latn", "latn": "Latn", "iqtelif": "Latn", "cyrillic": "Cyrl"}
MODIFIERS |= {"arabic": "Arab", "devanagari": "Deva"}


@lru_cache(1024)
def _subtags(code: str) -> tuple[str, ...]:
    from babel.core import get_global

    first, *rest = re.split("[-_]", code.strip().lower())
    first = get_global("language_aliases").get(first, first).partition("_")[0]
    return "no" if first == "nb" else first, *rest


def standard_code(code: str) -> str:
    """The code, with two letters for the language if it has such: fra is fr, and spa_MX es_MX."""
    if len(re.split("[-_]", code)[0]) != 3:
        return code
    return _subtags(code)[0] + code[3:]


def same_language(one: str, other: str) -> bool:
    """Whether two codes name one language, in any script or region."""
    return _subtags(one)[0] == _subtags(other)[0]


@lru_cache(1024)
def closeness(code: str, language: str) -> int:
    """2 for the same code, 1 if one adds a script or a region to the other, and otherwise 0."""
    (one, *narrower), (other, *wanted) = _subtags(code), _subtags(language)
    if one != other:
        return 0
    return (set(narrower) <= set(wanted)) + (set(narrower) >= set(wanted))


def bare_locale(code: str) -> str:
    """A locale's code without its encoding and modifier: de_DE for de_DE.UTF-8@euro."""
    return re.split("[.@]", code)[0]


def is_specific(code: str) -> bool:
    """Whether a code has more than a language: a script, a region or a modifier."""
    return bool(re.search("[-_@]", code))


@lru_cache(1024)
def script_of(code: str) -> str:
    """The script that a code names or implies: Hant for zh_TW, and Latn for sr@latin or de.

    An unknown modifier, as in en@shaw, counts as a script. An unknown language has "".
    """
    from babel.core import get_global

    if (modifier := code.partition("@")[2].lower()) not in ("", "euro"):
        return MODIFIERS.get(modifier, modifier)
    language, *rest = _subtags(bare_locale(code))
    if script := next((x for x in rest if len(x) == 4 and x.isalpha()), None):
        return script.title()
    likely = get_global("likely_subtags")
    keys = [*(f"{language}_{x.upper()}" for x in rest), language]
    return next((likely[key].split("_")[1] for key in keys if key in likely), "")


def named_script(code: str) -> str | None:
    """The script that a code names, or that its region implies. A bare language names none."""
    return (script_of(code) or None) if is_specific(code) else None


def locale_fits(code: str, language: str) -> bool:
    """Whether a catalogue's code can mean a language: zh_CN fits zh and zh-Hans, not zh-Hant."""
    bare = bare_locale(code)
    if not (same_language(bare, language) and is_specific(code) and is_specific(language)):
        return same_language(bare, language)
    regions = [{x for x in _subtags(own)[1:] if len(x) != 4} for own in (bare, language)]
    in_region = regions[0] <= regions[1] or regions[0] >= regions[1]
    return in_region and script_of(code) == script_of(language)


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


def mentions(label: str, languages: tuple[str, ...]) -> list[str]:
    """The languages that a word of a label names, even if inflected, as `Deutscher` is."""
    words = re.findall(r"[^\W\d_]+", label)
    stems = [x[:end] for x in words for end in (None, -1, -2) if len(x[:end]) > 3]
    codes = [code_of(x, languages) for x in stems + (words if "_" in label else [])]
    return [x for x in languages if any(code and closeness(code, x) for code in codes)]


def named_in_order(name: str, first: str, second: str) -> bool:
    """Whether a file's name holds a pair of languages, as news.de-en.tsv or german_english does."""
    word = r"([^\W\d_]+)"
    for pair in re.findall(rf"(?<![^\W\d_])(?={word}(?:[-_ ]to[-_ ]| - |[-_2]){word})", name):
        a, b = (code_of(x, (first, second)) for x in pair)
        if a and b and a != b and closeness(a, first) and closeness(b, second):
            return True
    return False


def _ending(name: str, languages: tuple[str, str]) -> str | None:
    """The language that ends a name: a.de, train_de.txt, german.txt, but not a.de-en."""
    last = re.sub(r"\.(txt|sgml?|xml)$", "", name).rpartition(".")[2]
    parts = [code_of(x, languages) for x in re.split("[-_ ]", last)]
    if len(parts) > 1 and all(any(x and closeness(x, y) for x in parts) for y in languages):
        return None
    for code in (code_of(last, languages), parts[-1]):
        if code and any(closeness(code, language) for language in languages):
            return code
    return parts[0] if len(last) == 2 and last not in NO_LANGUAGE else None


def misnamed(names: tuple[str, str], languages: tuple[str, str]) -> list[str | None]:
    """For a source's file and a target's, the language of its name if that is plainly wrong."""
    codes = [_ending(name, languages) for name in names]
    return [
        code
        if code and not closeness(code, own) and (all(codes) or closeness(code, other))
        else None
        for code, own, other in zip(codes, languages, languages[::-1], strict=True)
    ]


def swapped(names: tuple[str, str], languages: tuple[str, str]) -> bool:
    codes = [_ending(name, languages) for name in names]
    return all(
        code and closeness(code, other) > closeness(code, own)
        for code, own, other in zip(codes, languages, languages[::-1], strict=True)
    )
