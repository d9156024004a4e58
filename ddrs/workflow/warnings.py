"""What went wrong without stopping a run: references that were dropped, and collapsed training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ddrs.files import read_json
from ddrs.model.folder import read_valid_bleu
from ddrs.train.history import read_history
from ddrs.workflow.results import Plan, step_folder
from ddrs.workflow.steps.base import MEASURES, label_of, read_measures
from ddrs.workflow.steps.measures import MetricsStep
from ddrs.workflow.steps.models import TrainStep
from ddrs.workflow.steps.references import DistilStep

# A stage has collapsed if it ends below this share of an earlier score, or below this BLEU.
SHARE, FLOOR = 0.5, 5
# The share where a wide gap is expected: for a baseline that learns from only one of several
# references, and for agreement with a teacher, which scores 100 against itself.
WEAK_SHARE = 0.25
NOTABLE_LOSS = 0.001  # of the references, or of the subwords that a teacher is given


class Earlier(NamedTuple):
    """A score that a model must reach a share of."""

    words: str  # that introduce it in a warning
    score: float
    share: float = SHARE


def training_warnings(plan: Plan, results: Path, wanted: Iterable[str]) -> list[str]:
    """The warnings about these steps and all that come before them."""
    names = sorted(plan.with_inputs(wanted))
    return [
        *_unread(plan, results, names),
        *_losses(plan, results, names),
        *_collapses(plan, results, names),
    ]


def _unread(plan: Plan, results: Path, names: list[str]) -> Iterator[str]:
    """Warnings of teachers that did not know a notable share of the sources' subwords."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name in plan.of_rule("translate", among=names):
        folder = step_folder(results, name)
        if (folder.output / MEASURES).exists() and isinstance(step := folder.read(), DistilStep):
            found = read_measures(folder.output)
            counts[" ".join(step.system.needs)].update(
                {x: found.get(x, 0) for x in ("unknown", "subwords")}
            )
    for teacher, count in counts.items():
        if count["unknown"] > NOTABLE_LOSS * count["subwords"]:
            yield (
                f"the teacher of {teacher} could not read {count['unknown']:,} of "
                f"{count['subwords']:,} source subwords, so its references may lack them."
            )


def _losses(plan: Plan, results: Path, names: list[str]) -> Iterator[str]:
    for name in plan.of_rule("merge", among=names):
        file = step_folder(results, name).output / "corpus.json"
        if file.exists():
            facts = read_json(file)
            dropped = {why: n for why, n in facts["counts"].items() if why.endswith(" references")}
            total = facts["counts"]["kept"] * facts["references"]
            if sum(dropped.values()) > NOTABLE_LOSS * total:
                listed = " and ".join(f"{n:,} {why}" for why, n in dropped.items())
                yield (
                    f"{name} dropped {listed}, of {total:,}. "
                    "They are the empty cells of references.tsv in that step's output."
                )


def _collapses(plan: Plan, results: Path, names: list[str]) -> Iterator[str]:
    """Warnings of training that stayed finite, but whose validation score ended low."""
    for name in plan.of_rule(*TrainStep.rules, among=names):
        text, own = _validation(results, name)
        if not own:
            continue
        earlier = [Earlier("it had reached", max(own)), *_taught_by(plan, results, name, text)]
        if message := collapse_warning(own[-1], earlier):
            variants = (x for x in plan.models if plan.training_of(x) == name)
            copied = ", ".join(x for x in variants if (results / plan.name / "models" / x).exists())
            yield f"{name} ({copied}) {message}" if copied else f"{name} {message}"


def _validation(results: Path, name: str) -> tuple[str, list[float]]:
    """The text that a finished training or score_output step was scored on, and its BLEU scores."""
    folder = step_folder(results, name)
    match folder.stored() if folder.output.exists() else None:
        case TrainStep(valid=text):
            found = [row.get("valid_bleu") for row in read_history(folder.path)]
            return text, [x for x in [*found, read_valid_bleu(folder.output)] if x is not None]
        case MetricsStep(text=text):
            return text, [read_measures(folder.output)["bleu"]]
    return "", []


def _taught_by(plan: Plan, results: Path, name: str, text: str) -> Iterator[Earlier]:
    """The scores on `text` of the teachers and students that a training step learned from."""
    before = sorted(plan.with_inputs([name]) - {name})
    if text in plan.by_teacher:
        yield Earlier("its teacher, which wrote the references, has", 100, WEAK_SHARE)
    for other in plan.of_rule(*TrainStep.rules, *MetricsStep.rules, among=before):
        # A model that translates backwards, or a set that has changed since, does not compare.
        own_text, scores = _validation(results, other)
        if scores and own_text == text:
            trained = plan.rules[other] in TrainStep.rules
            words = f"{label_of(other)} ended at" if trained else "its teacher has"
            weak = name in plan.baselines and other not in plan.baselines
            yield Earlier(words, scores[-1], WEAK_SHARE if weak else SHARE)


def collapse_warning(score: float, earlier: Iterable[Earlier] = ()) -> str | None:
    """The end of a sentence about a model whose validation BLEU is too low, if it is."""
    best = max(earlier, key=lambda x: x.share * x.score, default=Earlier("", 0))
    if score >= max(best.share * best.score, FLOOR):
        return None
    comparison = f", where {best.words} {best.score:.1f}" if best.score > max(score, FLOOR) else ""
    return (
        f"ended at {score:.1f} greedy validation BLEU{comparison}. "
        "Do not use this model as it is: try a lower learning_rate, more updates or more text."
    )
