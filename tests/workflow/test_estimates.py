"""Estimates of cost, with the measurements replaced by known rates: no test is timed."""

import re

import pytest
from typer.testing import CliRunner

from ddrs.cli import app
from ddrs.cli.sizing import Schedule, schedule_for
from ddrs.config.experiment import load_experiment
from ddrs.corpus import grammar
from ddrs.corpus.size import Size
from ddrs.corpus.store import Corpus
from ddrs.train.trainer import Tally
from ddrs.workflow.cost_table import describe_costs, rows_of
from ddrs.workflow.estimates import CHECKED, Estimator, Rates, wall_seconds
from ddrs.workflow.planning.plan import make_plan
from ddrs.workflow.status import describe
from tests.experiments import ROOT

HOUR = {"training": {"updates": 3600, "tokens_per_update": 1000}}  # at the rate below
CONFIG = {
    "teacher": HOUR | {"decoding": {"beam": 3}},
    "student": HOUR,
    "tables": [{"name": "own", "variants": ["ddrs-no-rl"]}],
}


@pytest.fixture
def measured(monkeypatch):
    calls = []

    def rate(*arguments):
        calls.append(arguments)
        return Tally(source_tokens=1000), 1.0

    monkeypatch.setattr("ddrs.train.throughput.Probe.timed", rate)
    return calls


def costs_of(lab, plan, rates):
    estimator = Estimator(lab.results, lambda x: lab.step(x).stored(), rates, measure=True)
    return estimator.costs(plan.unfinished(lab.results, plan.default_steps))


def test_stages_have_their_passes_and_hours_before_and_after_the_text_is_prepared(lab, measured):
    plan, rates = lab.plan(**CONFIG), Rates()
    rough = costs_of(lab, plan, rates)
    tokens = len(Corpus(lab.run(plan.prepared["parallel"])).source.tokens)
    costs = costs_of(lab, plan, rates)
    assert len(measured) == 2  # the teachers share one, and neither is repeated
    (student,) = (name for name in costs if name.startswith("student"))
    assert costs[student].passes == pytest.approx(3_600_000 / tokens)
    assert 0.5 < rough[student].passes / costs[student].passes < 2
    distilling = 2 * tokens * 1e-3
    assert wall_seconds(costs, plan.steps, 1) == pytest.approx(3 * 3600 + distilling)
    assert wall_seconds(costs, plan.steps, None) == pytest.approx(2 * 3600 + distilling / 4)
    estimator = Estimator(lab.results, lambda x: lab.step(x).stored(), rates)
    text = describe_costs(plan, rows_of(plan, ["own"]), list(costs), estimator, 1)
    assert re.search(rf"3,600 +{3_600_000 / tokens:.1f} +3.00", text) and "about 3.0 h" in text


def test_a_recipes_rows_have_gpu_hours_and_disk_with_no_data_until_rates_replace_them(
    lab, measured
):
    plan, steps = make_plan(load_experiment(ROOT / "recipes/wmt14-en-de.yaml"), lab.results)
    rows = rows_of(plan, ["table-2", "table-5"])
    jobs, rates = plan.unfinished(lab.results, set().union(*rows.values())), Rates(device="cuda")

    def described(**how):
        estimator = Estimator(lab.results, steps.get, rates, plan=plan, stated=True, **how)
        assert estimator.needs_a_gpu(jobs)
        return describe_costs(plan, rows, jobs, estimator, None)

    text = described()
    assert "unknown" not in text and "These hours are not measured" in text
    # 150,000 updates of 32,768 tokens, at 6 operations for each of 65M weights and 60 TFLOP/s.
    hours = re.search(r"teacher-1 +teacher +150,000 +39.0 +(\S+) +\S+ GB", text)[1]
    assert float(hours) == pytest.approx(150_000 * 32_768 * 6 * 65e6 / 60e12 / 3600, rel=0.05)
    assert re.search(r"\nddrs +fine-tuning +student of ddrs-no-rl +3,000", text)
    assert re.search(r"\nreward-max +scoring +fine-tuning of ddrs +0.00", text)
    *each, total = map(float, re.findall(r"(\d+\.\d\d)(?: +\S+ .B)?$", text, re.MULTILINE))
    assert len(each) == 17 and sum(each) == pytest.approx(total, abs=0.1)
    described(measure=True)
    assert "1,365.33" in described() and "not measured" not in described()


@pytest.mark.parametrize(
    ("most", "given", "expected"), [(10, {}, 10), (100, {}, 40), (100, {"parallel": 900}, 100)]
)
def test_a_sample_of_a_corpus_counts_as_its_own_size(lab, most, given, expected):
    config = lab.config(data={"clean": {"max_pairs": most}, "expected_sentences": given})
    plan, steps = make_plan(load_experiment(config), lab.results)
    sizes = Estimator(lab.results, steps.get, Rates(), plan=plan).sizes
    assert sizes.of(plan.prepared["parallel"]).sentences == expected


def test_measuring_stops_when_its_time_is_up_and_goes_on_from_there(lab, measured, monkeypatch):
    monkeypatch.setattr(Rates, "clock", lambda self: 10.0 * len(measured))
    plan, rates = lab.plan(**CONFIG), Rates()
    for count, out_of_time in ((1, True), (2, False)):
        estimator = Estimator(lab.results, lambda x: lab.step(x).stored(), rates, True, 5)
        costs = estimator.costs(plan.unfinished(lab.results, plan.default_steps))
        assert (len(measured), estimator.out_of_time) == (count, out_of_time)
        assert any(cost.seconds is None for cost in costs.values()) == out_of_time


def test_status_gives_the_whole_runs_time_from_the_rates_of_the_check(lab, measured):
    plan, rates = lab.plan(**CONFIG), Rates()
    asked = plan.with_inputs(plan.default_steps)
    for name in set(plan.steps) - asked:
        lab.step(name).spec.unlink()
    assert " left" not in describe(lab.results / plan.name).replace("time left", "")
    costs_of(lab, plan, rates)
    rates.write(lab.results / plan.name / CHECKED)
    assert "about 3.0 h left, or 2.0 h with all jobs side by side." in describe(
        lab.results / plan.name
    )


@pytest.mark.slow
def test_a_dry_run_and_look_measure_this_machine(lab):
    lab.config(**CONFIG)
    for target in ("--dry-run", "look"):
        printed = lab.snakemake(target).stdout
        assert re.search(r"ddrs-no-rl +2 teachers, distillation, student +3,600", printed)
        assert "Estimated time: about" in printed
        assert "unknown" not in printed.partition("passes")[2]


def test_one_setting_scales_every_schedule(lab):
    whole, tenth = (
        load_experiment(lab.config(**CONFIG, finetune=HOUR, schedule_scale=x)) for x in (1, "1/10")
    )
    for name, variant in whole.variants.items():
        for stage in ("filter", "back_translation", "teacher", "student", "finetune"):
            own, scaled = (getattr(x, stage).training for x in (variant, tenth.variants[name]))
            assert scaled.updates * 10 == own.updates


def test_a_schedule_grows_with_the_corpus():
    found = [schedule_for(Size(n, 16 * n), None) for n in (2_000, 29_000, 169_000, 1_000_000)]
    small = [Schedule("small", scale) for scale in (1, 1, 3.7)]
    assert found == [*small, Schedule("medium", 1.5)]
    assert schedule_for(Size(10**6, 10**7), "base") == Schedule("base", 1)


def test_init_fits_a_schedule_to_a_budget(lab, measured, monkeypatch):
    monkeypatch.chdir(lab.path)
    monkeypatch.setattr("ddrs.cli.sizing.available_cores", lambda: 1)
    lab.text("text", *zip(*grammar.generate("train", 50), strict=True))
    command = "init mine --source en --target de --train text.en --train text.de --hours 2"
    CliRunner().invoke(app, command, catch_exceptions=False)
    lean = load_experiment(lab.path / "mine/config.yaml").variants["ddrs-lean"]
    # 80% of two hours is 5,760 updates, or 1.152 times the preset's. The scale has two digits.
    assert lean.student.training.updates == 1.2 * 5000


def test_init_warns_of_a_budget_that_is_too_small(lab, measured, monkeypatch, caplog):
    monkeypatch.chdir(lab.path)
    lab.text("text", *zip(*grammar.generate("train", 50), strict=True))
    command = "init mine --source en --target de --train text.en --train text.de --hours 0.1"
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert "expect a poor model" in result.output + caplog.text
