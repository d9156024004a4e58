"""The model folder: model.json, model.safetensors and the subwords. It needs nothing outside it."""

import shutil
from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat, ValidationError
from safetensors import SafetensorError, safe_open

from ddrs.checksums import MANIFEST, seal, verify
from ddrs.config.base import Settings
from ddrs.config.models import Architecture, Decoding
from ddrs.errors import UserError
from ddrs.files import atomic_folder, read_versioned, visible_files, write_json
from ddrs.text.symbols import BEGIN, BLANK, UNKNOWN

FORMAT, FORMAT_WITH_FEATURES = 1, 2
SETTINGS, WEIGHTS, VALIDATION = "model.json", "model.safetensors", "validation.json"


class Blueprint(Settings):
    """All that it takes to build the model that the weights belong to."""

    architecture: Architecture
    vocabulary: int
    max_length: int  # of a source, in subwords
    # Where a model from another toolkit differs from ours.
    source_vocabulary: int | None = None
    max_output: int | None = None  # whatever the source's length
    writes_unknown: bool = False

    def output_limit(self, source_length: int) -> int:
        return self.max_output or output_limit(source_length)

    @property
    def unwritten(self) -> list[int]:
        """The ids that an autoregressive model may not write."""
        return [BLANK, BEGIN] if self.writes_unknown else [BLANK, BEGIN, UNKNOWN]

    @property
    def code_files(self) -> dict[str, str]:
        """The files of the model's folder that hold a user's code, by their settings."""
        return {setting: f"{setting}.py" for setting in self.architecture.plugins}

    @property
    def encoder_length(self) -> int:
        return self.max_length + 2  # with both marks

    @property
    def max_frames(self) -> int:
        return self.architecture.frames_per_token * self.encoder_length

    @property
    def max_steps(self) -> int:
        """The positions of the longest output, with its end mark."""
        return self.output_limit(self.max_length) + 1


def output_limit(source_length: int) -> int:
    """The most subwords that an autoregressive model may write for a source."""
    return 2 * source_length + 10


class LMWeights(Settings):
    alpha: NonNegativeFloat
    beta: float


class FeatureWeights(Settings):
    """The weights of ddrs/decode/features.py, in the order of native/ddrs.h."""

    sharpness: PositiveFloat  # multiplies a CTC model's logits
    blank: float  # a penalty for each blank frame
    word: float  # a bonus for each whole word
    prior: float  # a bonus for each nat of a subword's unigram surprisal
    lexical: float  # a bonus for each nat by which the source makes a subword likelier
    copied: NonNegativeFloat  # a bonus for continuing a word as the source spells it
    unseen: NonNegativeFloat  # a penalty for continuing it as neither the source nor the LM does
    repeat: NonNegativeFloat  # a penalty for writing a rare subword more often than called for


class Exported(Settings):
    """The engine whose files stand in for model.safetensors."""

    engine: str
    precision: str


class ModelSettings(Settings):
    blueprint: Blueprint
    decoding: Decoding = Decoding()
    usual_length: int | None = None  # in subwords: few training sources were longer
    shortlist: bool = False
    lm: LMWeights | None = None
    features: FeatureWeights | None = None  # of a prefix search with an LM
    blank_penalty: NonNegativeFloat = 0.0  # what a greedy CTC search takes off the blank's logit
    exported: Exported | None = None

    @classmethod
    def read(cls, folder: Path) -> "ModelSettings":
        """Read the settings. The whole folder is checked first, since every use starts here."""
        verify(folder)
        if not (folder / SETTINGS).is_file():
            raise UserError(
                f"{folder} is not a model folder: it has no {SETTINGS}. "
                "The workflow puts models in results/<name>/models/<variant>."
            )
        try:
            return cls.model_validate(read_versioned(folder / SETTINGS, FORMAT_WITH_FEATURES))
        except ValidationError as invalid:
            fault = invalid.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise UserError(f"{folder / SETTINGS}: {place}: {fault['msg']}") from None

    def write(self, folder: Path) -> None:
        stored = self.model_dump(mode="json", exclude=None if self.features else {"features"})
        version = FORMAT_WITH_FEATURES if self.features else FORMAT
        write_json(folder / SETTINGS, {"format": version, **stored})
        if (folder / MANIFEST).exists():
            seal(folder)


def write_valid_bleu(folder: Path, score: float) -> None:
    write_json(folder / VALIDATION, {"format": FORMAT, "bleu": score})


def read_valid_bleu(folder: Path) -> float | None:
    """The validation BLEU of greedy search when training ended, if the model has one."""
    path = folder / VALIDATION
    return read_versioned(path, FORMAT)["bleu"] if path.exists() else None


def copy_model(origin: Path, destination: Path, decoding: Decoding) -> None:
    """Copy a model folder, and give the copy its own decoding settings."""
    settings = ModelSettings.read(origin)
    if not settings.exported:
        try:  # this finds weights that were cut short in a folder without checksums
            safe_open(origin / WEIGHTS, "np")
        except SafetensorError as error:
            raise UserError(f"{origin / WEIGHTS} is damaged: {error}") from None
    with atomic_folder(destination, keep_others=True) as copy:
        for file in visible_files(origin):
            shutil.copyfile(file, copy / file.name)
        settings.model_copy(update={"decoding": decoding}).write(copy)
