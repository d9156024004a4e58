import html
import re

import pytest

from ddrs.cli.reports import write_report
from ddrs.corpus.texts import read_text, stored_lines
from ddrs.report import curves
from ddrs.report.samples import TRANSLATIONS, is_full, worst_samples
from ddrs.workflow.publish import gather_samples


@pytest.fixture(scope="module")
def page(shared, build):
    lab, plan = shared
    for table in ("scores", "figure-2"):
        build(lab, plan, table)
    write_report(plan.path(lab.results))
    return (lab.results / "micro/report.html").read_text()


def test_it_holds_the_finished_tables_and_all_that_is_behind_them(shared, page):
    lab, plan = shared
    sections = re.findall(r'<section id="(.+?)"', page)
    assert sections[0] == "table-scores"
    assert sections[-6:] == ["samples", "worst", "training", "time", "data", "config"]
    assert "table-figure-2" in sections
    assert "table-table-9" not in sections
    assert page.count("<img") == 1
    assert page.count("<polygon") == 2  # of the one student that has two references
    text, row = html.unescape(page), plan.tables["scores"].rows[1]
    assert plan.config in text
    assert next(read_text(lab.step(row.text).output))[0] in text
    assert next(stored_lines(lab.step(row.score).output / "translations.txt")) in text
    assert "Synthetic data" in text


def test_it_needs_nothing_else_and_a_users_text_stays_text(page):
    assert {x[:5] for x in re.findall(r'(?:src|href)="([^#].*?)"', page)} == {"data:"}
    assert "<script" not in page
    assert "Scores &lt;script&gt;" in page
    assert "&lt;b&gt;copy&lt;/b&gt;" in page


def test_text_that_is_the_same_in_every_row_stands_once_above_its_table(page):
    above, table = page.partition('id="table-scores"')[2].split("</table>")[0].split("<table>")
    assert "test set: <b>held-out</b>" in above
    assert "held-out" not in table
    assert len({len(re.findall("<t[dh][ >]", row)) for row in table.split("<tr>")[1:]}) == 1


def test_an_alignment_collapses_to_its_translation(shared, page):
    lab, plan = shared
    (samples,) = gather_samples(plan.tables["scores"].rows, lab.results).values()
    assert len(samples) == 4
    for sample in samples:
        teacher, student, *_ = sample.outputs
        tokens = "".join(symbol for symbol, kind in student.frames if kind == "token")
        assert re.findall(r"\w", tokens.replace("</w>", "")) == re.findall(r"\w", student.text)
        assert student.frames and not teacher.frames


@pytest.mark.parametrize(
    ("frames", "full"),
    [
        ([5, 6, 7], True),
        ([5, None, 5], True),
        ([5, 5, 6], False),
        ([5, None, 6], False),
        ([None], False),
    ],
)
def test_an_output_is_full_if_it_has_no_frame_to_spare(frames, full):
    assert is_full(frames) == full


def test_of_the_worst_sentences_the_longest_comes_first_and_none_twice(tmp_path):
    rows = [("Yes", "Ja", "x")] * 2 + [("Yes, please", "Ja, bitte", "x"), ("No", "Nein", "Nein")]
    for name, lines in zip(
        ("source.txt", "target.txt", TRANSLATIONS), zip(*rows, strict=True), strict=True
    ):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
    assert [x.line for x in worst_samples(tmp_path, "system", tmp_path)] == [3, 1, 4]


def test_a_long_history_is_thinned_and_its_selections_stack():
    rows = [
        {"update": n, "loss": 1 / n, "selected_1": 0.25, "selected_2": 0.75} for n in range(1, 3001)
    ]
    assert len(curves._line(rows, "loss").shapes[0].split()) <= curves.MOST_POINTS
    tops = [band.split()[-2] for band in curves._stack(rows).shapes]
    assert tops == ["100.0,75.0", "100.0,0.0"]
