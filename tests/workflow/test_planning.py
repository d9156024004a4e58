"""What tables plan, with nothing run."""

import pytest
import yaml

from ddrs.config.experiment import BUILTIN, load_experiment
from ddrs.config.tables import Table
from ddrs.errors import UserError
from ddrs.workflow.check import check_machine
from ddrs.workflow.planning.plan import make_plan
from ddrs.workflow.planning.published import RECIPES
from ddrs.workflow.planning.published import published as published_cells
from tests.experiments import Lab

CATALOGUE = yaml.safe_load((BUILTIN / "tables.yaml").read_text())
PUBLISHED = yaml.safe_load((RECIPES / "published.yaml").read_text())


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("planned"))
    return make_plan(load_experiment(lab.config()), lab.results)[0]


def rules(plan, table):
    return {plan.rules[name] for name in plan.with_inputs(plan.tables[table].steps)}


@pytest.mark.parametrize("name", CATALOGUE["tables"])
def test_each_built_in_table_plans_every_row(plan, name):
    table, written = plan.tables[name], CATALOGUE["tables"][name]
    assert table.title and table.caption
    assert all(row.steps or row.not_measured for row in table.rows)
    named = {*written.get("labels", {}), *filter(None, [written.get("baseline")])}
    assert named <= {row.system for row in table.rows}
    assert set(table.models) <= set(plan.models)


def test_the_groups_hold_every_table_of_their_papers(plan):
    assert plan.groups["paper"] == [*(f"table-{n}" for n in range(1, 11)), "figure-2"]
    assert plan.groups["helcl"][:5] == [f"helcl-table-{n}" for n in range(1, 6)]


@pytest.mark.parametrize("name", ["figure-2", "table-1", "helcl-table-1"])
def test_some_tables_train_no_student(plan, name):
    assert not rules(plan, name) & {"student", "finetune"}
    assert not plan.tables[name].models


def test_an_entry_adds_an_outside_system_to_a_built_in_table(lab):
    lab.text("theirs", [], ["a", "b", "c", "d"])
    variants = {"theirs": {"outputs": {"other": "theirs.de"}}}
    data = {"test": {"held-out": {"synthetic": 3}, "other": {"synthetic": 4}}}
    plan = lab.plan(
        data=data, variants=variants, tables=[{"name": "helcl-table-5", "add": ["theirs"]}]
    )
    *built_in, absent, given = sorted(
        plan.tables["helcl-table-5"].rows, key=lambda row: (row.system == "theirs", row.test_set)
    )
    assert len(built_in) == 8
    assert absent.not_measured["bleu"] == "it has no output for held-out"
    assert "cannot be timed" in given.not_measured["gpu_batched_seconds"]
    assert "bleu" not in given.not_measured


def test_seeds_repeat_students_and_share_teachers(lab):
    plan = lab.plan(seeds=3, tables=[{"name": "t", "variants": ["teacher-1", "ddrs"]}])
    found = [name.partition("-")[0] for name in plan.with_inputs(plan.tables["t"].steps)]
    assert [found.count(rule) for rule in ("teacher", "student", "finetune")] == [2, 3, 3]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"baseline": "cct"}, "the baseline `cct` is not a row of `t`"),
        ({"baseline": "ddrs"}, "line .*the baseline `ddrs` is not a row of `t`"),
        ({"plot": {"x": "bleu", "y": "comet"}}, "two of the table's own columns"),
        ({"columns": ["raw_size", "bleu"]}, "only sizes"),
        ({"add": ["cct"]}, "no variant is called `cct`"),
    ],
)
def test_a_faulty_table_is_refused(lab, table, message):
    with pytest.raises(UserError, match=message):
        lab.plan(tables=[{"name": "t", "variants": ["ctc"], **table}])


def planned(lab, **overrides):
    return make_plan(load_experiment(lab.config(**overrides)), lab.results)


def test_an_entry_keeps_the_built_in_labels_and_may_drop_the_baselines_row(lab):
    entry = {"name": "table-2", "variants": ["ddrs", "l-max"], "labels": {"l-max": "Mine"}}
    ddrs, mine = planned(lab, tables=[entry])[0].tables["table-2"].rows
    assert (ddrs.label, mine.label, mine.facts["baseline"]) == ("DDRS", "Mine", "DDRS")


def test_rows_that_name_a_setting_keep_it_and_by_default_share_ddrss_steps(lab):
    usual = planned(lab, references={"teachers": 3})[0].models
    assert usual["lambda-2of3"] == usual["ddrs-no-rl"]
    assert usual["reward-max"] == usual["seeddiv"] == usual["ddrs"]
    changes = {"student": {"first_stage": "1/3"}, "finetune": {"objective": "none"}}
    plan, _ = planned(lab, references={"teachers": 3}, **changes)
    assert all(plan.models[x] == usual[x] for x in plan.tables["table-5"].models)
    plan, _ = planned(lab, references={"teachers": 5})
    rows = plan.tables["figure-2"].rows + plan.tables["table-7"].rows
    assert {row.facts["references"] for row in rows} == {3}


def test_comet_counts_by_its_checkpoint_which_the_check_job_looks_for(lab):
    checkpoint = lab.path / "judge/checkpoints/model.ckpt"
    checkpoint.parent.mkdir(parents=True)
    names = []
    for content in ("one", "another"):
        checkpoint.write_text(content)
        plan, steps = planned(lab, comet="judge")
        names.append(next(name for name in steps if name.startswith("comet")))
    assert names[0] != names[1]
    lab.step(names[1]).write(steps[names[1]])
    with pytest.raises(UserError, match=r"COMET needs hparams\.yaml"):
        check_machine(plan, lab.results, gpus=0)


def test_a_finished_row_no_longer_needs_its_rewards_model(lab, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(lab.path))
    plan, steps = planned(lab)
    assert "ctc-rl-bleurt" not in plan.models
    (name,) = (x for x in steps if x.startswith("finetune") and "bleurt" in repr(steps[x]))
    lab.step(name).output.mkdir(parents=True)
    assert planned(lab)[0].models["ctc-rl-bleurt"].model == name


def test_fairseq_trains_and_decodes_only_the_teachers_that_it_can(lab):
    _, steps = planned(lab, teacher={"backend": "fairseq"})
    for step in steps.values():
        if step.kind == "train" and step.role == "teacher":
            changed = step.model.experts > 1 or step.model.concrete_dropout
            assert step.backend == ("ddrs" if changed else "fairseq")
        elif step.kind == "translate" and step.backend == "fairseq":
            assert steps[step.system.model].backend == "fairseq"


@pytest.mark.parametrize(
    ("student", "message"),
    [
        ({"loss": "own.py:Tempred"}, "defines no class Tempred; did you mean `Tempered`"),
        ({"model": {"decoder_input": "bad.py:Slots"}}, r"bad\.py, line 2: expected ':'"),
        ({"loss": "own.py:Tempered", "glancing": True}, "glancing: only a CTC student with"),
        ({"model": {"kind": "vanilla"}, "blank_penalty": 1}, "only a CTC student has blanks"),
        ({"model": {"kind": "vanilla"}, "glancing": True}, "glancing: only a CTC student with"),
        ({"model": {"kind": "vanilla"}, "loss": "own.py:Tempered"}, "trains only a CTC student"),
    ],
)
def test_a_student_that_could_not_train_as_it_is_set_is_refused(lab, student, message):
    (lab.path / "own.py").write_text("class Tempered: ...")
    (lab.path / "bad.py").write_text("\nclass Slots\n")
    with pytest.raises(UserError, match=message):
        planned(lab, student=student, finetune={"objective": "none"}, tables=[])


@pytest.mark.parametrize(
    "student", [{"loss": "own.py:Tempered"}, {"glancing": True}, {"blank_penalty": "auto"}]
)
def test_built_in_students_of_other_kinds_do_without_what_is_for_ctc(lab, plan, student):
    (lab.path / "own.py").write_text("from elsewhere import Loss as Tempered")
    models = planned(lab, student=student)[0].models
    assert models["ddrs"] != plan.models["ddrs"]
    assert all(models[x] == plan.models[x] for x in ("vanilla", "at-fast", "at-ensemble"))


def published(recipe, tmp_path, **overrides):
    plan, _ = make_plan(load_experiment(RECIPES / f"{recipe}.yaml", overrides), tmp_path)
    return {
        (name, row.test_set, row.system, key.removeprefix("published_")): value
        for name, table in plan.tables.items()
        for row in table.rows
        for key, value in row.facts.items()
        if key.startswith("published_") and not key.endswith("_signature")
    }


def written(*recipes):
    return {
        (table, part, variant, column): value
        for recipe in recipes
        for table, parts in PUBLISHED[recipe]["tables"].items()
        for part, variants in parts.items()
        for variant, figures in variants.items()
        for column, value in figures.items()
    }


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_a_recipe_shows_its_own_published_figures_and_no_other(recipe, tmp_path):
    same_data = ["wmt14-en-de", "wmt14-en-de-big"] if "14-en-de" in recipe else [recipe]
    expected = {
        key: value
        for key, value in written(*same_data).items()
        if key[2] != "edinburgh-base" and (key[0] != "main" or "ensemble" not in key[2])
    }
    assert published(recipe, tmp_path) == expected


def test_other_data_has_no_published_figures(tmp_path):
    other = {"sacrebleu": "wmt20"}
    assert not published("wmt14-de-en", tmp_path, data={"train": other})
    assert not published("wmt14-de-en", tmp_path, data={"test": {"newstest2014": other}})
    left = published("wmt14-en-de", tmp_path, data={"valid": other})
    assert left and not [key for key in left if "valid" in key[1] + key[3]]


def test_local_copies_keep_the_published_figures_and_other_files_get_a_note(lab):
    def row(*stems, test="newstest2014", most=None):
        data = {
            "clean": {"max_pairs": most},
            "train": [lab.text(stem, ["a"], ["b"]) for stem in stems],
            "test": {"newstest2014": lab.text(test, ["a"], ["b"])},
        }
        data = load_experiment(lab.config(data=data)).config.data
        table = Table(name="table-2", variants=["ddrs"], columns=["compound_split_bleu"])
        return published_cells(table, "ddrs", data, "newstest2014")

    stems = "commoncrawl.de-en", "europarl-v7.de-en", "news-commentary-v9.de-en"
    found = row(*stems)
    assert (found["published_compound_split_bleu"], "warning" in found) == (27.6, False)
    assert "by their names" in found["published_compound_split_bleu_signature"]
    (lab.path / "wmt14_en_de").mkdir()
    others = {"train": row(*stems[:2]), "test": row(*stems, test="wmt14_en_de/newstest2016")}
    for key, other in (others | {"clean.max_pairs": row(*stems, most=10)}).items():
        assert list(other) == ["warning"]
        assert f"since data.{key}" in other["warning"]


def test_a_published_comet_names_its_model():
    data = load_experiment(RECIPES / "wmt21-en-de.yaml").config.data
    table = Table(name="helcl-table-3", variants=["ar-large"], columns=["comet"])
    cells = published_cells(table, "ar-large", data, "newstest2021")
    assert "by wmt20-comet-da" in cells["published_comet_signature"]


def test_the_papers_tables_say_that_they_need_teachers(plan, tmp_path):
    lab = Lab(tmp_path)
    human = make_plan(load_experiment(lab.config(references=["human"])), lab.results)[0]

    def warned(plan, table):
        return {x.system for x in plan.tables[table].rows if "no teacher:" in "".join(x.warnings)}

    assert warned(human, "main") == {"ddrs-no-rl", "ddrs", "ddrs-beam-lm"}
    assert "ddrs-lean" not in warned(human, "speed")
    assert not warned(plan, "main")
