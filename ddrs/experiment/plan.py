"""Resolve an experiment's variants and tables into a graph of steps."""

import os
from pathlib import Path
from typing import Literal

from ddrs.experiment import steps
from ddrs.experiment.checksums import Checksums
from ddrs.experiment.config import Experiment
from ddrs.experiment.machine import machine_label
from ddrs.experiment.results import Plan, PlannedTable, Row, step_folder
from ddrs.experiment.schema import Decoding, File, Role, Student, Table, Text
from ddrs.experiment.steps import Decoder, Step

Steps = dict[str, Step]

SCORED = {"bleu", "chrf", "compound_split_bleu"}
TIMED = {"latency_ms", "speedup"}
COMPARED = {"reference_bleu", "pairwise_bleu"}


def make_plan(experiment: Experiment, results: Path) -> tuple[Plan, Steps]:
    found: Steps = {}
    checksums = Checksums(results / ".checksums.json")
    planners = {
        variant: _Planner(experiment, variant, results, checksums, found)
        for variant in experiment.variants
    }
    plan = Plan(
        name=experiment.name,
        models={variant: planner.decoder for variant, planner in planners.items()},
        tables={
            name: PlannedTable(
                columns=table.columns,
                rows=[row for variant in table.variants for row in planners[variant].rows(table)],
                models=table.variants if (SCORED | TIMED) & set(table.columns) else [],
            )
            for name, table in experiment.tables.items()
        },
        default_tables=experiment.default_tables,
    )
    return plan, found


class _Planner:
    """Adds one variant's steps to `found`. Equal steps have one name, and so are one job."""

    def __init__(
        self, experiment: Experiment, variant: str, results: Path, sums: Checksums, found: Steps
    ) -> None:
        self._experiment, self._variant = experiment, variant
        self._results, self._checksums, self._found = results, sums, found
        self._system = system = experiment.variants[variant]
        data = system.data

        self._valid = self._text(data.valid, "valid")
        self._tests = {name: self._text(text, "test", name) for name, text in data.test.items()}
        self._corpus = self._add(
            steps.PrepareStep(
                kind="prepare",
                text=self._text(data.train, "train"),
                source_language=data.source_language,
                target_language=data.target_language,
                subwords=data.subwords,
                clean=data.clean,
            )
        )
        if system.role == "teacher":
            self._teachers = [self._teacher(system.teacher.training.seed)]
            self.decoder, self._updates = self._teachers[0], system.teacher.training.updates
        else:
            self._teachers = [self._teacher(seed) for seed in system.teacher_seeds]
            self.decoder, self._updates = self._student()

    def _add(self, step: Step) -> str:
        name = step.name
        self._found.setdefault(name, step)
        return name

    def _text(self, text: Text, part: Literal["train", "valid", "test"], *name: str) -> str:
        if text.source is None or text.target is None:
            return self._add(steps.TextStep(kind="text", text=text, part=part))
        pinned = Text(
            source=self._pin(text.source, part, *name, "source"),
            target=self._pin(text.target, part, *name, "target"),
        )
        return self._add(steps.TextStep(kind="text", text=pinned))

    def _pin(self, file: File, *keys: str) -> File:
        """The file with its checksum, and with its path as seen from a step's folder."""
        given = file.sha256 and file.sha256.lower()
        if file.path is None:
            return File(url=file.url, sha256=given)
        document = self._experiment.document
        place = self._experiment.place(self._variant, "data", *keys)
        path = (document.path.parent / Path(file.path).expanduser()).resolve()
        if not path.is_file():
            raise document.error(place, f"there is no file {path} (paths start at the config)")
        checksum = self._checksums.of(path)
        if given not in (None, checksum):
            raise document.error(place, f"{path} has the checksum {checksum}, not {given}")
        any_step = step_folder(self._results, "text").path.resolve()
        return File(path=os.path.relpath(path, any_step), sha256=checksum)

    def _train(self, **settings: object) -> str:
        checked = {"valid": self._valid, "after": list(self._tests.values())}
        return self._add(steps.TrainStep.model_validate({"kind": "train", **checked, **settings}))

    def _teacher(self, seed: int) -> Decoder:
        teacher = self._system.teacher
        model = self._train(
            role="teacher",
            corpus=self._corpus,
            model=teacher.model,
            training=teacher.training.model_copy(update={"seed": seed}),
            objective=_objective(teacher, references=1),
        )
        return Decoder(model=model, decoding=_decoding(teacher))

    def _distil(self) -> str:
        count = self._system.teacher.shards
        shards = [
            [
                self._add(
                    steps.TranslateStep(
                        kind="translate",
                        corpus=self._corpus,
                        decoder=teacher,
                        shard=i,
                        shards=count,
                    )
                )
                for i in range(count)
            ]
            for teacher in self._teachers
        ]
        return self._add(
            steps.MergeStep(
                kind="merge", corpus=self._corpus, references=self._teachers, shards=shards
            )
        )

    def _student(self) -> tuple[Decoder, int]:
        student, finetune = self._system.student, self._system.finetune
        corpus, updates = self._distil(), student.training.updates
        model = self._train(
            role="student",
            corpus=corpus,
            model=student.model,
            training=student.training,
            objective=_objective(student, references=len(self._teachers)),
        )
        if finetune.objective == "rl":
            updates += finetune.training.updates
            model = self._train(
                role="finetune",
                corpus=corpus,
                start=model,
                model=student.model,
                training=finetune.training,
                objective=steps.Reinforce(
                    kind="reinforce", samples=finetune.samples, estimator=finetune.estimator
                ),
            )
        return Decoder(model=model, decoding=_decoding(student)), updates

    def rows(self, table: Table) -> list[Row]:
        """A row for each test set. An experiment that has none is scored on its validation set."""
        data, columns = self._system.data, set(table.columns)
        on_tests = table.split == "test" and self._tests
        rows = []
        for name, text in (self._tests if on_tests else {"valid": self._valid}).items():
            measuring: list[Step] = []
            if columns & SCORED:
                measuring.append(steps.ScoreStep(kind="score", decoder=self.decoder, text=text))
            if columns & TIMED:
                machine = machine_label()
                measuring.append(
                    steps.TimeStep(kind="time", decoder=self.decoder, text=text, machine=machine)
                )
            if columns & COMPARED:
                measuring.append(self._diverge(text))
            scored_on = data.test[name] if on_tests else data.valid
            rows.append(
                Row(
                    system=self._variant,
                    test_set=name,
                    synthetic=bool(data.train.synthetic or scored_on.synthetic),
                    facts={
                        "references": len(self._teachers),
                        "updates": self._updates,
                        "beam": self.decoder.decoding.beam,
                    },
                    steps=[self._add(step) for step in measuring],
                )
            )
        return rows

    def _diverge(self, text: str) -> Step:
        scores = [steps.ScoreStep(kind="score", decoder=one, text=text) for one in self._teachers]
        return steps.DivergeStep(
            kind="diverge",
            scores=[self._add(score) for score in scores],
            text=text,
            language=self._system.data.target_language,
        )


def _objective(role: Role, references: int) -> steps.CrossEntropy | steps.Selection:
    """The role's loss, without the settings that cannot bear on it."""
    if role.model.kind == "autoregressive":
        return steps.CrossEntropy(kind="cross_entropy", label_smoothing=role.label_smoothing)
    if references == 1 or not isinstance(role, Student):
        return steps.Selection(kind="selection", loss="sum")
    first_stage = role.first_stage if role.loss == "annealed" else None
    return steps.Selection(kind="selection", loss=role.loss, first_stage=first_stage)


def _decoding(role: Role) -> Decoding:
    return role.decoding if role.model.kind == "autoregressive" else Decoding()
