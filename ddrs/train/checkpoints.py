"""Checkpoints: the weights and Adam's state after an update, as one safetensors file each."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ddrs.files import atomic, check_format
from ddrs.model.weights import stored_tensors
from ddrs.train.trainer import Trainer

log = logging.getLogger(__name__)

FORMAT = 1
ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")
NEWEST_KEPT = 2


class Checkpoints:
    """Keeps the newest, and those of the updates to be averaged."""

    def __init__(self, folder: Path, averaged: Sequence[int]) -> None:
        self._folder, self._averaged = folder, averaged

    def save(self, trainer: Trainer, update: int) -> None:
        for scratch in self._folder.glob(".*"):  # left by a job that was killed while it wrote
            scratch.unlink()
        tensors = {f"model/{name}": x for name, x in stored_tensors(trainer.model).items()}
        for name, parameter in trainer.model.named_parameters():
            if adam := trainer.optimiser.state.get(parameter):  # a user's may have no gradient
                tensors |= {f"{key}/{name}": adam[key].contiguous() for key in ADAM_STATE}
        with atomic(self._path(update)) as scratch:  # not save_file, which hides the errno
            scratch.write_bytes(save(tensors, {"format": str(FORMAT)}))
        for old in [other for other in self._updates() if other <= update][:-NEWEST_KEPT]:
            if old not in self._averaged:
                self._path(old).unlink()

    def newest(self) -> int:
        """The update of the newest checkpoint that is whole, or 0 if there is none."""
        return next(filter(self._whole, reversed(self._updates())), 0)

    def restore(self, trainer: Trainer, update: int) -> None:
        names = [name for name, _ in trainer.model.named_parameters()]
        trainer.model.load_state_dict(self._read(update, "model"))
        adam = {key: self._read(update, key) for key in ADAM_STATE}
        state = {
            i: {key: adam[key][name] for key in adam}
            for i, name in enumerate(names)
            if name in adam["step"]
        }
        trainer.optimiser.load_state_dict(trainer.optimiser.state_dict() | {"state": state})

    def average(self) -> dict[str, Tensor]:
        total: dict[str, Tensor] = {}
        updates = list(filter(self._whole, self._averaged))  # the last one always is
        for update in updates:
            for name, weights in self._read(update, "model").items():
                total[name] = weights.double() + total.get(name, 0)
        return {name: (t / len(updates)).to(torch.float32) for name, t in total.items()}

    def _path(self, update: int) -> Path:
        return self._folder / f"update-{update:08d}.safetensors"

    def _updates(self) -> list[int]:
        paths = self._folder.glob("update-*.safetensors")
        return sorted(int(path.stem.removeprefix("update-")) for path in paths)

    def _whole(self, update: int) -> bool:
        try:
            with safe_open(self._path(update), "pt") as file:
                version = (file.metadata() or {}).get("format", "")
        except (FileNotFoundError, SafetensorError):
            log.warning("%s is missing or damaged: doing without it", self._path(update))
            return False
        check_format(self._path(update), int(version) if version.isdigit() else None, FORMAT)
        return True

    def _read(self, update: int, part: str) -> dict[str, Tensor]:
        with safe_open(self._path(update), "pt") as file:
            keys = [key for key in file.keys() if key.startswith(f"{part}/")]  # noqa: SIM118
            return {key.removeprefix(f"{part}/"): file.get_tensor(key).clone() for key in keys}
