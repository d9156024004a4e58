import os
import signal

import psutil
import pytest
import torch
from safetensors.torch import load
from torch.testing import assert_close

from ddrs import UserError
from ddrs.cli.jobs import run_step
from ddrs.train.history import read_history
from tests.experiments import fake_command, started, until
from tests.train.runs import history, ready, ready_faster, weights

pytestmark = pytest.mark.slow

# Each task of a step, as srun would start it on a node of its own.
SRUN = """
while [ "${1#--}" != "$1" ]; do shift; done
SLURM_NODEID=1 "$@" &
SLURM_NODEID=0 "$@" && wait $!
"""


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def assert_alike(found, expected, atol=2e-5):
    found, expected = (load(weights(folder)) for folder in (found, expected))
    for name in expected:
        if name.endswith("key_value.bias"):
            # The keys' part has no gradient but rounding, which Adam scales up to whole steps.
            for model in (found, expected):
                model[name].chunk(3 if "query" in name else 2)[-2].zero_()
    assert_close(found, expected, atol=atol, rtol=0)


@pytest.mark.parametrize(
    ("variant", "tokens", "micro_batch"),
    [("teacher-1", 100, 8192), ("ddrs-no-rl", 100, 90), ("teacher-1", 1, 8192)],
    ids=["teacher", "student with accumulation", "fewer sentences than ranks"],
)
def test_two_ranks_give_one_ranks_weights(twins, variant, tokens, micro_batch):
    one, two = (ready(lab, variant, updates=6, tokens_per_update=tokens) for lab in twins)
    run_step(one.path, gpus=0)
    run_step(two.path, gpus=0, processes=2, micro_batch_tokens=micro_batch)
    assert "in 2 processes" in two.log.read_text()
    assert_alike(two, one)
    assert history(two) == [pytest.approx(row, rel=1e-4) for row in history(one)]


def test_two_ranks_give_one_ranks_weights_with_the_faster_training(twins):
    one, two = (ready_faster(lab, "student", updates=6) for lab in twins)
    run_step(one.path, gpus=0)
    run_step(two.path, gpus=0, processes=2)
    assert "in 2 processes" in two.log.read_text()
    assert_alike(two, one, atol=2e-4)


def test_two_ranks_fine_tune(lab):
    folder = ready(lab, "ddrs")
    run_step(folder.path, gpus=0, processes=2)
    assert "reward" in history(folder)[0]
    assert all(x.isfinite().all() for x in load(weights(folder)).values())


def test_two_launchers_train_as_two_nodes(twins, tmp_path, monkeypatch):
    fake_command(tmp_path, monkeypatch, "srun", SRUN)
    one, two = (ready(lab, "teacher-1", updates=6) for lab in twins)
    run_step(one.path, gpus=0)
    run_step(two.path, gpus=0, nodes=2)
    assert "in 2 processes" in two.log.read_text()
    assert_alike(two, one)


def test_sigterm_saves_two_ranks_and_one_goes_on(lab):
    folder = ready(lab, "teacher-1", updates=600, checkpoints=30)
    with started("-m", "ddrs", "run-step", folder.path, "--processes=2", "--gpus=0") as job:
        until(lambda: folder.last_saved() or job.poll())
        os.killpg(job.pid, signal.SIGTERM)
        assert job.wait() == 75
    stopped = read_history(folder.path)[-1]["update"]
    assert stopped < 600
    run_step(folder.path, gpus=0)
    assert f"resuming after {stopped} of 600" in folder.log.read_text()


def test_no_rank_outlives_the_job_that_holds_the_lock(lab):
    folder = ready(lab, "teacher-1", updates=100_000, checkpoints=20_000)
    with started("-m", "ddrs", "run-step", folder.path, "--processes=2", "--gpus=0") as job:
        until(lambda: folder.last_saved() or job.poll())
        family = psutil.Process(job.pid).children(recursive=True)
        assert len(family) == 3
        job.kill()
    until(lambda: not any(map(is_alive, family)), patience=60)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_ranks_error_is_the_jobs_without_a_traceback(lab, capfd):
    folder = ready(lab, "teacher-1", learning_rate=1e30)
    with pytest.raises(UserError, match="the loss is nan"):
        run_step(folder.path, gpus=0, processes=2)
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
@pytest.mark.parametrize("variant", ["teacher-1", "ddrs-no-rl"])
def test_two_gpus_give_one_gpus_weights(twins, variant):
    one, two = (ready(lab, variant, updates=6) for lab in twins)
    for folder, gpus in [(one, 1), (two, 2)]:
        with started("-m", "ddrs", "run-step", folder.path, f"--gpus={gpus}") as job:
            assert job.wait() == 0
    assert "on cuda in float32, in 2 processes" in two.log.read_text()
    assert_alike(two, one, atol=1e-3)
