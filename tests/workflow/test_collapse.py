"""A collapsed model is named wherever a user would pick it up, and an export has a card."""

import json
import re
import shutil

import pytest

from ddrs import Translator, UserError
from ddrs.checksums import seal, sha256
from ddrs.cli import runs
from ddrs.cli.jobs import run_step
from ddrs.cli.models import export
from ddrs.model.folder import read_valid_bleu, write_valid_bleu
from ddrs.train import loop
from ddrs.train.history import HISTORY, read_history
from ddrs.workflow.card import FOLDERS
from ddrs.workflow.publish import report_page
from ddrs.workflow.results import Plan
from ddrs.workflow.warnings import training_warnings
from tests.train.runs import ready


def scored(lab, plan, variant="ddrs", **scores):
    """Train a variant, and write these validation scores into each role's history."""
    lab.model(plan, variant)
    for name in plan.with_inputs([plan.models[variant].model]):
        if values := scores.get(plan.rules[name]):
            row = read_history(folder := lab.step(name).path)[-1]
            lines = (json.dumps(row | {"valid_bleu": value}) + "\n" for value in values)
            (folder / HISTORY).write_text("".join(lines))
            write_valid_bleu(folder / "output", values[-1])
            seal(folder / "output")
    return training_warnings(plan, lab.results, plan.steps)


@pytest.mark.parametrize(
    ("teacher", "student", "finetune", "expected"),
    [
        ([30, 66], [2, 49.5], [50], []),
        ([9], [6], [5], []),
        ([0], [0], [0], ["finetune", "student", "teacher"]),
        ([66], [49.5], [0], ["finetune"]),
        ([66], [20], [21], ["finetune", "student"]),
        ([60, 13], [13], [13], ["teacher"]),
    ],
)
def test_a_stage_near_zero_or_far_below_itself_or_its_teacher_has_collapsed(
    lab, teacher, student, finetune, expected
):
    plan = lab.plan(references=[{"teachers": 1}])
    found = scored(lab, plan, teacher=teacher, student=student, finetune=finetune)
    assert [name.partition("-")[0] for name in found] == expected


@pytest.mark.parametrize(
    ("variant", "student", "warned"),
    [("ctc", 40, False), ("ctc", 20, True), ("ddrs-no-rl", 40, True)],
)
def test_a_baseline_with_one_of_several_references_may_be_weak(lab, variant, student, warned):
    assert bool(scored(lab, lab.plan(), variant, teacher=[95], student=[student])) == warned


@pytest.mark.parametrize(("student", "warned"), [(60, False), (40, True)])
def test_a_student_is_held_to_its_outside_teachers_score(lab, student, warned):
    sources = [f"a b a b a {i}" for i in range(20)]
    text = lab.text("text", sources, [x.replace("a", "x").replace("b", "y") for x in sources])
    plan = lab.plan(data={"train": text, "valid": text}, references=[{"command": "tr ab xy"}])
    (score,) = plan.of_rule("score_output", among=plan.with_inputs([plan.training_of("ctc")]))
    lab.run(score)
    found = scored(lab, plan, "ctc", student=[student])
    assert ["where its teacher has 100.0" in x for x in found] == [True] * warned


@pytest.mark.parametrize(("student", "warned"), [(30, False), (20, True)])
def test_a_student_must_agree_with_a_teacher_that_wrote_its_references(lab, student, warned):
    lab.text("text", [f"a b a b a {i}" for i in range(20)], [])
    data = {"train": {"source": "text.en"}, "valid": {"source": "text.en"}}
    plan = lab.plan(data=data, references=[{"command": "tr ab xy"}])
    found = scored(lab, plan, "ctc", student=[student])
    assert ["which wrote the references" in x for x in found] == [True] * warned


def test_the_status_the_report_the_card_and_the_summary_tell_of_it(lab, capsys):
    plan = lab.plan(references=[{"teachers": 1}], tables=[])
    (warning,) = scored(lab, plan, teacher=[40], student=[49.5], finetune=[0])
    assert (
        "(ddrs) ended at 0.0 greedy validation BLEU, where student-seed1 ended at 49.5" in warning
    )
    runs.status(lab.results)
    export(lab.results / "micro/models/ddrs", lab.path / "served")
    assert warning in capsys.readouterr().out
    assert warning in report_page(plan, lab.results)
    assert warning in (lab.path / "served/README.md").read_text()
    shutil.rmtree(lab.results / "micro/models")
    assert f"WARNING: {warning}" in lab.snakemake().stdout


def test_a_kill_during_the_last_validation_does_not_hide_a_collapse(lab, monkeypatch):
    folder = ready(lab, "teacher-1", checkpoints=2)
    scores = iter([40.0, None, 1.0])

    def validate(*_):
        if (score := next(scores)) is None:
            raise KeyboardInterrupt
        return score

    monkeypatch.setattr(loop, "validate", validate)
    with pytest.raises(KeyboardInterrupt):
        run_step(folder.path)
    run_step(folder.path)
    assert read_valid_bleu(folder.output) == 1
    plan = Plan.read(lab.results / "micro/plan.json")
    (warning,) = training_warnings(plan, lab.results, [folder.path.name])
    assert "ended at 1.0 greedy validation BLEU, where it had reached 40.0" in warning


def test_a_moved_model_keeps_its_warning_and_its_owners_notes(lab):
    moved = shutil.copytree(lab.model(lab.plan(), "teacher-1"), lab.path / "moved")
    (moved / "README.md").write_text("For manuals only.\n")
    export(moved, served := lab.path / "served")
    card = (served / "README.md").read_text()
    assert "**Warning:** Its training ended at" in card and card.endswith("For manuals only.\n")
    (served / "README.md").write_text("edited")
    assert len(Translator.load(served, threads=1).translate(["We work."])) == 1


def test_an_export_whose_card_fails_leaves_nothing(lab):
    plan = lab.plan()
    model = lab.model(plan, "teacher-1")
    summary = lab.step(lab.step(plan.training_of("teacher-1")).read().valid).output / "text.json"
    summary.write_text(summary.read_text().replace('"pairs": ', '"pairs": 1'))
    with pytest.raises(UserError, match=r"text\.json is damaged"):
        export(model, lab.path / "served")
    assert not (lab.path / "served").exists()


def test_a_card_has_the_data_and_only_its_own_scores(lab, build):
    data = {"train": lab.text("train", ["a b"] * 20, ["x y"] * 20)}
    plan = lab.plan(data=data, tables=[{"name": "t", "variants": ["teacher-1", "ctc"]}])
    (_, row), _ = build(lab, plan, "t")
    export(model := lab.model(plan, "ctc"), lab.path / "served")
    card = (lab.path / "served/README.md").read_text()
    assert card.startswith("# ctc: en to de") and "ddrs translate served" in card
    assert re.search(rf"\| training .* {sha256(lab.path / 'train.en')} ", card)
    assert re.search(r"\| validation +\| synthetic", card)
    assert f" {float(row['bleu']):.1f} |" in card and "| teacher-1" not in card

    export(shutil.copytree(model, lab.path / "copy"), lab.path / "bare")
    assert "are not recorded here" in (lab.path / "bare/README.md").read_text()


def test_a_card_has_no_folder_of_its_makers(lab, build):
    (folder := lab.path / "Jane Doe" / "encoder").mkdir(parents=True)
    table = {"name": "t", "variants": ["teacher-1"], "columns": ["bleu", "bertscore"]}
    plan = lab.plan(bertscore=str(folder), tables=[table | {"caption": f"From {folder}."}])
    assert build(lab, plan, "t")[1].count("Jane Doe") == 2
    export(lab.model(plan, "teacher-1"), lab.path / "served")
    card = (lab.path / "served/README.md").read_text()
    assert "From encoder." in card and "Doe" not in card and lab.path.name not in card


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        (
            "cannot load /home/a b/lib.so: see /opt/x/y and /srv/z",
            "cannot load lib.so: see y and z",
        ),
        ("model:../../../home/a/bert|layer:9", "model:bert|layer:9"),
        ("in '~/a/b' or file:///a/c or C:\\Users\\a\\d", "in 'b' or c or d"),
        ("google-t5/t5-small, https://example.org/a/b, envs/comet.yaml, 1/3, a / b, n/a", None),
    ],
)
def test_a_card_keeps_the_last_name_of_a_path(note, shown):
    assert FOLDERS.sub("", note) == (shown or note)


def test_a_new_copy_of_a_model_drops_only_the_old_ones_files(lab):
    (model := lab.results / "micro/models/teacher-1").mkdir(parents=True)
    (model / "lm.npy").touch()
    seal(model)
    (model / "notes.txt").touch()
    for _ in range(2):
        lab.model(lab.plan(), "teacher-1")
        assert (model / "notes.txt").exists() and not (model / "lm.npy").exists()
    assert len(Translator.load(model, engine="torch").translate(["We work."])) == 1
