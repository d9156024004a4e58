"""The steps of one variant: its teachers, their references, and its student."""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from ddrs.config.models import Choice, Toolkit
from ddrs.config.objectives import NMLA, Reinforce
from ddrs.config.variant import OUTSIDE, STORED, ReferenceSet, Variant
from ddrs.decode.lm import table
from ddrs.decode.shortlist import FILE as SHORTLIST_FILE
from ddrs.metrics.needs import lacking
from ddrs.model.folder import ModelSettings
from ddrs.workflow.planning.corpora import Corpora
from ddrs.workflow.planning.inputs import Inputs
from ddrs.workflow.planning.stages import Stages, system_of
from ddrs.workflow.planning.texts import Texts
from ddrs.workflow.results import step_folder
from ddrs.workflow.steps.corpora import ComposeStep, PartSpec
from ddrs.workflow.steps.models import LMStep, LMUse, ShortlistStep, TuneDecodingStep
from ddrs.workflow.steps.references import MergeStep, Origin
from ddrs.workflow.steps.systems import SPECS, CommandSpec, FileSpec, ModelSpec, SystemSpec

# What a teacher has in common with a student that starts from its weights.
SHARED_SHAPE = {"width", "heads", "feedforward", "norm"}
FOREIGN_WEIGHTS = "a student cannot start from a pretrained teacher's weights: set this to false"
NO_TEACHERS = (
    "the paper's variants choose among several references, and this config has no teacher: with "
    "one translation of each sentence they all learn alike. Set `references: [{teachers: 3}]`"
)


@dataclass(frozen=True)
class PlannedVariant:
    """A variant, with the names of its steps."""

    config: Variant
    train: list[str]  # the text steps, as they were read
    valid: str
    tests: dict[str, str]
    # What translates. An outside system that is given by its outputs has only `outputs`.
    system: SystemSpec | None = None
    outputs: dict[str, FileSpec] = field(default_factory=dict)  # by the name of the test set
    lacking: str | None = None  # why it cannot be trained here; it then has no system
    warnings: list[str] = field(default_factory=list)  # about built-in settings that it ignores
    updates: int | None = None  # unknown for a model from elsewhere
    references: int | None = None  # unknown where a file decides it
    teachers: list[SystemSpec] = field(default_factory=list)  # those that can translate
    training: list[str] = field(default_factory=list)  # the steps that train its own model
    distillation: list[str] = field(default_factory=list)  # its teachers, their shards, the merge
    shards: list[str] = field(default_factory=list)  # among those
    corpus: str | None = None  # the step whose corpus its own model is trained on
    prepared: dict[str, str] = field(default_factory=dict)  # as in a Plan
    trained_on: list[str] = field(default_factory=list)  # the corpora whose sources it learns
    by_teacher: set[str] = field(default_factory=set)  # the texts whose targets a teacher wrote
    filtered: str | None = None  # the parallel corpus after the filter, if it has noisy parts


class VariantPlanner:
    def __init__(self, inputs: Inputs, config: Variant) -> None:
        self._inputs, self._config, self._add = inputs, config, inputs.add
        teacher = self._text_teacher()
        self._texts = texts = inputs.once(
            (config.model_dump_json(include={"data", "init_from", "replay"}), repr(teacher)),
            lambda: Texts(inputs, config, teacher),
        )
        self._stages = Stages(inputs, texts)
        self._warnings: list[str] = []

    def _text_teacher(self) -> SystemSpec | None:
        """The top level's outside teacher, so that variants share subwords and held-out text."""
        data, top = self._config.data, self._inputs.experiment.config
        texts = [*data.train, *(data.valid or []), *chain(*(data.test or {}).values())]
        config = top if top.outside_teacher else self._config
        if not (source := config.outside_teacher) or not any(x.is_source_only for x in texts):
            return None
        spec = SPECS[source.origin].of_source(source, config, self._inputs)
        return spec.best(config.teacher.decoding)

    def planned(self) -> PlannedVariant:
        config, texts = self._config, self._texts
        planned = PlannedVariant(
            config,
            texts.train,
            texts.valid,
            texts.tests,
            prepared=texts.prepared,
            trained_on=texts.trained_on,
            by_teacher=texts.by_teacher,
        )
        if config.command:
            return replace(planned, system=CommandSpec(**self._inputs.command(config.command)))
        if config.folder:
            return replace(planned, system=self._stored_model(config.folder))
        if config.outputs:
            return replace(planned, outputs=self._outputs())

        self._corpora = corpora = self._inputs.once(
            (texts, config.filter, config.back_translation),
            lambda: Corpora(config, texts.prepared, self._stages, self._add),
        )
        if corpora.parallel != texts.prepared.get("parallel"):
            planned = replace(planned, filtered=corpora.parallel)
        if problem := self._without_teacher():
            return replace(planned, lacking=problem)
        if config.role == "teacher":
            return replace(self._first_teacher(planned), warnings=self._warnings)
        student = self._student(self._distilled(planned))
        finished = step_folder(self._inputs.results, student.training[-1]).output.exists()
        if not finished and (problem := self._lacking()):
            return replace(planned, lacking=problem)
        return replace(student, warnings=self._warnings)

    def _without_teacher(self) -> str | None:
        """Why it cannot have its references. No teacher is trained without the user's knowledge."""
        config, experiment, name = self._config, self._inputs.experiment, self._inputs.variant
        one = self._first_set if config.role == "teacher" else None
        used = [one] if one else config.reference_sets
        if not config.data.parallel and any(x.source.origin not in OUTSIDE for x in used):
            if one and config.outside_teacher:
                return "a `command` decides its own decoding"
            problem = "without parallel text, a teacher must be `pretrained`, `command` or `model`"
            self._inputs.refuse_if_own(problem, "references")
            return problem
        chosen = not name or name in experiment.outline.variants
        if not chosen and not experiment.config.trains_teachers and any(x.seeds for x in used):
            if config.references == experiment.config.references:
                return "no model of the config's `references` can be run in this way"
            self._warnings.append(f"{name} trains teachers of its own, not those in `references`")
        selects = not (chosen or config.with_human or config.max_references == 1)
        if selects and all(x.source.human for x in used):
            self._warnings.append(NO_TEACHERS)
        return None

    @property
    def _first_set(self) -> ReferenceSet:
        config = self._config
        found = (x for x in config.reference_sets if x.source.origin not in ("command", *STORED))
        return next(found, config.default_set)

    def _stored_model(self, folder: str) -> ModelSpec:
        model = self._inputs.model(folder, self._config.data.languages, "folder")
        stored = ModelSettings.read(self._inputs.experiment.document.path_to(folder))
        return ModelSpec(model=model, decoding=stored.decoding)

    def _outputs(self) -> dict[str, FileSpec]:
        sets = ["valid", *self._texts.tests]
        for name in self._config.outputs.keys() - sets:
            problem = f"no set is called `{name}`; choose from {', '.join(sets)}"
            raise self._inputs.error(problem, "outputs", name)
        return {
            name: FileSpec(lines=self._inputs.translations(x, self._config.data, "outputs", name))
            for name, x in self._config.outputs.items()
        }

    def _first_teacher(self, planned: PlannedVariant) -> PlannedVariant:
        one = self._first_set
        system = self._origin(one)
        assert system != "human"
        system = system.best(self._config.teacher.decoding) if system.references > 1 else system
        planned = replace(planned, system=system, references=1, teachers=[system])
        if not one.seeds:
            return planned
        corpus = self._corpora.for_teachers
        return replace(planned, updates=one.updates, training=system.needs, corpus=corpus)

    def _origin(self, one: ReferenceSet) -> Origin:
        source, teacher = one.source, self._config.teacher
        if source.human:
            return "human"
        if source.origin in SPECS:
            return SPECS[source.origin].of_source(source, self._config, self._inputs)

        teacher = teacher.model_copy(
            update={
                "backend": self._backend(one),
                "model": teacher.model.model_copy(update=source.architecture),
                "training": teacher.training.model_copy(update={"updates": one.updates}),
            }
        )
        corpus = self._corpora.for_teachers
        assert corpus
        system = system_of(teacher, *(self._stages.teacher(teacher, corpus, x) for x in one.seeds))
        if source.teachers or source.ensemble:
            return system
        method: Any = source.origin
        strength = source.strength if source.diverse_beam else None
        choice = Choice(method=method, index=one.index, count=source.systems, strength=strength)
        return system.model_copy(update={"choice": choice})

    def _backend(self, one: ReferenceSet) -> Toolkit:
        """fairseq has neither HardMoE nor concrete dropout."""
        plain = not (one.source.hard_moe or one.source.concrete_dropout)
        return self._config.teacher.backend if one.seeds and plain else "ddrs"

    def _distilled(self, planned: PlannedVariant) -> PlannedVariant:
        config, corpus = self._config, self._corpora.for_students
        origins = [self._origin(one) for one in config.reference_sets]
        shards, jobs, teachers = [], [], []
        for one, origin in zip(config.reference_sets, origins, strict=True):
            own = []
            if origin != "human" and origin.translates:
                teachers.append(origin)
                own = self._stages.shards(corpus, origin, config.teacher.shards, self._backend(one))
                jobs += origin.needs + own
            shards.append(own)
        counted = len(teachers) == len(origins)
        count = sum(teacher.references for teacher in teachers)
        most = None if counted else config.max_references
        if counted and config.max_references and count > config.max_references:
            count = most = config.max_references
        copies = config.data.clean.check_copies
        merged = self._add(
            MergeStep(
                corpus=corpus, references=origins, shards=shards, most=most, check_copies=copies
            )
        )
        return replace(
            planned,
            corpus=merged,
            teachers=teachers,
            references=count if counted else 1 if most == 1 else None,
            distillation=[*dict.fromkeys(jobs), merged],
            shards=list(chain(*shards)),
        )

    def _lacking(self) -> str | None:
        """What its reward needs and cannot have. It is an error if the config itself chose it."""
        finetune, document = self._config.finetune, self._inputs.experiment.document
        if finetune.objective != "rl":
            return None
        model = finetune.reward_model
        if model and document.path_to(model).is_dir():
            model = str(document.path_to(model))
        problem = self._inputs.once(
            (finetune.reward, model), lambda: lacking(finetune.reward, model)
        )
        chosen = self._inputs.experiment.setter(self._inputs.variant, "finetune")
        if problem and (chosen or finetune == self._inputs.experiment.config.finetune):
            raise self._inputs.error(problem, "finetune", "reward")
        return problem

    def _student(self, planned: PlannedVariant) -> PlannedVariant:
        student, finetune, corpus = self._config.student, self._config.finetune, planned.corpus
        assert corpus
        distilled = corpus  # the LM and the shortlist are of this alone, and extend the old ones
        if (replay := self._config.replay) and (old := self._texts.replayed):
            parts = [PartSpec(corpus=old), PartSpec(corpus=corpus, share=replay.new_share)]
            corpus, planned = self._add(ComposeStep(parts=parts)), replace(planned, references=None)
        objective = self._stages.objective(student, planned.references)
        start = self._starting_teacher() if student.from_teacher else {}
        training = [self._stages.train("student", student, corpus, objective=objective, **start)]
        updates = student.training.updates
        if finetune.objective != "none":
            updates += finetune.training.updates
            settings: dict[str, Any] = {"start": training[0], "training": finetune.training}
            objective = self._finetuning(planned.references)
            training.append(
                self._stages.train("finetune", student, corpus, objective=objective, **settings)
            )
        model = self._tuned(training[-1], distilled)
        return replace(
            planned, system=system_of(student, model), updates=updates, training=training
        )

    def _starting_teacher(self) -> dict[str, Any]:
        """The step whose weights the student starts from, if any.

        `init_from` comes first. A built-in variant that has neither starts from scratch.
        """
        config = self._config
        if any(shape == config.student.model for shape, _ in self._texts.starts):
            return {}
        trained = [self._origin(one) for one in config.reference_sets if one.seeds]
        shapes = (
            x.model.model_dump(include=SHARED_SHAPE) for x in (config.student, config.teacher)
        )
        if trained and next(shapes) == next(shapes):
            assert isinstance(trained[0], ModelSpec)
            return {"start": trained[0].model}
        if any(x.pretrained for x in config.references) and not trained:
            self._inputs.refuse_if_own(FOREIGN_WEIGHTS, "student", "from_teacher")
            return {}
        shape = ", ".join(sorted(SHARED_SHAPE))
        need = f"needs a teacher in `references` that is trained here, with the student's {shape}"
        self._inputs.refuse_if_own(f"it {need}", "student", "from_teacher")
        self._warnings.append(f"{self._inputs.variant} starts from scratch: `from_teacher` {need}")
        return {}

    def _finetuning(self, references: int | None) -> Reinforce | NMLA:
        finetune, model = self._config.finetune, None
        files: dict[str, str] = {}
        reference = "max" if references == 1 else finetune.reference
        if finetune.objective == "nmla":
            return NMLA(kind="nmla", reference=reference)
        if finetune.reward_model and finetune.reward in ("bertscore", "bleurt"):
            model, files = self._inputs.folder(finetune.reward_model)
        return Reinforce(
            kind="reinforce",
            samples=finetune.samples,
            estimator=finetune.estimator,
            reward=finetune.reward,
            reward_model=model,
            reward_files=files,
            reference=reference,
        )

    def _tuned(self, model: str, distilled: str) -> str:
        student, shortlist, use = self._config.student, None, None
        penalty = student.blank_penalty
        if penalty and not student.model.traits.has_frames:
            problem = "only a CTC student has blanks: set this to 0"
            self._inputs.refuse_if_own(problem, "student", "blank_penalty")
            penalty = 0
        if not (student.shortlist or student.lm or penalty):
            return model
        features = bool(student.lm and student.lm.features)
        if size := student.shortlist:
            start = self._start_with(SHORTLIST_FILE, "shortlist")
            shortlist = self._add(
                ShortlistStep(corpus=distilled, shortlist=size, start=start, for_features=features)
            )
        if lm := student.lm:
            arpa = lm.arpa and self._inputs.file(lm.arpa, "student", "lm", "arpa")
            searched = features or None in (lm.alpha, lm.beta)
            human = None if "sample" in self._texts.prepared else self._corpora.parallel
            corpus = human or distilled
            if arpa:
                made = LMStep(corpus=corpus, arpa=arpa, download=self._inputs.download(arpa))
            else:
                start = self._start_with(table.SLOTS, "LM")
                made = LMStep(corpus=corpus, order=lm.order, megabytes=lm.megabytes, start=start)
            use = LMUse(
                step=self._add(made),
                alpha=lm.alpha,
                beta=lm.beta,
                features=features,
                valid=self._texts.valid if searched else None,
                beam=student.decoding.beam if searched else None,
                length_penalty=system_of(student, model).decoding.length_penalty,
            )
        blank: dict[str, Any] = {"blank_penalty": penalty}
        if penalty == "auto":
            blank = {"blank_valid": self._texts.valid}
        return self._add(TuneDecodingStep(model=model, shortlist=shortlist, lm=use, **blank))

    def _start_with(self, file: str, name: str) -> str | None:
        """The step that imports the first folder of `init_from` that has this file."""
        config, document = self._config, self._inputs.experiment.document
        for folder, (_, step) in zip(config.init_from, self._texts.starts, strict=True):
            if (document.path_to(folder) / file).exists():
                return step
        if any(shape == config.student.model for shape, _ in self._texts.starts):
            self._warnings.append(
                f"`init_from` has no {name}, so that of {self._inputs.variant} knows only "
                "data.train: give the model's earlier text there too"
            )
        return None
