import signal
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

from ddrs import UserError
from ddrs.cli.jobs import run_step
from ddrs.model.weights import load_model
from ddrs.train import loop
from ddrs.train.hardware import ProcessGroup
from ddrs.train.trainer import Tally, Trainer
from tests.experiments import ddrs
from tests.train.runs import ROLES, history, ready, ready_faster, run_of, weights


def interrupt(folder, monkeypatch, at):
    update = Trainer.update

    def failing(self, number, *rest):
        if number == at:
            raise KeyboardInterrupt
        return update(self, number, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "update", failing)
        run_step(folder.path)
    assert not folder.output.exists()


@pytest.mark.parametrize("variant", ["teacher-1", "ddrs-no-rl"])
def test_the_gradient_does_not_depend_on_the_micro_batches(lab, variant):
    folder, gradients = ready(lab, variant, tokens_per_update=300), []
    for tokens in (10_000, 500, 250, 1):
        trainer, _ = loop.set_up(run_of(folder), tokens, ProcessGroup())
        trainer.update(1, Tally())
        gradients.append([parameter.grad for parameter in trainer.model.parameters()])
    assert all(gradient.any() for gradient in gradients[0])
    for split in gradients[1:]:
        assert_close(split, gradients[0])


@pytest.mark.parametrize("precision", ["float32", "mixed"])
@pytest.mark.parametrize("variant", ROLES)
def test_a_resumed_run_ends_as_an_unbroken_one(twins, monkeypatch, caplog, variant, precision):
    settings = {"updates": 12, "checkpoints": 4, "average": 3, "dropout": 0.2}
    unbroken, broken = (ready(lab, variant, precision=precision, **settings) for lab in twins)
    run_step(unbroken.path)
    interrupt(broken, monkeypatch, at=5)
    interrupt(broken, monkeypatch, at=11)
    run_step(broken.path)
    assert "resuming after 9 of 12" in broken.log.read_text()
    assert weights(broken) == weights(unbroken)
    assert history(broken) == history(unbroken)


@pytest.mark.parametrize("precision", ["float32", "mixed"])
@pytest.mark.parametrize("role", ["teacher", "student"])
def test_the_faster_training_resumes_as_an_unbroken_run(twins, monkeypatch, role, precision):
    for module in "trainer", "optimisers":  # a processor without bfloat16 emulates it
        monkeypatch.setattr(f"ddrs.train.{module}.has_bfloat16", lambda _: True)
    settings = {"updates": 6, "checkpoints": 2, "dropout": 0.2, "precision": precision}
    unbroken, broken = (ready_faster(lab, role, **settings) for lab in twins)
    run_step(unbroken.path)
    interrupt(broken, monkeypatch, at=5)
    run_step(broken.path)
    assert "resuming after 3 of 6" in broken.log.read_text()
    assert weights(broken) == weights(unbroken)


@pytest.mark.parametrize("role", ["teacher", "student"])
def test_a_sampled_gradient_leaves_subwords_out_whatever_the_micro_batches(lab, role):
    folder, gradients = ready_faster(lab, role, tokens_per_update=300), []
    for tokens in (10_000, 100):
        trainer, _ = loop.set_up(run_of(folder), tokens, ProcessGroup())
        trainer.update(1, Tally())
        gradients.append([parameter.grad for parameter in trainer.model.parameters()])
    assert_close(*gradients)
    assert 0.1 < trainer.model.output_weight.grad.any(1).float().mean() < 0.9


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_weights(twins):
    settings = {"updates": 200, "checkpoints": 8, "dropout": 0.1}
    unbroken, broken = (ready(lab, "teacher-1", **settings) for lab in twins)
    assert ddrs("run-step", unbroken.path, "--threads", 1).returncode == 0

    job = subprocess.Popen([sys.executable, "-m", "ddrs", "run-step", broken.path, "--threads=1"])
    while job.poll() is None and not list(broken.path.glob("checkpoints/update-*")):
        time.sleep(0.01)
    job.kill()
    assert job.wait() == -signal.SIGKILL
    assert b"resuming after" in ddrs("run-step", broken.path, "--threads", 1).stderr
    assert weights(broken) == weights(unbroken)


def test_a_torn_checkpoint_falls_back_to_the_one_before(twins, monkeypatch):
    unbroken, broken = (ready(lab, "teacher-1", updates=8, checkpoints=4) for lab in twins)
    run_step(unbroken.path)
    interrupt(broken, monkeypatch, at=7)
    newest = max(broken.path.glob("checkpoints/*"))
    newest.write_bytes(newest.read_bytes()[:-100])
    run_step(broken.path)
    assert "resuming after 4 of 8" in broken.log.read_text()
    assert weights(broken) == weights(unbroken)
    assert history(broken) == history(unbroken)


def test_a_lost_checkpoint_among_the_averaged_costs_no_training(lab, monkeypatch):
    folder = ready(lab, "teacher-1", updates=10, checkpoints=5, average=3)
    interrupt(folder, monkeypatch, at=9)
    (folder.checkpoints / "update-00000006.safetensors").write_bytes(b"torn")
    run_step(folder.path)
    assert "resuming after 8 of 10" in folder.log.read_text()
    assert "00006.safetensors is missing or damaged" in folder.log.read_text()
    a, b = map(load_file, sorted(folder.checkpoints.iterdir())[1:])
    for name, found in load_model(folder.output).state_dict().items():
        assert_close(found, (a[f"model/{name}"] + b[f"model/{name}"]) / 2)


def test_a_changed_config_never_resumes_a_stale_checkpoint(twins, monkeypatch):
    used, fresh = twins
    interrupt(ready(used, "teacher-1", checkpoints=2), monkeypatch, at=3)
    folders = [ready(lab, "teacher-1", checkpoints=2, learning_rate=0.1) for lab in (used, fresh)]
    for folder in folders:
        run_step(folder.path)
    assert weights(folders[0]) == weights(folders[1])


def test_the_model_is_the_mean_of_the_last_checkpoints_and_no_others_are_kept(lab):
    folder = ready(lab, "teacher-1", updates=10, checkpoints=5, average=3)
    run_step(folder.path)
    paths = sorted(folder.path.glob("checkpoints/*"))
    assert [int(path.stem[-2:]) for path in paths] == [6, 8, 10]
    checkpoints = [load_file(path) for path in paths]
    for name, found in load_model(folder.output).state_dict().items():
        assert_close(found, sum(checkpoint[f"model/{name}"] for checkpoint in checkpoints) / 3)


def test_selections_and_unalignable_references_are_recorded(lab):
    folder = ready(lab, "ddrs-no-rl", student={"model": {"frames_per_token": 4}})
    run_step(folder.path)
    assert "raise `frames_per_token`" in folder.log.read_text()
    (row,) = history(folder)
    assert row["unalignable_references"] >= 2 * row["skipped_sentences"] > 0
    taught = 1 - row["skipped_sentences"] / row["sentences"]
    assert row["selected_1"] + row["selected_2"] == pytest.approx(taught)
    events = EventAccumulator(str(folder.path / "tensorboard")).Reload()
    for name in ("valid_bleu", "loss", "selected_2", "unalignable_references"):
        assert events.Scalars(name)[-1].value == pytest.approx(row[name])


def test_a_loss_that_is_not_finite_stops_the_run(lab):
    folder = ready(lab, "teacher-1", learning_rate=1e30)
    with pytest.raises(UserError, match=r"the loss is nan at update \d: lower learning_rate"):
        run_step(folder.path)
    assert not folder.output.exists()


@pytest.mark.gpu
@pytest.mark.parametrize("variant", ROLES)
def test_training_uses_the_gpu_in_mixed_precision(lab, variant):
    folder = ready(lab, variant, precision="mixed")
    run_step(folder.path)
    expected = "mixed bfloat16" if torch.cuda.is_bf16_supported(False) else "float32"
    assert f"on cuda in {expected}" in folder.log.read_text()
    assert all(p.isfinite().all() for p in load_model(folder.output).parameters())
