import hashlib
import random

import pytest

from ddrs.corpus import grammar


def test_the_parts_share_no_sentence():
    parts = [dict(grammar.generate(part, 2000)) for part in ("train", "valid", "test")]
    assert len(parts[0] | parts[1] | parts[2]) == 6000


def test_the_text_is_frozen():
    """Fingerprints know the synthetic text only by its size, so the grammar may not change."""
    text = repr(list(grammar.generate("train", 500)))
    assert hashlib.sha256(text.encode()).hexdigest()[:12] == "af312da44b84"


@pytest.fixture(scope="module")
def translations():
    rng = random.Random(0)
    return dict(grammar.sentence(rng) for _ in range(30000))


def test_a_sentence_has_both_word_orders(translations):
    assert translations["I must leave tomorrow."] == [
        "Ich muss morgen gehen.",
        "Morgen muss ich gehen.",
    ]


@pytest.mark.parametrize(
    ("english", "german"),
    [
        ("A small child ", "ein kleines kind"),
        ("The good men ", "die guten männer"),
        ("My new friend ", "mein neuer freund"),
        (" a big table ", "einen großen tisch"),
        (" the new lamp ", "die neue lampe"),
        ("with our children ", "mit unseren kindern"),
        ("with the quiet woman ", "mit der ruhigen frau"),
        ("because he must sing.", "weil er singen muss."),
        ("because he must sing.", "denn er muss singen."),
        ("The women can ", "können"),
    ],
)
def test_german_agrees(translations, english, german):
    found = [right for source, right in translations.items() if english in source]
    assert found
    assert all(any(german in text.lower() for text in right) for right in found)
