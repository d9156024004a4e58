"""What `ddrs translate` reads and writes: files in place, pipes, and closed streams."""

import gzip
import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ddrs import Translator, UserError
from ddrs.cli import text
from ddrs.cli.corpus import corpus
from ddrs.formats import unpack
from tests.formats.files import write

PO = '# A comment.\nmsgid "tea"\nmsgstr ""\n'
FILLED = '# A comment.\n#, fuzzy\nmsgid "tea"\nmsgstr "TEA"\n'


@pytest.fixture(autouse=True)
def shouting(monkeypatch):
    model = SimpleNamespace(
        translate=lambda lines, batch_size: [x.upper() for x in lines],
        languages=("en", "de"),
    )
    monkeypatch.setattr(Translator, "load", lambda *_, **__: model)


def pipe(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


def test_a_catalogue_is_filled_in_place_behind_its_link_and_keeps_its_mode(tmp_path):
    (path,) = write(tmp_path, {"de.po": PO})
    path.chmod(0o640)
    (link := tmp_path / "link.po").symlink_to(path)
    text.translate("model", link, output=link)
    assert (path.read_text(), path.stat().st_mode & 0o777) == (FILLED, 0o640)
    assert link.is_symlink() and len(list(tmp_path.iterdir())) == 2


def test_an_output_file_is_replaced_only_by_a_complete_result(tmp_path):
    bad, good, output = write(tmp_path, {"bad": b"a\n\xff\n", "good": "a\n", "out": "old"})
    with pytest.raises(UserError, match="line 2"):
        text.translate("model", bad, output=output)
    assert (output.read_text(), len(list(tmp_path.iterdir()))) == ("old", 3)
    text.translate("model", good, output=output)
    assert output.read_text() == "A\n"


def test_an_output_that_is_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        text.translate("model", *write(tmp_path, {"a": "a\n"}), output=fifo)
        assert reader.read() == b"A\n"


@pytest.mark.parametrize(
    ("name", "content", "as_json"),
    [("a.txt", b"tea\n", False), ("a.po", PO.encode(), True), ("a.po.gz", None, False)],
)
def test_no_source_is_replaced_by_its_translation(tmp_path, name, content, as_json):
    content = content or gzip.compress(PO.encode())
    (path,) = write(tmp_path, {name: content})
    with pytest.raises(UserError, match="both an input and the output"):
        text.translate("model", path, output=path, as_json=as_json)
    assert path.read_bytes() == content


def test_the_output_does_not_replace_the_memory(tmp_path):
    file, memory = write(tmp_path, {"a.txt": "tea\n", "de.po": FILLED})
    with pytest.raises(UserError, match=r"de\.po is both an input and the output"):
        text.translate("model", file, output=memory, memory=memory)


@pytest.mark.parametrize(("mode", "message"), [("w", "restore it"), ("a", r"output\. Write to")])
def test_a_shells_redirection_onto_the_input_is_an_error(tmp_path, monkeypatch, mode, message):
    (path,) = write(tmp_path, {"de.po": PO})
    with path.open(mode) as stdout, path.open() as stdin, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        patch.setattr(sys, "stdin", stdin)
        for file in (path, None):
            with pytest.raises(UserError, match=message):
                text.translate("model", file)
        with pytest.raises(UserError, match=message):
            corpus("en", "de", [str(path)])


@pytest.mark.parametrize("content", ["", "# Only a comment.\n"])
def test_an_empty_catalogue_is_an_error(tmp_path, content):
    with pytest.raises(UserError, match=r"de\.po is empty"):
        text.translate("model", *write(tmp_path, {"de.po": content}))


@pytest.mark.parametrize("block", [5, 1000])
def test_standard_input_is_filled_if_it_is_a_catalogue(monkeypatch, capsys, block):
    monkeypatch.setattr(unpack, "BLOCK", block)
    pipe(monkeypatch, PO.encode())
    text.translate("model")
    assert capsys.readouterr().out == FILLED
    pipe(monkeypatch, b"# A heading\n\nmsgid is a keyword\n")
    text.translate("model")
    assert capsys.readouterr().out == "# A HEADING\n\nMSGID IS A KEYWORD\n"


@pytest.mark.parametrize("content", [b'<?xml version="1.0"?>\n<tmx>', b"\xde\x12\x04\x95\0\0"])
def test_other_catalogues_on_standard_input_are_refused(monkeypatch, content):
    pipe(monkeypatch, content)
    with pytest.raises(UserError, match="standard input cannot be translated as it is"):
        text.translate("model")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("translate model <&-", 1, "standard input is closed"),
        ("corpus a b --source en --target de >&-", 1, "standard output is closed"),
        ("score a --ref b >&-", 1, "standard output is closed"),
        ("score a --ref b >/dev/full", 1, "standard output: No space left"),
        ("corpus a b --source en --target de 2>&-", 0, ""),
    ],
)
def test_a_closed_stream_gives_one_line_and_no_traceback(tmp_path, arguments, status, message):
    if "/dev/full" in arguments and not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    write(tmp_path, {"a": "Yes\n", "b": "Ja\n"})
    command = ["sh", "-c", f'"$0" -m ddrs {arguments}', sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, status)
    assert message in done.stderr
    assert done.stdout == ("" if status else "Yes\tJa\n")


@pytest.mark.parametrize(
    ("arguments", "refused"),
    [
        ("a --ref r b", True),
        ("a --ref=r b", True),
        ("--ref r b a", True),
        ("a --ref r --lowercase b", True),
        ("a --ref r --language de b", True),
        ("a b --ref r --json", False),
        ("a b --ref r --ref r", False),
    ],
)
def test_a_second_file_after_ref_is_not_scored_as_a_system(
    tmp_path, monkeypatch, capsys, arguments, refused
):
    write(tmp_path, dict.fromkeys("abr", "Ja, gern.\n"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["ddrs", "score", *arguments.split()])
    systems = [Path(word) for word in arguments.split() if word in ("a", "b")]
    if refused:
        with pytest.raises(UserError, match="`--ref r --ref b`"):
            text.score(systems, [Path("r")])
    else:
        text.score(systems, [Path("r")])
    assert ("BLEU" in capsys.readouterr().out) != refused
