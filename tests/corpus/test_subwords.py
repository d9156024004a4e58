import tempfile
import unicodedata
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ddrs.corpus.moses import Moses
from ddrs.corpus.subwords import Subwords
from ddrs.corpus.symbols import SPECIALS, UNKNOWN

GERMAN = Moses("de")


def learn(lines, merges=30):
    words = Counter(word for line in lines * 2 for word in GERMAN.tokenise(line))
    return Subwords.learn(GERMAN, GERMAN, words, merges)


@pytest.mark.parametrize("merges", [0, 5, 1000])
def test_ordinary_text_comes_back_as_it_was(merges):
    lines = ['Der Mann (im T-Shirt) ruft: "Grüß Gott!"', "Tom & Jerry zahlen 3,50 Euro."]
    subwords = learn(lines, merges)
    assert [subwords.decode(subwords.encode(line)) for line in lines] == lines


@given(st.text(st.characters(codec="utf-8", min_codepoint=32, exclude_characters="-"), min_size=1))
@example("a@@ b @@ @@c <unk> </s> <blank> </w> &amp;")
@example("a\u2028b\x85c\x0cd\re\tf")
def test_any_text_stays_text_and_its_codes_reload(line):
    with tempfile.TemporaryDirectory() as folder:
        learn([line]).save(Path(folder))
        subwords = Subwords.load(Path(folder))
    ids = subwords.encode(line)
    assert ids == learn([line]).encode(line)
    assert all(i >= len(SPECIALS) for i in ids)
    assert "".join(subwords.decode(ids).split()) == "".join(
        unicodedata.normalize("NFC", line).split()
    )


def test_a_new_word_is_spelt_and_a_new_character_is_unknown():
    subwords = learn(["haus maus laus"])
    assert subwords.decode(subwords.encode("salum hau")) == "salum hau"
    assert subwords.encode("ж") == [UNKNOWN]


def test_no_marker_reaches_the_output():
    subwords = learn(["ab-cd"], merges=0)
    ids = subwords.encode("ab-cd")
    assert subwords.decode([*range(len(SPECIALS)), ids[0]]) == "a"
    assert subwords.decode(ids[:5]) == "ab-"


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("ab. cd ef", ["ab.", "cd ef"]),
        ("ab cd ef", ["ab cd", "ef"]),
        ("abcdefg", ["abcde", "fg"]),
        ("abcde", ["abcde"]),
    ],
)
def test_a_long_line_is_cut_after_a_sentence_or_else_a_word(line, parts):
    subwords = learn([line], merges=0)
    assert [subwords.decode(ids) for ids in subwords.split(subwords.encode(line), 5)] == parts
