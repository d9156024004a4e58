"""Subword ids to subword ids, in torch."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ddrs.corpus.symbols import BLANK
from ddrs.decode.beam import beam_search
from ddrs.decode.ctc import greedy_search
from ddrs.experiment.machine import processor
from ddrs.experiment.schema import Decoding
from ddrs.model.transformer import CTC, Model
from ddrs.model.weights import best_device, load_model


class TorchEngine:
    def __init__(self, model: Model, decoding: Decoding) -> None:
        self._model, self._decoding = model, decoding
        self._device = model.output_weight.device

    @classmethod
    def load(cls, folder: Path, decoding: Decoding, threads: int | None) -> "TorchEngine":
        if threads:
            torch.set_num_threads(threads)
        return cls(load_model(folder).to(best_device()).eval(), decoding)

    @property
    def hardware(self) -> str:
        if self._device.type == "cuda":
            return torch.cuda.get_device_name(self._device)
        threads = torch.get_num_threads()
        return f"{processor()}, {threads} thread{'s' * (threads > 1)}"

    @torch.inference_mode()
    def translate(self, batch: Sequence[list[int]]) -> list[list[int]]:
        width = max(map(len, batch))
        padded = [ids + [BLANK] * (width - len(ids)) for ids in batch]
        source = torch.tensor(padded, device=self._device)
        lengths = torch.tensor([len(ids) for ids in batch], device=self._device)
        if isinstance(self._model, CTC):
            return greedy_search(self._model, source, lengths)
        return beam_search(self._model, source, lengths, self._decoding)
