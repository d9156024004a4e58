"""The whole workflow under Snakemake: one run, and what does and does not make it run again."""

import csv
import os
import re
import shutil

import pytest

from ddrs import Translator
from ddrs.corpus import grammar
from ddrs.model.folder import ModelSettings
from ddrs.workflow.status import describe
from tests.experiments import ROOT, Lab

pytestmark = pytest.mark.slow

DATA = {"train": {"source": "train.en", "target": "train.de"}}
COPIES = {"model", "table", "page", "describe", "all"}  # rules that only gather what is there
AS_A_CLUSTER_JOB = "--mode=remote", "--no-hooks", "--allowed-rules=diverge"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("it's a folder"))
    lab.text("train", *zip(*grammar.generate("train", 40), strict=True))
    lab.config(data=DATA)
    done = lab.snakemake()
    assert done.returncode == 0, done.stdout
    return lab, done.stdout


@pytest.fixture
def finished(first_run, tmp_path):
    """The finished run, moved with its times."""
    return Lab(shutil.copytree(first_run[0].path, tmp_path / "moved"))


def jobs(lab, *arguments, **options):
    """How many jobs of each rule a run would start."""
    done = lab.snakemake("--dry-run", *arguments, **options)
    assert done.returncode == 0, done.stdout
    counts = dict(re.findall(r"^([\w-]+) +(\d+)$", done.stdout, re.MULTILINE))
    assert counts or "Nothing to be done" in done.stdout
    return {rule: int(count) for rule, count in counts.items() if rule != "total"}


def models(lab):
    paths = lab.results.glob("steps/*/output/model.safetensors")
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def test_it_ends_with_its_tables_and_models(first_run):
    lab, printed = first_run
    assert "results/micro/tables/main.md" in printed
    assert "pairwise BLEU" in printed
    rows = list(csv.DictReader((lab.results / "micro/tables/main.csv").read_text().splitlines()))
    assert [row["system"] for row in rows] == [
        "teacher-1",
        "teacher-2",
        "ctc",
        "ddrs-no-rl",
        "ddrs",
        "ddrs-beam-lm",
    ]
    for row in rows:
        assert row["test_set"] == "held-out"
        assert row["bleu_signature"].startswith("nrefs:1|")
        assert float(row["latency_ms"]) > 0
        model = Translator.load(lab.results / "micro/models" / row["system"])
        assert len(model.translate(["We work."])) == 1


def test_a_second_run_does_nothing(first_run):
    assert "Nothing to be done" in first_run[0].snakemake().stdout


def test_other_threads_or_resources_rerun_nothing(finished):
    flags = "--set-threads", "teacher=7", "--set-resources", "student:micro_batch_tokens=9"
    assert jobs(finished, *flags, cores=16) == {}


def test_an_edited_rule_reruns_nothing(finished, tmp_path):
    edited = tmp_path / "edited"
    for name in ("rules", "profiles", "envs"):
        shutil.copytree(ROOT / name, edited / name)
    shutil.copy(ROOT / "Snakefile", edited)
    rules = edited / "rules" / "steps.smk"
    assert " run-step " in rules.read_text()
    rules.write_text(rules.read_text().replace(" run-step ", "  run-step "))
    assert jobs(finished, workflow=edited) == {}


def test_touched_files_rerun_nothing(finished):
    for path in [finished.path / "train.en", finished.path / "config.yaml"]:
        path.touch()
    for path in [
        *finished.results.glob("steps/prepare-*/**/*"),
        *finished.results.glob("steps/*/*.json"),
    ]:
        path.touch()
    assert jobs(finished) == {}


def test_a_copy_without_times_or_snakemakes_folder_retrains_nothing(finished):
    shutil.rmtree(finished.path / ".snakemake")
    order = [
        "equip",
        "lm",
        "finetune",
        "student",
        "merge",
        "translate",
        "teacher",
        "prepare",
        "text",
    ]
    for second, rule in enumerate(order, 2_000_000_000):  # every input newer than its output
        for path in finished.results.glob(f"steps/{rule}-*/**/*"):
            os.utime(path, (second, second))
    assert set(jobs(finished)) <= COPIES


def test_deleted_intermediates_rerun_nothing(finished):
    for rule in ("text", "prepare", "translate", "merge"):
        for path in finished.results.glob(f"steps/{rule}-*"):
            shutil.rmtree(path)
    assert jobs(finished) == {}


def test_a_changed_corpus_reruns_all_that_follows_it(finished):
    finished.text("train", ["a b"], ["x y"])
    found = jobs(finished)
    assert (found["text"], found["teacher"], found["student"], found["finetune"]) == (1, 2, 2, 1)


def test_a_changed_setting_reruns_what_depends_on_it_and_overwrites_no_model(finished):
    before, table = models(finished), (finished.results / "micro/tables/main.csv").read_text()
    finished.config(data=DATA, finetune={"training": {"updates": 2}})
    found = jobs(finished)
    assert {rule: found[rule] for rule in set(found) - COPIES} == {
        "finetune": 1,
        "equip": 1,
        "score": 2,
        "score_output": 2,
        "time": 2,
        "pair": 1,
    }
    assert finished.snakemake().returncode == 0
    assert models(finished).items() > before.items()
    assert (finished.results / "micro/tables/main.csv").read_text() != table

    finished.config(data=DATA)
    assert set(jobs(finished)) == COPIES - {"describe"}  # which only a training waits for
    assert finished.snakemake("results/micro/tables/main.csv").returncode == 0
    assert (finished.results / "micro/tables/main.csv").read_text() == table


def test_another_experiment_shares_the_steps_and_a_table_is_a_target(finished, monkeypatch):
    other = finished.config(data=DATA, name="other").rename(finished.path / "other.yaml")
    found = jobs(finished, "validation", "--configfile", other)
    steps = {"score": 6, "score_output": 6, "overlap": 1}
    assert found == steps | {"model": 6, "table": 1, "page": 1, "validation": 1}
    monkeypatch.chdir(finished.path)
    assert "other: planned from other.yaml, but no job" in describe(finished.results / "other")


def test_a_users_files_in_a_models_folder_outlast_a_new_copy(finished):
    model = finished.results / "micro/models/ddrs"
    (model / "served").mkdir()
    own = [model / name for name in ("README.md", "notes.txt", "served/model.json")]
    for file in own:
        file.write_text("mine")
    (finished.path / ".snakemake/backups/results/micro/models/ddrs").mkdir(parents=True)  # a kill's
    finished.config(data=DATA, student={"decoding": {"beam": 2}})
    done = finished.snakemake("results/micro/models/ddrs")
    assert done.returncode == 0, done.stdout
    assert ModelSettings.read(model).decoding.beam == 2
    assert [file.read_text() for file in own] == ["mine"] * 3


def test_snakemake_cannot_delete_a_model_even_when_forced(finished):
    before = models(finished)
    marker = next(finished.results.glob("steps/finetune-*/finished"))
    done = finished.snakemake(marker.relative_to(finished.path), "--force")
    assert "has already finished" in done.stdout
    assert models(finished) == before


def test_a_step_is_finished_if_its_output_is_there_and_only_then(finished):
    for marker in finished.results.glob("steps/[!d]*/finished"):
        marker.unlink()
    shutil.rmtree(next(finished.results.glob("steps/diverge-*/output")))
    shutil.rmtree(finished.results / "micro/tables")
    assert set(jobs(finished)) - COPIES == {"diverge"}


def test_a_dry_run_changes_nothing_that_a_running_job_reads(finished):
    def orders():
        paths = [*finished.results.glob("steps/*/step.json"), *finished.results.glob("*/plan.json")]
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}

    before = orders()
    finished.config(data=DATA | {"valid": {"synthetic": 9}}, finetune={"samples": 9})
    assert jobs(finished)["finetune"] == 1
    assert orders() == before
    finished.config(data=DATA)
    assert jobs(finished) == {}


def test_a_queued_job_does_not_read_the_config(finished):
    (output,) = finished.results.glob("steps/diverge-*/output")
    shutil.rmtree(output)
    output.with_name("finished").unlink()
    (finished.path / "config.yaml").write_text("half: edited")
    done = finished.snakemake(
        output.with_name("finished").relative_to(finished.path), *AS_A_CLUSTER_JOB
    )
    assert done.returncode == 0, done.stdout
    assert output.exists()
