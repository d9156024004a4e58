"""The model folder: model.json, model.safetensors and the subwords. It needs nothing outside it."""

import shutil
from pathlib import Path

from pydantic import ValidationError

from ddrs.errors import UserError
from ddrs.experiment.schema import Architecture, Decoding, Settings
from ddrs.files import atomic_folder, read_versioned, write_json

FORMAT = 1
SETTINGS, WEIGHTS = "model.json", "model.safetensors"


class Blueprint(Settings):
    """All that it takes to build the model that the weights belong to."""

    architecture: Architecture
    vocabulary: int
    max_length: int  # of a source, in subwords

    @property
    def max_output(self) -> int:
        return output_limit(self.max_length)


def output_limit(source_length: int) -> int:
    """The most subwords that an autoregressive model may write for a source."""
    return 2 * source_length + 10


class ModelSettings(Settings):
    blueprint: Blueprint
    decoding: Decoding = Decoding()

    @classmethod
    def read(cls, folder: Path) -> "ModelSettings":
        if not (folder / SETTINGS).is_file():
            raise UserError(
                f"{folder} is not a model folder: it has no {SETTINGS}. "
                "The workflow puts models in results/<name>/models/<variant>."
            )
        try:
            return cls.model_validate(read_versioned(folder / SETTINGS, FORMAT))
        except ValidationError as invalid:
            fault = invalid.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise UserError(f"{folder / SETTINGS}: {place}: {fault['msg']}") from None

    def write(self, folder: Path) -> None:
        write_json(folder / SETTINGS, {"format": FORMAT, **self.model_dump(mode="json")})


def copy_model(origin: Path, destination: Path, decoding: Decoding) -> None:
    """Copy a model folder, and give the copy its own decoding settings."""
    blueprint = ModelSettings.read(origin).blueprint
    with atomic_folder(destination) as copy:
        for file in origin.iterdir():
            if not file.name.startswith("."):
                shutil.copyfile(file, copy / file.name)
        ModelSettings(blueprint=blueprint, decoding=decoding).write(copy)
