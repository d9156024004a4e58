"""A variant builds on another with `extends`."""

import pytest

from ddrs import UserError
from ddrs.config.experiment import load_experiment


def load(lab, variants, **settings):
    return load_experiment(lab.config(variants=variants, **settings)).variants


def test_a_variant_overrides_its_parent_as_the_config_has_it(lab):
    variants = {
        "child": {"extends": "parent", "student": {"training": {"updates": "x3"}}},
        "parent": {"extends": "ddrs-plus", "student": {"training": {"updates": 10}}},
        "ddrs-plus": {"student": {"loss": "sum"}},
    }
    found = load(lab, variants)
    child = found["child"]
    assert (child.student.training.updates, child.student.loss) == (30, "sum")
    assert child.finetune == found["ddrs-plus"].finetune != found["ddrs"].finetune
    assert found["ddrs-plus-beam-lm"].student.loss == "annealed"


@pytest.mark.parametrize(("top", "updates"), [({}, 25), ({"schedule_scale": "1/5"}, 5)])
def test_a_variant_can_scale_the_configs_own_scale(lab, top, updates):
    short = {"schedule_scale": "x1/4", "student": {"training": {"updates": 100}}}
    found = load(lab, {"short": short, "child": {"extends": "short"}}, **top)
    assert found["child"].student.training.updates == updates


@pytest.mark.parametrize(("updates", "scaled"), [(None, 8), ("x2", 16), (5, 10)])
def test_a_teachers_updates_are_scaled_once(lab, updates, scaled):
    own = {"teacher": {"training": {"updates": updates}}} if updates else {}
    found = load(lab, {"mine": {"extends": "teacher-2"} | own}, schedule_scale=2)["mine"]
    assert (found.teacher.training.seed, found.teacher.training.updates) == (2, scaled)


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ({"a": {"extends": "ddrs-leen"}}, r"line \d+: variants.a.extends: .* mean `ddrs-lean`"),
        ({"a": {"extends": "b"}, "b": {"extends": "a"}}, "a extends b extends a, which is a cycle"),
        ({"ddrs": {"extends": "ddrs"}}, "ddrs extends ddrs, which is a cycle"),
        ({"ctc": {"extends": "ddrs"}}, "variants.ctc.extends: `ctc` is built in"),
        ({"a": {"extends": ["ddrs", "ctc"]}}, "the name of one variant"),
        ({"a": {"extend": "ddrs"}}, "did you mean `extends`"),
    ],
)
def test_a_wrong_parent_is_refused(lab, variants, message):
    with pytest.raises(UserError, match=message):
        load(lab, variants)


def test_what_does_not_apply_is_refused_only_where_the_config_sets_it(lab):
    human = {"references": ["human"]}
    assert "mine" in lab.plan(variants={"mine": {"extends": "ddrs-plus"} | human}).models
    variants = {"mine": {"extends": "other"} | human, "other": {"student": {"from_teacher": True}}}
    with pytest.raises(UserError, match=r"variants\.other\.student\.from_teacher"):
        lab.plan(variants=variants)
