"""For `ddrs init --from`: a project that continues an earlier project's student on new text.

It is made from the steps that the earlier project has stored, so today's presets do not change it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import numpy as np
import yaml

from ddrs.cli.project import OwnProject, experiment_name, path_from
from ddrs.config.data import HeldOut, Text
from ddrs.config.objectives import NMLA, Reinforce
from ddrs.corpus.compose import Part, compose
from ddrs.corpus.held_out import Keys, join_texts, keys_of
from ddrs.corpus.size import held_out_share
from ddrs.corpus.texts import SOURCE, TextFiles, store_text, stored_lines, target_files
from ddrs.errors import UserError
from ddrs.files import atomic_folder, write_text
from ddrs.model.folder import copy_model
from ddrs.text.subwords import load_subwords, unwrap_markup
from ddrs.workflow.results import Plan, step_folder
from ddrs.workflow.steps.base import Step
from ddrs.workflow.steps.corpora import ComposeStep
from ddrs.workflow.steps.models import LMStep, ShortlistStep, TrainStep, TuneDecodingStep

Kind = TypeVar("Kind", bound=Step)

PREFERRED = "updated", "ddrs-lean", "ddrs-plus-beam-lm", "ddrs-plus", "ddrs-beam-lm", "ddrs"
PASSES = 6  # over the new text
NEW_SHARE = 0.25  # at most, of the tokens that are trained on
FEWEST_UPDATES = 300
LEARNING_RATE = 0.2  # over the old student's
# The settings of the old `data` that still hold.
CARRIED = "source_language", "target_language", "protect", "score_without_tags", "clean"
HEAD = """\
# `snakemake --cores all` continues the model in old/, and writes results/NAME/models/updated.
# It learns data.train together with its old references, in replay.corpus, so no teacher is needed.
# old/ has all that it needs of the earlier project, which includes that project's training text.
# The manual's own-data.md explains the schedule.

"""


@dataclass(frozen=True)
class OldStudent:
    """A trained student, in the results folder of its project."""

    results: Path
    plan: Plan
    variant: str

    @classmethod
    def find(cls, path: Path) -> Self:
        """Find the model to update. `path` is a project's folder, or one of its models."""
        folders = [path] if (path / "model.json").exists() else path.glob("results/*/models/*")
        found = [
            cls(x.parents[2], Plan.read(x.parents[1] / "plan.json"), x.name)
            for x in map(Path.resolve, sorted(folders))
            if x.parent.name == "models" and (x.parents[1] / "plan.json").exists()
        ]
        if not (found := [one for one in found if one._is_trained]):
            raise UserError(
                f"{path} has no trained student: give a project whose latest run has finished, "
                "or a model in its results/NAME/models"
            )
        best = next(filter(None, ([x for x in found if x.variant == n] for n in PREFERRED)), found)
        if len(best) > 1:
            names = " or ".join(str(one.folder) for one in best)
            raise UserError(f"{path} has several students: give --from {names}")
        return best[0]

    @property
    def folder(self) -> Path:
        return self.results / self.plan.name / "models" / self.variant

    @property
    def _is_trained(self) -> bool:
        if not (spec := self.plan.models.get(self.variant)):
            return False
        last = step_folder(self.results, self.plan.training_of(self.variant)).stored()
        is_student = isinstance(last, TrainStep) and last.role != "teacher"
        return is_student and step_folder(self.results, spec.model).output.exists()

    def _step(self, name: str | None, kind: type[Kind]) -> Kind | None:
        step = step_folder(self.results, name).stored() if name else None
        return step if isinstance(step, kind) else None

    def _output(self, name: str) -> Path:
        if not (output := step_folder(self.results, name).output).exists():
            raise UserError(f"an update needs {output}, which is gone: restore it from a backup")
        return output

    @property
    def stages(self) -> list[TrainStep]:
        """The model's training step, and then any fine-tuning step."""
        last = self._step(self.plan.training_of(self.variant), TrainStep)
        assert last
        first = self._step(last.start, TrainStep) if last.role == "finetune" else None
        return [first, last] if first else [last]

    @property
    def accelerators(self) -> str:
        return unwrap_markup(load_subwords(self.folder))[1].accelerators

    @property
    def languages(self) -> tuple[str, str]:
        data = self.plan.settings["data"]
        return data["source_language"], data["target_language"]

    def copy(self, folder: Path) -> bool:
        """Copy its model, corpus and held-out texts. Return whether a teacher wrote any."""
        spec, step = self.plan.models[self.variant], self.stages[0]
        copy_model(self._output(spec.model), folder / "model", spec.decoding)
        mixed = self._step(step.corpus, ComposeStep)  # in an earlier update, with repeats
        corpora = [part.corpus for part in mixed.parts] if mixed else [step.corpus]
        with atomic_folder(folder / "corpus") as output:
            compose([Part(self._output(name)) for name in corpora], output)
        valid, *tests = self._held_out()
        for name, texts in {"valid": [valid], "test": tests or [valid]}.items():
            with atomic_folder(folder / name) as output:
                join_texts(list(map(self._output, texts)), None, False, output)
        rows = (row for table in self.plan.tables.values() for row in table.rows)
        return any(row.agreement for row in rows if row.system == self.variant)

    def _held_out(self) -> list[str]:
        """The validation set and the test sets: its latest plan's, or those it was trained with."""
        step, name = self.stages[-1], self.plan.training_of(self.variant)
        planned = [x for x in self.plan.steps[name] if x not in (step.corpus, step.start)]
        return [step.valid, *step.after] if self.plan.unfinished(self.results, planned) else planned

    def settings(self, sources: Sequence[str]) -> dict[str, Any]:
        """The model's own settings, with a schedule that suits the new text's `sources`."""
        tokens = sum(map(len, map(load_subwords(self.folder).encode, sources)))
        first, *later = self.stages
        old, spec = first.training, self.plan.models[self.variant]
        wanted = round(PASSES * tokens / NEW_SHARE / old.tokens_per_update)
        updates = max(wanted, min(FEWEST_UPDATES, old.updates))
        is_update = bool(self._step(first.corpus, ComposeStep))  # whose rate is already lowered
        share = min(NEW_SHARE, PASSES * tokens / (updates * old.tokens_per_update))

        def training(step: TrainStep, updates: int, rate: float) -> dict[str, Any]:
            schedule = {"updates": updates, "warmup": updates // 10, "schedule": "linear"}
            rate = float(f"{rate * step.training.learning_rate:.3g}")
            own = schedule | {"learning_rate": rate, "checkpoints": 2, "average": 1}
            return step.training.model_dump() | own

        student: dict[str, Any] = {"like": "teacher"} if first.model.traits.autoregressive else {}
        student |= {
            "loss": "sum" if getattr(first.objective, "loss", None) == "sum" else "max",
            "training": training(first, updates, 1 if is_update else LEARNING_RATE),
            "decoding": spec.decoding.model_dump(),
        }
        finetune: dict[str, Any] = {"objective": "none"}
        for step in later:
            assert isinstance(step.objective, NMLA | Reinforce)
            finetune = {"objective": "nmla" if isinstance(step.objective, NMLA) else "rl"}
            finetune |= step.objective.model_dump(exclude={"kind", "reward_model", "reward_files"})
            shorter = max(1, min(step.training.updates, updates // 4))
            finetune["training"] = training(step, shorter, 1)
        return {
            "replay": {"corpus": "old/corpus", "new_share": float(f"{share:.2g}")},
            "student": student | self._search(),
            "finetune": finetune,
        }

    def _search(self) -> dict[str, Any]:
        if not (step := self._step(self.plan.models[self.variant].model, TuneDecodingStep)):
            return {}
        found: dict[str, Any] = {
            "blank_penalty": "auto" if step.blank_valid else step.blank_penalty
        }
        if shortlist := self._step(step.shortlist, ShortlistStep):
            found["shortlist"] = shortlist.shortlist.model_dump()
        if step.lm and (lm := self._step(step.lm.step, LMStep)):
            size = {"order": lm.order, "megabytes": lm.megabytes} if lm.order else {}
            found["lm"] = size | {"features": step.lm.features}
        return found


def prepare_update(old: OldStudent, project: OwnProject) -> str:
    """Fill the project's folders old/ and new/, and return its config."""
    folder, files = project.folder, project.files
    if not project.read():
        raise UserError(
            "--from sizes its schedule by the new text: download that, and give its path"
        )

    def text(names: Sequence[str], base: Path | None = folder) -> dict[str, Any]:
        source, *targets = (path_from(base, name) for name in names)
        given = {"source": source, "target": targets} if targets else {"file": source}
        return given | project.reading(names)

    def stored(name: str) -> dict[str, Any]:
        targets = [f"{name}/{file.name}" for file in target_files(folder / name)]
        as_it_is = {"format": "lines", "segmented": False, "unescape": False}
        return {"source": f"{name}/{SOURCE}", "target": targets} | as_it_is

    with TemporaryDirectory() as name:
        scratch, train = Path(name), Text.model_validate(text(files["train"], None))
        store_text(train, old.languages, TextFiles(scratch, scratch), scratch)
        sources = list(filter(str.strip, stored_lines(scratch / SOURCE)))
        if not files["test"]:
            _hold_out(scratch, held_out_share(len(sources)), folder / "new/test")
    by_teacher = old.copy(folder / "old")
    for name in ("valid", "test"):
        _release(keys_of(sources), folder / "old" / name)
    data = {key: x for key, x in old.plan.settings["data"].items() if key in CARRIED}
    data["clean"] = {key: x for key, x in data["clean"].items() if key != "max_pairs"}
    data["clean"]["overlap"] = True
    data |= {
        "train": text(files["train"]),
        "valid": [stored("old/valid"), *([text(files["valid"])] if files["valid"] else [])],
        "test": {
            "old": stored("old/test"),
            "new": text(files["test"]) if files["test"] else stored("new/test"),
        },
    }
    table = {
        "name": "update",
        "title": "The model before and after its update",
        "caption": "Each is scored on the old and on the new held-out text."
        + " A teacher wrote references of the old text." * by_teacher,
        "variants": ["previous", "updated"],
        "columns": ["valid_bleu", "bleu", "bleu_interval", "bleu_p", "chrf", "chrf_p"],
    }
    config = {
        "name": experiment_name(folder, old.languages),
        "data": data,
        "init_from": "old/model",
        "references": ["human"],
        **old.settings(sources),
        "variants": {"previous": {"folder": "old/model"}, "updated": {}},
        "tables": [table],
    }
    dumped = yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return HEAD + dumped


def _hold_out(text: Path, share: float, folder: Path) -> None:
    """Store a test set of the new text. Cleaning keeps its lines out of training."""
    try:
        with atomic_folder(folder) as output:
            join_texts([text], HeldOut(share=share, parts=["test"]), False, output)
    except UserError:
        raise UserError("the new text is too short to hold any out: give --test") from None


def _release(new: Keys, held_out: Path) -> None:
    """Take the new text out of an old held-out set that has most of it, or none would be learned.

    A smaller overlap, as when a whole catalogue is given again, stays held out.
    """
    own = keys_of(stored_lines(held_out / SOURCE))
    if np.isin(new, own).mean() <= 0.5:
        return
    if not (kept := ~np.isin(own, new)).any():
        raise UserError(
            f"the new text has every line of the old `{held_out.name}` set, so nothing would be "
            "left to compare the models on: leave some of those lines out of --train"
        )
    for file in (held_out / SOURCE, *target_files(held_out)):
        write_text(file, "".join(f"{line}\n" for line in compress(stored_lines(file), kept)))
    print(f"The old `{held_out.name}` set loses {(~kept).sum():,} lines that are new text.")
