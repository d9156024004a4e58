"""The other kinds of model, through the train step and into a Translator."""

from dataclasses import replace

import pytest

from ddrs import Translator, UserError
from ddrs.config.models import Architecture
from ddrs.machine import Allocation
from ddrs.model.folder import Blueprint, ModelSettings
from ddrs.teachers.fairseq import teacher
from ddrs.train import cost
from ddrs.train.hardware import ProcessGroup
from ddrs.train.history import read_history
from ddrs.train.loop import set_up
from tests.experiments import SHAPE, Lab
from tests.train.runs import run_of

PLAIN = {"finetune": {"objective": "none"}}
ALONE = Allocation(1, 0, 1, 1, 4096, 600)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("kinds"))


def step_of(lab, variant, **overrides):
    plan = lab.plan(**overrides)
    return lab.run_inputs(plan.models[variant].model)


def assert_trains(lab, name, logged):
    found = Translator.load(lab.run(name), threads=1).translate(["We work.", ""])
    assert [bool(line) for line in found] == [True, False]
    assert 0 <= read_history(lab.step(name).path)[-1][logged] <= 1


@pytest.mark.parametrize(("kind", "loss"), [("vanilla", "annealed"), ("autoregressive", "max")])
def test_a_student_of_another_kind_selects_references(lab, kind, loss):
    plan = lab.plan(variants={"it": {"student": {"model": {"kind": kind}, "loss": loss}} | PLAIN})
    assert_trains(lab, plan.models["it"].model, "selected_2")


@pytest.mark.parametrize(
    ("method", "logged"), [("hard_moe", "expert_2"), ("concrete_dropout", "dropout_rate")]
)
def test_a_teacher_of_several_translations_also_translates_on_its_own(lab, method, logged):
    student = lab.step(lab.plan(references={method: 2}).models["ddrs-no-rl"].model).read()
    merge = lab.step(student.corpus).read()
    shard = next(name for name in merge.needs if name.startswith("translate"))
    assert_trains(lab, lab.step(shard).read().system.model, logged)


def test_a_model_takes_the_weights_of_its_start_but_not_its_shortlist(lab):
    variant = {"student": {"shortlist": {}}} | PLAIN
    start = lab.model(lab.plan(variants={"start": variant}), "start").rename(lab.path / "start")
    folder = step_of(lab, "ctc", init_from="start")
    assert ModelSettings.read(start).shortlist and folder.read().start.startswith("adopt")
    output = lab.run(folder.path.name)
    assert not ModelSettings.read(output).shortlist and not list(output.glob("shortlist*"))


def test_adams_settings_reach_both_back_ends(lab):
    training = {"adam_beta2": 0.998, "adam_epsilon": 1e-9}
    folder = step_of(lab, "teacher-1", teacher={"training": training})
    step = run_of(folder)
    adam = set_up(step, 100, ProcessGroup())[0].optimisers[0].defaults
    assert (adam["betas"], adam["eps"]) == ((0.9, 0.998), 1e-9)
    blueprint = Blueprint(architecture=step.model, vocabulary=9, max_length=9)
    flags = teacher.training_flags(step, blueprint, ALONE)
    assert (flags["adam-betas"], flags["adam-eps"]) == ("(0.9, 0.998)", 1e-9)


@pytest.mark.parametrize("setting", [{"experts": 2}, {"concrete_dropout": True}], ids=str)
def test_fairseq_refuses_what_it_cannot_build(lab, setting):
    folder = step_of(lab, "teacher-1")
    step = replace(run_of(folder), model=Architecture(**SHAPE, **setting))
    with pytest.raises(UserError, match="set `backend` to ddrs"):
        teacher.train(step, folder.output, ALONE)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("autoregressive", [3, 1, 2, 2]), ("vanilla", [3, 1, 2, 2]), ("ctc", [1, 1, 1, 1])],
)
def test_costs_are_those_of_table_1_by_a_clock_that_counts_rows(lab, monkeypatch, kind, expected):
    """There are two references. L_max rates both, and then passes its choice with dropout."""
    rows, build = [], cost.build_model

    def count(decoder, inputs, states):
        rows.append(len(states))
        if states.requires_grad:
            states.register_hook(lambda grad: rows.append(len(grad)))

    def counted(*arguments):
        model = build(*arguments)
        model.decoder.register_forward_hook(count)
        return model

    monkeypatch.setattr(cost, "build_model", counted)
    monkeypatch.setattr(cost, "perf_counter", lambda: sum(rows))
    folder = step_of(lab, "ddrs-no-rl")
    step, shape = folder.read(), Architecture(kind=kind, **SHAPE)
    found = cost.measure_cost(folder.output_of(step.corpus), shape, step.training, "cpu")
    assert list(found) == ["max_forward", "max_backward", "sum_forward", "sum_backward"]
    assert list(found.values()) == expected
