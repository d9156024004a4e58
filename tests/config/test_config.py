import re

import pytest

from ddrs import UserError
from ddrs.config.experiment import load_experiment
from tests.experiments import ROOT

START = """\
name: mine
data:
  source_language: en
  target_language: no
  train: {synthetic: 10}
  valid: {synthetic: 10}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, start=START, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_text(start + text, encoding=encoding)
        return load_experiment(tmp_path / "mine.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scalars_mean_what_the_schema_says(load, encoding):
    text = "student: {first_stage: 1/3, training: {learning_rate: 7e-4, updates: 10_000}}"
    system = load(text, encoding=encoding).variants["ddrs"]
    assert system.data.target_language == "no"
    assert system.student.first_stage == 1 / 3
    assert (system.student.training.learning_rate, system.student.training.updates) == (7e-4, 10000)


def test_a_variant_lies_over_the_config_and_the_config_over_the_preset(load):
    experiment = load(
        "preset: base\n"
        "student: {model: {width: 256}, training: {updates: 7}}\n"
        "variants: {mine: {student: {training: {updates: 9}}}, ctc: {student: {loss: max}}}"
    )
    ddrs, mine, ctc = (experiment.variants[name] for name in ("ddrs", "mine", "ctc"))
    assert (ddrs.student.training.updates, mine.student.training.updates) == (7, 9)
    assert (mine.student.model.width, mine.student.model.feedforward) == (256, 2048)
    assert (ctc.student.loss, ctc.finetune.objective, len(ctc.reference_sets)) == ("max", "none", 1)


def test_teachers_stands_for_every_seed(load):
    experiment = load("references: [{teachers: 2}]")
    assert experiment.tables["main"].variants == [
        "teacher-1",
        "teacher-2",
        "ctc",
        "ddrs-no-rl",
        "ddrs",
        "ddrs-beam-lm",
    ]
    assert experiment.variants["teacher-2"].teacher.training.seed == 2


def test_one_item_stands_for_a_list(load):
    data = load("  test: news.tsv\n  clean: {script: Latin, overlap: valid}").config.data
    assert data.test["test"][0].file.path == "news.tsv"
    assert (data.clean.script, data.clean.overlap) == (["Latin"], ["valid"])


def test_a_language_is_given_by_its_code(load):
    with pytest.raises(UserError, match="give a language code"):
        load("", start=START.replace("no", "chinese"))


def test_empty_sections_change_nothing(load):
    assert load("  test:\nteacher:\nvariants:\ntables:\n").variants == load("").variants


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("studnet: {}", "line 7: studnet: unknown setting; did you mean `student`?"),
        ("student: {decoding: {blank_penalty: 2}}", "there is one in `student`"),
        ("student: {with_human: true}", "there is one in the top level"),
        ("student: {updates: 5}", "updates: unknown setting; there is one in `student.training`"),
        ("student: {model: {dropout: 0}}", "there is one in `student.training`"),
        ("variants: {v: {student: {beam: 5}}}", "there is one in `student.decoding`"),
        ("beam: 4", "in `teacher.decoding` and in `references` and in `student.decoding`"),
        ("keep: 0.5", "there is one in `filter`"),
        ("student: {colour: red}", "unknown setting; choose from"),
        ("tabels: []", "did you mean `tables`?"),
        ("teacher:\n  training:\n    udpates: 5", "line 9: teacher.training.udpates: unknown"),
        ("teacher: {model: {sise: big}}", "did you mean `size`?"),
        ("references: [{teacher: 2}]", "did you mean `teachers`?"),
        ("  test: {news: {sorce: a, target: b}}", "did you mean `source`?"),
        ("  test: {valid: a.tsv}", "the validation set's name"),
        ("  clean: {script: [Latin, Cyrilic]}", "no script is called `Cyrilic`"),
        ("  subwords: {merges: 80}", "line 7: data.subwords.merges: sentencepiece does not use"),
        ("  subwords: {kind: bpe, size: 800}", "bpe does not use"),
        ("variants:\n  v:\n    student: {los: sum}", "line 9: variants.v.student.los: unknown"),
        ("tables: [{name: t, variants: [ctc], colums: []}]", "did you mean `columns`?"),
        ("teacher: {training: {dropout: 1.5}}", "dropout: input should be less than 1 (got '1.5')"),
        ("teacher: {training: {learning_rate: inf}}", "finite"),
        ("teacher: {training: {updates: }}", "updates: input should be a valid integer"),
        ("student: {first_stage: 3/2}", "first_stage: input should be less than or equal to 1"),
        ("references: [{teachers: 0}]", "references.0.teachers: input should be greater than 0"),
        ("references: []", "references: value should have at least 1 item"),
        ("teacher: {model: {width: 30, heads: 4}}", "width 30 is not a multiple of heads 4"),
        ("teacher: {model: {size: huge}}", "`size` must be one of"),
        ("teacher: {training: {average: 9, checkpoints: 3}}", "cannot average 9 of 3"),
        ("student: {blank_penalty: -1}", "blank_penalty: give a number from 0 to 50, or `auto`"),
        ("student: {blank_penalty: yes}", "blank_penalty: give a number from 0 to 50, or `auto`"),
        ("student: {lm: {order: 3}}", "decoding.beam over 1"),
        ("tables: [{name: t, variants: [ctc], scenarios: [fast]}]", "no scenario `fast`"),
        (
            "tables: [{name: t, variants: [ctc], scenarios: [gpu-latency], columns: [chrf]}]",
            "no column chrf",
        ),
        ("student: {model: {kind: autoregressive}}", "set finetune.objective to none"),
        ("student: {loss: mine}", "or your own as file.py:Class"),
        ("references: {teachers: 2, beam: 2}", "line 7: references: give exactly one of"),
        ("references: {beam: 2, early_stop: true}", "goes with teachers or ensemble"),
        ("teacher: {model: {experts: 2}}", "a source of `references` sets"),
        ("filter: {kep: 1}", "did you mean `keep`?"),
        ("  monolingual: {source: {file: a, encodng: b}}", "did you mean `encoding`?"),
        ("  subwords: {codes: a}", "with `codes`, set `kind`"),
        ("init_from: nowhere", "is not a model folder"),
        ("teacher: 3", "line 7: teacher: expected settings"),
        ("finetune:", "objective: none"),
        ("preset: huge", "preset: input should be 'demo', 'tiny', 'small', 'medium', 'base'"),
        ("name: again", "line 7: `name` is already set on line 1"),
        ("tables: [mian]", "did you mean `main`?"),
        ("tables: [main, main]", "listed twice"),
        ("tables: [{name: t, variants: [ddsr]}]", "no variant is called `ddsr`"),
        ("finetune: none", "objective: none"),
        ("role: teacher", "line 7: role: only a variant"),
        ("variants: {v: {preset: base}}", "variants.v.preset: only the top level"),
        ("variants: {teacher-2: {}}", "stands for the student's teachers"),
        ("variants: {../up: {}}", "should match pattern"),
        ("  test: {t: {target: a}}", "give both `source` and `target`"),
        ("teacher: [", "not valid YAML"),
        ("teacher: &loop {model: *loop}", "refers to itself"),
    ],
)
def test_a_fault_is_told_by_line_and_cause(load, text, message):
    with pytest.raises(UserError, match=rf"mine\.yaml.*{re.escape(message)}"):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected settings"),
        (START.replace("name: mine", ""), "name: this setting is required"),
        (START.replace("mine", "steps"), "results/steps is taken"),
    ],
)
def test_a_config_needs_a_name_of_its_own(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text, start="")


def test_a_size_replaces_the_dimensions_below_it(load):
    text = "student: {model: {width: 64}}\nvariants: {large: {student: {model: {size: base}}}}"
    assert load(text).variants["large"].student.model.width == 512


def test_the_baseline_has_the_students_settings():
    variants = load_experiment(ROOT / "config.yaml").variants
    assert variants["ctc"].student == variants["ddrs-no-rl"].student


def test_a_factor_scales_the_value_below(load):
    variants = load("preset: base\nvariants: {v: {teacher: {training: {updates: x1/3}}}}").variants
    assert variants["v"].teacher.training.updates == 50_000
    big = load("preset: big").variants["ddrs"]
    assert variants["ddrs-big"].student.model == big.student.model
    assert variants["teacher-big"].teacher.model == big.teacher.model


def test_a_student_like_the_teacher(load):
    system = load("teacher: {training: {updates: 7}}").variants["at-mid"]
    assert (system.student.model, system.student.training) == (
        system.teacher.model,
        system.teacher.training,
    )
    assert system.student.loss == "mid"


def test_seeds_go_on_within_a_kind_of_teacher(load):
    sources = "[{teachers: 2}, {teachers: 1, right_to_left: true}, {teachers: 1}, {ensemble: 2}]"
    experiment = load(f"references: {sources}")
    assert [x.seeds for x in experiment.config.reference_sets] == [[1], [2], [1], [3], [1, 2]]
    assert experiment.tables["main"].variants[3:5] == ["teacher-4", "ctc"]


def test_the_examples_in_the_template_work(load):
    text = (ROOT / "config.yaml").read_text()
    text = re.sub(
        r"^( *)# (teacher:|student:|finetune:|variants:|- |  \w)", r"\1\2", text, flags=re.M
    )
    text = re.sub(r"^    (train|valid|  source|  target):.*\n", "", text, flags=re.M)
    assert load(text, start="").default_tables == ["main", "diversity", "depth"]
