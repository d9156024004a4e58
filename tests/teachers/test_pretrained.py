"""Pretrained teachers, on tiny models with random weights. Nothing is downloaded."""

import json
import shutil
from unittest.mock import patch

import pytest
from ctranslate2.converters import OpusMTConverter, TransformersConverter
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

from ddrs.cli import app
from ddrs.config.experiment import load_experiment
from ddrs.config.models import Decoding
from ddrs.corpus.store import Corpus
from ddrs.decode.engines.backend import Backend
from ddrs.errors import UserError
from ddrs.teachers.pretrained import files, system
from ddrs.teachers.pretrained.system import PretrainedSystem
from ddrs.teachers.system import Conditions
from ddrs.workflow.warnings import training_warnings
from tests.teachers.families import FAMILIES, PAIRS, save_as_opus_mt, save_family
from tests.teachers.test_language_check import FRENCH

SOURCES = [source for source, _ in PAIRS]
TARGET_CODES = {"m2m100": ("en", "__de__"), "nllb": ("eng_Latn", "deu_Latn")}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("families"), {}
    for name in FAMILIES:
        found[name] = folder / f"{name}-converted", *save_family(name, folder / name)
        found[name][0].mkdir()
        files.convert(folder / name, name, found[name][0])
    return found


def loaded(folder, beam=1, languages=("en", "de"), **settings):
    teacher = PretrainedSystem(folder, Decoding(beam=beam), languages, **settings)
    teacher.load(Conditions(Backend(device="cpu", precision="float32"), threads=1))
    return teacher


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_translates_as_transformers_does(models, family):
    folder, tokeniser, model = models[family]
    options = {"max_new_tokens": 8, "num_beams": 1, "forced_eos_token_id": None}
    options["suppress_tokens"] = [tokeniser.unk_token_id]
    if model.config.model_type == "marian":  # OPUS-MT's own settings forbid it
        options["suppress_tokens"].append(tokeniser.pad_token_id)
    if family in TARGET_CODES:
        tokeniser.src_lang, target = TARGET_CODES[family]
        options["forced_bos_token_id"] = tokeniser.convert_tokens_to_ids(target)
    plain, code = [], ">>deu<< " * (family == "multilingual")  # which ddrs finds by itself
    for source in SOURCES[:6]:
        (ids,) = model.generate(**tokeniser(f"{code}go {source}", return_tensors="pt"), **options)
        ids = ids[1 + (family in TARGET_CODES) :]
        plain.append(" ".join(tokeniser.decode(ids, skip_special_tokens=True).split()))
    found = loaded(folder, prefix="go ").translate(SOURCES[:6])
    assert len(set(plain)) > 1
    assert [row[0][: len(x)] for row, x in zip(found, plain, strict=True)] == plain


@pytest.mark.parametrize("family", ["t5", "nllb"])
@pytest.mark.parametrize("search", ["beam", "sampling", "diverse"])
def test_a_search_gives_the_beams_best_first_and_repeats_itself(models, family, search):
    folder, lines = models[family][0], [*SOURCES[:4], " ", "word " * 600]
    teacher = loaded(folder, beam=3, count=3, search=search)
    rows = teacher.translate(lines)
    assert [row[:1] for row in rows] == loaded(folder, beam=3).translate(lines)
    assert any(len(set(row)) == 3 for row in rows)
    assert rows[4:] == [("", "", "")] * 2
    assert teacher.translate(lines) == rows


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("zh", "2 codes.*zho_Hans or zho_Hant"),
        ("fi", "no codes for `fi`"),
        ("sr-Latn", "no codes for `sr-Latn`.*srp_Cyrl"),
    ],
)
def test_a_language_without_one_code_is_refused(models, target, message):
    with pytest.raises(UserError, match=message):
        loaded(models["nllb"][0], languages=("en", target))


def test_a_ctranslate2_folder_is_used_as_it_is(models, tmp_path):
    folder = models["t5"][0]
    files.convert(folder, "mine", tmp_path)
    assert loaded(tmp_path).translate(SOURCES[:3]) == loaded(folder).translate(SOURCES[:3])


def converted(origin, output):
    output.mkdir()
    files.convert(origin, origin.name, output)
    return output


def first_words(folder):
    """Random weights write up to the length limit, which may count the source's end or not."""
    return [x[:25] for (x,) in loaded(folder).translate(SOURCES[:8])]


@pytest.mark.parametrize(
    ("family", "copied"),
    [
        ("marian", "source.spm target.spm"),
        ("marian", "source.spm target.spm vocab.json tokenizer_config.json"),
        ("t5", "tokenizer.json"),
        ("t5", "tokenizer.json tokenizer_config.json"),
        ("nllb", "tokenizer.json"),
        ("nllb", "tokenizer.json tokenizer_config.json"),
    ],
)
def test_a_folder_of_ct2_transformers_converter_translates_alike(models, tmp_path, family, copied):
    ours, theirs = models[family][0], tmp_path / "theirs"
    TransformersConverter(str(ours.with_name(family)), copy_files=copied.split()).convert(theirs)
    if (settings := theirs / "tokenizer_config.json").exists():  # the hub's often name no class
        unnamed = json.loads(settings.read_text())
        del unnamed["tokenizer_class"]
        settings.write_text(json.dumps(unnamed))
    assert first_words(converted(theirs, tmp_path / "used")) == first_words(ours)


def test_a_folder_of_ct2_opus_mt_converter_translates_alike(models, tmp_path):
    (ours, _, model), theirs = models["marian"], tmp_path / "theirs"
    save_as_opus_mt(ours.with_name("marian"), model, tmp_path / "opus")
    OpusMTConverter(str(tmp_path / "opus")).convert(str(theirs))
    with pytest.raises(UserError, match="has no tokeniser"):
        converted(theirs, tmp_path / "bare")
    for name in ("source.spm", "target.spm"):
        shutil.copy(ours / name, theirs)
    assert first_words(converted(theirs, tmp_path / "used")) == first_words(ours)


@pytest.mark.parametrize("copied", [[], ["target_vocab.json"]])
def test_separate_vocabularies_that_the_converter_mixed_up_are_refused(tmp_path, copied):
    save_family("separate", tmp_path / "model", more=0)
    copied = ["source.spm", "target.spm", *copied]
    TransformersConverter(str(tmp_path / "model"), copy_files=copied).convert(tmp_path / "theirs")
    with pytest.raises(UserError, match="do not fit its tokeniser"):
        converted(tmp_path / "theirs", tmp_path / "used")


def test_a_checkpoint_that_lacks_weights_is_refused(models, tmp_path):
    origin = shutil.copytree(models["marian"][0].with_name("marian"), tmp_path / "part")
    weights = load_file(origin / "model.safetensors")
    del weights["model.decoder.layers.0.fc1.weight"]
    save_file(weights, origin / "model.safetensors", {"format": "pt"})
    with pytest.raises(UserError, match=r"part lacks 1 of the weights.*layers\.0\.fc1"):
        converted(origin, tmp_path / "used")
    (origin / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match="cannot convert part"):
        converted(origin, tmp_path / "again")


@pytest.mark.parametrize(
    ("family", "target", "prefix", "message"),
    [
        ("multilingual", "de", ">>fra<< ", ">>fra<< is not .* code for `de`"),
        ("multilingual", "de", ">>de<< ", ">>de<< is not"),
        ("multilingual", "sr-Latn", ">>srp_Cyrl<< ", ">>srp_Cyrl<< is not"),
        ("multilingual", "fi", "", "no codes for `fi`"),
        ("marian", "de", ">>deu<< ", ">>deu<< is not"),
    ],
)
def test_a_wrong_opus_mt_code_is_refused(models, family, target, prefix, message):
    with pytest.raises(UserError, match=message):
        loaded(models[family][0], languages=("en", target), prefix=prefix)


def test_an_opus_mt_code_is_found_from_the_language_or_else_given(models):
    def written(target, prefix=""):
        folder = models["multilingual"][0]
        return loaded(folder, languages=("en", target), prefix=prefix).translate(SOURCES[:8])

    assert written("sr-Latn") == written("sr", ">>srp_Latn<< ") != written("sr-RS")
    assert written("de") == written("de", ">>deu<< ") != written("pt-BR", ">>pob<< ")


def test_each_sentence_of_a_paragraph_is_translated(models):
    teacher = loaded(models["marian"][0], beam=2, count=2)
    one, other = "We work today.", "They read a book."
    (first,), (second,) = teacher.translate([one]), teacher.translate([other])
    paragraph, too_long = teacher.translate([f"{one}  {other}", f"{one} We {'word ' * 600}"])
    for whole, start, end in zip(paragraph, first, second, strict=True):
        assert whole.startswith(start[:20]) and f" {end[:20]}" in whole
    assert too_long == ("", "")


def test_punctuation_that_the_model_lacks_is_normalised_and_the_rest_is_counted(models):
    teacher = loaded(models["nllb"][0])
    curly, straight = "\u201cWe don\u2019t\u201d \u2013 so", '"We don\'t" - so'
    assert teacher.translate([curly]) == teacher.translate([straight])
    assert teacher.unknown_subwords == 0
    teacher.translate(["We \u0436"])
    assert teacher.unknown_subwords == 1
    with pytest.raises(UserError, match=r"cannot read \d+ of the \d+ subwords"):
        teacher.probe(["\u041c\u044b \u0436\u0434\u0451\u043c"] * 5)


def test_the_end_of_a_run_tells_of_unknown_subwords(lab):
    sources, targets = zip(*PAIRS[:20], strict=True)
    train = lab.text("train", [f"\u0436 {sources[0]}", *sources[1:]], targets)
    save_family("marian", lab.path / "teacher")
    plan = lab.plan(data={"train": train}, references=[{"pretrained": "teacher"}])
    shards = [x for x in plan.with_inputs([plan.models["ddrs"].model]) if "translate" in x]
    for shard in shards:
        lab.run(shard)
    (warning,) = training_warnings(plan, lab.results, shards)
    assert "could not read 1 of " in warning


def test_a_teacher_in_another_language_is_stopped_by_the_probe(models):
    teacher = loaded(models["t5"][0])
    with (
        patch.object(teacher, "translate", lambda _: list(zip(FRENCH))),
        pytest.raises(UserError, match="t5 writes `fr`, not `de`"),
    ):
        teacher.probe(SOURCES[: len(FRENCH)])


def test_a_teacher_that_copies_is_told_its_prefix(models):
    teacher = loaded(models["t5"][0])
    with patch.object(teacher, "translate", lambda lines: [(dict(PAIRS)[x],) for x in lines]):
        teacher.probe(SOURCES[:20])
    with patch.object(teacher, "translate", lambda lines: [(f"Ein {x}",) for x in lines]):
        with pytest.raises(UserError, match=r'(?s)copies.*set `prefix: "to German: "`.* -> .Ein'):
            teacher.probe(SOURCES[:20])
        teacher.probe(SOURCES[:3])  # too few to tell
        teacher.check_copies = False
        teacher.probe(SOURCES[:20])


def taught(lab, **source):
    if not (lab.path / "teacher").exists():
        save_family("marian", lab.path / "teacher")
    references = [{"pretrained": "teacher", "count": 3} | source]
    return lab.plan(references=references, teacher={"decoding": {"beam": 3}, "shards": 1})


def test_a_killed_distillation_goes_on_from_its_last_block(lab, monkeypatch):
    monkeypatch.setitem(system.BLOCKS, "cpu", 16)
    plan, calls = taught(lab), []
    (shard,) = (x for x in plan.unfinished(lab.results, [plan.models["ddrs"].model]) if "1of1" in x)
    distil = PretrainedSystem.distil

    def dying(self, sources):
        calls.append(sources.lines)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return distil(self, sources)

    monkeypatch.setattr(PretrainedSystem, "distil", dying)
    with pytest.raises(KeyboardInterrupt):
        lab.run(shard)
    resumed = (lab.run(shard) / "translations-3.txt").read_text()
    assert list(map(len, calls)) == [16, 16, 16, 8]
    assert calls[1] == calls[2]
    shutil.rmtree(lab.step(shard).output)
    shutil.rmtree(lab.step(shard).checkpoints)
    assert (lab.run(shard) / "translations-3.txt").read_text() == resumed


def test_a_folder_is_fingerprinted_by_its_content(lab):
    first = taught(lab).models["ddrs"].model
    shutil.copytree(lab.path / "teacher", lab.path / "moved")
    assert taught(lab, pretrained="moved").models["ddrs"].model == first
    with (lab.path / "moved/config.json").open("a") as file:
        file.write(" ")
    assert taught(lab, pretrained="moved").models["ddrs"].model != first


def test_the_teacher_has_rows_and_no_teacher_is_trained_for_them(lab, build):
    plan = taught(lab)
    for table in ("main", "plus", "speed", "diversity"):
        assert not [
            x for x in plan.with_inputs(plan.tables[table].steps) if x.startswith("teacher")
        ]
    beams = {row.system: row.facts["beam"] for row in plan.tables["speed"].rows}
    assert (beams["teacher-1"], beams["teacher-greedy"]) == (3, 1)
    (row,), _ = build(lab, plan, "diversity")
    assert row["references"] == "3"
    assert 0 <= float(row["pairwise_bleu"]) < 100
    assert "trains teachers of its own" in plan.tables["table-9"].rows[0].warnings[0]


def test_a_hub_models_commit_is_pinned_by_the_first_plan(lab, monkeypatch):
    def on_the_hub(commit):
        (config := lab.path / commit / "config.json").parent.mkdir()
        config.write_text('{"model_type": "t5", "is_encoder_decoder": true}')
        monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: config)

    on_the_hub("a" * 40)
    first = taught(lab, pretrained="some/model").models["ddrs"].model
    on_the_hub("b" * 40)
    assert taught(lab, pretrained="some/model").models["ddrs"].model == first
    assert taught(lab, pretrained="some/model", revision="v2").models["ddrs"].model != first


def test_a_name_that_the_hub_lacks_stops_the_plan(lab, monkeypatch):
    def missing(*_, **__):
        raise OSError("404")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", missing)
    with pytest.raises(UserError, match=r"config.yaml.*`some/modle` is not a folder, and the"):
        taught(lab, pretrained="some/modle")


def test_a_model_that_does_not_translate_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(UserError, match="a `bert` model, not a sequence-to-sequence one"):
        files.convert(tmp_path, "encoder", tmp_path / "output")


def test_init_writes_a_teacher_with_its_prefix_and_sources_alone(lab, monkeypatch):
    monkeypatch.chdir(lab.path)
    save_family("t5", lab.path / "t5")
    (lab.path / "text.en").write_text("".join(f"{line}\n" for line in SOURCES))
    command = "init mine --source en --target de --teacher t5 --train text.en"
    assert "200 sentences" in CliRunner().invoke(app, command, catch_exceptions=False).output
    written = load_experiment(lab.path / "mine/config.yaml").config
    (source,), (text,) = written.references, written.data.train
    assert (source.pretrained, source.prefix, source.count) == ("../t5", "to German: ", 3)
    assert (text.source.path, text.target) == ("../text.en", [])


def test_the_student_of_one_reference_shares_the_shards(lab):
    plan = taught(lab)
    merges = [
        next(x for x in plan.with_inputs([plan.models[name].model]) if x.startswith("merge"))
        for name in ("ctc", "ddrs")
    ]
    assert plan.steps[merges[0]] == plan.steps[merges[1]]
    with patch("ddrs.teachers.merge.output_limit", lambda _: 10_000):  # random weights never stop
        assert [len(Corpus(lab.run(name)).references) for name in merges] == [1, 3]


def test_a_reference_that_is_mostly_its_source_is_dropped(lab):
    def translate(self, lines):
        return [("Ja.", f"Ein {line}", "Ja ja.") for line in lines]

    plan = taught(lab)
    (name,) = (x for x in plan.with_inputs([plan.models["ddrs"].model]) if x.startswith("merge"))
    with patch.object(PretrainedSystem, "translate", translate):
        rows = (lab.run(name) / "references.tsv").read_text().splitlines()[1:]
    long = [row.split("\t") for row in rows if len(row.split("\t")[0].split()) >= 4]
    assert {tuple(row[1:]) for row in long} == {("Ja.", "", "Ja ja.")}
