"""Build a model of any kind, and save and load a model folder's weights."""

from collections.abc import Mapping
from importlib import import_module
from operator import index
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from ddrs.errors import UserError
from ddrs.model.folder import WEIGHTS, Blueprint, ModelSettings
from ddrs.model.layers import UserLayer
from ddrs.model.plugins import UserClass, sentence_losses
from ddrs.model.transformer import Batch, LossOutput, SearchOptions, Transformer


def build_model(
    blueprint: Blueprint, dropout: float = 0.0, code: Mapping[str, Path] = {}
) -> Transformer:
    """Build an untrained model. `code` has the file of each setting that names a plug-in."""
    shape = blueprint.architecture
    own = {name: UserClass.read(code[name], x["call"]) for name, x in shape.plugins.items()}
    if network := shape.traits.network:
        module, _, name = network.partition(":")
        given = [own["decoder_input"]] if "decoder_input" in own else []
        model = getattr(import_module(module), name)(blueprint, dropout, *given)
    elif "kind" in own:
        model = _users_model(own["kind"], blueprint, dropout)
    else:
        raise UserError(f"there is no kind of model `{shape.kind}`")
    if layer := own.get("encoder_layer"):  # last, so that a seed gives the other weights as ever
        depth = range(shape.encoder_layers)
        model.encoder.own_layers.extend(UserLayer(layer, shape, index) for index in depth)
    model.code = own
    return model


def _users_model(code: UserClass, blueprint: Blueprint, dropout: float) -> Transformer:
    """Errors in its two methods name their line, and what they return is checked."""
    model = code.build(blueprint, dropout)
    if not isinstance(model, Transformer):
        raise code.fault("must be a subclass of ddrs.Transformer")
    own_loss, own_search = model.loss, model.search

    def loss(batch: Batch, progress: float, settings: Any) -> LossOutput:
        with code.running():
            found: Any = own_loss(batch, progress, settings)
        return LossOutput(sentence_losses(code, found, len(batch.source)).sum())

    def search(source: Tensor, lengths: Tensor, options: SearchOptions) -> list[list[int]]:
        with code.running():
            found = [list(map(index, ids)) for ids in own_search(source, lengths, options)]
        known = all(0 <= i < blueprint.vocabulary for ids in found for i in ids)
        if len(found) != len(source) or not known:
            raise code.fault("must return a list of subword ids for each sentence from `search`")
        return found

    vars(model).update(loss=loss, search=search)
    return model


def save_model(model: Transformer, folder: Path, usual_length: int | None = None) -> None:
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise UserError("the model has weights that are not finite, so it was not saved")
    ModelSettings(blueprint=model.blueprint, usual_length=usual_length).write(folder)
    # Not save_file, whose files only their owner may read.
    (folder / WEIGHTS).write_bytes(save(stored_tensors(model)))
    for setting, file in model.blueprint.code_files.items():
        (folder / file).write_bytes(model.code[setting].code)


def stored_tensors(model: Transformer) -> dict[str, torch.Tensor]:
    """A user's module may have tensors that are views or share memory, which no file can hold."""
    tensors = model.state_dict()
    if not model.code:
        return tensors
    return {name: x.clone(memory_format=torch.contiguous_format) for name, x in tensors.items()}


def load_model(folder: Path, dropout: float = 0.0) -> Transformer:
    """Load a folder's model into torch. This runs any plug-in that the folder holds."""
    blueprint = ModelSettings.read(folder).blueprint
    code = {setting: folder / file for setting, file in blueprint.code_files.items()}
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
        model = build_model(blueprint, dropout, code)
    try:
        model.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"cannot load {folder / WEIGHTS}: {cause}. Copy the model again.") from None
    return model
