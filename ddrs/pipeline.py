"""The method's stages as functions of paths and settings, without Snakemake or a results folder.

Each takes the settings of one section of a config, over those of a preset, and returns the folder
that it made. Nothing is cached and nothing resumes: the workflow does that.
"""

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, get_args

import torch
from pydantic import ValidationError

from ddrs.checksums import verify
from ddrs.config.base import File, Settings
from ddrs.config.data import Data, Preparation, Text
from ddrs.config.experiment import load_experiment, preset_settings
from ddrs.config.models import Finetune, Role, Student, Teacher
from ddrs.config.objectives import NMLA, ObjectiveSettings, Plugin, Reinforce, default_objective
from ddrs.config.overrides import overlay
from ddrs.config.plugins import PLUGIN
from ddrs.config.tables import Preset
from ddrs.config.yaml_file import suggest
from ddrs.corpus.prepare import prepare
from ddrs.corpus.store import Corpus
from ddrs.corpus.texts import TextFiles, store_text
from ddrs.decode import tuning
from ddrs.decode.engines.backend import Backend
from ddrs.decode.translator import refuse_code
from ddrs.errors import UserError
from ddrs.files import new_folder
from ddrs.machine import Allocation, require_gpus
from ddrs.model.folder import ModelSettings
from ddrs.teachers.distil import distil_shard
from ddrs.teachers.merge import distilled_columns, human_columns, merge
from ddrs.teachers.models import ModelSystem, check_languages
from ddrs.teachers.system import Conditions
from ddrs.text.subwords import load_subwords
from ddrs.train.loop import TrainingRun, train

__all__ = ["distil", "equip", "finetune", "prepare_corpus", "train_student", "train_teacher"]

Place = str | os.PathLike[str]
Section = TypeVar("Section", bound=Settings)
log = logging.getLogger(__name__)


def prepare_corpus(output: Place, preset: Preset = "small", **settings: Any) -> Path:
    """Read and clean `train`, learn subwords, and store the corpus. `settings` are `data`'s."""
    data = _section(Data, "data", preset, settings)
    if unused := settings.keys() & {"valid", "test", "held_out", "monolingual"}:
        raise UserError(f"prepare_corpus takes training text only, not {', '.join(sorted(unused))}")
    if any(text.noisy for text in data.train):
        raise UserError("only the workflow filters `noisy` text")
    with new_folder(Path(output)) as corpus, TemporaryDirectory(dir=corpus) as name:
        texts, scratch = [], Path(name)
        for number, text in enumerate(data.train):
            texts.append(folder := scratch / str(number))
            folder.mkdir()
            store_text(text, data.languages, TextFiles(Path(), scratch), folder)
        subwords = data.subwords
        if subwords.codes:
            codes = File(path=str(TextFiles(Path(), scratch).find(subwords.codes)))
            subwords = subwords.model_copy(update={"codes": codes})
        preparation = Preparation(texts, data.languages, subwords, data.clean, **data.treatment)
        log.info("%s", prepare(preparation, corpus))
    return Path(output)


def train_teacher(
    corpus: Place, output: Place, preset: Preset = "small", device: str = "cpu", **settings: Any
) -> Path:
    """Train a model on a prepared corpus. `settings` are `teacher`'s."""
    teacher = _section(Teacher, "teacher", preset, settings)
    if teacher.backend != "ddrs":
        raise UserError(f"only the workflow trains with {teacher.backend}")
    objective = default_objective(teacher.model, teacher.label_smoothing)
    return _train("teacher", teacher, objective, _prepared(corpus), Path(output), device)


def distil(
    corpus: Place,
    teachers: Sequence[Place],
    output: Place,
    device: str = "cpu",
    trust_code: bool = False,
    with_human: bool = False,
) -> Path:
    """Make a corpus in which each sentence has a reference from each teacher's model folder."""
    if isinstance(teachers, str | os.PathLike) or not teachers:
        raise UserError("`teachers` must be a list of one or more model folders")
    origin, columns = _prepared(corpus), []
    conditions = Conditions(Backend(device=device), torch.get_num_threads())
    with new_folder(Path(output)) as merged, TemporaryDirectory(dir=merged) as scratch:
        for number, teacher in enumerate(map(Path, teachers)):
            system, shard = ModelSystem(teacher), Path(scratch, str(number))
            if not trust_code:
                refuse_code(teacher, system.settings)
            check_languages(teacher, teacher, load_subwords(origin).languages)
            system.load(conditions)
            shard.mkdir()
            distil_shard(system, origin, (0, 1), shard, shard)
            columns += distilled_columns(origin, [shard], screened=False)
        columns += human_columns(origin) if with_human else []
        log.info("%s", merge(origin, columns, merged))
    return Path(output)


def train_student(
    corpus: Place,
    output: Place,
    preset: Preset = "small",
    device: str = "cpu",
    variant: str | None = None,
    teacher: Place | None = None,
    **settings: Any,
) -> Path:
    """Train a model on all of a corpus's references. `settings` are `student`'s."""
    student = _section(Student, "student", preset, settings, variant)
    if unused := [x for x in ("blank_penalty", "shortlist", "lm") if settings.get(x)]:
        raise UserError(f"give {', '.join(unused)} to `equip`")
    if student.from_teacher and not teacher:
        raise UserError(
            "with `from_teacher`, give `teacher`: the folder whose weights it starts from"
        )
    objective: ObjectiveSettings
    if own := PLUGIN.fullmatch(student.loss):
        objective = Plugin(file=File(path=own["file"]), name=own["call"])
    else:
        selection = {"loss": student.loss, "first_stage": student.first_stage}
        objective = default_objective(
            student.model, student.label_smoothing, student.glancing, **selection
        )
    return _train("student", student, objective, _prepared(corpus), Path(output), device, teacher)


def finetune(
    corpus: Place,
    student: Place,
    output: Place,
    preset: Preset = "small",
    device: str = "cpu",
    variant: str | None = None,
    **settings: Any,
) -> Path:
    """Fine-tune a CTC student. `settings` are `finetune`'s."""
    own = _section(Finetune, "finetune", preset, settings, variant)
    stored = ModelSettings.read(Path(student))
    if own.objective == "none" or not stored.blueprint.architecture.traits.has_frames:
        raise UserError("fine-tuning needs a CTC student, and the `objective` rl or nmla")
    objective: ObjectiveSettings = NMLA(kind="nmla", reference=own.reference)
    if own.objective == "rl":
        objective = Reinforce(kind="reinforce", **own.model_dump(exclude={"objective", "training"}))
    role = Role(
        model=stored.blueprint.architecture, training=own.training, decoding=stored.decoding
    )
    return _train("finetune", role, objective, _prepared(corpus), Path(output), device, student)


def equip(
    corpus: Place,
    student: Place,
    output: Place,
    valid: Place | dict[str, Any],
    lm_corpus: Place | None = None,
    preset: Preset = "small",
    device: str = "cpu",
    variant: str | None = None,
    **settings: Any,
) -> Path:
    """Add the `shortlist`, `lm` and `blank_penalty` of `student`'s settings, tuned on `valid`."""
    from ddrs.decode.lm.kneser_ney import estimate_from_corpus  # these two import numba
    from ddrs.train.shortlist import learn_shortlist

    own, origin = _section(Student, "student", preset, settings, variant), _prepared(corpus)
    subwords, lm, penalty = load_subwords(origin), own.lm, own.blank_penalty
    if lm and lm.arpa:
        raise UserError("only the workflow reads `lm.arpa`")
    with new_folder(Path(output)) as model, TemporaryDirectory(dir=model) as name:
        text, parts = Path(name), Path(name, "parts")
        held_out = _section(
            Text, "valid", preset, valid if isinstance(valid, dict) else {"path": valid}
        )
        store_text(held_out, subwords.languages, TextFiles(Path(), text), text)
        parts.mkdir()
        if size := own.shortlist:
            sizes = len(subwords.symbols), size.frequent, size.per_token
            learn_shortlist(Corpus(origin), *sizes).save(parts)
        if lm:
            estimate_from_corpus(_prepared(lm_corpus or corpus), lm.order, parts, lm.megabytes)
        tuning.assemble(Path(student), parts if size else None, parts if lm else None, model)
        if penalty == "auto":
            penalty = tuning.tune_blank_penalty(model, text, device)
        tuned: dict[str, Any] = {"lm": None, "features": None}
        tuned |= {"blank_penalty": penalty, "decoding": own.decoding}
        if lm:
            given = lm.alpha, lm.beta, lm.features
            tuned |= tuning.tune_lm_weights(model, text, own.decoding, *given, device)
        ModelSettings.read(model).model_copy(update=tuned).write(model)
    return Path(output)


def _prepared(corpus: Place) -> Path:
    if not Path(corpus, "corpus.json").is_file():
        raise UserError(f"{corpus} is not a corpus: give the folder of prepare_corpus or of distil")
    verify(Path(corpus))
    return Path(corpus)


def _variant(preset: Preset, name: str) -> dict[str, Any]:
    """A built-in variant's settings, as the workflow resolves them for any data."""
    data = {"source_language": "en", "target_language": "de", "train": {"synthetic": 1}}
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, "config.yaml")).write_text(json.dumps({"name": "x", "data": data}))
        variants = load_experiment(path, {"preset": preset}).variants
    if name not in variants:
        raise UserError(f"there is no built-in variant `{name}`; {suggest(name, variants)}")
    return variants[name].model_dump(mode="json")


def _section(
    schema: type[Section],
    name: str,
    preset: Preset,
    settings: dict[str, Any],
    variant: str | None = None,
) -> Section:
    if preset not in get_args(Preset):
        raise UserError(f"preset must be one of {', '.join(get_args(Preset))}, not {preset!r}")
    given = json.loads(json.dumps(settings, default=os.fspath))  # paths become text
    below = _variant(preset, variant) if variant else preset_settings(preset)
    try:
        return schema.model_validate(overlay(below, {name: given})[name])
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        raise UserError(f"{'.'.join([name, *map(str, fault['loc'])])}: {fault['msg']}") from None


def _train(
    name: str,
    role: Role,
    objective: ObjectiveSettings,
    corpus: Path,
    output: Path,
    device: str,
    start: Place | None = None,
) -> Path:
    if device not in ("cpu", "cuda"):
        raise UserError(f"device must be cpu or cuda, not {device!r}")
    allocation = Allocation(gpus=int(device == "cuda"))
    require_gpus(allocation.gpus)
    if start and load_subwords(Path(start)).symbols != load_subwords(corpus).symbols:
        raise UserError(f"{start} has other subwords than {corpus}")
    code = {
        name: Path(x["file"]) for name, x in (role.model.plugins | role.training.plugins).items()
    }
    with new_folder(output) as model, TemporaryDirectory(dir=model) as work:
        run = TrainingRun(
            corpus,
            role.model,
            role.training,
            objective,
            Path(work),
            start=Path(start) if start else None,
            code=code,
            name=name,
        )
        train(run, model, allocation)
        ModelSettings.read(model).model_copy(update={"decoding": role.decoding}).write(model)
    return output
