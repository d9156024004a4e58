import csv
import json
import select
import subprocess
import sys

import pytest

from ddrs import Translator
from ddrs.cli.text import score
from ddrs.corpus import grammar
from ddrs.metrics.scores import bleu
from tests.experiments import SHARED, ddrs, python

WMT21 = SHARED / "wmt21"


def test_translate_answers_line_for_line(trained):
    lines = ["", "We work.", "I\u2028must\x85leave\x0cnow\r.", "", "<unk> @@\tж", "We sing."]
    done = ddrs("translate", trained["ctc"], "--threads", 1, input="\r\n".join(lines).encode())
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode().split("\n") == [
        *Translator.load(trained["ctc"]).translate(lines),
        "",
    ]


def test_at_batch_size_1_a_line_is_answered_before_the_next_is_read(trained):
    command = [sys.executable, "-m", "ddrs", "translate", trained["ctc"], "--batch-size", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        job.stdin.write(b"We work.\n")
        assert select.select([job.stdout], [], [], 300)[0]
        assert job.stdout.readline().strip()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("translate nowhere", "nowhere is not a model folder"),
        ("score gone --ref two", "gone: No such file"),
        ("score two --ref two --ref one", "two has 2, two has 2, one has 1"),
        ("score none --ref none", "none is empty"),
        ("score one --ref blank", "blank has only blank lines"),
        ("export nowhere out", "nowhere is not a model folder"),
        ("speed nowhere --source two --scenario quick", "no scenario `quick`"),
        ("speed nowhere --source none", "none is empty"),
        ("run-step nowhere", "step.json: No such file"),
    ],
)
def test_an_error_is_one_line_with_its_cause(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for count, name in enumerate(["none", "one", "two"]):
        (tmp_path / name).write_text("a line\n" * count)
    (tmp_path / "blank").write_text("\n")
    done = ddrs(*arguments.split())
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 1
    assert message in line


def test_speed_gives_the_bleu_of_what_it_timed(trained, lab):
    sources, references = zip(*grammar.generate("test", 20), strict=True)
    source, reference = (lab.path / x for x in lab.text("t", sources, references).values())
    flags = "--scenario", "all-cores-batch-4", "--repeats", 2, "--run-seconds", 0.01, "--csv"
    done = ddrs("speed", trained["ctc"], "--source", source, "--ref", reference, *flags)
    (row,) = csv.DictReader(done.stdout.decode().splitlines())
    translations = Translator.load(trained["ctc"], device="cpu").translate(sources)
    assert float(row["bleu"]) == bleu(translations, [references]).value > 0
    assert (row["system"], row["engine"], row["sentences"]) == ("ctc", "native int8", "20")


def test_segment_writes_the_subwords_that_an_arpa_file_needs(trained):
    done = ddrs("segment", trained["ctc"], input="Wir gehengehen, ж.\n\n".encode())
    assert b"@@ " in done.stdout
    assert done.stdout.replace(b"@@ ", b"") == b"Wir gehengehen , .\n\n"


def test_scoring_and_planning_import_no_torch(lab):
    code = f"""
import sys, pathlib, ddrs, ddrs.cli
from ddrs.config import experiment as config
from ddrs.workflow.planning import plan
path = pathlib.Path({str(lab.config())!r})
plan.make_plan(config.load_experiment(path), path.parent / "results")
ddrs.cli.text.score([path], [path])
ddrs.Translator
assert "torch" not in sys.modules
"""
    assert python("-c", code).stdout.startswith(b"BLEU 100.00  nrefs:1|")


@pytest.mark.slow
@pytest.mark.skipif(not WMT21.exists(), reason="the WMT21 submissions are not beside the checkout")
@pytest.mark.parametrize("system", ["UEdin", "VolcTrans-GLAT"])
@pytest.mark.parametrize("references", ["A", "C", "D", "all"])
def test_score_gives_wmt21s_official_figures(capsys, system, references):
    rows = csv.DictReader((WMT21 / "official-scores.tsv").read_text().splitlines(), delimiter="\t")
    official = {row["metric"]: float(row["score"]) for row in rows if row["system"] == system}
    paths = [WMT21 / f"ref.{name}.de" for name in references.replace("all", "ACD")]
    score([WMT21 / f"{system}.de"], paths, as_json=True)
    found = json.loads(capsys.readouterr().out)
    for metric in ("bleu", "chrf"):
        assert found[metric] == pytest.approx(official[f"{metric}-{references}"], abs=1e-9)
