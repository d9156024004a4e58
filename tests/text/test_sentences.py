import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacremoses.corpus import NonbreakingPrefixes

from ddrs.text.moses_rules import nonbreaking_prefixes
from ddrs.text.sentences import encode_in_parts, sentence_ends


@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("en", "Go.|Now.|Run!|Why?|Fine."),
        ("en", 'He said "no."|Dr. J. Li left.'),
        ("en", "Col. Ray has approx. 30 cats, see fig. 2.|He is 25.|She said no.|So did I."),
        ("en", "THE U.S. ARMY AND GEN. LEE.|THEY LEFT."),
        ("en", "Use cups, plates etc. for it.|Done."),
        ("en", "Select column A.|Click J. Smith."),
        ("en", "all lower.|case here."),
        ("de", "Am 3. Mai kamen ca. Hundert Kinder bzw. Eltern, vgl. Anhang.|Gut."),
        ("de-AT", "Das ist z. B. Gold.|Vgl. Seite 2."),
        ("fr", "Il dit « Non. »|M. Roux part."),
    ],
)
def test_a_line_is_split_where_its_sentences_end(language, line):
    text = line.replace("|", " ")
    cuts = [i for i, x in enumerate(line) if x == "|"]
    assert list(sentence_ends(text, language)) == [(i, i + 1) for i in cuts]


def test_chinese_sentences_need_no_space():
    assert list(sentence_ends("你好。再见。", "zh")) == [(3, 3)]


@pytest.mark.parametrize("language", ["en", "de", "ru", "xx"])
def test_the_abbreviations_are_sacremoses_own(language):
    assert nonbreaking_prefixes(language) == list(NonbreakingPrefixes().words(language))


def parts(line, most):
    return ["".join(part) for part in encode_in_parts(line, list, most)]


def test_a_long_sentence_is_cut_between_words_or_else_anywhere():
    assert parts("ab cd ef gh", 6) == ["ab cd", "ef gh"]
    assert parts("abcdefg", 5) == ["abcde", "fg"]


@given(st.text('aB .!"。', max_size=120), st.integers(1, 9))
def test_every_part_fits_and_nothing_is_lost(line, most):
    found = parts(line, most)
    assert all(len(part) <= most for part in found)
    assert "".join("".join(found).split()) == "".join(line.split())
