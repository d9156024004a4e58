"""An exported model's card: what it is, how it was made and measured, and how to load it."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ddrs import __version__
from ddrs.checksums import CARD, sha256
from ddrs.corpus.texts import SUMMARY
from ddrs.files import disk_use, read_json, size_text
from ddrs.formats.read import read_lines
from ddrs.model.folder import WEIGHTS, ModelSettings, read_valid_bleu
from ddrs.report.formats import Sheet, markdown_text
from ddrs.text.subwords import load_subwords
from ddrs.workflow.publish import measured_table
from ddrs.workflow.results import Plan, step_folder
from ddrs.workflow.steps.corpora import TextStep
from ddrs.workflow.steps.models import HubStep, ImportModelStep, TrainStep
from ddrs.workflow.warnings import collapse_warning, training_warnings

UNKNOWN = (
    "Its data, scores and speed are not recorded here, because it was not exported from "
    "`results/NAME/models/` of the experiment's latest run."
)
# The folders of a path that starts at the root, at a home or above the project. Their names may
# hold spaces. An address has none of these starts.
FOLDERS = re.compile(
    r"(?<![\w/.)])(?:file://|~\w*|\.\.|[A-Z]:)?[/\\](?![/\\\s])(?:[^/\\\n:;,|]*[^/\\\s:;,|][/\\](?=\S))*"
)


def model_card(model: Path, name: str, exported: Path) -> str:
    """The card of an export that will be called `name`. It ends with the model's own README."""
    paragraphs = list(_paragraphs(model.resolve(), name, exported))
    if (notes := model / CARD).is_file():
        paragraphs += ["## Notes", "\n".join(read_lines(notes))]
    return "\n\n".join(paragraphs) + "\n"


def _paragraphs(model: Path, name: str, exported: Path) -> Iterator[str]:
    settings, subwords = ModelSettings.read(exported), load_subwords(exported)
    shape, stored, variant = settings.blueprint.architecture, settings.exported, model.name
    assert stored
    plan, results = _plan_of(model), model.parent.parent.parent
    yield f"# {markdown_text(variant)}: {markdown_text(' to '.join(subwords.languages))}"
    if plan:
        for warning in training_warnings(plan, results, [plan.models[variant].model]):
            yield f"**Warning:** {warning}"
    elif (score := read_valid_bleu(model)) is not None and (low := collapse_warning(score)):
        yield f"**Warning:** Its training {low}"
    extras = ["a shortlist"] * settings.shortlist + ["an n-gram LM"] * bool(settings.lm)
    yield (
        f"A Transformer of kind `{shape.kind}`, exported by ddrs {__version__} for the engine "
        f"`{stored.engine}` in {stored.precision}. It has width {shape.width}, "
        f"{shape.encoder_layers} + {shape.decoder_layers} layers and "
        f"{settings.blueprint.vocabulary:,} subwords, and takes {size_text(disk_use([exported]))}. "
        f"It decodes with {' and '.join([f'a beam of {settings.decoding.beam}', *extras])}."
    )
    yield "## Use"
    extra = "" if stored.engine == "native" else f"[{stored.engine}]"
    yield f'Install ddrs with `pip install ".{extra}"` in a clone of it. Then:'
    yield f"```sh\nddrs translate {shlex.quote(name)} < input.txt\n```"
    yield (
        "```python\nfrom ddrs import Translator\n\n"
        f'print(Translator.load({name!r}).translate(["..."]))\n```'
    )
    yield "## Limits"
    yield (
        f"It reads up to {settings.blueprint.max_length} subwords at once, and splits longer text. "
        "It knows only the kind of text that it was trained on, and translates each sentence "
        "without its context. The licences of its data and teachers may restrict its use."
        + " It was trained on lowercased text, and writes lower case."
        * subwords.lowercase
    )
    if not plan:
        yield UNKNOWN
        return
    yield "## Data"
    yield _data(plan, results, variant)
    yield "## Scores and speed"
    yield (
        "These are of the model before its export. Scores are in float32, and each time is of the "
        "engine that its note names. `ddrs speed` times this export on your own machine."
    )
    yield from _measurements(plan, results, variant) or ["No finished table has this model."]


def _plan_of(model: Path) -> Plan | None:
    """The plan of the experiment that holds the model, if it still means these weights."""
    path = model.parent.parent / "plan.json"
    if not path.exists() or model.name not in (plan := Plan.read(path)).models:
        return None
    trained = step_folder(path.parents[1], plan.models[model.name].model).output / WEIGHTS
    return plan if trained.exists() and sha256(trained) == sha256(model / WEIGHTS) else None


def _data(plan: Plan, results: Path, variant: str) -> str:
    names = sorted(plan.with_inputs([plan.models[variant].model]))
    steps = [step_folder(results, name).stored() for name in names]
    caption, uses = "The texts of its experiment.", dict[str, str]()
    for step in steps:
        if isinstance(step, TrainStep):
            uses |= dict.fromkeys(step.after, "test") | {step.valid: "validation"}
        elif isinstance(step, HubStep):
            caption += f" Its teacher is {step.model}, at commit {step.revision}."
        elif isinstance(step, ImportModelStep):
            role = "started from" if step.use == "start" else "learned from"
            caption += f" It {role} the model {Path(step.path).name}, whose data is not listed."
    rows = []
    for name, step in zip(names, steps, strict=True):
        if (summary := step_folder(results, name).output / SUMMARY).exists():
            text, use = read_json(summary), uses.get(name, "training")
            lines = f"{text['pairs']:,}"
            rows += [[use, file["name"], lines, file["sha256"]] for file in text["files"]]
            if isinstance(step, TextStep) and step.part:
                rows.append([use, "synthetic", lines, "generated from a grammar"])
    rows.sort(key=lambda row: ["training", "validation", "test"].index(row[0]))
    head = ["use", "text", "lines", "SHA-256"]
    return _public(Sheet("", caption, head, [False, False, True, False], rows, []))


def _measurements(plan: Plan, results: Path, variant: str) -> list[str]:
    """The variant's rows of each finished table. Speed-ups are still over the other rows."""
    tables = (x for x in plan.tables.values() if variant in x.models and x.is_measured(results))
    own = (measured_table(table, results).only(variant) for table in tables)
    return [_public(table.sheet()) for table in own if len(table.frame)]


def _public(sheet: Sheet) -> str:
    """A table in Markdown, with only the last name of each path, since a card is for others."""
    hide = partial(FOLDERS.sub, "")
    body, notes = [list(map(hide, row)) for row in sheet.body], list(map(hide, sheet.notes))
    title, caption = hide(sheet.title), hide(sheet.caption)
    return replace(sheet, title=title, caption=caption, body=body, notes=notes).markdown().strip()
