import json

import pytest

from ddrs import Translator, UserError
from ddrs.decode.export import export_model
from tests.experiments import python

LINES = ["I must leave tomorrow.", "", "The man sees a small book."]
# A service has neither the packages for training and converting, nor anywhere to write.
SERVICE = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "snakemake", "onnx", "yaml", "matplotlib"]))

def read_only(event, arguments):
    if event == "os.mkdir" or event == "open" and arguments[2] & 3:
        raise OSError(30, "Read-only file system")

sys.addaudithook(read_only)
import ddrs
print(json.dumps(ddrs.Translator.load(sys.argv[1]).translate(sys.argv[2:])))
"""


@pytest.mark.parametrize("name", ["teacher-1", "ctc", "equipped"])
def test_an_export_translates_the_same_without_torch_or_a_writable_disk(trained, tmp_path, name):
    export_model(trained[name], tmp_path / "service", "auto")
    assert not (tmp_path / "service" / "model.safetensors").exists()
    done = python("-c", SERVICE, tmp_path / "service", *LINES, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == Translator.load(trained[name], device="cpu").translate(LINES)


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
        ("ctc", "model.onnx"),
        ("equipped", "lm.npy"),
        ("equipped", "shortlist.safetensors"),
    ],
)
def test_a_damaged_export_is_refused(trained, tmp_path, name, file):
    export_model(trained[name], tmp_path / "out", "auto")
    path = tmp_path / "out" / file
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(UserError, match="cannot load"):
        Translator.load(path.parent)
