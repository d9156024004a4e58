import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ddrs
from ddrs.cli import app
from ddrs.config.experiment import load_experiment
from ddrs.corpus.texts import read_text
from ddrs.errors import UserError
from ddrs.workflow import ROOT, package_alone
from ddrs.workflow.planning.plan import make_plan
from tests.experiments import python

CONTENT = {".tsv": "A dog.\tEin Hund.\n"}
OWN = "--source", "en", "--target", "de"


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(CONTENT.get(suffix := Path(name).suffix, f"text{suffix}\n"))


def data_of(project):
    return load_experiment(Path(project) / "config.yaml").config.data


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_version_is_the_packages():
    assert run("--version") == f"ddrs {ddrs.__version__}\n"


def test_a_bare_project_is_the_demo():
    printed = run("init", "my project")
    assert Path("my project/config.yaml").read_text() == (ROOT / "config.yaml").read_text()
    assert "cd 'my project'" in printed
    assert "pip install" not in printed


def test_a_recipes_project_dry_runs_with_the_slurm_profile():
    run("init", "it's mine", "--recipe", "iwslt14-de-en")
    command = "-m", "snakemake", "--cores", "all", "--profile", "slurm", "--dry-run"
    result = python(*command, cwd="it's mine", stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    assert "results/iwslt14-de-en/tables/table-4.md" in result.stdout
    assert "workflow specific profile profiles/default" in result.stdout


@pytest.mark.parametrize("name", ["a b.tsv", 'it\'s "#1": {x}, [y] \\ ü.tsv', "null", "a\x85b"])
def test_any_file_name_and_norwegian_reach_the_config_as_they_are(name):
    touch(f"project/{name}")
    languages = "--source", "no", "--target", "en"
    run("init", "project", *languages, "--train", f"project/{name}", "--no-check")
    Path("project").rename("moved")
    data = data_of("moved")
    assert data.languages == ("no", "en")
    assert (Path("moved") / data.train[0].file.path).samefile(f"moved/{name}")
    assert data.valid is None
    assert data.test is None


def test_two_files_are_a_source_and_a_target_and_more_are_references():
    files = {"train": ["a.en", "a.de"], "valid": ["b.tsv"], "test": ["c.en", "c.1", "c, 2"]}
    touch(*(name for names in files.values() for name in names))
    flags = [f"--{part}={name}" for part, names in files.items() for name in names]
    run("init", "project", *OWN, *flags, "--preset", "base")
    data = data_of("project")
    (train,), (valid,), (test,) = data.train, data.valid, data.test["test"]
    found = [train.source, *train.target, valid.file, test.source, *test.target]
    assert [x.path for x in found] == [f"../{x}" for n in files.values() for x in n]
    experiment = load_experiment(Path("project/config.yaml"))
    assert experiment.config.teacher.model.width == 512
    assert make_plan(experiment, Path("project/results"))[0].name == "project"


@pytest.mark.parametrize("teacher", [[], ["--teacher", "some/model", "--no-check"]])
def test_a_project_of_ones_own_trains_the_recommended_student_alone(teacher):
    touch("a.tsv")
    run("init", "project", *OWN, "--train", "a.tsv", *teacher)
    experiment = load_experiment(Path("project/config.yaml"))
    (table,) = experiment.default_tables
    rows = experiment.tables[table].variants
    assert [x for x in rows if experiment.variants[x].role == "student"] == ["ddrs-lean"]


@pytest.mark.parametrize(("folder", "name"), [("Zoë's text", "Zoe-s-text"), ("翻訳", "en-de")])
def test_the_experiment_is_named_after_its_folder(folder, name):
    touch("a.tsv")
    run("init", folder, *OWN, "--train", "a.tsv")
    assert f'name: "{name}"' in Path(folder, "config.yaml").read_text()


def test_a_distant_file_is_named_in_full(tmp_path):
    touch("a.tsv")
    run("init", "a/b/c", *OWN, "--train", "a.tsv")
    assert data_of("a/b/c").train[0].file.path == str(tmp_path / "a.tsv")


def test_a_tilde_in_a_name_is_not_the_home_folder():
    touch("project/~")
    run("init", "project", *OWN, "--train", "project/~", "--no-check")
    assert Path(data_of("project").train[0].file.path).samefile("project/~")


def test_an_address_is_left_to_be_downloaded():
    run("init", "project", *OWN, "--train", "https://example.org/a.zip?b=c#d")
    assert data_of("project").train[0].file.url == "https://example.org/a.zip?b=c#d"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--recipe wmt14-ende", "did you mean `wmt14-en-de`"),
        ("--recipe published", "no recipe is called"),
        ("--recipe multi30k --preset tiny", "edit config.yaml"),
        ("--train a.en", "give --source, --target and --train"),
        ("{own} --train gone.tsv", "gone.tsv: no such file"),
        ("{own} --train .", "this is a folder"),
        ("{own} --train a.de --train a.en", "source first: --train a.en --train a.de"),
        ("{own} --train a.en --train a.de --train a.de", "list further corpora"),
        ("{own} --train a.tsv --train b.tsv", "list further corpora"),
        ("{own} --train a.tsv --preset huge", "^preset: .*'tiny'"),
        ("{own} --train a.en", "(?s)a.en.*needs --teacher"),
        ("{own} --train a.tsv --valid a.en", "(?s)a.en.*--no-check"),
        ("{own} --train a.txt --train b.txt", "(?s)1 of 1 targets equal their sources.* -> "),
        ("{own} --train a.tsv --prefix x", "goes with --teacher"),
        ("{own} --train a.en --teacher .", "has no weights"),
        ("--source e/n --target de --train a.tsv", "^data.source_language: "),
    ],
)
def test_a_fault_is_told_and_leaves_no_folder(flags, message):
    touch("a.en", "a.de", "a.tsv", "b.tsv", "a.txt", "b.txt")
    with pytest.raises(UserError, match=message):
        run("init", "project", *flags.format(own=" ".join(OWN)).split())
    assert not Path("project").exists()


@pytest.mark.parametrize("name", ["config.yaml", "Snakefile", "slurm"])
def test_nothing_is_overwritten_and_nothing_half_made(name):
    touch(name)
    with pytest.raises(UserError, match=f"^{name} is in the way"):
        run("init", ".")
    assert [(x.name, x.read_text()) for x in Path().iterdir()] == [
        (name, f"text{Path(name).suffix}\n")
    ]


def test_without_snakemake_it_says_how_to_install_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "snakemake", None)
    (advice,) = [line for line in run("init", "project").splitlines() if "pip install" in line]
    assert 'pip install ".[workflow]" in a clone of ddrs' in advice


def test_a_conda_job_is_shown_ddrs_and_none_of_its_neighbours():
    folder = package_alone(Path("scratch"))
    assert package_alone(Path("scratch")) == folder
    (only,) = folder.iterdir()
    assert (only / "__init__.py").samefile(ddrs.__file__)
    assert folder.is_absolute()


TMX = """<tmx><body><tu>
<tuv xml:lang="en"><seg>Hello <ph>%s</ph></seg></tuv>
<tuv xml:lang="de"><seg>Hallo <ph>%s</ph></seg></tuv>
</tu></body></tmx>"""
XLIFF = """<xliff version="1.2"><file source-language="en" target-language="de"><body>
<trans-unit id="1"><source>Hello <ph id="1">%s</ph></source>
<target>Hallo <ph id="1">%s</ph></target></trans-unit>
</body></file></xliff>"""


@pytest.mark.parametrize(
    ("file", "given"),
    [("d/a.tmx", "d/a.tmx"), ("d/a.xlf", "d/a.xlf"), ("d/a.xlf", "d"), ("d/a.tmx", "d.zip")],
)
def test_the_codes_of_tmx_and_xliff_are_kept(file, given, lab):
    touch(file)
    Path(file).write_text(TMX if file.endswith("tmx") else XLIFF)
    shutil.make_archive("d", "zip", "d")
    run("init", ".", *OWN, "--train", given, "--test", given)
    plan = lab.plan_of(Path("config.yaml"))
    (text,) = (x for x in plan.steps if lab.step(x).read().kind == "text")
    assert list(read_text(lab.run(text))) == [("Hello %s", "Hallo %s")]


@pytest.mark.parametrize(("pairs", "share"), [(100, 0.1), (2500, 0.08), (20_000, 0.01)])
def test_held_out_sets_have_a_floor_and_a_small_corpus_is_told(pairs, share, caplog):
    Path("a.tsv").write_text("".join(f"Line {i}\tZeile {i}\n" for i in range(pairs)))
    run("init", "project", *OWN, "--train", "a.tsv")
    assert data_of("project").held_out == share
    assert ("too few to learn" in caplog.text) == (pairs < 10_000)
