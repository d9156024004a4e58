"""Jobs that fail, are stopped or outlive their Snakemake, on one machine."""

import os
import re
import signal
import subprocess

import pytest

from ddrs.workflow.results import StepFolder
from tests.experiments import ROOT, holder, started, until

pytestmark = pytest.mark.slow

TEACHER = "results/micro/models/teacher-1"
LONG = {"training": {"updates": 600, "checkpoints": 30}}


def background(lab, *arguments):
    log = (lab.path / "log").open("w")
    command = "-m", "snakemake", *arguments, "-s", ROOT / "Snakefile", "--cores", 2
    return started(*command, cwd=lab.path, stdout=log, stderr=subprocess.STDOUT)


def training(lab):
    found = until(lambda: next(lab.results.glob("steps/teacher-*/checkpoints/update-*"), None))
    return StepFolder(found.parents[1])


def test_jobs_that_made_progress_use_up_no_retries(lab):
    lab.config(teacher=LONG)
    lab.skip_check()
    with background(lab, TEACHER, "--retries", 1) as run:
        folder = training(lab)
        for attempt in (1, 2):
            os.kill(holder(folder), signal.SIGKILL)
            until(lambda: folder.log.read_text().count("resuming") == attempt)  # noqa: B023
            until(lambda: "saved update" in folder.log.read_text().rpartition("resuming")[2])
        assert run.wait(600) == 0


def test_a_fatal_error_is_not_retried_and_is_the_last_word(lab):
    lab.config(teacher={"training": {"learning_rate": 1e30}})
    lab.skip_check()
    done = lab.snakemake(TEACHER, "--retries", 3)
    assert done.returncode != 0
    assert done.stdout.count("starting 4 updates") == 1
    assert "ddrs: error: the loss is nan" in done.stdout.rpartition("Exiting because")[2]


@pytest.mark.parametrize("fate", [signal.SIGCONT, signal.SIGKILL], ids=["finishes", "dies"])
def test_a_rerun_waits_for_a_job_that_outlived_its_snakemake(lab, fate):
    lab.config(teacher=LONG)
    lab.skip_check()
    with background(lab, TEACHER) as first:
        folder = training(lab)
        orphan = holder(folder)
        os.kill(orphan, signal.SIGSTOP)
        refused = lab.snakemake(TEACHER)
        assert f"`micro` is being run by process {first.pid}" in refused.stdout
        first.kill()
        with background(lab, TEACHER) as second:
            until(lambda: f"made by process {orphan}" in (lab.path / "log").read_text())
            os.kill(orphan, fate)
            assert second.wait(600) == 0, (lab.path / "log").read_text()
    attempts = re.findall("starting|resuming|already finished", folder.log.read_text())
    assert attempts == ["starting"] + ["resuming"] * (fate == signal.SIGKILL)
    assert (lab.path / TEACHER).exists()


def test_sigterm_to_a_cluster_jobs_snakemake_reaches_the_training(lab):
    folder = lab.run_inputs(lab.plan(teacher=LONG).models["teacher-1"].model)
    for name in folder.read().needs:
        assert lab.step(name).marker.exists()
    target = folder.marker.relative_to(lab.path)
    with background(lab, target, "--mode=remote", "--no-hooks", "--allowed-rules=teacher") as job:
        training(lab)
        job.terminate()
        assert job.wait(600) != 0
    assert "which is saved" in folder.log.read_text()


@pytest.mark.parametrize(
    ("resources", "options"),
    [
        ([], "--threads 1\n"),
        (["gpu=0", "cpus_per_task=64"], "--threads 64 --gpus 0\n"),
        (["gpu=16", "nodes=2"], "--threads 1 --gpus 8 --nodes 2\n"),
        (["gres='gpu:a100:2'", "gpu=0"], "--threads 1 --gpus 2\n"),
    ],
)
def test_resources_reach_the_command(lab, resources, options):
    lab.config()
    flags = ["--set-resources", *(f"teacher:{x}" for x in resources)] if resources else []
    printed = lab.snakemake(TEACHER, "--dry-run", "--printshellcmds", *flags).stdout
    assert re.search(r"run-step results/steps/teacher-\S+ (.*\n)", printed)[1] == options


def test_a_language_model_is_downloaded_where_snakemake_runs(lab):
    arpa = {"url": "http://127.0.0.1:9/lm.arpa", "sha256": "0" * 64}
    plan = lab.plan(student={"decoding": {"beam": 2}, "lm": {"arpa": arpa}})
    (lm,) = (name for name in plan.steps if name.startswith("lm-"))
    assert any(name.startswith("download-") for name in plan.steps[lm])
    printed = lab.snakemake("--dry-run", "--profile", ROOT / "slurm").stdout
    assert re.search(r"^download +1$", printed, re.MULTILINE)
