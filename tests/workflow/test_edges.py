"""Runs at the edges: bad input, and the least that a config can ask for."""

import re
from collections import Counter

import pytest

from ddrs import Translator

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("part", "sources", "targets", "message"),
    [
        ("train", ["a", "b"], ["x"], "unequal line counts"),
        ("valid", ["a"], ["x", "y"], "unequal line counts"),
        ("test", ["a", "b"], ["x"], "unequal line counts"),
        ("train", [], [], "the corpus is empty"),
        ("test", ["", " "], ["", ""], "the corpus is empty"),
    ],
)
def test_bad_text_stops_the_run_before_any_training(lab, part, sources, targets, message):
    text = lab.text("bad", sources, targets)
    lab.config(data={part: {"news": text} if part == "test" else text})
    lab.skip_check()
    done = lab.snakemake("--keep-going")
    assert done.returncode != 0
    assert any(message in line and "bad.de" in line for line in done.stdout.splitlines())
    assert "Traceback" not in done.stdout
    assert not list(lab.results.glob("steps/teacher-*/job.log"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data": {"valid": {"source": "gone.en", "target": "gone.de"}}}, "there is no file"),
        ({"student": {"trainig": {}}}, "did you mean `training`?"),
        ({"finetune": {"training": {"dropout": 2}}}, "dropout: input should be less than 1"),
    ],
)
def test_a_bad_config_stops_the_run_before_any_job(lab, overrides, message):
    lab.config(**overrides)
    done = lab.snakemake()
    assert done.returncode != 0
    assert message in done.stdout.splitlines()[-1]
    assert "Traceback" not in done.stdout


def test_one_teacher_no_lists_and_fewer_lines_than_shards(lab):
    data = {"train": {"synthetic": 1}, "test": {}}
    lab.config(data=data, references=[{"teachers": 1}], variants={}, tables=[])
    done = lab.snakemake()
    assert done.returncode == 0, done.stdout
    assert len(Translator.load(lab.results / "micro/models/ddrs").translate(["We work."])) == 1


def test_a_folder_with_no_config_gets_the_demo_and_config_flags_count(lab):
    assert "results/demo/tables/main" in lab.snakemake("--dry-run").stdout
    assert "results/mine/tables/main" in lab.snakemake("--dry-run", "--config", "name=mine").stdout


def test_the_demo_does_not_leak_into_a_config_whose_paths_start_beside_it(lab):
    text = lab.text("text", ["a"], ["x"])
    lab.config(data={"train": text, "valid": text, "test": {}})
    done = lab.snakemake("--dry-run", "--configfile", "config.yaml", "--directory", "elsewhere")
    assert done.returncode == 0, done.stdout
    assert "results/micro/tables/main" in done.stdout
    assert "synthetic" not in done.stdout
    assert (lab.path / "elsewhere/results").exists()


def test_a_table_may_have_a_rules_name(lab):
    lab.config(tables=[{"name": "student", "variants": ["ctc"]}])
    assert "results/micro/tables/student.md" in lab.snakemake("--dry-run").stdout


def test_a_misspelt_target_gets_a_suggestion(lab):
    lab.config()
    done = lab.snakemake("results/micro/models/ddr")
    assert done.returncode != 0
    assert done.stdout.strip().endswith("did you mean `ddrs`?")


def test_a_dry_run_warns_of_a_student_that_has_no_teacher_to_start_from(lab):
    lab.config(references=["human"], tables=[{"name": "mine", "variants": ["ddrs-plus"]}])
    output = lab.snakemake("--dry-run").stdout
    assert output.count("ddrs: warning: ddrs-plus starts from scratch") == 1


def test_every_other_table_plans_and_each_figure_has_its_own_rule(lab):
    plot = {"name": "by-batch-size", "variants": ["ddrs"], "plot": {"x": "chrf", "y": "bleu"}}
    plan = lab.plan(tables=[plot])
    done = lab.snakemake(*set(plan.tables).difference(*plan.groups.values()), "--dry-run")
    assert done.returncode == 0, done.stdout
    drawn = re.findall(r"^Job \d+: .*/figures/(.*)$", done.stdout, re.MULTILINE)
    assert sorted(drawn) == ["by-batch-size.png", "speed-frontier.png"]


def test_both_papers_plan_on_the_demo_with_one_job_for_each_shared_step(lab, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(lab.path))  # which holds no reward's model
    done = lab.snakemake("paper", "helcl", "--dry-run")
    assert done.returncode == 0, done.stdout
    jobs = re.findall(r"^Job \d+: ([a-z][^/\s]*)$", done.stdout, re.MULTILINE)
    rules = Counter(name.partition("-")[0] for name in jobs)
    assert len(jobs) == len(set(jobs))
    # 8 seeds, 3 stopped early, HardMoE, concrete dropout, 4 wide ones and 3 wide from the right
    assert (rules["prepare"], rules["teacher"], rules["words"]) == (1, 20, 1)
    warnings = re.findall("ddrs: warning: .* not be measured: (.*)", done.stdout)
    for reason in ("the reward bleurt needs", "COMET needs a model"):
        assert sum(warning.startswith(reason) for warning in warnings) == 1
