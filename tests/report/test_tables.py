import csv

import pytest

from ddrs.cli.jobs import write_table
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
