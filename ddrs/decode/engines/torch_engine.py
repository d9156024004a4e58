"""Any kind of model in torch: the reference on a CPU, and a student's engine on a GPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import cast

import numpy as np
import torch
from torch import Tensor

from ddrs.corpus.store import Integers
from ddrs.decode.batching import SourceBatch
from ddrs.decode.confidence import Scored, best_path_log_prob
from ddrs.decode.diverse import VariedSearch
from ddrs.decode.engines.backend import Backend
from ddrs.decode.engines.cuda_graphs import Graphed
from ddrs.decode.prefix_search import CANDIDATES
from ddrs.decode.strategy import Strategy
from ddrs.model.arrays import Floats
from ddrs.model.autoregressive import Autoregressive
from ddrs.model.ctc import CTC
from ddrs.model.likelihood import TeacherForced
from ddrs.model.transformer import Batch, SearchOptions, Transformer, padded
from ddrs.model.weights import load_model


class TorchEngine:
    def __init__(
        self, model: Transformer, strategy: Strategy, others: Sequence[Transformer] = ()
    ) -> None:
        """`others` are the models of the strategy's ensemble."""
        self._model, self._strategy = model, strategy
        self._search: Callable[[Tensor, Tensor, SearchOptions], list[list[int]]] = model.search
        if others or strategy.choice:
            self._search = VariedSearch(
                cast("list[Autoregressive]", [model, *others]), strategy.choice
            )
        self._lock = Lock()  # one batch already takes every thread, or a graph's buffers

    @classmethod
    def load(
        cls, folder: Path, strategy: Strategy, backend: Backend, threads: int
    ) -> "TorchEngine":
        torch.set_num_threads(threads)
        model, *others = (
            load_model(one).to(backend.device, getattr(torch, backend.precision)).eval()
            for one in (folder, *strategy.ensemble)
        )
        if backend.device == "cuda" and model.capturable:
            model.forward = Graphed(model)
        return cls(model, strategy, others)

    def translate(self, batches: Sequence[SourceBatch]) -> Iterator[list[int]]:
        for batch in batches:
            if search := self._strategy.prefix_search:
                lattices = self.lattices(batch, search.candidates)
                for lattice, source in zip(lattices, batch, strict=True):
                    yield search.of_candidates(*lattice, source)
            else:
                with self._lock, torch.inference_mode():
                    translations = self._search(*self._inputs(batch))
                yield from translations

    def translate_with_scores(self, batches: Sequence[SourceBatch]) -> Iterator[Scored]:
        for batch in batches:
            outputs = list(self.translate([batch]))
            yield from map(Scored.per_subword, outputs, self._log_probs(batch, outputs))

    @torch.inference_mode()
    def _log_probs(self, batch: SourceBatch, outputs: SourceBatch) -> list[float]:
        """The outputs' scores, from a second pass of the model or of an ensemble's first one."""
        with self._lock:
            source, lengths, options = self._inputs(batch)
            if isinstance(self._model, CTC):
                options = replace(options, blank_penalty=0.0)
                logits, _, frames = self._model.candidates(source, lengths, options, CANDIDATES)
                lattices = zip(logits.cpu().numpy(), frames.tolist(), strict=True)
                return [best_path_log_prob(lattice[:n]) for lattice, n in lattices]
            if isinstance(self._model, TeacherForced):
                targets, sizes = padded(outputs, source.device)
                forced = self._model.force(Batch(source, lengths, targets[:, None], sizes[:, None]))
                return forced.log_probs()[:, 0].tolist()
        return [math.nan] * len(batch)

    @torch.inference_mode()
    def lattices(self, batch: SourceBatch, count: int) -> list[tuple[Floats, Integers]]:
        """For each sentence, the [T, count] best logits of a CTC model's frames, and their ids."""
        with self._lock:
            found = cast("CTC", self._model).candidates(*self._inputs(batch), count)
            logits, ids, frames = (x.cpu().numpy() for x in found)
        return [(logits[i, :n], ids[i, :n]) for i, n in enumerate(frames)]

    def _inputs(self, batch: SourceBatch) -> tuple[Tensor, Tensor, SearchOptions]:
        device, strategy, allowed = self._model.output_weight.device, self._strategy, None
        if shortlist := strategy.shortlist:
            allowed = torch.from_numpy(np.stack([shortlist.mask(ids) for ids in batch])).to(device)
        beam, length_penalty = strategy.decoding.beam, strategy.decoding.length_penalty
        fuse = strategy.fusion.of(batch) if strategy.fusion else None
        options = SearchOptions(beam, length_penalty, allowed, strategy.blank_penalty, fuse)
        return *padded(batch, device), options
