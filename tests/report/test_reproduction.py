import re

import pytest

from ddrs.corpus import grammar
from ddrs.metrics.significance import gain_interval, intervals
from ddrs.report.reproduction import add_differences, verdicts


def judged(*scores, noise=0.3):
    """Each row has our score and the paper's. The second is the baseline."""
    rows = [
        {"label": label, "test_set": "news", "bleu": ours, "published_bleu": theirs}
        for label, (ours, theirs) in zip("ABC", scores, strict=True)
    ]
    rows[0]["baseline"] = "B"
    add_differences(rows)
    return rows, list(verdicts(rows, lambda a, b: noise))


def test_lower_scores_in_the_same_order_reproduce_the_gains():
    rows, (order, first, last, _) = judged((21.4, 27.5), (20.0, 26.1), (21.3, 27.6))
    assert [row["bleu_difference"] for row in rows] == pytest.approx([-6.1, -6.1, -6.3])
    assert "neither confirmed nor" in order and "2 keep it, 1 are too close to tell" in order
    assert "rows holds, in" in judged((21, 27.5), (20, 26.1), (22, 27.6))[1][0]
    assert first.endswith("+1.40 ± 0.30, which is within the noise of the paper's +1.40.")
    assert last.startswith("Gain of C over B") and "within the noise" in last


def test_a_reversal_beyond_the_noise_is_named():
    _, (order, first, last, _) = judged((28.5, 27.5), (26.1, 26.1), (26.6, 27.6))
    assert "does not hold" in order and order.endswith("1 reverse it; C is below A.")
    assert "higher than the paper's +1.40" in first and "lower than the paper's +1.50" in last


def test_the_noise_of_a_gain_is_paired():
    references = [target for _, target in grammar.generate("test", 200)]
    ours = [x if i % 2 else x[: len(x) // 2] for i, x in enumerate(references)]
    theirs = ["", "", "", *ours[3:]]
    assert gain_interval(ours, ours, [references], "de", False) == 0
    paired = gain_interval(ours, theirs, [references], "de", False)
    assert 0 < paired < intervals(ours, [references], "de")["bleu_interval"] / 2


def test_a_table_with_published_figures_has_differences_and_a_verdict(lab, build):
    sources, targets = zip(*grammar.generate("test", 30), strict=True)
    outputs = {"whole": targets, "halved": [x[: len(x) // 2] for x in targets]}
    for name, lines in outputs.items():
        (lab.path / name).write_text("".join(f"{x}\n" for x in lines))
    plan = lab.plan(
        data={"test": {"own": lab.text("own", sources, targets)}},
        variants={name: {"outputs": {"own": name}} for name in outputs},
        tables=[{"name": "paper-like", "variants": list(outputs), "columns": ["bleu"]}],
    )
    for row, figure in zip(plan.tables["paper-like"].rows, (20.0, 30.0), strict=True):
        row.facts["published_bleu"] = figure
    plan.write(lab.results)
    (whole, _), markdown = build(lab, plan, "paper-like")
    assert float(whole["bleu_difference"]) == pytest.approx(80) and "+80.0" in markdown
    assert "halved is below whole" in markdown
    assert re.search(r"± [1-9].*lower than the paper's \+10.00", markdown)
