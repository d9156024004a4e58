"""Engines and searches on a device, against torch in float32 on the CPU."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import torch

from ddrs.config.models import Architecture, Choice, Decoding
from ddrs.config.objectives import default_objective
from ddrs.decode.batching import BATCH_SIZE, SourceBatch, in_sorted_batches
from ddrs.decode.engines.backend import BACKENDS, Backend, unsupported
from ddrs.decode.engines.choice import load_engine
from ddrs.decode.engines.cuda_graphs import Graphed
from ddrs.decode.strategy import Strategy
from ddrs.doctor.runner import Figures, Mismatch, Skipped
from ddrs.errors import UserError
from ddrs.model.folder import Blueprint, ModelSettings
from ddrs.model.transformer import Batch, padded
from ddrs.model.weights import build_model, load_model, save_model

REFERENCE = Backend("torch", "cpu", "float32")
# The least share of equal translations. Rounding decides some near ties the other way.
AGREEMENT = {"float32": 0.95, "float16": 0.9, "int8": 0.85}
MEMORISED = [[4, 5, 6], [7, 8], [9, 10, 11, 12, 13], [14]]


def backends(shape: Architecture, device: str) -> list[Backend]:
    """The backends in which a job with that device may run such a model."""
    fast = [one for one in BACKENDS if one.device in ("cpu", device)]
    usable = [one for one in fast if not unsupported(one.engine, shape)]
    return list(dict.fromkeys([*usable, replace(REFERENCE, device=device)]))


def translations(
    model: Path,
    sources: SourceBatch,
    backend: Backend,
    beam: int = 1,
    ensemble: Sequence[Path] = (),
    choice: Choice | None = None,
) -> Figures:
    """Translate in batches, and compare with the reference's output for each sentence alone."""
    task = model, tuple(map(tuple, sources)), beam, tuple(ensemble), choice
    found, expected = _translated(backend, BATCH_SIZE, *task), _reference(*task)
    equal = sum(found[i] == expected[i] for i in expected)
    if equal < AGREEMENT[backend.precision] * len(expected):
        raise Mismatch(f"only {equal} of {len(expected)} translations equal those of {REFERENCE}")
    return {"equal translations": f"{equal} of {len(expected)}"}


def _translated(
    backend: Backend,
    batch_size: int,
    model: Path,
    sources: Sequence[Sequence[int]],
    beam: int,
    ensemble: Sequence[Path],
    choice: Choice | None,
) -> dict[int, list[int]]:
    settings = ModelSettings.read(model).model_copy(update={"decoding": Decoding(beam=beam)})
    try:
        strategy = Strategy.load(model, settings, ensemble, choice)
        engine, _ = load_engine(model, settings, backend, 1, strategy)
    except UserError as error:
        if isinstance(error.__cause__, ModuleNotFoundError):
            raise error.__cause__ from None
        raise
    return in_sorted_batches(engine.translate, list(map(list, sources)), batch_size)


_reference = lru_cache(maxsize=1)(partial(_translated, REFERENCE, 1))  # for each engine in turn


@torch.inference_mode()
def cuda_graphs(model: Path, sources: SourceBatch, device: str) -> Figures:
    if device != "cuda":
        raise Skipped("they need a GPU")
    plain = load_model(model).eval()
    graphed = Graphed(load_model(model).to(device).eval())
    # Most shapes come more than once, so a graph is replayed on other inputs than it captured.
    batches = [sources[i : i + size] for size in (1, 3, 1) for i in range(0, 24, size)]
    for batch in batches:
        (found, _), (expected, frames) = (
            graphed(*padded(batch, device)),
            plain(*padded(batch, "cpu")),
        )
        for i, count in enumerate(frames):
            if not torch.allclose(found[i, :count].cpu(), expected[i, :count], atol=1e-2):
                raise Mismatch(f"a graph's states are wrong for a batch of {len(batch)}")
    return {"replays": len(batches)}


def memorising_model(kind: str, folder: Path) -> Path:
    """A tiny model, so sure of its translations of MEMORISED that no rounding changes one."""
    sizes = {"width": 32, "heads": 2, "feedforward": 32, "encoder_layers": 1, "decoder_layers": 1}
    shape = Architecture.model_validate({"kind": kind, "norm": "pre", **sizes})
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = build_model(Blueprint(architecture=shape, vocabulary=27, max_length=16))
    targets, lengths = padded([[i + 12 for i in ids] for ids in MEMORISED], "cpu")
    batch = Batch(*padded(MEMORISED, "cpu"), targets[:, None], lengths[:, None])
    optimiser, objective = torch.optim.Adam(model.parameters(), 0.01), default_objective(shape)
    for _ in range(60):
        optimiser.zero_grad()
        model.loss(batch, 0, objective).loss.backward()
        optimiser.step()
    folder.mkdir()
    save_model(model, folder)
    return folder
