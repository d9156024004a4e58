import csv

import pytest
import torch

from ddrs.cli.jobs import draw_figures, write_table
from ddrs.experiment.machine import gpu_name
from ddrs.report import timing
from ddrs.report.figures import unbeaten
from ddrs.report.speedups import add_speedups
from ddrs.report.tables import MeasuredTable


def build(lab, name, **overrides):
    for step in lab.plan(**overrides).tables[name].steps:
        lab.run(step)
    write_table(lab.results / "micro" / "plan.json", name)
    stem = lab.results / "micro" / "tables" / name
    rows = list(csv.DictReader(stem.with_suffix(".csv").read_text().splitlines()))
    return rows, stem.with_suffix(".md").read_text()


def test_speed_ups_are_over_the_first_variant_on_the_same_test_set(lab):
    tests = {"a": {"synthetic": 2}, "b": {"synthetic": 3}}
    table = {"name": "t", "variants": ["teacher-1", "ctc"], "columns": ["latency_ms", "speedup"]}
    rows, markdown = build(lab, "t", data={"test": tests}, tables=[table])
    assert [row["test_set"] for row in rows] == ["a", "b", "a", "b"]
    for teacher, student in zip(rows[:2], rows[2:], strict=True):
        ratio = float(teacher["latency_ms"]) / float(student["latency_ms"])
        assert (float(teacher["speedup"]), float(student["speedup"])) == (1, pytest.approx(ratio))
    assert "speed-up: over teacher-1 in torch float32, at beam 5 and batch size 1" in markdown
    assert "Synthetic data" in markdown


def test_one_teacher_has_no_pairwise_bleu(lab):
    text = lab.text("text", ["a b c d"], ["w x y z"])
    data = {"train": text, "valid": text, "test": {}}
    (row,), markdown = build(lab, "diversity", data=data, references=[{"teachers": 1}])
    assert (row["test_set"], row["pairwise_bleu"]) == ("valid", "")
    assert "n/a" in markdown
    assert "Synthetic" not in markdown


def test_the_three_forms():
    row = {"system": "my_ctc", "test_set": "news", "synthetic": False}
    table = MeasuredTable(["bleu"], [row | {"bleu": 27.1828, "bleu_signature": "a|b"}])
    assert table.csv() == (
        "system,test_set,bleu,synthetic,bleu_signature\nmy_ctc,news,27.1828,False,a|b\n"
    )
    assert table.markdown().splitlines() == [
        "| system | test set | sacreBLEU |",
        "| ------ | -------- | --------: |",
        "| my_ctc | news     |      27.2 |",
        "",
        "- sacreBLEU: a|b",
    ]
    assert "\\midrule\nmy\\_ctc & news & 27.2 \\\\\n\\bottomrule" in table.latex()
    assert r"a\textbar{}b" in table.latex()


def test_a_speed_table_has_the_papers_baseline_and_each_variants_fastest_engine(lab):
    table = {
        "name": "t",
        "variants": ["at-fast", "ddrs-fast"],
        "scenarios": ["one-core-batched", "gpu-latency"],
    }
    rows, markdown = build(lab, "t", tables=[table])
    on_cpu = [row for row in rows if row["scenario"] != "gpu-latency"]
    assert [(row["system"], row["scenario"], row["engine"]) for row in on_cpu] == [
        ("at-fast", "one-core-batched", "ctranslate2 int8"),
        ("ddrs-fast", "one-core-batched", "onnx int8"),
        ("at-fast", "one-core-latency", "torch float32"),
    ]
    assert on_cpu[1]["strongest"] == "at-fast, ctranslate2 int8"
    assert all(row["sentences"] == "4" and row["bleu"] for row in on_cpu)
    assert markdown.count("not measured") == (0 if gpu_name() else 6)

    draw_figures(lab.results / "micro" / "plan.json", "t")
    figures = {
        path.name: path.read_bytes()[:4] for path in (lab.results / "micro/figures").iterdir()
    }
    kinds = {"png": b"\x89PNG", "pdf": b"%PDF"}
    assert figures == {f"t-{x}.{y}": kinds[y] for x in ("frontier", "batch-size") for y in kinds}


def test_each_speed_up_is_over_its_own_baseline():
    def row(system, scenario, seconds):
        facts = {"engine": "e", "beam": 1, "test_set": "t", "autoregressive": system != "ctc"}
        size = 1 if "latency" in scenario else 64
        return facts | {
            "system": system,
            "scenario": scenario,
            "seconds": seconds,
            "batch_size": size,
        }

    rows = [
        row("teacher", "all-cores-batched", 6),
        row("small", "all-cores-batched", 2),
        row("ctc", "all-cores-batched", 4),
        row("teacher", "gpu-latency", 10),
        row("teacher", "all-cores-latency", 60),
        row("ctc", "all-cores-latency", 5),
    ]
    add_speedups(rows)
    assert [x["speedup"] for x in rows] == [10, 30, 15, 1, 1, 12]
    assert [x["speedup_over_strongest"] for x in rows] == [1 / 3, 1, 0.5, 1, 1, 12]
    assert rows[2]["strongest"] == "small, e"


def test_the_frontier_holds_the_points_that_no_other_beats():
    assert unbeaten([(3, 1), (1, 3), (2, 2), (1, 1), (2, 1)]) == [(1, 3), (2, 2), (3, 1)]


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that cannot be used")
@pytest.mark.parametrize("precision", ["int8", "auto"])
def test_a_gpu_that_the_model_cannot_use_is_not_measured(trained, monkeypatch, precision):
    monkeypatch.setattr(timing, "gpu_name", lambda: "a GPU")
    options = {"engine": "auto", "precision": precision}
    row = timing.time_scenario(trained["ctc"], options, "gpu-latency", ["We work."], [])
    assert (row["hardware"], row.get("seconds")) == ("not measured", None)
