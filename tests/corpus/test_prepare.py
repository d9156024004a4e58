import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddrs import UserError
from ddrs.cli.jobs import look, run_step
from ddrs.config.data import HeldOut
from ddrs.corpus import chunks, grammar
from ddrs.corpus.clean import is_foreign, main_script, script_code
from ddrs.corpus.held_out import is_held_out, keys_of
from ddrs.corpus.statistics import describe
from ddrs.corpus.store import Corpus
from ddrs.corpus.texts import read_references, read_text, stored_lines
from ddrs.text.subwords import load_subwords
from tests.train.runs import job_of

ALL_RULES = {"duplicates": True, "script": True, "overlap": True}
PIECES = {"kind": "sentencepiece"}


def text(lab, name, pairs):
    return lab.text(name, *zip(*pairs, strict=True))


def prepare_step(lab, pairs, **data):
    return lab.plan(data={"train": text(lab, "train", pairs), **data}).prepared["parallel"]


def stored(output):
    corpus, subwords = Corpus(output), load_subwords(output)
    sides = corpus.source, *corpus.references
    return [tuple(subwords.decode(side[i]) for side in sides) for i in range(len(corpus))]


def test_each_rule_has_a_count_and_a_sample_and_no_line_shifts(lab):
    dropped = {
        "empty": ("a", " "),
        "overlap": ("SEEN  before", "y"),
        "wrong script": ("a b", "это не немецкий"),
        "duplicate": ("A b", "y z"),
        "too long": ("a " * 9, "x " * 8),
        "length ratio": ("a b c d e", "x y"),
    }
    kept = [("a\u2028b\x85c", "x\x0cy\rz"), ("a\tb", "y z"), *((f"b {i}", "x y") for i in range(9))]
    pairs = [*kept[:2], *dropped.values(), *kept[2:]]
    tests = {"news": text(lab, "news", [("seen before", "schon da"), ("", "")] * 2)}
    clean = ALL_RULES | {"max_length": 8, "max_ratio": 2}
    plan = lab.plan(data={"train": text(lab, "train", pairs), "clean": clean, "test": tests})
    output = lab.run(plan.prepared["parallel"])

    assert stored(output)[:3] == [("a b c", "x y z"), ("a b", "y z"), ("b 0", "x y")]
    assert list(stored_lines(output / "source.txt")) == [source for source, _ in kept]
    assert [pairs[line] for line in Corpus(output).lines] == kept
    rules = json.loads((output / "look.json").read_text())["rules"]
    assert rules.pop("held out")["count"] == rules.pop("not sampled")["count"] == 0
    assert rules == {rule: {"count": 1, "samples": [list(x)]} for rule, x in dropped.items()}
    (test,) = lab.step(plan.models["teacher-1"].model).read().after
    assert len(list(read_text(lab.run(test)))) == 4  # never cleaned


@pytest.mark.parametrize(
    ("usual", "line", "allowed", "foreign"),
    [
        ("Guten Tag", "Ἀθῆναι heißt die Stadt Athen", [], False),
        ("Guten Tag", "Ἀθῆναι heißt die Stadt Athen", ["Latin"], True),
        ("Guten Tag", "Việt Nam, 5 µm, \ufb01n", ["latin"], False),
        ("Guten Tag", "2014 (3)", [], False),
        ("これはペンです", "東京都", [], False),
        ("这是一支笔", "我用 Windows 写的", [], False),
        ("这是一支笔", "This is a pen", [], True),
    ],
)
def test_the_script_of_a_line(usual, line, allowed, foreign):
    codes = [script_code(name) for name in allowed]
    scripts = np.array([main_script(x, codes) for x in [usual] * 20 + [line]], np.uint32)
    assert is_foreign(scripts, codes).tolist() == [False] * 20 + [foreign]


def test_a_corpus_that_slips_by_a_line_is_refused_unless_that_is_switched_off(lab):
    sources, targets = zip(*grammar.generate("train", 500), strict=True)
    pairs = list(zip(sources, [*targets[:200], *targets[201:], ""], strict=True))
    with pytest.raises(UserError, match=r"train\.de: .* out of step from about line 201"):
        lab.run(prepare_step(lab, pairs))
    assert len(Corpus(lab.run(prepare_step(lab, pairs, clean={"check_alignment": False})))) == 499


def test_a_link_keeps_the_name_that_tells_its_format(lab):
    (lab.path / "3fa9c1").write_text("a b,x y\n")
    (lab.path / "pairs.csv").symlink_to("3fa9c1")
    assert stored(lab.run(lab.plan(data={"train": "pairs.csv"}).prepared["parallel"])) == [
        ("a b", "x y")
    ]


def carved(lab, pairs):
    data = {"train": text(lab, "all", pairs), "valid": None, "test": None, "held_out": 0.1}
    plan = lab.plan(data=data | {"subwords": PIECES})
    teacher = lab.step(plan.models["teacher-1"].model).read()
    held = (set(read_text(lab.run(name))) for name in (teacher.valid, *teacher.after))
    return set(stored(lab.run(teacher.corpus))), *held


def test_one_file_is_split_by_source_and_more_data_moves_no_pair(lab):
    pairs = list(grammar.generate("train", 200))
    pairs += [(source.upper(), "noch eine") for source, _ in pairs[:100]]
    before, after = carved(lab, pairs[:100]), carved(lab, pairs[::-1])
    assert all(old and old < new for old, new in zip(before, after, strict=True))
    assert set.union(*after) == set(pairs)
    sources = [{source.lower() for source, _ in part} for part in after]
    assert sum(map(len, sources)) == len(set.union(*sources))


def test_the_hash_that_splits_is_frozen():
    keys = keys_of(f"sentence {i}" for i in range(40))
    parts = (is_held_out(keys, HeldOut(share=0.1, parts=[x])) for x in ("valid", "test"))
    assert [part.nonzero()[0].tolist() for part in parts] == [[28], [17, 26, 30]]


def test_too_few_pairs_to_hold_any_out(lab):
    plan = lab.plan(data={"train": text(lab, "all", [("a", "x")]), "valid": None})
    with pytest.raises(UserError, match=r"raise data\.held_out"):
        lab.run(plan.models["teacher-1"].model)


def test_corpora_are_joined_with_their_further_references(lab):
    one, two = text(lab, "one", [("a", "x")]), text(lab, "two", [("b", "y"), ("c", "z")])
    two["target"] = [two["target"], text(lab, "more", [("b", "y y"), ("c", "")])["target"]]
    plan = lab.plan(data={"train": [one, two], "valid": [one, two]})
    teacher = lab.step(plan.models["teacher-1"].model).read()
    expected = [("a", "x", ""), ("b", "y", "y y"), ("c", "z", "")]
    assert (
        stored(lab.run(teacher.corpus)) == list(read_references(lab.run(teacher.valid))) == expected
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["moses-bpe", "sentencepiece"])
def test_two_cores_and_small_chunks_store_what_one_pass_does(lab, monkeypatch, kind):
    pairs = list(grammar.generate("train", 40)) * 2
    folder = lab.run_inputs(prepare_step(lab, pairs, clean=ALL_RULES, subwords={"kind": kind}))
    found = []
    for cores, lines in ((1, 1000), (2, 7)):
        monkeypatch.setattr(chunks, "LINES", lines)
        (output := lab.path / str(cores)).mkdir()
        folder.read().run(job_of(folder, output, threads=cores))
        found.append({file.name: file.read_bytes() for file in output.iterdir()})
    assert found[0] == found[1]


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n")), min_size=1))
def test_chunks_hold_every_line_in_its_place(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "chunked"
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    for chunk in chunks.read_chunks([[path, path], [path]]):
        assert chunk.columns()[-1] == (lines * 2)[chunk.rows] == lines


def test_lower_case_and_plain_punctuation_stay_with_the_subwords(lab):
    data = {"lowercase": True, "normalise_punctuation": True, "subwords": PIECES}
    output = lab.run(prepare_step(lab, [("It\u2019s Big", "„Groß“")], **data))
    assert stored(output) == [("it's big", '"groß"')]
    subwords = load_subwords(output)
    assert subwords.lowercase
    assert subwords.encode("IT'S BIG") == Corpus(output).source[0]


@pytest.mark.parametrize(
    "codes", ["#version: 0.2\nl o\nlo w\ne r</w>\n", "l o 9\r\nlo w 8\r\ne r</w> 7"]
)
def test_segmented_text_keeps_the_segmentation_of_its_codes(lab, codes):
    (lab.path / "codes").write_text(codes, newline="")
    train = text(lab, "train", [("low@@ er &apos;", "s@@ low@@ er .")]) | {"segmented": True}
    plan = lab.plan(data={"train": train, "subwords": {"kind": "bpe", "codes": "codes"}})
    output = lab.run(plan.prepared["parallel"])
    corpus, subwords = Corpus(output), load_subwords(output)
    assert [subwords.symbols[i] for i in corpus.references[0][0]] == ["s@@", "low@@", "er", "."]
    assert stored(output) == [("lower &apos;", "slower .")]
    assert subwords.encode("low@@ er") == subwords.encode("lower")


@pytest.mark.parametrize(
    ("codes", "message"),
    [("a b\nnot a merge\n", "codes, line 2"), ("the 9\nof 7\n", "a dictionary")],
)
def test_codes_that_are_none_are_refused(lab, codes, message):
    (lab.path / "codes").write_text(codes)
    with pytest.raises(UserError, match=message):
        lab.run(prepare_step(lab, [("a", "x")], subwords={"kind": "bpe", "codes": "codes"}))


def test_the_look_says_what_does_not_fit_and_what_would(lab, capsys):
    pairs = [("a", "x x x x"), ("a", "x y x y"), ("b", "x"), ("b", "y")]  # 7, 4, 1 and 1 frames
    data = {"train": text(lab, "train", pairs)}
    plan = lab.plan(data=data, student={"model": {"frames_per_token": 2}})
    lab.run(plan.prepared["parallel"])
    look(plan.path(lab.results))
    printed = capsys.readouterr().out
    assert "4 read, 4 kept" in printed
    assert "25.00% of the targets do not fit 2 frames" in printed
    assert "set student.model.frames_per_token to 3" in printed


def test_a_corpus_that_cleaning_empties_is_an_error(lab):
    name = prepare_step(lab, [("a b c", "x")], clean={"max_length": 2})
    with pytest.raises(UserError, match=r"empty after cleaning \(1 too long\)"):
        lab.run(name)
    assert not lab.step(name).output.exists()


def test_a_file_edited_after_planning_is_not_stored_under_the_old_fingerprint(lab):
    (name,) = lab.step(prepare_step(lab, [("a", "x")])).read().texts
    (lab.path / "train.en").write_text("b\n")
    with pytest.raises(UserError, match="has changed since"):
        run_step(lab.step(name).path)


def test_a_cut_store_is_noticed(lab):
    output = lab.run(prepare_step(lab, [("a b", "x y")]))
    (output / "source.tokens").write_bytes(b"1234")
    with pytest.raises(UserError, match="damaged"):
        Corpus(output)


def test_the_look_tells_of_a_small_corpus_and_of_small_held_out_sets(lab):
    pairs = list(grammar.generate("train", 200))
    data = {"train": text(lab, "all", pairs), "valid": None, "held_out": 0.03}
    prepared = {"parallel": lab.run(lab.plan(data=data).prepared["parallel"])}
    assert "too few to learn" in describe(prepared, 2, from_scratch=True)
    assert "too few to learn" not in (advice := describe(prepared, 2))
    assert "set data.held_out to 0.1." in advice


def test_a_larger_corpus_is_cut_to_a_sample_from_all_over_it(lab):
    pairs = [(f"a {i}", f"x {i}") for i in range(400)]
    output = lab.run(prepare_step(lab, pairs, clean={"max_pairs": 50}))
    kept = stored(output)
    assert len(kept) == 50
    assert kept == [pairs[line] for line in Corpus(output).lines]
    assert {line // 100 for line in Corpus(output).lines} == {0, 1, 2, 3}
