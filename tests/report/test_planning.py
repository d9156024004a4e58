"""What tables plan, with nothing run."""

import pytest
import yaml

from ddrs.errors import UserError
from ddrs.experiment.config import BUILTIN, load_experiment
from ddrs.experiment.plan import make_plan
from ddrs.experiment.published import RECIPES
from tests.experiments import Lab

CATALOGUE = yaml.safe_load((BUILTIN / "tables.yaml").read_text())
PUBLISHED = yaml.safe_load((RECIPES / "published.yaml").read_text())


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("planned"))
    return make_plan(load_experiment(lab.config()), lab.results)[0]


def rules(plan, table):
    return {name.partition("-")[0] for name in plan.with_inputs(plan.tables[table].steps)}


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
        ({"plot": {"x": "bleu", "y": "comet"}}, "two of the table's own columns"),
        ({"columns": ["raw_size", "bleu"]}, "only sizes"),
        ({"add": ["cct"]}, "no variant is called `cct`"),
    ],
)
def test_a_faulty_table_is_refused(lab, table, message):
    with pytest.raises(UserError, match=message):
        lab.plan(tables=[{"name": "t", "variants": ["ctc"], **table}])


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
