import random
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacremoses import MosesPunctNormalizer

from ddrs.formats.moses import CURLY, LETTERS, MARKED, STAND_IN, Moses
from ddrs.text.moses_rules import punctuation_normaliser

MOSES = {language: Moses(language) for language in ("en", "de", "fr", "fi", "cs")}
BITS = [
    *"aZé7sя中.,'\"-($?:@ \t\x01\xa0",
    " ",
    " ",
    CURLY,
    STAND_IN,
    "Mr.",
    "No.",
    "...",
    " l'",
    " the ",
]
TEXTS = st.lists(st.sampled_from(BITS), max_size=20).map("".join)


@pytest.mark.parametrize("apostrophe", ["'", CURLY])
@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("en", "I don't know Tom's mother-in-law."),
        ("en-US", "I don't know."),
        ("fr", "L'eau de l'homme, aujourd'hui."),
        ("FR", "L'eau de l'homme."),
        ("fra", "L'eau de l'homme."),
        ("de", "Wie geht's, O'Brien?"),
    ],
)
def test_apostrophes_and_hyphens_come_back_where_they_were(language, line, apostrophe):
    moses, line = Moses(language), line.replace("'", apostrophe)
    assert moses.detokenise(moses.tokenise(line)) == line


def test_a_combining_accent_stays_with_its_letter():
    assert Moses("de").tokenise(unicodedata.normalize("NFD", "über")) == ["über"]


@pytest.mark.parametrize("language", MOSES)
@settings(max_examples=400)
@given(line=TEXTS)
def test_the_short_cuts_equal_sacremoses_on_the_whole_line(language, line):
    moses = MOSES[language]
    words = moses.tokenise(line)
    assert words == moses._tokenise_all(line)
    for tokens in (words, line.split()):
        assert moses.detokenise(tokens) == moses._detokenise_all(
            MARKED.sub(r"\1", " ".join(tokens))
        )


def test_moses_takes_every_plain_letter_for_one():
    line = " ".join(
        f"ab. {x}{x}" for x in re.findall(f"[{LETTERS}]", "".join(map(chr, range(2000))))
    )
    assert MOSES["en"].tokenise(line) == MOSES["en"]._tokenise_all(line)


@pytest.mark.parametrize("language", ["en", "de", "fr", "cs", "ro"])
def test_the_guarded_punctuation_rules_equal_sacremoses(language):
    plain, guarded = MosesPunctNormalizer(language), punctuation_normaliser(language)
    parts = [*{x for rule in plain.substitutions for x in rule[0]}, *"a1 " * 4, "\xa0", "\r"]
    parts += [rule[0].replace("\\", "") for rule in plain.substitutions]
    rng = random.Random(0)
    for _ in range(3000):
        line = "".join(rng.choices(sorted(parts), k=rng.randrange(12)))
        assert guarded(line) == plain.normalize(line)
