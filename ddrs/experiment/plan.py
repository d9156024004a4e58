"""Resolve an experiment's variants into a graph of steps."""

import os
from pathlib import Path
from typing import Literal

from ddrs.experiment.checksums import Checksums
from ddrs.experiment.config import Experiment
from ddrs.experiment.results import Plan, step_folder
from ddrs.experiment.schema.base import File
from ddrs.experiment.schema.models import Decoding, Role, Student
from ddrs.experiment.schema.reading import Text
from ddrs.experiment.steps import Step
from ddrs.experiment.steps.base import Decoder
from ddrs.experiment.steps.corpora import (
    DownloadStep,
    MergeStep,
    PrepareStep,
    TextStep,
    TranslateStep,
)
from ddrs.experiment.steps.models import (
    AdoptStep,
    CrossEntropy,
    EquipStep,
    LMStep,
    LMUse,
    Reinforce,
    Selection,
    ShortlistStep,
    TrainStep,
)
from ddrs.experiment.tables import Add, Subject, plan_table
from ddrs.files import visible_files

Steps = dict[str, Step]


def make_plan(experiment: Experiment, results: Path) -> tuple[Plan, Steps]:
    found: Steps = {}
    checksums = Checksums(results / ".checksums.json")

    def add(step: Step) -> str:
        name = step.name
        found.setdefault(name, step)
        return name

    subjects = {
        variant: _Planner(experiment, variant, results, checksums, add).subject
        for variant in experiment.variants
    }
    plan = Plan(
        name=experiment.name,
        models={variant: subject.decoder for variant, subject in subjects.items()},
        tables={name: plan_table(one, subjects, add) for name, one in experiment.tables.items()},
        default_tables=experiment.default_tables,
        steps={name: step.needs for name, step in found.items()},
    )
    return plan, found


class _Planner:
    """Adds the steps of one variant's model. Equal steps have one name, and so are one job."""

    def __init__(
        self, experiment: Experiment, variant: str, results: Path, sums: Checksums, add: Add
    ) -> None:
        self._experiment, self._variant = experiment, variant
        self._results, self._checksums, self._add = results, sums, add
        self._system = system = experiment.variants[variant]
        data, teacher = system.data, system.teacher

        self._valid = self._text(data.valid, "valid")
        self._tests = {name: self._text(text, "test", name) for name, text in data.test.items()}
        self._corpus = self._add(
            PrepareStep(
                kind="prepare",
                text=self._text(data.train, "train"),
                source_language=data.source_language,
                target_language=data.target_language,
                subwords=data.subwords,
                clean=data.clean,
            )
        )
        self._origins = system.teachers[: 1 if system.role == "teacher" else None]
        self._teachers = [
            self._teacher(origin) if isinstance(origin, int) else self._adopt(origin)
            for origin in self._origins
        ]
        updates: int | None
        if system.role == "student":
            decoder, updates = self._student()
        else:
            trained = isinstance(self._origins[0], int)
            decoder, updates = self._teachers[0], teacher.training.updates if trained else None
        self.subject = Subject(system, decoder, updates, self._teachers, self._valid, self._tests)

    def _text(self, text: Text, part: Literal["train", "valid", "test"], *name: str) -> str:
        if text.source is None or text.target is None:
            return self._add(TextStep(kind="text", text=text, part=part))
        pinned = Text(
            source=self._pin(text.source, "data", part, *name, "source"),
            target=self._pin(text.target, "data", part, *name, "target"),
        )
        return self._add(TextStep(kind="text", text=pinned))

    def _pin(self, file: File, *keys: str) -> File:
        """The file with its checksum, and with its path as seen from a step's folder."""
        given = file.sha256 and file.sha256.lower()
        if file.path is None:
            return File(url=file.url, sha256=given)
        document = self._experiment.document
        place = self._experiment.place(self._variant, *keys)
        path = self._from_config(file.path)
        if not path.is_file():
            raise document.error(place, f"there is no file {path} (paths start at the config)")
        checksum = self._checksums.of(path)
        if given not in (None, checksum):
            raise document.error(place, f"{path} has the checksum {checksum}, not {given}")
        return File(path=self._from_a_step(path), sha256=checksum)

    def _from_config(self, path: str) -> Path:
        return (self._experiment.document.path.parent / Path(path).expanduser()).resolve()

    def _from_a_step(self, path: Path) -> str:
        return os.path.relpath(path, step_folder(self._results, "any").path.resolve())

    def _train(self, **settings: object) -> str:
        checked = {"valid": self._valid, "after": list(self._tests.values())}
        return self._add(TrainStep.model_validate({"kind": "train", **checked, **settings}))

    def _teacher(self, seed: int) -> Decoder:
        teacher = self._system.teacher
        model = self._train(
            role="teacher",
            corpus=self._corpus,
            model=teacher.model,
            training=teacher.training.model_copy(update={"seed": seed}),
            objective=_objective(teacher, references=1),
            backend=teacher.backend,
        )
        return Decoder(model=model, decoding=_decoding(teacher))

    def _adopt(self, given: str) -> Decoder:
        path, data = self._from_config(given), self._system.data
        if not (path / "model.json").is_file():
            raise self._experiment.document.error(
                self._experiment.place(self._variant, "references"),
                f"{path} is not a model folder (paths start at the config). "
                "`ddrs import-fairseq` makes one of a fairseq checkpoint.",
            )
        step = AdoptStep(
            kind="adopt",
            path=self._from_a_step(path),
            files={file.name: self._checksums.of(file) for file in sorted(visible_files(path))},
            languages=(data.source_language, data.target_language),
        )
        return Decoder(model=self._add(step), decoding=self._system.teacher.decoding)

    def _distil(self) -> str:
        count, backend = self._system.teacher.shards, self._system.teacher.backend
        shards = [
            [
                self._add(
                    TranslateStep(
                        kind="translate",
                        corpus=self._corpus,
                        decoder=teacher,
                        shard=i,
                        shards=count,
                        backend=backend if isinstance(origin, int) else "ddrs",
                    )
                )
                for i in range(count)
            ]
            for origin, teacher in zip(self._origins, self._teachers, strict=True)
        ]
        return self._add(
            MergeStep(kind="merge", corpus=self._corpus, references=self._teachers, shards=shards)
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
                objective=Reinforce(
                    kind="reinforce", samples=finetune.samples, estimator=finetune.estimator
                ),
            )
        if student.shortlist or student.lm:
            model = self._equip(model, corpus)
        return Decoder(model=model, decoding=_decoding(student)), updates

    def _equip(self, model: str, distilled: str) -> str:
        student, shortlist, use = self._system.student, None, None
        if size := student.shortlist:
            step = ShortlistStep(kind="shortlist", corpus=distilled, shortlist=size)
            shortlist = self._add(step)
        if lm := student.lm:
            arpa = lm.arpa and self._pin(lm.arpa, "student", "lm", "arpa")
            order, searched = None if arpa else lm.order, None in (lm.alpha, lm.beta)
            download = None
            if arpa and arpa.url:
                download = self._add(DownloadStep(kind="download", file=arpa))
            made = LMStep(kind="lm", corpus=self._corpus, order=order, arpa=arpa, download=download)
            use = LMUse(
                step=self._add(made),
                alpha=lm.alpha,
                beta=lm.beta,
                valid=self._valid if searched else None,
                beam=student.decoding.beam if searched else None,
            )
        return self._add(EquipStep(kind="equip", model=model, shortlist=shortlist, lm=use))


def _objective(role: Role, references: int) -> CrossEntropy | Selection:
    """The role's loss, without the settings that cannot bear on it."""
    if role.model.kind == "autoregressive":
        return CrossEntropy(kind="cross_entropy", label_smoothing=role.label_smoothing)
    if references == 1 or not isinstance(role, Student):
        return Selection(kind="selection", loss="sum")
    first_stage = role.first_stage if role.loss == "annealed" else None
    return Selection(kind="selection", loss=role.loss, first_stage=first_stage)


def _decoding(role: Role) -> Decoding:
    return (
        role.decoding if role.model.kind == "autoregressive" else Decoding(beam=role.decoding.beam)
    )
