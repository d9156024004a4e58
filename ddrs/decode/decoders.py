"""How a step runs a `Decoder`. A step trusts the code in the models of its own workflow."""

from dataclasses import replace
from pathlib import Path

from ddrs.corpus import subwords
from ddrs.decode.engines.backend import Backend, Engine
from ddrs.decode.engines.choice import AUTO, load_engine
from ddrs.decode.translator import Translator
from ddrs.errors import UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.base import Decoder
from ddrs.model.folder import ModelSettings


def load_decoder(
    decoder: Decoder, folder: StepFolder, wanted: Backend, threads: int | None
) -> Translator:
    """Raw text to raw text. `folder` is the step that runs it."""
    model = folder.output_of(decoder.model)
    loaded = load_decoder_engine(decoder, folder, wanted, threads)
    return Translator(subwords.load_subwords(model), ModelSettings.read(model), *loaded)


def load_decoder_engine(
    decoder: Decoder, folder: StepFolder, wanted: Backend, threads: int | None
) -> tuple[Engine, Backend]:
    """Ids to ids. An empty output means that a choice has no translation for that source."""
    model, *others = map(folder.output_of, decoder.needs)
    settings = ModelSettings.read(model).model_copy(update={"decoding": decoder.decoding})
    if others or decoder.choice:
        if wanted.engine not in (AUTO, "torch"):
            raise UserError(f"{decoder.label} runs in torch only, not in {wanted.engine}")
        wanted = replace(wanted, engine="torch")
        for member in (model, *others):
            _check_member(decoder, member, model)
    return load_engine(model, settings, wanted, threads, others, decoder.choice)


def _check_member(decoder: Decoder, member: Path, first: Path) -> None:
    shape, choice = ModelSettings.read(member).blueprint.architecture, decoder.choice
    if shape.kind != "autoregressive":
        raise UserError(f"{decoder.label} needs an autoregressive model, but {member} is not one")
    if _written(member) != _written(first):
        raise UserError(f"{member} and {first} differ in subwords, lengths or direction")
    if choice and choice.method == "hard_moe" and choice.index >= shape.experts:
        raise UserError(f"{member} has no expert {choice.index + 1}")
    if choice and choice.method == "concrete_dropout" and not shape.concrete_dropout:
        raise UserError(f"{member} was not trained with concrete dropout")


def _written(model: Path) -> tuple[object, ...]:
    """What the members of an ensemble must share."""
    blueprint = ModelSettings.read(model).blueprint
    sizes = blueprint.model_dump(exclude={"architecture"})
    return (model / subwords.SETTINGS).read_bytes(), sizes, blueprint.architecture.right_to_left
