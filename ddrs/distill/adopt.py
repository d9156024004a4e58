"""The adopt step: a model from outside the results folder becomes a copy within it."""

import shutil
from pathlib import Path

from ddrs.corpus.dictionaries import UNDETERMINED
from ddrs.corpus.subwords import load_subwords
from ddrs.corpus.text import locate
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.schema.base import File
from ddrs.experiment.steps.models import AdoptStep
from ddrs.model.folder import ModelSettings


def adopt(step: AdoptStep, folder: StepFolder, output: Path) -> None:
    for name, checksum in step.files.items():
        file = File(path=f"{step.path}/{name}", sha256=checksum)
        shutil.copyfile(locate(file, folder), output / name)
    origin, settings = (folder.path / step.path).resolve(), ModelSettings.read(output)
    if step.use == "start":
        if settings.exported or settings.blueprint.source_vocabulary:
            raise UserError(
                f"{origin} cannot be trained on: give a model that is not exported, and that has "
                "one vocabulary for both languages"
            )
    elif settings.exported or settings.blueprint.architecture.kind != "autoregressive":
        raise UserError(f"{origin} cannot teach: give an autoregressive model that is not exported")
    languages = load_subwords(output).languages
    for own, wanted in zip(languages, step.languages, strict=True):
        if own != UNDETERMINED and own[:2].lower() != wanted[:2].lower():
            raise UserError(
                f"{origin} translates {' to '.join(languages)}, not {' to '.join(step.languages)}. "
                "If that is wrong, import it with --source and --target."
            )
