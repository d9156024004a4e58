"""Damage to a stored file ends in a message that names it, or changes nothing."""

import errno
import json
import random
import re
import shutil
from contextlib import contextmanager

import pytest
import torch

from ddrs import Translator, UserError, files, pipeline
from ddrs.checksums import MANIFEST
from ddrs.cli import runs
from ddrs.cli.jobs import copy_model, run_step
from ddrs.cli.models import export
from ddrs.decode.lm.table import SLOTS, NgramTable
from ddrs.model.folder import WEIGHTS
from ddrs.model.weights import save_model
from ddrs.train.history import HISTORY, read_history
from ddrs.workflow.card import model_card
from ddrs.workflow.publish import training_runs
from ddrs.workflow.records import Provenance
from tests import plain
from tests.train.runs import ready, weights

LINES = ["We work.", "I must leave tomorrow."]
AT_ZERO = b'{"update": 0, "seconds": 1, "loss": 1}'


def damages(data, seed):
    rng, half = random.Random(seed), len(data) // 2
    yield data[:half] + bytes(len(data) - half)
    yield data[: rng.randrange(len(data))]
    for place in rng.randrange(min(200, len(data))), rng.randrange(len(data)):
        yield data[:place] + bytes([data[place] ^ 1 << rng.randrange(8)]) + data[place + 1 :]


@contextmanager
def replaced(path, data):
    whole = path.read_bytes()
    path.unlink()  # it may be a link to another step's file
    path.write_bytes(data)
    yield
    path.unlink(missing_ok=True)
    path.write_bytes(whole)


def assert_named_or_harmless(folder, use):
    expected, named = use(), set()
    for path in sorted(filter(lambda x: x.stat().st_size, folder.iterdir())):
        for data in damages(path.read_bytes(), path.name):
            with replaced(path, data):
                try:
                    assert use() == expected, path
                except UserError as error:
                    assert path.name in str(error) and str(folder) in str(error)
                    named.add(path.name)
    assert named >= json.loads((folder / MANIFEST).read_text())["sha256"].keys() - {
        path.name for path in folder.iterdir() if not path.stat().st_size
    }


@pytest.mark.parametrize("name", ["equipped", "teacher-1"])
@pytest.mark.parametrize("exported", [False, True])
def test_a_model_with_its_shortlist_and_lm(trained, tmp_path, name, exported):
    (export if exported else shutil.copytree)(trained[name], folder := tmp_path / "model")
    assert_named_or_harmless(folder, lambda: Translator.load(folder, threads=1).translate(LINES))


def test_all_that_a_step_needs(lab):
    folder = ready(lab, "ddrs")

    def train():
        shutil.rmtree(folder.output, ignore_errors=True)
        run_step(folder.path)
        return weights(folder)

    needs = folder.read().needs
    assert {name.partition("-")[0] for name in needs} == {"merge", "student", "text"}
    for name in needs:
        assert_named_or_harmless(lab.step(name).output, train)


def test_a_damaged_last_checkpoint_gives_way_to_the_one_before(lab, capsys):
    folder = ready(lab, "teacher-1", checkpoints=2)
    run_step(folder.path)
    expected, last = weights(folder), max(folder.checkpoints.iterdir())
    shutil.copy(last, last.with_name("update-00000090 copy.safetensors"))
    (folder.checkpoints / ".ipynb_checkpoints").mkdir()
    for data in damages(last.read_bytes(), 0):
        shutil.rmtree(folder.output)
        with replaced(last, data):
            run_step(folder.path)
        assert weights(folder) == expected
    assert capsys.readouterr().err.count(f"{last} is missing or damaged") >= 3


def test_a_damaged_block_of_a_shard_is_translated_again(lab):
    plan = lab.plan(teacher={"shards": 1})
    folder = lab.step(next(x for x in plan.steps if x.startswith("translate-teacher-seed1-")))
    expected = (lab.run(folder.path.name) / MANIFEST).read_text()
    (block,) = folder.checkpoints.iterdir()
    for data in damages(block.read_bytes(), 0):
        shutil.rmtree(folder.output)
        with replaced(block, data):
            run_step(folder.path)
        assert (folder.output / MANIFEST).read_text() == expected


def test_a_corpus_is_checked_in_python_too(lab):
    corpus = lab.run(lab.plan().prepared["parallel"])
    tokens = corpus / "source.tokens"
    tokens.write_bytes(bytes(tokens.stat().st_size))
    with pytest.raises(UserError, match=r"source\.tokens is damaged"):
        pipeline.train_teacher(corpus, lab.path / "teacher", "tiny")


@pytest.mark.parametrize("checksums", [True, False])
def test_weights_that_were_cut_short_are_not_published(lab, checksums):
    plan = lab.plan()
    model = lab.run(plan.models["teacher-1"].model)
    (model / WEIGHTS).write_bytes((model / WEIGHTS).read_bytes()[:1000])
    if not checksums:
        (model / MANIFEST).unlink()
    with pytest.raises(UserError, match=f"{WEIGHTS} is damaged"):
        copy_model(plan.path(lab.results), "teacher-1")
    assert not (lab.results / "micro/models/teacher-1").exists()


@pytest.mark.parametrize("bad", [b"\0\0\xff", b"{", b"[1]", b'{"update": "x"}', b"{}", AT_ZERO])
def test_a_bad_line_of_the_history_is_left_out(lab, capsys, bad):
    folder = ready(lab, "teacher-1", checkpoints=2)
    run_step(folder.path)
    rows, history = read_history(folder.path), folder.path / HISTORY
    history.write_bytes(bad + b"\n" + history.read_bytes())
    runs.status(lab.results)
    assert read_history(folder.path) == rows
    assert capsys.readouterr().err.count(f"{history}, line 1 is damaged") == 1
    shutil.rmtree(folder.output)
    run_step(folder.path)


def test_what_status_the_report_and_the_card_read(lab):
    """A key of a JSON file is renamed, which leaves valid JSON."""
    plan = lab.plan(references=[{"teachers": 1}])
    model = lab.model(plan, "ddrs-no-rl")
    export(model, served := lab.path / "served")

    def use():
        runs.status(lab.results)
        Provenance.gather(plan, lab.results)
        training_runs(plan, lab.results, set())
        return model_card(model, "served", served)

    expected, rng, named = use(), random.Random(0), set()
    done = (x.parent for x in sorted(lab.results.glob("steps/*/output")))
    files = (x for step in done for x in sorted(step.rglob("*.json*")))
    for path in {(x.parent.parent.name[:5], x.name): x for x in files}.values():
        keys = list(re.finditer(rb'\w": ', data := path.read_bytes()))
        for key in rng.sample(keys, min(3, len(keys))):
            with replaced(path, data[: key.start()] + b"X" + data[key.start() + 1 :]):
                try:
                    assert use() == expected, path
                except UserError as error:
                    assert path.name in str(error)
                    named.add(path.name)
    assert named >= {"step.json", "record.json", "corpus.json", "text.json", "validation.json"}


def test_weights_that_are_not_finite_are_not_saved(tmp_path):
    model = plain.random_model("ctc")
    with torch.no_grad():
        model.output_weight[3, 3] = torch.nan
    with pytest.raises(UserError, match="not finite"):
        save_model(model, tmp_path)
    assert not list(tmp_path.iterdir())


def test_of_two_writers_of_one_new_folder_the_later_fails(tmp_path):
    folder = tmp_path / "model"
    with pytest.raises(UserError, match="is in the way"), files.new_folder(folder) as slow:
        (slow / "file").write_text("slow")
        with files.new_folder(folder) as quick:
            (quick / "file").write_text("quick")
    assert (folder / "file").read_text() == "quick"
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("writing", [files.atomic, files.atomic_folder, files.new_folder])
def test_a_full_disk_names_what_was_being_written(tmp_path, writing):
    with pytest.raises(OSError, match="No space") as caught, writing(tmp_path / "new"):
        raise OSError(errno.ENOSPC, "No space left on device", "the source of a copy")
    assert caught.value.filename == str(tmp_path / "new")


def test_a_new_lm_has_its_room_on_disk_before_it_is_mapped_into_memory(tmp_path):
    NgramTable.create(tmp_path, 3, 100_000)
    status = (tmp_path / SLOTS).stat()
    assert 512 * status.st_blocks >= status.st_size
