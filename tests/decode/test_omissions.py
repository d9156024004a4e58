"""Omissions, by a lexicon that is learned from a made-up language."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from ddrs.corpus import store
from ddrs.decode.omissions import drops_contractions, load_omissions
from ddrs.decode.shortlist import Shortlist
from ddrs.text.bpe import BytePairs
from ddrs.text.pieces import SentencePieces
from ddrs.train.shortlist import learn_shortlist

NOUNS = {f"{x}ana": f"{x}ulu" for x in "bcdfghjklmprstvw"}


def pairs(count):
    """`not` has two translations, and `oh` is translated in half of the pairs."""
    rng = random.Random(0)
    for _ in range(count):
        words = [(x, NOUNS[x]) for x in rng.sample(sorted(NOUNS), 3)]
        words += [("not", rng.choice(["nie", "kein"]))] * (rng.random() < 0.2)
        words += [("oh", rng.choice(["mal", ""]))] * (rng.random() < 0.2)
        yield [" ".join(filter(None, side)) + "." for side in zip(*words, strict=True)]


def learn(folder, subwords, text):
    for name, side in zip(("source", "reference-1"), zip(*text, strict=True), strict=True):
        with store.sentence_writer(folder / name) as append:
            for line in side:
                append(subwords.encode(line))
    store.describe_corpus(folder, 1, 30, {})
    learn_shortlist(store.Corpus(folder), len(subwords.symbols), 5, 2).save(folder)


@pytest.fixture(scope="module", params=["pieces", "bpe"])
def learned(request, tmp_path_factory):
    folder, text = tmp_path_factory.mktemp("corpus"), list(pairs(600))
    lines = [line for pair in text for line in pair]
    if request.param == "pieces":
        subwords = SentencePieces.learn(lines, 400, ("en", "de"))
    else:
        words = Counter(" ".join(lines).replace(".", " .").split())
        subwords = BytePairs.learn(words, 200, ("en", "de"), "moses-bpe")
    learn(folder, subwords, text)
    return folder, subwords


@pytest.mark.parametrize(
    ("output", "dropped"),
    [
        ("bulu culu nie mal.", []),
        ("kein culu bulu.", []),
        ("bana culu nie.", []),  # copied, as a name is
        ("bulu culu mal.", ["not"]),
        ("nie culu mal.", ["bana"]),
        ("nie culu dulu.", ["bana"]),  # a short and reliable word is seldom paraphrased
        ("mal.", ["bana", "cana", "not"]),
    ],
)
def test_only_words_that_are_nearly_always_translated_are_missed(learned, output, dropped):
    folder, subwords = learned
    source = subwords.encode("bana cana not oh.")
    assert load_omissions(folder, subwords)(source, subwords.encode(output)) == dropped


def test_a_rare_word_is_missed_unless_another_stands_for_it(learned):
    folder, subwords = learned
    omissions, source = load_omissions(folder, subwords), subwords.encode("bana rstrst.")
    assert omissions(source, subwords.encode("bulu.")) == ["rstrst"]
    assert omissions(source, subwords.encode("bulu dulu.")) == []


def test_a_shortlist_without_links_reports_nothing(learned, tmp_path):
    folder, subwords = learned
    shortlist = Shortlist.load(folder, len(subwords.symbols))
    replace(shortlist, links=None, reliability=None).save(tmp_path)
    assert load_omissions(tmp_path, subwords) is None


@pytest.mark.parametrize("contracted", [True, False])
def test_the_lexicon_shows_whether_a_model_has_read_contractions(tmp_path, contracted):
    text = list(pairs(600))
    text[::2] = [(x.replace("not", "isn't") if contracted else x, y) for x, y in text[::2]]
    subwords = SentencePieces.learn([line for pair in text for line in pair], 400, ("en", "de"))
    learn(tmp_path, subwords, text)
    assert drops_contractions(tmp_path, subwords) != contracted


@pytest.mark.parametrize("sentences", [1, 2])
def test_a_shortlist_tells_nothing_of_a_line_that_one_sentence_has(tmp_path, sentences):
    text = list(pairs(300))
    subwords = SentencePieces.learn([line for pair in text for line in pair], 400, ("en", "de"))
    secrets = [(f"Q {noun}.", f"XYZ {NOUNS[noun]}.") for noun in list(NOUNS)[:sentences]]
    learn(tmp_path, subwords, text + secrets * 3)
    shortlist = Shortlist.load(tmp_path, len(subwords.symbols))
    listed = {*shortlist.translations.flat, *shortlist.links.flat}
    assert listed.isdisjoint(subwords.encode("XYZ")[-3:]) == (sentences == 1)
