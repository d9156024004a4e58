import unicodedata

import pytest

from ddrs.corpus.moses import CURLY, Moses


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
