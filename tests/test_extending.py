"""The code of docs/extending.md, as it stands there, and faults in a user's file."""

import re
from pathlib import Path

import pytest
import torch
import yaml
from torch.testing import assert_close

from ddrs import Translator, UserError, pipeline
from ddrs.cli.jobs import check
from ddrs.config.experiment import preset_settings
from ddrs.config.objectives import Selection, default_objective
from ddrs.config.overrides import overlay
from ddrs.corpus import grammar
from ddrs.corpus.store import Corpus
from ddrs.decode.export import export_model
from ddrs.model.folder import ModelSettings
from ddrs.model.plugins import UserClass
from ddrs.model.transformer import SearchOptions
from ddrs.model.weights import build_model, load_model
from ddrs.text.subwords import load_subwords, unwrap_markup
from ddrs.train.history import read_history
from ddrs.train.objectives import UserObjective
from ddrs.workflow.status import describe
from tests.experiments import ROOT, Lab
from tests.plain import random_model
from tests.train.fitting import SHAPE, batch_of, fit

CODE = "decoder_input.py"
PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
IDEA, OBJECTIVE, INPUT, KIND, PIPELINE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
ABLATION, IDEA_CONFIG, *PLUGGED, KIND_CONFIG = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
VARIANTS = {k: x for block in PLUGGED for k, x in yaml.safe_load(block)["variants"].items()}
BATCH = batch_of([[4, 5], [6]], [[[7, 8], [9]], [[5] * 9, [4] * 9]])  # the last two do not fit


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("plugins"))


def planned(lab, objective=OBJECTIVE, decoder_input=INPUT):
    (lab.path / "tempered.py").write_text(objective)
    (lab.path / "slots.py").write_text(decoder_input)
    return lab.plan(variants=VARIANTS)


def test_an_ablation_takes_five_lines(lab):
    assert len(ABLATION.splitlines()) == 5
    plan = lab.plan(**yaml.safe_load(ABLATION))
    assert "selection" in plan.tables
    steps = [lab.step(plan.models[x].model).read() for x in ("ddrs-no-rl", "l-max", "split")]
    assert len({step.name for step in steps}) == 3 and len({step.corpus for step in steps}) == 1
    assert len(Translator.load(lab.model(plan, "split")).translate(["We work."])) == 1


def test_a_layer_and_a_swept_auxiliary_loss_have_rows_beside_ddrs(lab, build):
    (lab.path / "idea.py").write_text(IDEA)
    plan = lab.plan(**yaml.safe_load(IDEA_CONFIG))
    rows, _ = build(lab, plan, "idea")
    assert [row["system"] for row in rows if float(row["bleu"]) >= 0] == [
        *("ddrs", "idea", "idea-heavy", "ddrs-beam-lm", "idea-beam-lm")
    ]
    tuned = [lab.step(plan.models[x].model) for x in ("idea", "idea-heavy")]
    students = [lab.step(folder.read().start) for folder in tuned]
    light, heavy = (read_history(x.path)[-1]["auxiliary_loss"] for x in students)
    assert heavy == pytest.approx(10 * light, rel=0.1)
    before, after = (load_model(x.output) for x in (students[0], tuned[0]))
    assert not torch.equal(*(x.encoder.own_layers[0].own.gate.weight for x in (before, after)))

    model = lab.model(plan, "idea-beam-lm")
    assert ModelSettings.read(model).lm and (model / "encoder_layer.py").read_text() == IDEA
    assert len(Translator.load(model, trust_code=True).translate(["We work."])) == 1
    with pytest.raises(UserError, match=r"encoder_layer\.py.*--trust-code"):
        Translator.load(model)


def test_a_plugin_of_training_leaves_a_plain_model(lab):
    (lab.path / "idea.py").write_text(f"{IDEA}\nfrom torch.optim import SGD")
    own = {
        "auxiliary_loss": {"class": "idea.py:BagOfWords", "weight": "1e-2"},
        "optimiser": {"class": "idea.py:SGD", "momentum": 0.9, "nesterov": True},
    }
    plan = lab.plan(variants={"own": {"student": {"training": own}}})
    model = lab.model(plan, "own")
    assert not list(model.glob("*.py")) and Translator.load(model).engine != "torch"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(layer(x) - x)", "(layer(y) - x)", "line 10: NameError"),
        ("x + self.gate(x).sigmoid() * (layer(x) - x)", "x[:, 1:]", "Gated must return a tensor"),
        ("return x +", "return x / self.training ** -1 +", "line 10: ZeroDivisionError"),
        ("blueprint, weight)", "blueprint)", "calling BagOfWords: TypeError.*weight"),
        ("(words > 0)).sum(1)", "(words > 0)).sum()", "a loss for each sentence"),
    ],
    ids=["layer", "shape", "only in translation", "argument", "loss"],
)
def test_the_check_finds_a_broken_plugin(tmp_path, old, new, message):
    (tmp_path / "idea.py").write_text(IDEA.replace(old, new))
    lab = Lab(tmp_path)
    with pytest.raises(UserError, match=f"idea.py.*{message}"):
        check(lab.plan(**yaml.safe_load(IDEA_CONFIG)).path(lab.results), gpus=0)


@pytest.mark.slow
def test_a_broken_plugin_stops_a_run_before_any_teacher_even_after_an_earlier_check(tmp_path):
    (tmp_path / "idea.py").write_text(IDEA.replace("layer(x)", "layer(y)"))
    (lab := Lab(tmp_path)).config(**yaml.safe_load(IDEA_CONFIG))
    lab.skip_check()
    run = lab.snakemake("--keep-going")
    assert run.returncode and "idea.py, line 10: NameError" in run.stdout
    assert "idea.py, line 10: NameError" in describe(lab.results / "micro")
    teachers = list(lab.results.glob("steps/teacher-*"))
    assert teachers and not any((folder / "job.log").exists() for folder in teachers)


def test_the_objective_trains_a_student(lab):
    plan = planned(lab)
    assert len(Translator.load(lab.model(plan, "tempered")).translate(["We work."])) == 1
    assert read_history(lab.step(plan.models["tempered"].model).path)[-1]["loss"] > 0


def test_the_objective_begins_as_l_mid_with_the_fused_losss_gradient(tmp_path):
    model = random_model("ctc")
    own = UserObjective(UserClass(tmp_path, "Tempered", OBJECTIVE.encode()))(model, BATCH, 0)
    fused = model.loss(BATCH, 0, Selection(kind="selection", loss="mid"))
    assert_close(own.loss, fused.loss)
    assert_close(*(torch.autograd.grad(x.loss, list(model.parameters())) for x in (own, fused)))


def test_the_decoder_input_travels_with_its_model_and_runs_only_if_trusted(lab, tmp_path):
    plan = planned(lab)
    model = lab.model(plan, "slots")  # which is fine-tuned
    (lab.path / "slots.py").unlink()
    assert (model / CODE).read_text() == INPUT
    student = lab.step(lab.step(plan.models["slots"].model).read().start).output
    assert not torch.equal(*(load_model(x).decoder_input.own.slots for x in (student, model)))
    translator = Translator.load(model, trust_code=True, threads=1)
    assert translator.engine == "torch" and len(translator.translate(["We work."])) == 1

    (model / "checksums.json").unlink()
    (model / CODE).write_text("raise SystemExit")
    with pytest.raises(UserError, match="--trust-code"):
        Translator.load(model)
    with pytest.raises(UserError, match="only torch runs"):
        export_model(model, tmp_path / "out", "auto")
    (model / CODE).unlink()
    with pytest.raises(UserError, match=r"cannot read .*decoder_input.py"):
        Translator.load(model, trust_code=True)


def test_an_edit_changes_only_the_models_that_depend_on_the_file(lab):
    before = planned(lab).models
    for name, edit in {"tempered": (OBJECTIVE + "#",), "slots": (OBJECTIVE, INPUT + "#")}.items():
        after = planned(lab, *edit).models
        assert [x for x in before if before[x] != after[x]] == [name]


def test_a_module_may_have_buffers_views_and_idle_parameters(lab):
    extras = """
        self.idle = torch.nn.Parameter(torch.ones(2, 3).T)
        self.again = self.slots
        self.register_buffer("ids", torch.arange(3))

    def forward"""
    plan = planned(lab, decoder_input=INPUT.replace("\n    def forward", extras))
    assert load_model(lab.model(plan, "slots")).decoder_input.own.ids.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("log_probs(logits,", "log_probs(logit,", "line 8: NameError: name 'logit'"),
        ("class Tempered:", "class Tempered", "line 6: SyntaxError"),
        ("import torch", "import tourch", "line 1: ModuleNotFoundError"),
        ("class Tempered", "class Other", "defines no class Tempered"),
        (", progress)", ")", "calling Tempered: TypeError"),
        ("any(1), 0)", "any(1), 0).sum()", r"a loss for each sentence, \[B\] = \[2\], not \[\]"),
        ("any(1), 0)", "any(1), 0).detach()", "no gradient"),
    ],
)
def test_a_fault_in_an_objective_is_told_by_its_place(tmp_path, old, new, message):
    origin = UserClass(tmp_path / "own.py", "Tempered", OBJECTIVE.replace(old, new).encode())
    with pytest.raises(UserError, match=f"own.py.*{message}"):
        UserObjective(origin)(random_model("ctc"), BATCH, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(torch.nn.Module)", "", "subclass of torch.nn.Module"),
        (".flatten(1, 2)", "", r"\[2, 12, 16\], not \[2, 4, 3, 16\]"),
        ("encoded[:, :, None]", "encoded", "line 10: RuntimeError"),
    ],
)
def test_a_fault_in_a_decoder_input_is_told_by_its_place(tmp_path, old, new, message):
    (tmp_path / "own.py").write_text(INPUT.replace(old, new))
    blueprint = random_model("ctc").blueprint
    shape = blueprint.architecture.model_copy(update={"decoder_input": f"{CODE}:Slots"})
    with pytest.raises(UserError, match=f"own.py.*{message}"):
        plugged = blueprint.model_copy(update={"architecture": shape})
        build_model(plugged, code={"decoder_input": tmp_path / "own.py"})(
            BATCH.source, BATCH.source_lengths
        )


@pytest.mark.slow
def test_a_kind_of_model_in_one_file_has_rows_in_the_quality_and_speed_tables(lab, build):
    (lab.path / "bigram.py").write_text(KIND)
    config = yaml.safe_load(KIND_CONFIG)
    plan = lab.plan(**config)
    assert all(plan.tables[x].rows[-1].system == "bigram" for x in ("main", "speed"))
    for table in config["tables"]:  # only its own rows are run here
        table |= {"variants": ["bigram"], "add": []}
    config["tables"][1] |= {"scenarios": ["one-core-latency"], "run_seconds": 0.01}
    plan = lab.plan(**config)
    (quality,), (speed, *_) = (build(lab, plan, x)[0] for x in ("main", "speed"))
    assert float(quality["chrf"]) >= 0 and float(speed["seconds"]) > 0

    model = lab.model(plan, "bigram")
    (lab.path / "bigram.py").unlink()
    assert len(Translator.load(model, trust_code=True).translate(["We work."])) == 1
    with pytest.raises(UserError, match=r"kind\.py.*--trust-code"):
        Translator.load(model)


def bigram_model(folder, code=KIND):
    (folder / "own.py").write_text(code)
    blueprint = random_model("ctc", 16, **SHAPE).blueprint
    shape = blueprint.architecture.model_copy(update={"kind": "kind.py:Bigram"})
    return build_model(
        blueprint.model_copy(update={"architecture": shape}), code={"kind": folder / "own.py"}
    )


def test_that_kind_of_model_learns_by_its_own_loss_and_search(tmp_path):
    model, sources, targets = (
        bigram_model(tmp_path),
        [[4, 5], [6], [7, 8, 4]],
        [[9, 9, 10], [11], [12, 5]],
    )
    batch = batch_of(sources, [[ids] for ids in targets])
    fit(model, default_objective(model.blueprint.architecture), batch, updates=60, rate=1e-2)
    assert model.search(batch.source, batch.source_lengths, SearchOptions()) == targets


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(losses * inside).sum(1) *", "(losses * inside).sum() * 1 #", "a loss for each sentence"),
        ("for i in row if i]", "for i in row] + [99]", "subword ids for each sentence"),
        ("ids[-1]).argmax", "id[-1]).argmax", r"line \d+: TypeError"),
    ],
)
def test_a_fault_in_a_kind_of_model_is_told_by_its_place(tmp_path, old, new, message):
    model = bigram_model(tmp_path, KIND.replace(old, new))
    with pytest.raises(UserError, match=f"own.py.*{message}"):
        model.loss(BATCH, 0, None)
        model.search(BATCH.source, BATCH.source_lengths, SearchOptions())


def test_the_stages_run_from_python_with_no_results_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = list(grammar.generate("train", 200))
    Path("pairs.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    Path("valid.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs[:5]))
    brief = {"training": {"updates": 4, "warmup": 2}}
    wide = {"model": {"frames_per_token": 6}}
    short = {"teacher": brief, "student": brief | wide, "finetune": brief}
    lean = overlay(pipeline._variant("tiny", "ddrs-lean"), short)
    monkeypatch.setattr(pipeline, "_variant", lambda *_: lean)
    monkeypatch.setattr(pipeline, "preset_settings", lambda x: overlay(preset_settings(x), short))
    exec(PIPELINE, {})
    pipeline.finetune("distilled", "student", "tuned", preset="tiny", objective="nmla")
    made = {path.name for path in tmp_path.iterdir()} - {"pairs.tsv", "valid.tsv"}
    assert made == {"corpus", "teacher-1", "teacher-2", "distilled", "student", "tuned", "model"}
    settings = ModelSettings.read(Path("model"))
    assert settings.blueprint.architecture.model_dump() == lean["student"]["model"]
    assert settings.lm and settings.shortlist and settings.decoding.beam > 1
    assert not torch.equal(*(load_model(Path(x)).output_weight for x in ("student", "tuned")))
    assert len(Corpus(Path("distilled")).references) == 3
    kinds = [
        ModelSettings.read(Path(x)).blueprint.architecture.kind for x in ("teacher-1", "student")
    ]
    assert kinds == ["autoregressive", "ctc"]
    assert not torch.equal(*(load_model(Path(f"teacher-{i}")).output_weight for i in (1, 2)))

    with pytest.raises(UserError, match="student is in the way"):
        pipeline.train_student("distilled", "student")
    with pytest.raises(UserError, match=r"teacher\.training\.update: Extra"):
        pipeline.train_teacher("corpus", "other", training={"update": 1})
    with pytest.raises(UserError, match="give shortlist to `equip`"):
        pipeline.train_student("distilled", "other", shortlist={"frequent": 5})


def test_prepare_corpus_stores_how_its_text_was_treated(tmp_path):
    pairs = list(grammar.generate("train", 200, "plain"))
    (tmp_path / "pairs.tsv").write_text("".join(f"{x}\t{y}\n" for x, y in pairs), "utf-8")
    text = {"file": str(tmp_path / "pairs.tsv"), "accelerators": "~"}
    settings = {"source_language": "en", "target_language": "de", "protect": ["SKU-[0-9]+"]}
    corpus = pipeline.prepare_corpus(tmp_path / "corpus", "tiny", train=text, **settings)
    markup = unwrap_markup(load_subwords(corpus))[1]
    assert (list(markup.protect), markup.accelerators) == (["SKU-[0-9]+"], "~")
