import csv
import os

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from ddrs.cli.reports import write_table
from tests.experiments import Lab

settings.register_profile("ddrs", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("ddrs")

TRAINED = "teacher-1", "ctc", "equipped"
EQUIPPED = {"shortlist": {"frequent": 20, "per_token": 20}, "lm": {}, "decoding": {"beam": 8}}


def pytest_collection_modifyitems(items):
    """Start with the folders of long tests, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("doctor", "workflow"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for name in [name for name in os.environ if name.startswith(("DDRS_", "SLURM_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A teacher and its student, trained on the demo's grammar for long enough to learn it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trained"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):  # all workers share them
        if not (folder / "done").exists():
            train_models(Lab(folder))
            (folder / "done").touch()
    return {name: folder / "results/micro/models" / name for name in TRAINED}


def train_models(lab):
    schedule = {"updates": 400, "tokens_per_update": 300, "learning_rate": 6e-3, "warmup": 40}
    role = {"model": {"width": 64, "feedforward": 64, "frames_per_token": 2}, "training": schedule}
    plan = lab.plan(
        data={"train": {"synthetic": 1500}, "valid": {"synthetic": 60}},
        teacher=role | {"decoding": {"beam": 3}, "shards": 1},
        student=role,
        references=[{"teachers": 1}],
        variants={"equipped": {"student": EQUIPPED, "finetune": {"objective": "none"}}},
    )
    for name in TRAINED:
        lab.model(plan, name)


@pytest.fixture(scope="session")
def build():
    """Run a table's steps, and return its CSV's rows and its Markdown."""

    def build(lab, plan, name):
        for step in plan.tables[name].steps:
            lab.run(step)
        write_table(plan.path(lab.results), name)
        stem = lab.results / plan.name / "tables" / name
        rows = list(csv.DictReader(stem.with_suffix(".csv").read_text().splitlines()))
        return rows, stem.with_suffix(".md").read_text()

    return build
