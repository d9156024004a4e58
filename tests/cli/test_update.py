"""`ddrs init --from` continues a student on its old references and on new text."""

import shutil
from pathlib import Path

import pytest

from ddrs import UserError
from ddrs.cli import update
from ddrs.config.experiment import load_experiment
from ddrs.corpus import grammar
from ddrs.corpus.store import Corpus
from ddrs.corpus.texts import SOURCE, read_text, stored_lines
from ddrs.model.folder import ModelSettings
from ddrs.text.subwords import load_subwords
from tests.cli.test_init import run
from tests.experiments import Lab

OLD = list(grammar.generate("train", 40))
LM = {"order": 2, "megabytes": 3, "features": True}


def write(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    return path


def new_pairs(start):
    return list(grammar.generate("train", start + 60))[start:]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A shape that no preset gives ddrs-lean, with a teacher's references and human ones."""
    lab = Lab(tmp_path_factory.mktemp("old"))
    search = {"lm": {"order": 2}, "shortlist": {"frequent": 7}, "decoding": {"beam": 2}}
    student = search | {"model": {"frames_per_token": 5, "decoder_layers": 1}}
    plan = lab.plan(
        data={"train": lab.text("train", *zip(*OLD, strict=True))},
        references=[{"teachers": 1}, "human"],
        variants={"ddrs-lean": {"student": student, "finetune": {"objective": "nmla"}}},
    )
    for name in ("teacher-1", "ddrs-lean"):
        lab.model(plan, name)
    return lab


def updated(folder, earlier, *files):
    run("init", folder, "--from", earlier, "--train", *files)
    lab = Lab(folder)
    plan = lab.plan_of(folder / "config.yaml")
    return lab, plan, lab.step(plan.training_of("updated")).read()


def test_an_update_keeps_the_model_replays_its_references_and_can_be_updated(
    old, tmp_path, build, monkeypatch
):
    monkeypatch.setattr(update, "PASSES", 0.2)
    shutil.copytree(old.path, earlier := tmp_path / "earlier")
    lab, plan, step = updated(tmp_path / "may", earlier, write(tmp_path / "a.tsv", new_pairs(40)))
    shutil.rmtree(earlier)
    wanted = plan.with_inputs(plan.default_steps)
    assert not [name for name in wanted if name.startswith(("teacher", "translate"))]
    assert step.objective.kind == "nmla"

    rows, _ = build(lab, plan, "update")
    assert {(x["system"], x["test_set"]) for x in rows if x["bleu"]} == {
        (system, text) for system in ("previous", "updated") for text in ("old", "new")
    }
    before, after = old.results / "micro/models/ddrs-lean", lab.model(plan, "updated")
    assert load_subwords(before).symbols == load_subwords(after).symbols
    one, other = map(ModelSettings.read, (before, after))
    assert (one.blueprint, one.decoding) == (other.blueprint, other.decoding)
    assert other.shortlist and other.lm

    corpus = lab.run(step.corpus)
    sources = set(stored_lines(corpus / SOURCE))
    held = set(stored_lines(lab.path / "new/test" / SOURCE))
    assert len(Corpus(corpus).references) == 2
    assert {x for x, _ in OLD} < sources
    assert sources & {x for x, _ in new_pairs(40)}
    assert held and not held & (sources - {x for x, _ in OLD})

    file = write(tmp_path / "b.tsv", new_pairs(100))
    again, _, later = updated(tmp_path / "june", lab.path, file)
    assert set(stored_lines(again.path / "old/corpus" / SOURCE)) == sources
    assert later.training.learning_rate == step.training.learning_rate


def test_a_short_new_text_is_repeated_and_old_sources_are_not_scored_as_new(old, tmp_path):
    pairs = new_pairs(40)
    train, test = (
        write(tmp_path / "a.tsv", pairs[:2]),
        write(tmp_path / "b.tsv", [OLD[0], pairs[2]]),
    )
    lab, plan, step = updated(tmp_path / "new", old.path, train, "--test", test)
    sources = list(stored_lines(lab.run(step.corpus) / SOURCE))
    repeats = sum(x in dict(pairs[:2]) for x in sources)
    share = load_experiment(lab.path / "config.yaml").config.replay.new_share
    assert repeats > 2 and repeats / len(sources) == pytest.approx(share, rel=0.4)
    (text,) = {row.text for row in plan.tables["update"].rows if row.test_set == "new"}
    assert list(stored_lines(lab.run(text) / SOURCE)) == [pairs[2][0]]


@pytest.fixture(scope="module")
def lean(tmp_path_factory):
    """A student of human references alone, whose search has features."""
    lab = Lab(tmp_path_factory.mktemp("lean"))
    student = {"lm": LM, "shortlist": {}, "decoding": {"beam": 2}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ddrs.decode.spsa.STEPS", 2)
        lab.model(lab.plan(references=["human"], variants={"own": {"student": student}}), "own")
    return lab


def test_the_search_keeps_its_features_and_its_size(lean):
    assert update.OldStudent.find(lean.path).settings(["We work."])["student"]["lm"] == LM


def test_new_text_that_the_old_project_held_out_is_learned(lean, tmp_path):
    student = update.OldStudent.find(lean.path)
    student.copy(tmp_path / "before")
    pairs = list(dict(read_text(tmp_path / "before/test")).items())
    rest, test = dict(pairs[-1:]), write(tmp_path / "b.tsv", new_pairs(40)[:2])
    train = write(tmp_path / "a.tsv", pairs[:-1])
    lab, _, step = updated(tmp_path / "new", lean.path, train, "--test", test)
    assert set(stored_lines(lab.path / "old/test" / SOURCE)) == rest.keys()
    learned = set(stored_lines(lab.run(step.corpus) / SOURCE))
    learned -= set(stored_lines(lab.path / "old/corpus" / SOURCE))
    assert learned and learned <= dict(pairs[:-1]).keys()

    with pytest.raises(UserError, match="every line of the old `test` set"):
        updated(tmp_path / "all", lean.path, write(train, pairs), "--test", test)


@pytest.mark.parametrize(
    ("earlier", "more", "message"),
    [
        ("results", [], "has no trained student"),
        ("results/micro/models/teacher-1", [], "has no trained student"),
        (".", ["--teacher", "t5"], "otherwise only --valid and --test"),
        (".", [], "too short to hold any out: give --test"),
    ],
)
def test_what_cannot_be_updated_is_refused_and_leaves_nothing(
    old, tmp_path, earlier, more, message
):
    file = write(tmp_path / "a.tsv", [("We work.", "Wir arbeiten.")])
    with pytest.raises(UserError, match=message):
        updated(tmp_path / "new", old.path / earlier, file, *more)
    assert not list(Path(tmp_path, "new").glob("*/*"))
