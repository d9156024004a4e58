"""The adopt step: a teacher from outside the results folder becomes a copy within it."""

import shutil
from pathlib import Path

from ddrs.corpus.subwords import load_subwords
from ddrs.corpus.text import locate
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.schema import File
from ddrs.experiment.steps import AdoptStep
from ddrs.model.folder import ModelSettings


def adopt(step: AdoptStep, folder: StepFolder, output: Path) -> None:
    for name, checksum in step.files.items():
        file = File(path=f"{step.path}/{name}", sha256=checksum)
        shutil.copyfile(locate(file, folder), output / name)
    origin, settings = (folder.path / step.path).resolve(), ModelSettings.read(output)
    if settings.exported or settings.blueprint.architecture.kind != "autoregressive":
        raise UserError(f"{origin} cannot teach: give an autoregressive model that is not exported")
    languages = load_subwords(output).languages
    if languages != step.languages and languages == step.languages[::-1]:
        raise UserError(f"{origin} translates the other way: {' to '.join(languages)}")
