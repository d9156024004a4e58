import json
from statistics import mean, stdev

import pytest
import torch
from matplotlib.figure import Figure

from ddrs.cli.reports import draw_figures
from ddrs.decode.engines.backend import Backend
from ddrs.machine import gpu_name
from ddrs.report import timing
from ddrs.report.figures import _plain_ticks, unbeaten
from ddrs.report.tables import add_speedups
from ddrs.teachers.models import ModelSystem
from ddrs.train.history import HISTORY
from ddrs.workflow.records import JobRecord, longest_chain


def scores_of(lab, row):
    steps = (name for name in row.steps if name.startswith("score_output-"))
    return [json.loads((lab.run(name) / "measures.json").read_text()) for name in steps]


def test_a_row_has_its_scores_on_both_sets_and_a_test_against_the_first(shared, build):
    (teacher, ctc, _, copy), markdown = build(*shared, "scores")
    lab, plan = shared
    (valid,) = scores_of(lab, plan.tables["validation"].rows[2])
    assert float(ctc["valid_bleu"]) == valid["bleu"] != float(ctc["bleu"])
    assert (teacher["bleu_p"], copy["baseline"]) == ("", "teacher-1")
    assert 0 < float(copy["bleu_p"]) <= 1
    assert (teacher["full_outputs"], ctc["full_outputs"].isdigit()) == ("", True)
    assert "- Not measured: COMET needs a model" in markdown


def test_seeds_give_a_mean_and_a_deviation(shared, build):
    (teacher, ctc), markdown = build(*shared, "seeds")
    lab, plan = shared
    scores = [x["chrf"] for x in scores_of(lab, plan.tables["seeds"].rows[1])]
    assert len(set(scores)) == 2
    found = [float(ctc[column]) for column in ("chrf", "chrf_mean", "chrf_deviation")]
    assert found == [scores[0], mean(scores), stdev(scores)]
    assert teacher["chrf_mean"] == ""
    assert "outputs:2v1" in markdown


@pytest.mark.slow
def test_a_command_is_timed_beside_a_model(shared, build):
    (ctc, command), markdown = build(*shared, "latency")
    assert float(ctc["speedup"]) == 1 != float(command["speedup"])
    assert "speed-up: over ctc in torch float" in markdown
    assert markdown.count("not measured") == (0 if gpu_name() else 2)


def test_a_command_is_told_of_its_scenario(lab, build):
    command = 'sed "s/.*/$DDRS_DEVICE $DDRS_THREADS $DDRS_BATCH_SIZE/" | tee told'
    table = {"name": "t", "variants": ["theirs"], "scenarios": ["one-core-batch-7"]}
    (row,), markdown = build(
        lab, lab.plan(variants={"theirs": {"command": command}}, tables=[table]), "t"
    )
    assert (lab.path / "told").read_text() == "cpu 1 7\n" * 4
    assert (row["engine"], row["load_seconds"]) == ("command", "")
    assert "a command's time includes its loading" in markdown


def test_the_cost_of_the_losses_has_no_test_set(shared, build):
    (row,), _ = build(*shared, "table-1")
    assert "test_set" not in row
    assert all(float(row[f"{x}_{y}ward"]) > 0 for x in ("max", "sum") for y in ("for", "back"))


def test_wall_time_is_the_longest_chain_and_device_time_the_sum(shared, build):
    lab, plan = shared
    (effort,) = (x for x in plan.tables["table-10"].rows[1].steps if x.startswith("effort-"))
    step = lab.run_inputs(effort).read()
    for name in step.distillation + step.training:  # an hour each, on two GPUs
        record = lab.step(name).record
        record.write_text(json.dumps(json.loads(record.read_text()) | {"seconds": 3600, "gpus": 2}))
    (_, row), markdown = build(lab, plan, "table-10")
    stages = "distillation", "training", "total"
    assert [float(row[f"{stage}_hours"]) for stage in stages] == [3, 1, 4]
    assert [float(row[f"{stage}_device_hours"]) for stage in stages] == [14, 2, 16]
    assert "GPU hours" in markdown


def test_a_resumed_training_counts_its_earlier_attempts(lab):
    folder = lab.step("student-1")
    folder.path.mkdir(parents=True)
    record = {"format": 1, "seconds": 5, "gpus": 4, "nodes": 2, "threads": 1}
    folder.record.write_text(json.dumps(record | {"machine": "m", "ddrs": "1"}))
    rows = [{"update": update, "loss": 1, "seconds": x} for update, x in [(1, 60), (2, 4)]]
    (folder.path / HISTORY).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    job = JobRecord.read(folder)
    assert (job.seconds, job.gpus) == (64, 8)
    assert longest_chain(dict.fromkeys("ac", job.seconds), {"c": ["b"], "b": ["a"]}) == 128


def test_corpus_sizes_have_a_row_for_each_corpus(lab, build):
    text = lab.text("text", ["a b", "a b", "c d", ""], ["w x", "w x", "y z", "v"])
    data = {
        "train": text,
        "monolingual": {"source": {"synthetic": 5}},
        "clean": {"duplicates": True},
    }
    rows, _ = build(lab, lab.plan(data=data), "helcl-table-1")
    sizes = [(row["test_set"], row["raw_size"], row["cleaned_size"]) for row in rows]
    assert sizes == [("parallel, clean", "4", "2"), ("monolingual, en", "5", "5")]


def test_a_plot_takes_any_label(shared, build):
    lab, plan = shared
    build(lab, plan, "figure-2")
    draw_figures(plan.path(lab.results), "figure-2")
    assert (lab.results / "micro/figures/figure-2.pdf").read_bytes().startswith(b"%PDF")


def test_one_teacher_has_no_pairwise_bleu(lab, build):
    text = lab.text("text", ["a b c d"], ["w x y z"])
    data = {"train": text, "valid": text, "test": {}}
    (row,), markdown = build(lab, lab.plan(data=data, references=[{"teachers": 1}]), "diversity")
    assert (row["test_set"], row["pairwise_bleu"]) == ("valid", "")
    assert "n/a" in markdown
    assert "Synthetic" not in markdown


@pytest.mark.slow
def test_a_speed_table_has_the_papers_baseline_and_each_variants_fastest_engine(lab, build):
    table = {
        "name": "t",
        "variants": ["at-fast", "ddrs-fast"],
        "scenarios": ["one-core-batched", "gpu-latency"],
    }
    rows, markdown = build(lab, lab.plan(tables=[table]), "t")
    on_cpu = [row for row in rows if row["scenario"] != "gpu-latency"]
    assert [(row["system"], row["scenario"], row["engine"]) for row in on_cpu] == [
        ("at-fast", "one-core-batched", "native int8"),
        ("ddrs-fast", "one-core-batched", "native int8"),
        ("at-fast", "one-core-latency", "torch float32"),
    ]
    assert on_cpu[1]["strongest"] == "at-fast, native int8"
    assert all(row["sentences"] == "4" and row["bleu"] for row in on_cpu)
    assert ("has no GPU" in markdown) == (not gpu_name())

    draw_figures(lab.results / "micro" / "plan.json", "t")
    figures = {
        path.name: path.read_bytes()[:4] for path in (lab.results / "micro/figures").iterdir()
    }
    kinds = {"png": b"\x89PNG", "pdf": b"%PDF"}
    assert figures == {f"t-{x}.{y}": kinds[y] for x in ("frontier", "batch-size") for y in kinds}


def timed(system, scenario, seconds, hardware="V100"):
    row = {"engine": "e", "beam": 1, "test_set": "t", "autoregressive": system != "ctc"}
    row |= {"system": system, "scenario": scenario, "seconds": seconds, "hardware": hardware}
    return row | {"batch_size": 1 if "latency" in scenario else 64}


def test_a_speed_up_over_other_hardware_is_not_measured():
    add_speedups(
        [timed("teacher", "gpu-latency", 20), ctc := timed("ctc", "gpu-latency", 1, "H100")]
    )
    columns = ["speedup", "strongest", "speedup_over_strongest"]
    columns += ["speedup_at_equal_bleu", "equal_rival"]
    assert not ctc.keys() & columns
    assert ctc["not_measured"] == dict.fromkeys(
        columns, "it was timed on H100, but teacher on V100"
    )


def test_each_speed_up_is_over_its_own_baseline():
    rows = [
        timed("teacher", "all-cores-batched", 6),
        timed("small", "all-cores-batched", 2),
        timed("ctc", "all-cores-batched", 4),
        timed("teacher", "gpu-latency", 10),
        timed("teacher", "all-cores-latency", 60),
        timed("ctc", "all-cores-latency", 5),
    ]
    add_speedups(rows)
    assert [x["speedup"] for x in rows] == [10, 30, 15, 1, 1, 12]
    assert [x["speedup_over_strongest"] for x in rows] == [1 / 3, 1, 0.5, 1, 1, 12]
    assert rows[2]["strongest"] == "small, e"


def test_the_frontier_holds_the_points_that_no_other_beats():
    assert unbeaten([(3, 1), (1, 3), (2, 2), (1, 1), (2, 1)]) == [(1, 3), (2, 2), (3, 1)]


@pytest.mark.parametrize("speeds", [(760, 2560), (1100, 1200), (0.4, 3.5), (30, 1400)])
def test_a_logarithmic_axis_of_any_span_has_two_labels(speeds):
    axes = Figure().add_subplot()
    axes.semilogx(speeds, (1, 2))
    _plain_ticks(axes, "x")
    low, high = axes.get_xlim()
    assert sum(low <= tick <= high for tick in axes.get_xticks()) >= 2


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that cannot be used")
@pytest.mark.parametrize("precision", ["int8", "auto"])
def test_a_gpu_that_the_model_cannot_use_is_not_measured(trained, monkeypatch, precision):
    monkeypatch.setattr(timing, "gpu_name", lambda: "a GPU")
    row = timing.time_scenario(
        ModelSystem(trained["ctc"]), Backend(precision=precision), "gpu-latency", ["We work."], None
    )
    assert "seconds" in row["not_measured"].keys() - row.keys()
