"""Outside systems, which need no training, and tables of several experiments."""

import csv

import pytest

from ddrs.cli.reports import gather
from ddrs.config.columns import measured_by
from ddrs.corpus.store import Corpus
from ddrs.errors import UserError
from ddrs.text.subwords import load_subwords
from ddrs.workflow.planning import rows as planning
from tests.experiments import SHARED, fake_command

WMT21 = SHARED / "wmt21"
SOURCES = ["The big dog sees a cat .", "We walk to the old house ."]
TARGETS = ["Der grosse Hund sieht eine Katze .", "Wir gehen zu dem alten Haus ."]


def outside(lab, outputs, columns, data=None, **settings):
    theirs = lab.text("theirs", [], outputs, (data or {}).get("target_language", "de"))["target"]
    return lab.plan(
        data={"test": {"held-out": lab.text("test", SOURCES, TARGETS)}} | (data or {}),
        variants={"theirs": {"outputs": {"held-out": theirs}}},
        tables=[{"name": "t", "variants": ["theirs"], "columns": columns}],
        **settings,
    )


@pytest.mark.slow
@pytest.mark.skipif(not WMT21.exists(), reason="it needs WMT21's submissions")
def test_wmt21s_submissions_get_their_official_scores_without_any_training(lab, build):
    names = ["UEdin", "VolcTrans-GLAT"]
    text = {"source": str(WMT21 / "src.en"), "target": [str(WMT21 / f"ref.{x}.de") for x in "ACD"]}
    columns = ["bleu", "bleu_interval", "bleu_p", "chrf", "chrf_interval", "chrf_p"]
    plan = lab.plan(
        data={"test": {"held-out": text}},
        variants={name: {"outputs": {"held-out": str(WMT21 / f"{name}.de")}} for name in names},
        tables=[{"name": "t", "variants": names, "columns": columns}],
    )
    rows, markdown = build(lab, plan, "t")
    with (WMT21 / "official-scores.tsv").open() as file:
        official = {
            (x["system"], x["metric"]): x["score"] for x in csv.DictReader(file, delimiter="\t")
        }
    for row in rows:
        for metric in ("bleu", "chrf"):
            assert float(row[metric]) == pytest.approx(
                float(official[row["system"], f"{metric}-all"])
            )
            assert 0.3 < float(row[f"{metric}_interval"]) < 2
    assert rows[0]["bleu_p"] == ""
    assert float(rows[1]["bleu_p"]) == float(rows[1]["chrf_p"]) == 1 / 1001
    assert "against UEdin" in markdown
    assert "nrefs:3" in markdown
    ran = {name.partition("-")[0] for name in plan.with_inputs(plan.tables["t"].steps)}
    assert ran == {"text", "score", "score_output", "pair"}


def test_a_file_of_another_length_is_named(lab, build):
    with pytest.raises(UserError, match=r"theirs\.de has 1 translations, but the test set has 2"):
        build(lab, outside(lab, TARGETS[:1], ["bleu"]), "t")


def test_lower_cased_data_is_scored_in_lower_case(lab, build):
    lowered = [line.lower() for line in TARGETS]
    columns = ["bleu", "chrf", "compound_split_bleu"]
    (row,), _ = build(lab, outside(lab, lowered, columns, {"lowercase": True}), "t")
    assert [float(row[column]) for column in columns] == pytest.approx([100] * 3)


def test_comet_runs_the_model_that_the_config_names(lab, build, monkeypatch):
    (lab.path / "judge/checkpoints").mkdir(parents=True)
    (lab.path / "judge/hparams.yaml").write_text(f"pretrained_model: {lab.path / 'judge'}")
    for name in ("config.json", "tokenizer.json", "checkpoints/model.ckpt"):
        (lab.path / "judge" / name).write_text("stands in for a model")
    scores = """'{"x": [{"COMET": 0.25}, {"COMET": 0.5}]}'"""
    fake_command(lab.path, monkeypatch, "comet-score", f'test -f "$2" && echo {scores} > "$4"')
    (row,), _ = build(lab, outside(lab, TARGETS, ["comet"], comet="judge"), "t")
    assert (row["comet"], row["comet_signature"]) == ("0.375", "nrefs:1|model:judge")


def test_experiments_gather_into_a_column_for_each_language_pair(lab, build, capsys):
    build(lab, outside(lab, TARGETS, ["beam", "chrf"], name="one"), "t")
    text = {"source": "test.en", "target": "test.fr"}
    (lab.path / "test.fr").write_text("Le grand chien voit un chat .\nNous marchons .\n")
    data = {"target_language": "fr", "train": text, "valid": text, "test": {"held-out": text}}
    french = outside(lab, ["zzz", "zzz"], ["chrf"], data, name="two")
    folders = [lab.results / "one", lab.results / "two"]
    with pytest.raises(UserError, match="two has not finished `t`"):
        gather("t", folders)
    build(lab, french, "t")
    gather("t", folders, output=lab.path / "both")
    assert "| system | en-de chrF | en-fr chrF |" in capsys.readouterr().out
    (row,) = csv.DictReader((lab.path / "both.csv").read_text().splitlines())
    assert float(row["en-de chrf"]) == 100 > 5 > float(row["en-fr chrf"])
    assert "theirs & 100.0 & " in (lab.path / "both.tex").read_text()
    with pytest.raises(UserError, match="has no column `bleu`"):
        gather("t", folders, ["bleu"])


def test_a_word_of_the_training_text_is_not_broken_and_only_that_column_needs_it(lab, build):
    data = {"train": lab.text("train", ["a cur"], ["Ein Köter, bellend"])}
    plan = outside(lab, ["Der köter sieht", "Wir gehgehen"], ["broken_subwords"], data)
    assert build(lab, plan, "t")[0][0]["broken_subwords"] == "1"
    steps = outside(lab, ["Der köter sieht", "Wir gehgehen"], ["bleu"]).tables["t"].steps
    assert steps[0] == plan.tables["t"].rows[0].score
    assert [name.partition("-")[0] for name in steps] == ["score", "score_output"]


def test_outputs_for_the_validation_set_fill_its_columns_and_gather_prefers_bleu(
    lab, build, capsys
):
    text = lab.text("test", SOURCES, TARGETS)
    plan = lab.plan(
        data={"valid": text, "test": {"news": text}},
        variants={"theirs": {"outputs": {"valid": "test.de", "news": "test.de"}}},
        tables=[
            {"name": "t", "variants": ["theirs"], "columns": ["valid_bleu", "bleu"]},
            {"name": "u", "variants": ["theirs"], "columns": ["comet", "chrf"]},
        ],
    )
    assert float(build(lab, plan, "t")[0][0]["valid_bleu"]) == pytest.approx(100)
    for table, heading in {"t": "sacreBLEU", "u": "chrF"}.items():
        gather(table, [lab.results / "micro"])
        assert f"| en-de {heading} |" in capsys.readouterr().out


def test_diversity_ignores_case_where_the_data_does(lab, build):
    data = {"test": {"news": lab.text("test", SOURCES, SOURCES)}, "lowercase": True}
    plan = lab.plan(data=data, references=[{"command": "cat"}, {"command": "tr a-z A-Z"}])
    (row,), _ = build(lab, plan, "diversity")
    assert [float(row["reference_bleu"]), float(row["pairwise_bleu"])] == pytest.approx([100, 100])


ROMANIAN = ["A\u0219 vrea \u0219i eu o ca\u021bea \u00een cas\u0103 ."] * 2
CEDILLAS = str.maketrans("\u0219\u021b", "\u015f\u0163")


def test_romanian_with_cedillas_gets_a_warning_and_full_marks_without_diacritics(lab, build):
    data = {"target_language": "ro", "test": {"held-out": lab.text("ro", SOURCES, ROMANIAN, "ro")}}
    columns = ["bleu", "no_diacritics_bleu"]
    old_spelling = [line.translate(CEDILLAS) for line in ROMANIAN]
    (row,), markdown = build(lab, outside(lab, old_spelling, columns, data), "t")
    assert float(row["bleu"]) < 60 and float(row["no_diacritics_bleu"]) == pytest.approx(100)
    assert "normalise_romanian" in row["notes"] and "diacritics:removed" in markdown
    (row,), markdown = build(lab, outside(lab, ROMANIAN, columns, data), "t")
    assert float(row["bleu"]) == pytest.approx(100) and "normalise_romanian" not in markdown


def test_romanian_is_stored_and_read_in_one_spelling(lab):
    old_spelling = [line.translate(CEDILLAS) for line in ROMANIAN]
    data = {"train": lab.text("ro", old_spelling, old_spelling), "normalise_romanian": True}
    data["clean"] = {"check_copies": False}
    corpus = lab.run(lab.plan(data=data).prepared["parallel"])
    subwords = load_subwords(corpus)
    assert list(map(subwords.decode, Corpus(corpus).references[0])) == [ROMANIAN[0][:-2] + "."] * 2
    assert subwords.encode(old_spelling[0]) == subwords.encode(ROMANIAN[0])


def test_a_new_column_decodes_nothing_again(lab, monkeypatch):
    before = set(outside(lab, TARGETS, ["bleu"]).tables["t"].steps)
    monkeypatch.setattr(
        planning,
        "measured_by",
        lambda *x: measured_by(*x) | {"new"} if x == ("metrics",) else measured_by(*x),
    )
    after = set(outside(lab, TARGETS, ["bleu"]).tables["t"].steps)
    assert [name.partition("-")[0] for name in after - before] == ["score_output"]


def test_a_command_can_be_the_strongest_rival(lab, build):
    table = {"name": "t", "variants": ["slow", "quick"], "scenarios": ["one-core-batched"]}
    variants = {"slow": {"command": "sleep 0.5; cat"}, "quick": {"command": "cat"}}
    (slow, quick), _ = build(lab, lab.plan(variants=variants, tables=[table]), "t")
    best = min(slow, quick, key=lambda row: float(row["seconds"]))
    assert slow["strongest"] == quick["strongest"] == f"{best['system']}, command"
    assert float(best["speedup_over_strongest"]) == 1
