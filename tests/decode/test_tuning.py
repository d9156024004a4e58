import json
import random
import shutil
from itertools import pairwise

import numpy as np
import pytest
import torch

from ddrs import Translator
from ddrs.corpus import grammar, store
from ddrs.decode import spsa
from ddrs.decode import tuning as equip
from ddrs.decode.lm.table import NgramTable
from ddrs.decode.shortlist import Shortlist
from ddrs.decode.tuning import best_weights
from ddrs.metrics.scores import BleuPlusChrf, bleu, chrf
from ddrs.model.folder import LMWeights, ModelSettings
from ddrs.model.weights import load_model, save_model
from ddrs.text.subwords import load_subwords
from ddrs.text.symbols import BLANK
from ddrs.train import shortlist
from tests.conftest import EQUIPPED


@pytest.mark.parametrize("cells", [1 << 25, 700])
def test_a_shortlist_finds_each_words_translations_in_every_reference(tmp_path, monkeypatch, cells):
    """Word s is s + 40 in one reference and s + 80 in the other, and 5 is in all sentences."""
    monkeypatch.setattr(shortlist, "CELLS", cells)
    rng = random.Random(0)
    sources = [rng.choices(range(10, 50), k=6) for _ in range(300)]
    sides = {"source": sources}
    for k in (1, 2):
        sides[f"reference-{k}"] = [[5, *(s + 40 * k for s in ids)] for ids in sources]
    for name, sentences in sides.items():
        with store.sentence_writer(tmp_path / name) as append:
            for ids in sentences:
                append(ids)
    store.describe_corpus(tmp_path, 2, 9, {})
    shortlist.learn_shortlist(store.Corpus(tmp_path), 140, frequent=1, per_token=2).save(tmp_path)
    allowed = np.flatnonzero(
        Shortlist.load(tmp_path, 140).mask([12, 49, 139])
    )  # the last is unseen
    assert allowed.tolist() == [0, 1, 2, 3, 5, 12, 49, 52, 89, 92, 129, 139]


@pytest.mark.parametrize(
    ("given", "expected"),
    [((None, None), (0.85, -0.75)), ((0.33, None), (0.33, -0.75)), ((None, 9), (0.85, 9))],
)
def test_the_search_climbs_past_its_grid_and_keeps_a_given_weight(given, expected):
    assert best_weights(lambda a, b: -((a - 0.84) ** 2) - (b + 0.7) ** 2, *given) == expected


def test_spsa_finds_the_best_weights_within_their_bounds():
    optima = np.random.default_rng(0).normal([2, -30, -1, 5], 1, (300, 4))
    scales, least = np.array([0.3, 5, 0.3, 0]), np.array([-np.inf, -np.inf, 0, 0])
    found = spsa.climb(
        lambda i, x: -np.square((x - optima[i]) / [1, 15, 1, 1]),
        sum,
        300,
        250,
        np.ones(4),
        scales,
        least,
    )
    assert found == pytest.approx([2, -30, 0, 1], rel=0.1, abs=0.05)


def test_sentences_statistics_add_up_to_bleu_plus_chrf():
    references = [target for _, target in grammar.generate("valid", 20)]
    lines = [x.upper().replace("E", "", i % 3) for i, x in enumerate(references)]
    metric = BleuPlusChrf(references, "de", lowercase=True)
    sums = np.sum([metric.statistics(*x) for x in enumerate(lines)], 0).tolist()
    expected = (
        bleu(lines, [references], "de", True).value + chrf(lines, [references], True).value / 2
    )
    assert metric.score(sums) == pytest.approx(expected)


def test_tuned_features_reach_every_engine(trained, lab, monkeypatch):
    monkeypatch.setattr(spsa, "STEPS", 10)
    shape = ModelSettings.read(trained["equipped"]).blueprint.architecture.model_dump()
    student = EQUIPPED | {"model": shape, "lm": {"features": True, "alpha": 0.5}}
    plan = lab.plan(
        init_from=str(trained["equipped"]),
        data={"valid": {"synthetic": 30}},
        references=["human"],
        student=student | {"training": {"learning_rate": 1e-9}},
        finetune={"objective": "none"},
    )
    folder, sources = lab.model(plan, "ddrs"), [x for x, _ in grammar.generate("valid", 30)]
    settings = ModelSettings.read(folder)
    assert settings.lm.alpha == 0.5 and settings.features.copied != equip.SPSA_WEIGHTS["copied"][0]
    for model, version in ((folder, 2), (trained["equipped"], 1)):
        assert json.loads((model / "model.json").read_text())["format"] == version

    def lines(engine):
        return np.array(Translator.load(folder, engine=engine, device="cpu").translate(sources))

    tuned = lines("torch")
    lexical = settings.features.model_copy(update={"lexical": 10.0})  # which reads the source
    settings.model_copy(update={"features": lexical}).write(folder)
    expected = lines("torch")
    assert np.mean(expected == tuned) < 0.4
    for engine in ("native", "onnx"):
        assert np.mean(lines(engine) == expected) > 0.7  # int8 differs a little


def test_the_searched_weights_beat_greedy_search_on_the_validation_set(trained):
    sources, references = zip(*grammar.generate("valid", 60), strict=True)

    def score(**options):
        translator = Translator.load(trained["equipped"], engine="torch", device="cpu", **options)
        return bleu(translator.translate(sources), [references]).value

    assert score() > score(beam=1)


def test_the_searched_blank_penalty_is_the_best_by_real_translations(trained, lab, monkeypatch):
    """The model is made to write too many blanks."""
    model = load_model(trained["ctc"])
    with torch.no_grad():
        blank = model.output_weight[BLANK]
        model.decoder.norm.bias += 12 * blank / blank.square().sum()
    start = shutil.copytree(trained["ctc"], lab.path / "start")
    save_model(model, start)
    monkeypatch.setattr(equip, "BLANK_PENALTIES", [0, 4, 12, 40])
    plan = lab.plan(
        init_from=str(start),
        data={"valid": {"synthetic": 60}},
        references=["human"],
        student={
            "model": model.blueprint.architecture.model_dump(),
            "training": {"learning_rate": 1e-9},
            "blank_penalty": "auto",
        },
        finetune={"objective": "none"},
    )
    folder = lab.model(plan, "ddrs")
    settings = ModelSettings.read(folder)
    sources, references = zip(*grammar.generate("valid", 60), strict=True)

    def score(penalty):
        settings.model_copy(update={"blank_penalty": penalty}).write(folder)
        translator = Translator.load(folder, engine="torch", device="cpu")
        return bleu(translator.translate(sources), [references]).value

    assert 0 < settings.blank_penalty == max(equip.BLANK_PENALTIES, key=score)


def test_a_given_blank_penalty_reaches_the_model_and_retrains_nothing(lab):
    plan = lab.plan(variants={"given": {"student": {"blank_penalty": 1.5}}})
    assert lab.step(plan.models["given"].model).read().model == plan.models["ddrs"].model
    assert ModelSettings.read(lab.model(plan, "given")).blank_penalty == 1.5


def test_an_arpa_file_with_given_weights_and_sentencepiece(lab):
    data = {"subwords": {"kind": "sentencepiece", "size": 400}}
    (lab.path / "lm.arpa").write_text("\\data\\\nngram 1=1\n\\1-grams:\n-1 <0x41>\n\\end\\\n")
    lm = {"arpa": str(lab.path / "lm.arpa"), "alpha": 0.001, "beta": 2}
    variants = {"ddrs-beam-lm": {"student": {"lm": lm}}}
    model = lab.model(
        lab.plan(data=data, finetune={"objective": "none"}, variants=variants), "ddrs-beam-lm"
    )
    assert ModelSettings.read(model).lm == LMWeights(alpha=0.001, beta=2)
    assert "<0x41>" in load_subwords(model).symbols
    assert [bool(x) for x in Translator.load(model).translate(["We work.", ""])] == [True, False]


def test_init_from_keeps_what_its_lm_and_shortlist_know(lab, trained):
    old, pairs = trained["equipped"], (["We work.", "We work now."], ["Xq zv.", "Xq zv jetzt."])
    shape = ModelSettings.read(old).blueprint.architecture
    plan = lab.plan(
        init_from=str(old),
        data={"train": lab.text("new", *pairs)},
        references=["human"],
        student=EQUIPPED | {"model": shape.model_dump(exclude={"local_mixing"})},
        finetune={"objective": "none"},
    )
    step, subwords = lab.step(plan.models["ddrs"].model).read(), load_subwords(old)
    lms = [NgramTable.load(x) for x in (old, lab.run(step.lm.step))]
    lists = [Shortlist.load(x, len(subwords.symbols)) for x in (old, lab.run(step.shortlist))]

    def gain(target):
        bigrams = np.array(list(pairwise(subwords.encode(target))), np.int32)
        return (lms[1].get(bigrams)["log_prob"] - lms[0].get(bigrams)["log_prob"]).mean()

    for source, target in grammar.generate("valid", 20):
        assert (
            lists[1].mask(subwords.encode(source)) >= lists[0].mask(subwords.encode(source))
        ).all()
        assert gain(target) > -0.1
    assert lists[1].mask(subwords.encode("We work."))[subwords.encode("Xq zv.")].all()
    assert gain("Xq zv") > 0.5
    kept = (slice(None), slice(lists[0].links.shape[1]))
    linked = lists[0].links != BLANK
    assert (lists[1].chances[kept] >= lists[0].chances)[linked].all()
    assert lists[1].frequencies.sum() == pytest.approx(1)


def test_a_shortlist_that_is_merged_again_and_again_stops_growing():
    def of(*row):
        return Shortlist(np.array(row[:1], np.int32), np.array([row], np.int32))

    once = shortlist.merged(of(4, 5), of(6, 4))
    assert once.translations.tolist() == [[4, 5, 6, BLANK]]
    assert shortlist.merged(once, of(7, 8)).translations.tolist() == [[4, 5, 7, 8]]
