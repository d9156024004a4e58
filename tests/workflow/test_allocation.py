import os
import tempfile
from unittest.mock import patch

import pytest
import torch

from ddrs import UserError, slurm
from ddrs.cli import jobs
from ddrs.machine import VISIBLE
from ddrs.workflow import devices as allocation
from ddrs.workflow.devices import own_gpus, visible_gpus
from tests.experiments import fake_command

without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use a GPU")


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    fake_command(tmp_path, monkeypatch, "nvidia-smi", "echo GPU 0: A; echo GPU 1: B")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with patch.dict(os.environ):
        os.environ.pop(VISIBLE, None)
        yield


@pytest.mark.parametrize("slurm_job", ["", "7"])
def test_local_jobs_get_a_gpu_each_and_one_more_waits(two_gpus, monkeypatch, slurm_job):
    monkeypatch.setenv("SLURM_JOB_ID", slurm_job)

    def begin():
        os.environ.pop(VISIBLE, None)
        job = own_gpus(1 if slurm_job else None)
        assert job.__enter__() == 1
        return job, os.environ[VISIBLE]

    (first, a), (second, b) = begin(), begin()
    assert (a, b) == ("0", "1")

    def second_ends(_):
        os.environ[VISIBLE] = b
        second.__exit__(None, None, None)

    monkeypatch.setattr(allocation.time, "sleep", second_ends)
    third, c = begin()
    assert c == "1"
    for job in (first, third):
        os.environ[VISIBLE] = ""
        job.__exit__(None, None, None)


@pytest.mark.parametrize(("listed", "found"), [("3,5", ["3", "5"]), ("", []), ("-1", [])])
def test_the_users_choice_of_gpus_holds(two_gpus, monkeypatch, listed, found):
    monkeypatch.setenv(VISIBLE, listed)
    assert visible_gpus() == found


def test_a_job_that_was_given_none_sees_none(two_gpus):
    with own_gpus(0):
        assert os.environ[VISIBLE] == ""
    assert VISIBLE not in os.environ


def test_more_gpus_than_there_are(two_gpus):
    with pytest.raises(UserError, match="to use 3 GPUs, but sees 2"), own_gpus(3):
        pass


@pytest.mark.slow
@without_cuda
@pytest.mark.parametrize("kind", ["teacher", "translate", "score"])
def test_a_job_that_cannot_use_its_gpu_fails(lab, monkeypatch, kind):
    folder = lab.run_inputs(next(x for x in lab.plan().steps if x.startswith(kind)))
    monkeypatch.setenv(VISIBLE, "0")
    with pytest.raises(UserError, match=r"given 1 GPU, but torch \S+ can use 0"):
        jobs.run_step(folder.path)
    assert "can use 0" in folder.error.read_text()
    jobs.run_step(folder.path, gpus=0)
    assert folder.output.exists() and not folder.error.exists()


@pytest.mark.parametrize(
    ("printed", "seconds"),
    [("0:59", 59), ("2:03:04", 7384), ("1-00:00:10", 86410), ("UNLIMITED", None), ("", None)],
)
def test_slurms_time_left(tmp_path, monkeypatch, printed, seconds):
    fake_command(tmp_path, monkeypatch, "squeue", f"echo {printed}")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert slurm.seconds_left() == seconds


def test_only_this_folders_jobs_count_as_queued(tmp_path, monkeypatch):
    here = tmp_path / "a b"
    rows = f"1 rule_teacher_wildcards_teacher-x {here}\n2 rule_merge_wildcards_y /\n3 (null) {here}"
    fake_command(tmp_path, monkeypatch, "squeue", f"echo '{rows}'")
    assert slurm.queued_steps(here) == {"teacher-x": "1"}
