import json
from functools import partial

import pytest
import torch

from ddrs.cli import runs
from ddrs.cli.jobs import check
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.onnx_engine import OnnxEngine
from ddrs.doctor import checks, decoding
from ddrs.doctor.runner import run_checks
from ddrs.errors import UserError
from ddrs.loss import ctc
from ddrs.loss.projection import Projection
from tests.experiments import ddrs, python

WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(["snakemake", "ctranslate2", "pytest"]))
from ddrs.cli import main
main()
"""
ONNX = Backend("onnx", "cpu", "int8")


def failed(results):
    return [result.name for result in results if result.status == "FAILED"]


@pytest.fixture
def wrong_onnx(monkeypatch):
    right = OnnxEngine.translate
    monkeypatch.setattr(OnnxEngine, "translate", lambda *x: (ids[1:] for ids in right(*x)))


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_it_passes_without_snakemake_and_ctranslate2_and_says_what_it_skips(tmp_path, device):
    done = python("-c", WITHOUT, "doctor", "--device", device, "--json", tmp_path / "out.json")
    assert done.returncode == 0, done.stdout.decode()
    found = {x["name"]: x for x in json.loads((tmp_path / "out.json").read_text())["checks"]}
    skipped = {name for name, x in found.items() if x["status"] == "skipped"}
    assert {name for name in found if "ctranslate2" in name} == skipped - {"CUDA graphs"}
    assert b"skipped library ctranslate2: ctranslate2 is not installed" in done.stdout
    assert found["demo student"]["figures"]["BLEU"] > 30
    updates = [x["figures"] for name, x in found.items() if "updates" in name]
    assert [x["source tokens/s"] > 0 for x in updates] == [True] * 3


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_is_not_there_is_one_clear_error():
    done = ddrs("doctor", "--device", "cuda")
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"can use no GPU here" in done.stderr


def test_a_fault_in_a_gradient_is_named_and_the_other_checks_still_run(monkeypatch):
    right = Projection.multiply_back
    monkeypatch.setattr(Projection, "multiply_back", lambda p, r, g, *x: right(p, r, 0.99 * g, *x))
    results = list(run_checks(checks.loss_checks("cpu")))
    assert failed(results) == ["fused CTC loss", "fused cross-entropy"]
    assert results[1].status == "ok"


@pytest.mark.parametrize("fault", [lambda x: x + 0.1, lambda x: x * torch.nan, lambda x: x[0]])
def test_a_fault_in_the_recursions_of_a_gpu_is_found_on_a_cpu(monkeypatch, fault):
    right = ctc._alpha
    monkeypatch.setattr(ctc, "_alpha", lambda *x: fault(right(*x)))
    assert failed(run_checks(checks.loss_checks("cpu"))) == ["CTC recursions"]


def test_only_an_optional_library_may_be_missing():
    def importing(name):
        raise ModuleNotFoundError(name=name)

    results = run_checks((name, partial(importing, name)) for name in ("numba", "triton"))
    assert [result.status for result in results] == ["skipped", "FAILED"]


def test_a_fault_in_an_engine_is_named(tmp_path, wrong_onnx):
    model = decoding.memorising_model("ctc", tmp_path / "model")
    translate = partial(decoding.translations, model, decoding.MEMORISED)
    engines = [(one.engine, partial(translate, one)) for one in (ONNX, decoding.REFERENCE)]
    assert failed(run_checks(engines)) == ["onnx"]


def test_the_workflows_check_translates_in_each_engine(lab):
    check(lab.plan().path(lab.results), gpus=0)
    found = (lab.results / "micro/check/machine.txt").read_text()
    assert "autoregressive models translate in ctranslate2 int8 on cpu" in found
    assert "ctc models translate in onnx int8 on cpu" in found


def test_the_workflows_check_stops_at_an_engine_that_is_wrong(lab, wrong_onnx):
    with pytest.raises(UserError, match="onnx int8 on cpu translates wrongly: only 0 of 4"):
        check(lab.plan().path(lab.results), gpus=0)


def test_the_workflows_check_warns_of_an_engine_that_does_not_run(lab, monkeypatch, capsys):
    def broken(*_):
        raise RuntimeError("no such library")

    monkeypatch.setattr(OnnxEngine, "translate", broken)
    check(lab.plan().path(lab.results), gpus=0)
    found = (lab.results / "micro/check/machine.txt").read_text()
    assert "warning: ctc models will not use onnx int8 on cpu" in found
    assert "no such library" in found
    runs.status(lab.results)
    assert "warning: ctc models will not use onnx" in capsys.readouterr().out
