"""What went wrong without stopping a run: references that were dropped, and collapsed training."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ddrs.files import read_json
from ddrs.train.history import read_history
from ddrs.workflow.results import Plan, step_folder
from ddrs.workflow.steps.base import label_of
from ddrs.workflow.steps.models import TrainStep

# A stage has collapsed if it ends below this share of an earlier score, and so many points below.
SHARE, POINTS = 0.5, 5
NOTABLE_LOSS = 0.001  # of the references


def training_warnings(plan: Plan, results: Path, wanted: Iterable[str]) -> list[str]:
    """About these steps and all that come before them."""
    names = sorted(plan.with_inputs(wanted))
    return [*_losses(results, names), *_collapses(plan, results, names)]


def _losses(results: Path, names: list[str]) -> Iterator[str]:
    for name in names:
        file = step_folder(results, name).output / "corpus.json"
        if name.startswith("merge-") and file.exists():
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
    """Training that stayed finite, but whose validation score fell far."""
    scores, texts = {}, {}
    for name in names:
        folder = step_folder(results, name)
        if name.partition("-")[0] in TrainStep.rules and folder.output.exists():
            step, rows = folder.read(), read_history(folder.path)
            assert isinstance(step, TrainStep)
            if found := [row["valid_bleu"] for row in rows if "valid_bleu" in row]:
                scores[name], texts[name] = found, step.valid
    for name, own in sorted(scores.items()):
        # A model that translates backwards, or a set that has changed since, does not compare.
        before = [x for x in sorted(plan.with_inputs([name])) if texts.get(x) == texts[name]]
        earlier = {f"{label_of(x)} ended at": scores[x][-1] for x in before if x != name}
        earlier["it had reached"] = max(own)
        where, best = max(earlier.items(), key=lambda item: item[1])
        if own[-1] < min(SHARE * best, best - POINTS):
            yield (
                f"{name} ended at {own[-1]:.1f} validation BLEU, where {where} {best:.1f}. "
                "Do not use its model as it is: try a lower learning_rate, or more updates."
            )
