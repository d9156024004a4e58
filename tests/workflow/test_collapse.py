"""A collapsed model is named wherever a user would pick it up, and an export has a card."""

import json
import shutil

import pytest

from ddrs.checksums import sha256
from ddrs.cli import runs
from ddrs.cli.models import export
from ddrs.train.history import HISTORY, read_history
from ddrs.workflow.publish import report_page
from ddrs.workflow.warnings import training_warnings


def scored(lab, plan, **scores):
    """Train `ddrs`, and write these validation scores into each role's history."""
    lab.model(plan, "ddrs")
    for name in plan.with_inputs([plan.models["ddrs"].model]):
        if values := scores.get(name.partition("-")[0]):
            row = read_history(folder := lab.step(name).path)[-1]
            lines = (json.dumps(row | {"valid_bleu": value}) + "\n" for value in values)
            (folder / HISTORY).write_text("".join(lines))
    return training_warnings(plan, lab.results, plan.steps)


@pytest.mark.parametrize(
    ("teacher", "student", "finetune", "expected"),
    [
        ([30, 66], [2, 49.5], [50], []),
        ([4], [1], [0], []),
        ([66], [49.5], [0], ["finetune"]),
        ([66], [20], [21], ["finetune", "student"]),
        ([60, 3], [3], [3], ["teacher"]),
    ],
)
def test_a_stage_far_below_itself_or_what_it_learned_from_has_collapsed(
    lab, teacher, student, finetune, expected
):
    plan = lab.plan(references=[{"teachers": 1}])
    found = scored(lab, plan, teacher=teacher, student=student, finetune=finetune)
    assert [name.partition("-")[0] for name in found] == expected


def test_the_status_the_report_the_card_and_the_summary_tell_of_it(lab, capsys):
    plan = lab.plan(references=[{"teachers": 1}], tables=[])
    (warning,) = scored(lab, plan, teacher=[40], student=[49.5], finetune=[0])
    assert "ended at 0.0 validation BLEU, where student-seed1 ended at 49.5" in warning
    runs.status(lab.results)
    export(lab.results / "micro/models/ddrs", lab.path / "served")
    assert warning in capsys.readouterr().out
    assert warning in report_page(plan, lab.results)
    assert warning in (lab.path / "served/README.md").read_text()
    shutil.rmtree(lab.results / "micro/models")
    assert f"WARNING: {warning}" in lab.snakemake().stdout


def test_a_card_has_the_data_and_only_its_own_scores(lab, build):
    data = {"train": lab.text("train", ["a b"] * 20, ["x y"] * 20)}
    plan = lab.plan(data=data, tables=[{"name": "t", "variants": ["teacher-1", "ctc"]}])
    (_, row), _ = build(lab, plan, "t")
    export(model := lab.model(plan, "ctc"), lab.path / "served")
    card = (lab.path / "served/README.md").read_text()
    assert card.startswith("# ctc: en to de") and "ddrs translate served" in card
    assert sha256(lab.path / "train.en") in card
    assert f" {float(row['bleu']):.1f} |" in card and "| teacher-1" not in card

    export(shutil.copytree(model, lab.path / "copy"), lab.path / "bare")
    assert "are not recorded here" in (lab.path / "bare/README.md").read_text()
