from functools import partial

import pytest

from ddrs.errors import UserError
from ddrs.report.tables import add_speedups
from ddrs.report.timing import MOST_PASSES, take_turns


def test_the_system_with_the_least_time_goes_next_until_each_has_had_its_seconds():
    order = []

    def one_pass(name, seconds):
        order.append(name)
        return seconds

    systems = [partial(one_pass, *x) for x in [("a", 1), ("b", 2.5), ("c", 9)]]
    assert take_turns(systems, 5) == [1, 2.5, 9]
    assert "".join(order) == "abcaabaa"
    order.clear()
    assert take_turns(systems, 0) == [1, 2.5, 9] and "".join(order) == "abc"


def test_a_run_on_a_very_short_text_ends():
    passes = []
    assert take_turns([lambda: passes.append(1) or 0.0], 5) == [0]
    assert len(passes) == MOST_PASSES


def test_the_rival_of_equal_bleu_is_the_fastest_that_scores_about_as_well():
    facts = {"engine": "e", "test_set": "t", "scenario": "one-core-batched", "batch_size": 64}
    rows = [
        facts
        | {"system": name, "seconds": seconds, "bleu": bleu, "hardware": "h"}
        | {"autoregressive": name.startswith("at")}
        for name, seconds, bleu in [
            ("at-poor", 2, 29.6),
            ("at-equal", 3, 29.8),
            ("at-slow", 9, 31),
            ("ctc", 1, 30),
            ("ctc-best", 2, 32),
        ]
    ]
    add_speedups(rows)
    *_, ours, best = rows
    assert (ours["equal_rival"], ours["speedup_at_equal_bleu"]) == ("at-equal, e", 3)
    assert ours["speedup_over_strongest"] == 2
    assert "speedup_at_equal_bleu" not in best


@pytest.mark.slow
def test_systems_in_turns_are_timed_by_one_step_and_get_their_own_rows(lab, build):
    variants = ["ddrs-lean", "at-fast"]
    speed = {"scenarios": ["one-core-batched"], "columns": ["seconds", "bleu"], "run_seconds": 0.01}
    engines = {"at-fast": ["native", "ctranslate2"]}
    tables = [
        {"name": "t", "variants": variants, "engines": engines, **speed},
        {"name": "size", "variants": variants, "columns": ["parameters", "multiply_adds"]},
    ]
    plan = lab.plan(tables=tables)
    assert len({source.step for row in plan.tables["t"].rows for source in row.sources}) == 1
    (lean, rival, elsewhere), markdown = build(lab, plan, "t")
    assert (elsewhere["system"], elsewhere["engine"]) == ("at-fast", "ctranslate2 int8")
    assert rival["engine"] == lean["engine"] == "native int8"
    assert float(lean["seconds"]) > 0 and "taken in turns" in markdown
    lean, rival = build(lab, plan, "size")[0]
    assert 0 < int(lean["parameters"]) < int(rival["parameters"])
    assert int(lean["multiply_adds"]) > 0


TIMED = {"scenarios": ["one-core-batched"]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"run_seconds": 1}, "`run_seconds` goes with `scenarios`"),
        ({"engines": {"ctc": ["onnx"]}}, "`engines` goes with `scenarios`"),
        (TIMED | {"engines": {"cct": ["onnx"]}}, "`cct` is not a row of `t`"),
        (TIMED | {"engines": {"ctc": ["ctranslate2"]}}, "choose from native, onnx, torch"),
        (TIMED | {"engines": {"at-lean": ["ctranslate2"]}}, "choose from native, torch"),
    ],
)
def test_a_timing_that_cannot_be_made_is_refused_while_planning(lab, settings, message):
    with pytest.raises(UserError, match=message):
        lab.plan(tables=[{"name": "t", "variants": ["ctc", "at-lean"], **settings}])


def test_the_baseline_is_not_timed_twice(lab):
    table = {"name": "t", "variants": ["ctc"], "scenarios": ["one-core-latency"]}
    plan = lab.plan(tables=[table | {"engines": {"ctc": ["native", "torch"]}}])
    assert len(plan.tables["t"].rows) == 2


def test_a_plain_run_must_have_a_table(lab):
    with pytest.raises(UserError, match="every table has `default: false`"):
        lab.plan(tables=[{"name": "t", "variants": ["ctc"], "default": False}])
