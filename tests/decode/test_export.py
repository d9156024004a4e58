import json
import logging
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from ddrs import Translator, UserError
from ddrs.checksums import seal
from ddrs.decode.export import export_model
from ddrs.decode.lm.table import PRUNED, NgramTable
from ddrs.decode.native import binding
from ddrs.model.weights import save_model
from tests.experiments import python
from tests.plain import estimated_lm, random_model
from tests.text.test_layer import subwords

LINES = ["I must leave tomorrow.", "", "The man sees a small book."]
# A service has neither the packages for training and converting, nor anywhere to write.
SERVICE = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "snakemake", "onnx", "yaml", "matplotlib"]))
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))

def read_only(event, arguments):
    if event == "os.mkdir" or event == "open" and arguments[2] & 3:
        raise OSError(30, "Read-only file system")

sys.addaudithook(read_only)
import ddrs
print(json.dumps(ddrs.Translator.load(sys.argv[1]).translate(sys.argv[2:])))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "engine", "unneeded"),
    [
        ("teacher-1", "auto", "onnxruntime numba ctranslate2"),
        ("teacher-1", "ctranslate2", "onnxruntime numba"),
        ("ctc", "auto", "onnxruntime numba"),
        ("equipped", "native", "onnxruntime numba"),
        ("equipped", "onnx", ""),
    ],
)
def test_an_export_translates_the_same_without_torch_or_a_writable_disk(
    trained, tmp_path, name, engine, unneeded
):
    export_model(trained[name], tmp_path / "service", "auto", engine)
    assert not (tmp_path / "service" / "model.safetensors").exists()
    done = python("-c", SERVICE, unneeded, tmp_path / "service", *LINES, text=True)
    assert done.returncode == 0, done.stderr
    expected = Translator.load(trained[name], engine=engine, device="cpu").translate(LINES)
    assert json.loads(done.stdout) == expected


def test_onnx_stands_in_aloud_where_the_native_engine_was_not_compiled(
    trained, tmp_path, monkeypatch, caplog
):
    export_model(trained["equipped"], tmp_path / "service", "auto")
    expected = Translator.load(trained["equipped"], engine="onnx").translate(LINES)
    monkeypatch.setattr(binding, "SOURCES", tmp_path)
    monkeypatch.setattr(logging.getLogger("ddrs"), "propagate", True)
    binding.library.cache_clear()
    for folder in (tmp_path / "service", trained["equipped"]):
        caplog.clear()
        assert Translator.load(folder, device="cpu").translate(LINES) == expected
        assert "onnx int8 on cpu is used" in caplog.text and "install a C compiler" in caplog.text
        with pytest.raises(UserError, match="install a C compiler"):
            Translator.load(folder, engine="native")


def test_an_export_keeps_its_precision_and_can_drop_its_shortlist(trained, tmp_path):
    export_model(trained["equipped"], tmp_path / "out", "float32")
    expected = Translator.load(trained["ctc"], engine="torch", device="cpu").translate(LINES)
    assert Translator.load(tmp_path / "out", shortlist=False, beam=1).translate(LINES) == expected
    with pytest.raises(UserError, match="cannot run as torch, but as onnx float32"):
        Translator.load(tmp_path / "out", engine="torch")


def test_exporting_overwrites_nothing(trained, tmp_path):
    (tmp_path / "mine.txt").write_text("precious")
    with pytest.raises(UserError, match="in the way"):
        export_model(trained["ctc"], tmp_path, "auto")
    with pytest.raises(UserError, match="serve a copy"):
        export_model(trained["ctc"], tmp_path / "out", "float16")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("teacher-1", "model.bin"),
        ("ctc", "model.int8.safetensors"),
        ("equipped", "lm.npy"),
        ("equipped", "shortlist.safetensors"),
    ],
)
def test_a_damaged_export_is_refused(trained, tmp_path, name, file):
    export_model(
        trained[name], tmp_path / "out", "auto", "ctranslate2" if ".bin" in file else "auto"
    )
    path = tmp_path / "out" / file
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(UserError, match=f"{file} is damaged"):
        Translator.load(path.parent)
    (path.parent / "checksums.json").unlink()  # as in an export of release 0.1.0
    with pytest.raises(UserError, match="cannot load"):
        Translator.load(path.parent)


def test_an_unpruned_lm_is_exported_only_when_asked_for(trained, tmp_path):
    model, secret = shutil.copytree(trained["equipped"], tmp_path / "model"), [7, 8, 9]
    (model / "checksums.json").unlink()
    estimated_lm(model, [secret, [4, 5], [4, 5, 6]], 10, 3)

    def leaks(name, **options):
        export_model(model, tmp_path / name, "auto", **options)
        assert not (tmp_path / name / PRUNED).exists()
        return NgramTable.load(tmp_path / name).has(np.array([secret], np.int32))[0]

    assert not leaks("default")
    assert leaks("asked", unpruned_lm=True)
    (model / PRUNED).unlink()  # as a model of release 0.1.0 has it
    (model / "lm.json").write_text('{"format": 1, "order": 3}')
    with pytest.raises(UserError, match="can be read back"):
        leaks("old")
    assert leaks("old", unpruned_lm=True)


@pytest.mark.parametrize(
    ("name", "engine", "exported"),
    [
        *(("equipped", engine, False) for engine in ("torch", "native", "onnx")),
        *(("equipped", engine, True) for engine in ("native", "onnx")),
        *(("teacher-1", "ctranslate2", exported) for exported in (False, True)),
    ],
)
def test_a_loaded_model_does_not_depend_on_its_folder(trained, tmp_path, name, engine, exported):
    folder = tmp_path / "model"
    if exported:
        export_model(trained[name], folder, "auto", engine)
    else:
        shutil.copytree(trained[name], folder)
    before, after = (Translator.load(folder, engine=engine, device="cpu") for _ in range(2))
    expected = before.translate_with_scores(LINES)
    for file in folder.iterdir():
        with file.open("r+b") as opened:  # in place, as cp writes
            opened.write(bytes(file.stat().st_size))
    assert after.translate_with_scores(LINES) == expected
    if (maps := Path("/proc/self/maps")).exists():
        assert str(folder) not in maps.read_text()


@pytest.mark.parametrize("sealed", [True, False])
def test_only_the_owners_data_is_left_out_of_an_export(tmp_path, sealed):
    (folder := tmp_path / "model").mkdir()
    (pieces := subwords("pieces")).save(folder)
    save_model(random_model("ctc", len(pieces.symbols), width=32), folder)
    if sealed:
        seal(folder)
    (folder / "memory.tmx").write_text("The owner's own file.")
    with mock.patch("ddrs.decode.export.log") as log:
        export_model(folder, tmp_path / "service", "auto")
    assert [x.args[1].name for x in log.warning.call_args_list] == ["memory.tmx"]
    assert not (tmp_path / "service/memory.tmx").exists()
    assert Translator.load(tmp_path / "service").translate(LINES)
