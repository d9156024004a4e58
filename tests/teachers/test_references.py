"""References from elsewhere, and models to start from."""

import json
import sys

import pytest
import torch
import yaml
from safetensors.torch import load_file

from ddrs import Translator, UserError
from ddrs.corpus import grammar
from ddrs.corpus.store import Corpus
from ddrs.text.subwords import load_subwords

# Cleaning drops the second pair.
SOURCES, TARGETS = ["a b", "", "b c", "c a", "Bob"], ["x y", "z", "y z", "z x", "Bob"]


@pytest.fixture
def merged(lab):
    def merged(references, files=(), **settings):
        for name, lines in dict(files).items():
            (lab.path / name).write_text("".join(f"{line}\n" for line in lines))
        data = {"train": lab.text("train", SOURCES, TARGETS)}
        lab.last = plan = lab.plan(data=data, references=references, **settings)
        output = lab.run(lab.step(plan.models["ddrs"].model).read().corpus)
        subwords, counts = load_subwords(output), json.loads((output / "corpus.json").read_text())
        return [list(map(subwords.decode, x)) for x in Corpus(output).references], counts["counts"]

    return merged


def test_files_stay_aligned_through_cleaning_and_no_teacher_is_trained(lab, merged):
    files = {
        "llm": ["x x", "y", "b c", "z " * 30, "Bob", ""],
        "other": ["", "z", "y y", "z z", "x"],
    }
    found, counts = merged([{"translations": "llm"}, {"translations": "other"}, "human"], files)
    assert found == [
        ["x x", "", "", "Bob"],
        ["", "y y", "z z", "x"],
        ["x y", "y z", "z x", "Bob"],
    ]
    assert [counts[f"{x} references"] for x in ("empty", "copied", "runaway")] == [1, 1, 1]
    assert len(Translator.load(lab.model(lab.last, "ddrs")).translate(SOURCES)) == 5
    assert not list(lab.results.glob("steps/teacher-*/output"))
    assert lab.last.tables["main"].rows[0].system == "ctc"


def test_a_joined_corpus_gives_several_references_and_the_baseline_the_first(lab, merged):
    files = {"k2": [f"{x} <divide> {x} z" for x in "xyzxy"]}
    assert merged({"translations": "k2"}, files)[0] == [list("xzxy"), ["x z", "z z", "x z", "y z"]]
    baseline = lab.run(lab.step(lab.last.models["ctc"].model).read().corpus)
    assert len(Corpus(baseline).references) == 1


def log(sources):
    rows = {3: "z z", 0: "x x"}
    return [x for i, h in rows.items() for x in (f"S-{i}\t{sources[i]}", f"H-{i}\t-0.5\t{h}")]


def test_a_fairseq_log_is_put_in_order_and_checked_against_the_sources(merged):
    assert merged({"translations": "log"}, {"log": log(SOURCES)})[0] == [["x x", "", "z z", ""]]
    with pytest.raises(UserError, match=r"out of step with data\.train from about pair 1"):
        merged({"translations": "log"}, {"log": log(["some other text"] * 5)})


@pytest.mark.parametrize("count", [4, 6])
def test_a_file_of_another_length_is_refused(merged, count):
    with pytest.raises(UserError, match=rf"mt has {count} translations, but data\.train has 5"):
        merged({"translations": "mt"}, {"mt": ["x"] * count})


@pytest.mark.parametrize("form", ["{0}", "S-{1}\t{2}\nH-{1}\t-0.5\t{0}"], ids=["lines", "log"])
def test_translations_that_slip_by_a_line_are_refused(lab, form):
    pairs = list(grammar.generate("train", 401))
    slipped = enumerate(pairs[:300] + pairs[301:])
    (lab.path / "mt").write_text("\n".join(form.format(y, i, x) for i, (x, y) in slipped))
    plan = lab.plan(data={"train": {"synthetic": 400}}, references={"translations": "mt"})
    with pytest.raises(UserError, match=r"mt is out of step .* about pair 30\d"):
        lab.run(plan.models["ctc"].model)


def test_a_command_runs_in_shards_from_the_configs_folder_beside_a_teacher(lab, merged):
    script = ["import sys", "print(end=sys.stdin.read().translate(str.maketrans('abc', 'zyx')))"]
    command = f"'{sys.executable}' \"it's.py\" | tee -a seen"
    found, _ = merged([{"command": command}, {"teachers": 1}], {"it's.py": script})
    assert (len(found), found[0][:3]) == (2, ["z y", "y x", "x z"])
    assert len(list(lab.results.glob("steps/translate-command-*/output"))) == 2
    assert len((lab.path / "seen").read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sed 's/^/x@@ /'", "writes subword marks"),
        ("head -n 1", "wrote 1 lines for 2"),
        ("(echo no model >&2; exit 3) | cat", "status 3: no model"),
        ("sed 's/.*//'", "references are unusable: dropped 4 empty"),
    ],
)
def test_a_command_that_fails_says_how(merged, command, message):
    with pytest.raises(UserError, match=message):
        merged({"command": command})


def test_init_from_keeps_the_subwords_and_goes_on_from_the_weights(lab, trained):
    folders = [str(trained[name]) for name in ("equipped", "teacher-1")]
    config = lab.config(init_from=folders, data={"train": lab.text("new", ["We work."], ["Wir"])})
    content = yaml.safe_load(config.read_text())
    for role in ("teacher", "student"):
        content[role] = {"training": content[role]["training"] | {"learning_rate": 1e-7}}
    config.write_text(yaml.safe_dump(content))
    plan = lab.plan_of(config)
    for variant, old in (("ddrs-no-rl", "equipped"), ("teacher-2", "teacher-1")):
        model = lab.model(plan, variant)
        assert load_subwords(model).symbols == load_subwords(trained[old]).symbols
        before, after = (load_file(x / "model.safetensors") for x in (trained[old], model))
        torch.testing.assert_close(after, before, atol=1e-5, rtol=0)
        assert any((after[name] != before[name]).any() for name in before)
    assert lab.step(plan.models["teacher-big"].model).read().start is None


def test_a_model_that_nothing_would_start_from_is_an_error(lab, trained):
    with pytest.raises(UserError, match=r"init_from: .* has another shape"):
        lab.plan(init_from=str(trained["ctc"]))


def test_a_model_gives_its_lower_casing_and_cannot_be_the_one_that_the_run_replaces(lab):
    model = lab.model(lab.plan(data={"lowercase": True}), "teacher-1")
    assert lab.plan(name="next", init_from=str(model)).settings["data"]["lowercase"]
    with pytest.raises(UserError, match="this run would replace"):
        lab.plan(init_from=str(model))
