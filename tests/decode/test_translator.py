import os
import random
import re
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from ddrs import Translator, UserError
from ddrs.corpus import grammar
from ddrs.decode.batching import shares
from ddrs.decode.confidence import Scored
from ddrs.metrics.scores import bleu
from ddrs.progress import log_to

LINES = ["I must leave tomorrow.", "", "The man sees a small book.", "  ", "We work."]


@pytest.fixture(params=["teacher-1", "ctc", "equipped"])
def model(request, trained):
    return trained[request.param]


def test_teacher_and_student_really_learn(model):
    """BLEU against every right translation, on sentences that training has not seen."""
    seen = {english for english, _ in grammar.generate("train", 1500)}
    rng = random.Random(0)
    cases = [case for case in (grammar.sentence(rng) for _ in range(150)) if case[0] not in seen]
    references = [[right[i % len(right)] for _, right in cases] for i in range(32)]
    translations = Translator.load(model).translate(english for english, _ in cases)
    assert bleu(translations, references).value > 40


def test_a_line_is_translated_the_same_in_any_batch(model):
    translator = Translator.load(model, device="cpu")
    alone = [translator.translate([line])[0] for line in LINES]
    assert [bool(line.strip()) for line in alone] == [True, False, True, False, True]
    for batch_size in (1, 2, 64):
        assert translator.translate(LINES * 30, batch_size=batch_size) == alone * 30
    assert translator.translate([]) == []


def test_threads_share_a_translator(model):
    translator, lines = (
        Translator.load(model, threads=2),
        [x for x, _ in grammar.generate("test", 40)],
    )
    requests = [lines[i : i + size] for size in (1, 3, 20) for i in range(20)]
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda x: translator.translate(x, batch_size=4), requests))
    assert found == [translator.translate(x, batch_size=4) for x in requests]


@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "int8"), pytest.param("cuda", "float16", marks=pytest.mark.gpu)],
)
def test_the_default_precision_changes_few_translations(model, device, precision):
    lines = [english for english, _ in grammar.generate("test", 100)]
    fast = Translator.load(model, device=device)
    exact = Translator.load(model, engine="torch", device="cpu")
    assert (fast.precision, exact.precision) == (precision, "float32")
    assert bleu(fast.translate(lines), [exact.translate(lines)]).value > 85


def test_auto_falls_back_to_torch_aloud(model, monkeypatch, capsys):
    monkeypatch.setenv("DDRS_NATIVE_PATH", "none")
    for package, engine in {"onnxruntime": "onnx", "ctranslate2": "ct2"}.items():
        monkeypatch.setitem(sys.modules, package, None)
        monkeypatch.delitem(sys.modules, f"ddrs.decode.engines.{engine}_engine", raising=False)
    log_to(None)
    assert Translator.load(model, device="cpu").engine == "torch"
    assert re.search("torch float32 on cpu is used, since .* needs", capsys.readouterr().err)
    with pytest.raises(UserError, match=r'run pip install "\.\[\w+\]" in a clone'):
        Translator.load(model, precision="int8")


def test_a_paragraph_is_translated_sentence_by_sentence(model):
    translator, sentences = Translator.load(model), [LINES[0], LINES[2]] * 3
    expected = " ".join(translator.translate(sentences))
    assert translator.translate([" ".join(sentences)]) == [expected]
    assert translator.translate(["we work " * 200])[0]


def test_a_forked_translator_is_refused(trained):
    """The child lacks the threads that the parent has started, and would wait for them."""
    translator = Translator.load(trained["ctc"], threads=2)
    expected = translator.translate(LINES)
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            with pytest.raises(UserError, match="load one in each process"):
                translator.translate(LINES)
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert translator.translate(LINES) == expected


def test_threads_that_take_their_own_lines_change_nothing(trained):
    sources = [english for english, _ in grammar.generate("test", 100)]
    lines = [*sources, *(f"<b>{x}</b> We see %s." for x in sources), *LINES]
    one, two = (Translator.load(trained["equipped"], threads=n, engine="native") for n in (1, 2))
    with mock.patch.object(two._engine, "side_by_side", wraps=two._engine.side_by_side) as shared:
        assert two.translate(lines) == one.translate(lines)
        assert two.translate_with_scores(lines) == one.translate_with_scores(lines)
    assert shared.call_count == 2


@pytest.mark.parametrize("threads", [2, 3, 16])
@pytest.mark.parametrize("size", [1, 127, 128, 1000, 4096])
def test_shares_hold_each_line_once_and_give_every_thread_work(size, threads):
    parts = shares(window := list(range(size)), threads)
    assert [x for part in parts for x in part] == window and all(parts)
    assert len(parts) == 1 if size < 64 * threads else len(parts) >= 2 * threads


def test_a_dropped_word_is_missing(trained):
    translator, line = Translator.load(trained["equipped"]), "The child needs the table."
    ids = translator._layer.subwords.encode_target("Das Kind braucht.")
    written = [Scored(ids, -0.5)]
    with mock.patch.object(translator._engine, "translate_with_scores", return_value=written):
        assert "table" in translator.translate_with_scores([line])[0].missing


def test_a_model_works_where_it_is_moved_and_keeps_its_beam(trained, tmp_path):
    moved = shutil.copytree(trained["teacher-1"], tmp_path / "a gift")
    assert {file.suffix for file in moved.iterdir()} == {".json", ".safetensors", ".codes", ".txt"}
    assert all(b"results" not in file.read_bytes() for file in moved.iterdir())
    assert all(
        file.stat().st_mode == (moved / "bpe.codes").stat().st_mode for file in moved.iterdir()
    )
    lines = [english for english, _ in grammar.generate("test", 60)]
    found = Translator.load(str(moved)).translate(lines)
    assert found == Translator.load(trained["teacher-1"], beam=3).translate(lines)
    assert found != Translator.load(trained["teacher-1"], beam=1).translate(lines)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.json", lambda x: x.replace(b'"format": 1', b'"format": 9'), "upgrade"),
        ("model.json", lambda x: x[:20], "damaged"),
        ("model.json", lambda x: x.replace(b'"heads": 2', b'"heads": 0'), "heads"),
        ("model.json", None, "not a model folder"),
        ("model.safetensors", lambda x: x[:-8], "cannot load"),
        ("model.safetensors", None, "model.safetensors"),
        ("bpe.codes", None, "bpe.codes"),
        ("bpe.codes", lambda x: b"", "bpe.codes is damaged"),
        ("vocabulary.txt", lambda x: x[:200], "vocabulary.txt is damaged"),
        ("subwords.json", lambda x: x.replace(b"kind", b"sort"), "subwords.json is damaged"),
        ("model.json", lambda x: x.replace(b'"vocabulary": ', b'"vocabulary": 1'), "does not fit"),
        ("shortlist.safetensors", lambda x: x.replace(b"frequent", b"frequens"), "does not fit"),
    ],
)
def test_a_damaged_model_is_refused_by_cause(trained, tmp_path, name, damage, message):
    file = shutil.copytree(trained["equipped"], tmp_path / "model") / name
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    with pytest.raises(UserError, match=f"{name} is (damaged|missing)"):
        Translator.load(file.parent)
    (file.parent / "checksums.json").unlink()  # as in a model of release 0.1.0
    with pytest.raises(UserError, match=message):
        Translator.load(file.parent)


def test_misuse_is_refused(trained):
    with pytest.raises(UserError, match="engine must be one of auto, torch"):
        Translator.load(trained["ctc"], engine="fast")
    with pytest.raises(UserError, match=r"cannot run as onnx, but as .*native int8"):
        Translator.load(trained["teacher-1"], engine="onnx")
    with pytest.raises(UserError, match="cannot run as torch int8"):
        Translator.load(trained["ctc"], engine="torch", precision="int8")
    with pytest.raises(UserError, match="beam must be at least 1"):
        Translator.load(trained["teacher-1"], beam=0)
    with pytest.raises(TypeError, match="list of lines"):
        Translator.load(trained["ctc"]).translate("We work.")


def test_scores_come_with_the_same_translations_and_doubt_nonsense(model):
    translator, lines = Translator.load(model), [*LINES, "book the sees see small the."]
    scored = translator.translate_with_scores(lines)
    assert [x.text for x in scored] == translator.translate(lines)
    assert 0 < scored[-1].confidence < scored[2].confidence <= 1
