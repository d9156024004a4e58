import json

import pytest

from ddrs import UserError
from ddrs.cli.jobs import run_step
from ddrs.corpus.read import read_lines
from ddrs.corpus.store import Corpus
from ddrs.corpus.subwords import load_subwords


def prepare_step(lab, pairs, **clean):
    data = {"train": lab.text("train", *zip(*pairs, strict=True)), "clean": clean}
    return lab.step(lab.plan(data=data).models["teacher-1"].model).read().corpus


def test_the_filter_counts_what_it_drops_and_shifts_no_line(lab):
    pairs = [
        ("a\u2028b\x85c", "x\x0cy\rz"),
        ("", "x"),
        ("a " * 9, "x " * 8),
        ("a b c d e", "x y"),
        ("a\tb", "y z"),
        ("a", " "),
    ]
    output = lab.run(prepare_step(lab, pairs, max_length=8, max_ratio=2))
    corpus, subwords = Corpus(output), load_subwords(output)
    sides = corpus.source, *corpus.references
    stored = [[subwords.decode(side[i]) for side in sides] for i in range(len(corpus))]
    assert stored == [["a b c", "x y z"], ["a b", "y z"]]
    assert list(read_lines(output / "source.txt")) == [pairs[0][0], pairs[4][0]]
    counts = json.loads((output / "corpus.json").read_text())["counts"]
    assert counts == {"kept": 2, "empty": 2, "over max_length": 1, "over max_ratio": 1}


def test_a_corpus_that_the_filter_empties_is_an_error(lab):
    name = prepare_step(lab, [("a b c", "x")], max_length=2)
    with pytest.raises(UserError, match=r"empty after filtering \(1 over max_length\)"):
        lab.run(name)
    assert not lab.step(name).output.exists()


def test_a_file_edited_after_planning_is_not_stored_under_the_old_fingerprint(lab):
    text = lab.step(prepare_step(lab, [("a", "x")])).read().text
    (lab.path / "train.en").write_text("b\n")
    with pytest.raises(UserError, match="has changed since"):
        run_step(lab.step(text).path)


def test_a_cut_store_is_noticed(lab):
    output = lab.run(prepare_step(lab, [("a b", "x y")]))
    (output / "source.tokens").write_bytes(b"1234")
    with pytest.raises(UserError, match="damaged"):
        Corpus(output)
