"""Autoregressive models in the native engine, against torch. tests/native has more, in C."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from ddrs import Translator, UserError
from ddrs.config.models import Decoding
from ddrs.corpus import grammar
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.choice import load_engine
from ddrs.decode.engines.int8_weights import float_weights, int8_weights, write_int8_weights
from ddrs.decode.engines.torch_engine import TorchEngine
from ddrs.decode.export import export_model
from ddrs.decode.features import Features
from ddrs.decode.fusion import ShallowFusion
from ddrs.decode.native import binding
from ddrs.decode.shortlist import Shortlist
from ddrs.decode.strategy import Strategy
from ddrs.model.folder import Exported, FeatureWeights, ModelSettings
from ddrs.model.transformer import Batch
from ddrs.model.weights import build_model, save_model
from ddrs.text.symbols import UNKNOWN
from tests import plain

V = 90

LENGTHS = (40, 17, 16, 15, 1, 1, *range(2, 12), *range(2, 10))
SOURCES = [random.Random(i).choices(range(4, V), k=n) for i, n in enumerate(LENGTHS)]
SHORTLIST = Shortlist(
    np.arange(10, 30, dtype=np.int32), np.random.default_rng(0).integers(V, size=(V, 2), dtype="i4")
)
SHAPES = {
    "pre": {"norm": "pre", "local_mixing": 5, "decoder_layers": 1},
    "post": {"activation": "gelu", "positions": "learned", "right_to_left": True},
    "odd": {"norm": "pre", "width": 30, "heads": 3, "feedforward": 45, "experts": 2},
}


def rounded(x):
    """Activations in the engine's 8 bits."""
    low, high = x.amin(-1, keepdim=True).clamp(max=0), x.amax(-1, keepdim=True).clamp(min=0)
    step = (high - low).clamp(min=1e-12) / 254
    return (x / step).round() * step


class Case:
    """A random model whose biases and norms matter."""

    def __init__(self, folder, shape="pre", **blueprint):
        shape = {"width": 48, "feedforward": 70, "shared_embeddings": False} | SHAPES[shape]
        blueprint = plain.random_model("autoregressive", V, **shape).blueprint.model_copy(
            update=blueprint
        )
        self.torch = build_model(blueprint).eval()
        with torch.no_grad():
            for parameter in self.torch.parameters():
                parameter += torch.randn_like(parameter) * 0.1
            self.torch.output_weight.mul_(2)
        save_model(self.torch, folder)
        self.folder, self.settings = folder, ModelSettings.read(folder)
        write_int8_weights(folder, self.settings, folder)
        stored = Exported(engine="native", precision="int8")
        self.exported = self.settings.model_copy(update={"exported": stored})

    def native(self, strategy, path=None):
        weights = int8_weights(self.folder, self.settings)
        return binding.Model(self.settings.blueprint, weights, strategy, path or binding.paths()[0])

    def plainly(self, strategy, sources=SOURCES):
        """torch's translations, with the weights and activations rounded as the engine's are."""
        model = build_model(self.settings.blueprint).eval()
        weights = float_weights(self.folder, self.exported)
        weights["embeddings.experts"] = weights["embeddings.target"][[1, 1]]
        model.load_state_dict({x: torch.tensor(weights[x]) for x in model.state_dict()})
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                module.register_forward_pre_hook(lambda _, inputs: rounded(*inputs))
        model.decoder.register_forward_hook(lambda _, __, states: rounded(states))
        return list(TorchEngine(model, strategy).translate([sources]))


def scored(model, sources=SOURCES, threads=1):
    log_probs = np.empty(len(sources), np.float32)
    return list(zip(model.translate(sources, threads, log_probs), log_probs, strict=True))


def differences(found, expected):
    return sum(x != y for x, y in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    ("beam", "penalty", "shortlist"), [(1, 0.6, SHORTLIST), (2, 0.0, None), (5, 1.5, SHORTLIST)]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_portable_path_searches_as_torch_does_and_each_other_path_equals_it(
    tmp_path, shape, beam, penalty, shortlist
):
    case = Case(tmp_path, shape, max_output=5)  # longer outputs would mostly meet a near tie
    strategy = Strategy(Decoding(beam=beam, length_penalty=penalty), shortlist)
    portable, expected = scored(case.native(strategy, "portable")), case.plainly(strategy)
    assert len(set(map(tuple, expected))) > 4
    assert differences([ids for ids, _ in portable], expected) <= 3  # of 24, by near ties
    for path in binding.paths()[:-1]:
        assert scored(case.native(strategy, path)) == portable


@pytest.mark.parametrize(("beam", "alpha", "beta"), [(1, 1.0, 0.0), (4, 2.0, 3.0), (7, 2.0, -1.0)])
def test_it_fuses_an_lm_as_torch_does(tmp_path, beam, alpha, beta):
    (tmp_path / "lm").mkdir()
    lm = plain.estimated_lm(tmp_path / "lm", plain.zipf_sentences(300, V), V, 3)
    case, alone = Case(tmp_path, max_output=5), Strategy(Decoding(beam=beam))
    fused = Strategy(alone.decoding, fusion=ShallowFusion(lm, alpha, beta))
    found = case.native(fused).translate(SOURCES)
    assert differences(found, case.plainly(fused)) <= 3
    assert differences(found, case.native(alone).translate(SOURCES)) > 12


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("name", ["word", "prior", "lexical", "copied", "unseen", "repeat"])
def test_it_scores_each_feature_as_torch_does(tmp_path, beam, name):
    (tmp_path / "lm").mkdir()
    lm = plain.estimated_lm(tmp_path / "lm", plain.zipf_sentences(300, V), V, 3)
    rng, case = np.random.default_rng(0), Case(tmp_path, max_output=5)
    arrays = rng.choice([4, 4, 4, 4, 5], V).astype("u1"), rng.uniform(3, 13, V).astype("f4")
    arrays += SHORTLIST.translations, rng.uniform(0, 0.5, (V, 2)).astype("f4")

    def strategy(weight, name=name):
        zeros = dict.fromkeys(FeatureWeights.model_fields, 0.0) | {"sharpness": 1.0}
        features = Features(FeatureWeights(**zeros | {name: weight}), *arrays)
        return Strategy(Decoding(beam=beam), SHORTLIST, fusion=ShallowFusion(lm, 0.1, 3, features))

    sources = SOURCES
    if name == "copied":  # each source has the pairs that the model writes when it cannot repeat
        varied = case.native(strategy(9.0, "repeat")).translate(SOURCES)
        sources = [[*ids[:30], *other] for ids, other in zip(SOURCES, varied, strict=True)]
    found = case.native(strategy(9.0)).translate(sources)
    assert differences(found, case.plainly(strategy(9.0), sources)) <= 3
    assert differences(found, case.native(strategy(0.0)).translate(sources)) > 4


@pytest.mark.parametrize("shape", SHAPES)
@torch.no_grad()
def test_its_scores_are_near_torchs_in_float32_whatever_the_shortlist(tmp_path, shape):
    case = Case(tmp_path, shape)
    outputs, found = zip(*scored(case.native(Strategy(Decoding(beam=2), SHORTLIST))), strict=True)
    targets, lengths = plain.padded(outputs)
    forced = case.torch.force(Batch(*plain.padded(SOURCES), targets[:, None], lengths[:, None]))
    errors = (torch.tensor(found) - forced.log_probs()[:, 0]) / (lengths + 1)
    assert errors.abs().mean() < 0.1 and max(map(len, outputs)) > 32


@pytest.mark.parametrize("beam", [1, 3])
def test_no_output_or_score_depends_on_the_batch_or_the_threads(tmp_path, beam):
    model = Case(tmp_path, "post").native(Strategy(Decoding(beam=beam), SHORTLIST))
    together = scored(model)
    assert scored(model, SOURCES[::-1]) == together[::-1]
    with ThreadPoolExecutor(2) as pool:
        alone = pool.map(lambda ids: scored(model, [ids], 1 + len(ids) % 3)[0], SOURCES)
        assert list(alone) == together


def test_it_follows_an_imported_models_limit_and_may_write_its_unknown(tmp_path):
    case = Case(tmp_path, "odd", max_output=6, writes_unknown=True)
    nothing = np.zeros((V, 1), np.int32)
    strategy = Strategy(Decoding(beam=3, length_penalty=2), Shortlist(nothing[0], nothing))
    found = case.native(strategy).translate(SOURCES)
    assert differences(found, case.plainly(strategy)) <= 3 and max(map(len, found)) == 6
    assert any(UNKNOWN in ids for ids in found)


def test_auto_prefers_it_and_ctranslate2_can_stand_in_for_its_export(tmp_path, monkeypatch):
    case = Case(tmp_path, "post")

    def translated(settings, engine="auto"):
        loaded, backend = load_engine(tmp_path, settings, Backend(engine, "cpu"), threads=1)
        return backend.engine, list(loaded.translate([SOURCES[4:]]))

    expected = {name: translated(case.settings, name) for name in ("native", "ctranslate2")}
    assert translated(case.settings) == translated(case.exported) == expected["native"]
    monkeypatch.setattr(binding, "paths", lambda: ["portable"])
    assert translated(case.exported) == expected["ctranslate2"]


def test_too_wide_a_beam_is_refused(tmp_path):
    with pytest.raises(binding.NativeError, match="beam must be from 1 to 1024"):
        Case(tmp_path).native(Strategy(Decoding(beam=2000)))


@pytest.mark.parametrize("features", [False, True])
def test_a_variant_gets_a_tuned_lm_which_an_export_keeps_and_ctranslate2_refuses(
    lab, trained, monkeypatch, features
):
    monkeypatch.setattr("ddrs.decode.spsa.STEPS", 4)
    shape = ModelSettings.read(trained["teacher-1"]).blueprint.architecture
    student = {"model": shape.model_dump(), "training": {"learning_rate": 1e-9}, "loss": "sum"}
    student |= {"decoding": {"beam": 2, "length_penalty": 1}, "shortlist": {}}
    student |= {"lm": {"features": features}}
    plan = lab.plan(
        init_from=str(trained["teacher-1"]),
        data={"train": {"synthetic": 300}, "valid": {"synthetic": 20}},
        references=["human"],
        student=student,
        finetune={"objective": "none"},
    )
    assert lab.step(plan.models["ddrs"].model).read().lm.length_penalty == 1
    folder, lines = lab.model(plan, "ddrs"), [x for x, _ in grammar.generate("valid", 20)]
    assert export_model(folder, lab.path / "service", "auto").engine == "native"
    fusion = Strategy.load(lab.path / "service", ModelSettings.read(lab.path / "service")).fusion
    assert bool(fusion.features) == features
    found = Translator.load(lab.path / "service").translate(lines)
    assert differences(found, Translator.load(folder, engine="torch").translate(lines)) <= 2
    with pytest.raises(UserError, match="cannot run as ctranslate2"):
        Translator.load(folder, engine="ctranslate2")
