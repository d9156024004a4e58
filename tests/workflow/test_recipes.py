import hashlib
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from operator import attrgetter

import pytest
import yaml
from sacrebleu.dataset import DATASETS

from ddrs.cli import jobs
from ddrs.cli.project import recipe_config, recipes
from ddrs.config.experiment import load_experiment
from ddrs.corpus.store import Corpus
from ddrs.corpus.texts import read_references
from ddrs.text.subwords import load_subwords
from ddrs.workflow import ROOT
from ddrs.workflow.planning.inputs import Checksums, Inputs
from ddrs.workflow.planning.plan import make_plan
from ddrs.workflow.planning.texts import Texts
from tests.workflow.archives import LINES, TALKS, WORDS, downloads

# The training pairs and each test set's, in multiples of LINES, and its number of references.
CONTENTS = {
    "wmt14-en-de": (3, {"newstest2014": (1, 1)}),
    "wmt14-de-en": (3, {"newstest2014": (1, 1)}),
    "wmt14-en-de-big": (3, {"newstest2014": (1, 1)}),
    "wmt14-en-fr": (5, {"newstest2014": (1, 1)}),
    "wmt16-en-ro": (2, {"newstest2016": (1, 1)}),
    "wmt16-ro-en": (2, {"newstest2016": (1, 1)}),
    "iwslt14-de-en": (10, {"iwslt14-test": (len(TALKS), 1)}),
    "wmt21-en-de": (7, {"newstest2021": (1, 3), "newstest2014": (1, 1)}),
    "wmt21-de-en": (7, {"newstest2021": (1, 2), "newstest2014": (1, 1)}),
}


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """A server on loopback, which sacrebleu's index points to. It yields its address."""
    folder, files = tmp_path_factory.mktemp("mirror"), downloads()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server, pytest.MonkeyPatch.context() as patch:
        address = f"http://127.0.0.1:{server.server_port}/"
        patch.setenv("no_proxy", "127.0.0.1")
        for dataset in DATASETS.values():
            names = [url.partition("://")[2] for url in dataset.data or []]
            patch.setattr(dataset, "data", [address + name for name in names])
            sums = [hashlib.md5(files.get(name, b"")).hexdigest() for name in names]
            patch.setattr(dataset, "md5", sums)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield address
        server.shutdown()


def assert_translations(row, languages):
    """Each is the sentence of its language, and all have one number."""
    number = re.search(r"\d+", row[0])[0]
    expected = [WORDS[x].format(number) + "." for x in languages]
    assert [x.lower() for x in row] == [x.lower() for x in expected]


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTENTS)
def test_a_recipe_plans_and_prepares_archives_of_the_real_layout(name, mirror, lab):
    config = lab.path / "config.yaml"
    config.write_text(re.sub("https?://", mirror, recipe_config(name)))
    experiment = load_experiment(config, {"teacher": {"shards": 1}})  # which plans sooner
    plan, steps = make_plan(experiment, lab.results)
    assert plan.name == name
    assert all(plan.tables[table].steps for table in plan.default_tables)
    for step_name, step in steps.items():
        if step.kind in ("text", "lines", "join", "prepare"):
            lab.step(step_name).write(step)
            jobs.run_step(lab.step(step_name).path)

    checksums = Checksums(lab.results / ".checksums.json")
    inputs = Inputs(experiment, lab.results, checksums, attrgetter("name"))
    data, (corpora, tests) = experiment.config.data, CONTENTS[name]
    texts, (source, target) = Texts(inputs, experiment.config, None), data.languages
    assert f"-{source}-{target}" in name
    held = {key: list(read_references(lab.run(text))) for key, text in texts.tests.items()}
    valid = list(read_references(lab.run(texts.valid)))
    assert {key: (len(x) / LINES, len(x[0]) - 1) for key, x in held.items()} == tests
    for row in (row for rows in [valid, *held.values()] for row in rows):
        assert_translations(row, [source] + [target] * (len(row) - 1))

    folder = lab.run(plan.prepared["parallel"])
    corpus, subwords = Corpus(folder), load_subwords(folder)
    assert len(corpus) == corpora * LINES - (0 if data.valid else len(valid))
    assert corpus.noisy.sum() == LINES * sum(text.noisy for text in data.train)
    for pair in zip(corpus.source, corpus.references[0], strict=True):
        row = [subwords.decode(ids) for ids in pair]
        assert_translations(row, data.languages)
        assert row[1].islower() == (name == "iwslt14-de-en")
    for side, language in ("source", source), ("target", target):
        if side in plan.prepared:
            alone = Corpus(lab.run(plan.prepared[side])).source
            assert len(alone) == 3 * LINES
            for ids in alone:
                assert_translations([subwords.decode(ids)], [language])


@pytest.mark.parametrize("name", sorted(recipes().keys() - CONTENTS.keys()))
def test_the_other_recipes_plan_and_the_profile_gives_their_jobs_gpus(name, tmp_path):
    plan, steps = make_plan(load_experiment(recipes()[name]), tmp_path)
    assert plan.name == name
    profile = yaml.safe_load((ROOT / "slurm/config.yaml").read_text())["set-resources"]
    rules = {key.partition("-")[0] for key, step in steps.items() if step.rule.gpu}
    assert {rule for rule in rules if profile.get(rule, {}).get("gpu")} == rules


def test_helcls_models_have_the_published_sizes_and_optimiser():
    variants = load_experiment(recipes()["wmt21-en-de"]).variants
    shape = attrgetter("model.width", "model.feedforward", "model.heads", "model.decoder_layers")
    adam = attrgetter("learning_rate", "warmup", "adam_beta2", "adam_epsilon")
    large = variants["nar-large"]
    for role in large.teacher, large.back_translation, large.student:
        assert shape(role) == (1024, 4096, 16, 6)
        assert adam(role.training) == (1e-4, 8000, 0.998, 1e-9)
    for role in large.filter, variants["ar-base"].teacher, variants["ar-student"].student:
        assert shape(role) == (512, 2048, 8, 6)
    assert shape(variants["nar-micro"].student) == (512, 2048, 8, 2)


def test_a_plain_run_of_europarl_trains_only_the_student_and_its_rival(lab):
    (config := lab.path / "config.yaml").write_text(recipe_config("europarl"))
    plan, _ = make_plan(load_experiment(config), lab.results)
    trained = plan.of_rule("teacher", "student", among=plan.with_inputs(plan.default_steps))
    assert set(trained) == {plan.training_of(x) for x in ("ddrs-lean", "at-lean")}
    assert {"table-2", "frontier"} <= plan.tables.keys() - set(plan.default_tables)
