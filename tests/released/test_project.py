"""A project that release 729bfb7 left opens whole, and trains nothing again.

729bfb7.tar.xz holds what that release wrote for the config inside it, on synthetic text: the files
of `ddrs init`, the results, two exported models, and `expected/`, its translations of source.en.
The fine-tuning of the variant `ddrs` was stopped after its checkpoint.
"""

import re
import tarfile
from pathlib import Path

import pytest

from ddrs import Translator
from ddrs.corpus.store import Corpus
from ddrs.metrics.scores import chrf
from ddrs.text.subwords import load_subwords
from tests.experiments import ddrs, python

MODELS = {
    "teacher-1": "results/fixture/models/teacher-1",
    "ddrs-plus-beam-lm": "results/fixture/models/ddrs-plus-beam-lm",
    "exported-teacher-1": "exported/teacher-1",
    "exported-ddrs-plus-beam-lm": "exported/ddrs-plus-beam-lm",
}
COSTLY = {"prepare", "teacher", "translate", "merge", "student", "finetune", "lm", "equip"}


@pytest.fixture
def project(tmp_path):
    with tarfile.open(Path(__file__).with_name("729bfb7.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.slow
def test_its_workflow_makes_the_same_table_and_no_model_again(project):
    table = project / "results/fixture/tables/small.csv"
    before = table.read_text()
    table.with_suffix(".md").unlink()
    done = python("-m", "snakemake", "--cores", 2, cwd=project, text=True)
    assert done.returncode == 0, done.stderr
    ran = set(re.findall(r"\(Rule: (\w+)\)", done.stderr))
    assert "table" in ran
    assert not ran & COSTLY
    assert table.read_text() == before


def test_its_plan_still_serves_the_commands_that_read_one(project):
    assert re.search(rb"finetune-\S+ +stopped", ddrs("status", project / "results").stdout)
    assert b"en-de sacreBLEU" in ddrs("gather", "small", project / "results/fixture").stdout


@pytest.mark.parametrize("name", MODELS)
def test_its_models_and_exports_translate_as_they_did(project, name):
    options = {} if "exported" in name else {"engine": "torch", "precision": "float32"}
    translator = Translator.load(project / MODELS[name], device="cpu", **options)
    found = translator.translate((project / "source.en").read_text().splitlines())
    expected = (project / f"expected/{name}.de").read_text().splitlines()
    if "exported" in name:  # int8 rounding differs between processors, and decides near-ties
        assert chrf(found, [expected]).value > 80
    else:
        assert found == expected


def test_its_checkpoint_resumes(project):
    (checkpoints,) = project.glob("results/steps/*/checkpoints")
    done = ddrs("run-step", checkpoints.parent)
    assert done.returncode == 0
    assert b"resuming after 2 of 4" in done.stderr


def test_its_corpus_holds_the_pairs_that_it_was_made_of(project):
    (folder,) = project.glob("results/steps/prepare-*/output")
    corpus, subwords = Corpus(folder), load_subwords(folder)
    pairs = (project / "pairs.tsv").read_text().splitlines()[1:]
    found = [
        "\t".join(map(subwords.decode, pair))
        for pair in zip(corpus.source, corpus.references[0], strict=True)
    ]
    assert len(found) == 199
    assert found == [pairs[line] for line in corpus.lines]
