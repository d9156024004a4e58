"""A model folder's weights, into and out of torch."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from ddrs.errors import UserError
from ddrs.model.decoder_inputs import PluggedIn
from ddrs.model.folder import CODE, WEIGHTS, ModelSettings
from ddrs.model.transformer import Model, build_model


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def save_model(model: Model, folder: Path, usual_length: int | None = None) -> None:
    ModelSettings(blueprint=model.blueprint, usual_length=usual_length).write(folder)
    # Not save_file, whose files only their owner may read.
    (folder / WEIGHTS).write_bytes(save(stored_tensors(model)))
    for module in model.modules():
        if isinstance(module, PluggedIn):
            (folder / CODE).write_bytes(module.origin.code)


def stored_tensors(model: Model) -> dict[str, torch.Tensor]:
    """A user's module may have tensors that are views or share memory, which no file can hold."""
    tensors = model.state_dict()
    if not model.blueprint.plugin:
        return tensors
    return {name: x.clone(memory_format=torch.contiguous_format) for name, x in tensors.items()}


def load_model(folder: Path, dropout: float = 0.0) -> Model:
    """It runs any code that the folder holds."""
    blueprint = ModelSettings.read(folder).blueprint
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
        model = build_model(blueprint, dropout, folder / CODE)
    try:
        model.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"cannot load {folder / WEIGHTS}: {cause}. Copy the model again.") from None
    return model
