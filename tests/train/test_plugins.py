"""Clipping, and a user's optimiser and auxiliary loss, on several ranks and across a resume."""

import signal

import pytest
import torch

from ddrs.cli.jobs import run_step
from ddrs.errors import Interrupted
from ddrs.train.hardware import ProcessGroup
from ddrs.train.loop import set_up
from ddrs.train.trainer import Tally
from tests.test_extending import IDEA
from tests.train.runs import ready, run_of, weights
from tests.train.test_parallel import assert_alike
from tests.train.test_survival import after_update

OPTIMISER = """
class Heavy(torch.optim.Optimizer):
    def __init__(self, named, lr, slower):
        (_, first), *rest = named
        groups = [{"params": [first], "lr": lr / slower}, {"params": [x for _, x in rest]}]
        super().__init__(groups, {"lr": lr, "steps": 0})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            group["steps"] += 1
            for x in group["params"]:
                state = self.state[x]
                state["seen"] = state.get("seen", 0) + 1
                state["sum"] = state.get("sum", 0) + x.grad
                x -= 50 * group["lr"] * state["sum"] / (state["seen"] + group["steps"])
"""
AUXILIARY = {"clip_norm": 0.1, "auxiliary_loss": {"class": "idea.py:BagOfWords", "weight": 0.5}}
OWN = AUXILIARY | {"optimiser": {"class": "idea.py:Heavy", "slower": 4}}


def student(lab, **training):
    (lab.path / "idea.py").write_text(IDEA + OPTIMISER)
    return ready(lab, "ddrs-no-rl", {"model": {"encoder_layer": "idea.py:Gated"}}, **training)


@pytest.mark.parametrize("precision", ["float32", "mixed"])
def test_clipping_scales_the_whole_gradient(lab, precision):
    gradients = []
    for clip_norm in (None, 0.01, 1e6):
        run = run_of(ready(lab, "teacher-1", clip_norm=clip_norm))
        trainer = set_up(run, 40, ProcessGroup())[0]
        trainer.mixed = precision == "mixed"  # also where bfloat16 is emulated
        trainer.update(1, Tally())
        gradients.append(torch.cat([x.grad.flatten() for x in trainer.parameters.values()]))
    plain, clipped, loose = gradients
    assert plain.norm() > 0.1 and torch.equal(plain, loose)
    torch.testing.assert_close(clipped, 0.01 * plain / plain.norm(), rtol=1e-4, atol=0)


def test_the_schedule_scales_each_group_and_the_auxiliary_loss_is_trained(lab):
    trainer = set_up(run_of(student(lab, learning_rate=0.008, **OWN)), 100, ProcessGroup())[0]
    before = trainer.auxiliary.own.head.weight.clone()
    trainer.update(1, Tally())
    assert [x["lr"] for x in trainer.optimisers[0].param_groups] == pytest.approx([0.001, 0.004])
    assert not torch.equal(before, trainer.auxiliary.own.head.weight)


@pytest.mark.parametrize("training", [AUXILIARY, OWN], ids=["adam", "own optimiser"])
def test_a_resumed_run_has_the_same_weights(twins, monkeypatch, training):
    unbroken, broken = (student(lab, updates=6, dropout=0.1, **training) for lab in twins)
    run_step(unbroken.path)
    after_update(monkeypatch, lambda _, n: n == 3 and signal.raise_signal(signal.SIGTERM))
    with pytest.raises(Interrupted):
        run_step(broken.path)
    run_step(broken.path)
    assert "resuming after 3" in broken.log.read_text() and weights(broken) == weights(unbroken)


@pytest.mark.slow
def test_two_ranks_give_one_ranks_weights(twins, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    one, two = (student(lab, **OWN) for lab in twins)
    run_step(one.path, gpus=0)
    run_step(two.path, gpus=0, processes=2, micro_batch_tokens=90)
    assert_alike(two, one)
