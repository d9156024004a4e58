"""An autoregressive model in CTranslate2."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import ctranslate2

from ddrs.decode.batching import Batch
from ddrs.decode.engines.backend import Backend, threads_per_batch
from ddrs.decode.strategy import Strategy
from ddrs.model.folder import ModelSettings, output_limit


class CT2Engine:
    def __init__(
        self,
        folder: Path,
        settings: ModelSettings,
        strategy: Strategy,
        backend: Backend,
        threads: int,
    ) -> None:
        self._folder, self._files = folder.absolute(), {}
        if not settings.exported:
            from ddrs.decode.engines.ct2_spec import write_ct2_model

            with TemporaryDirectory() as scratch:
                write_ct2_model(folder, settings, backend.precision, Path(scratch))
                self._files = {file.name: file.read_bytes() for file in Path(scratch).iterdir()}
        self._strategy, self._backend = strategy, backend
        self._threads = threads if backend.device == "cpu" else 1
        self._width = settings.blueprint.architecture.width
        self._translators: dict[int, ctranslate2.Translator] = {}
        self._lock = Lock()

    def translate(self, batches: Sequence[Batch]) -> Iterator[list[int]]:
        translator = self._translator(alone=len(batches) == 1)
        pending = [self._submit(translator, batch) for batch in batches]
        for batch, results in zip(batches, pending, strict=True):
            for ids, result in zip(batch, results, strict=True):
                output = result.result().hypotheses[0]
                if len(output) > output_limit(len(ids)):  # a batch has one limit, its longest's
                    output = self._submit(translator, [ids])[0].result().hypotheses[0]
                yield list(map(int, output))

    def _submit(self, translator: ctranslate2.Translator, batch: Batch) -> list[Any]:
        return translator.translate_batch(
            [list(map(str, ids)) for ids in batch],
            asynchronous=True,
            beam_size=self._strategy.decoding.beam,
            length_penalty=self._strategy.decoding.length_penalty,
            max_input_length=0,
            max_decoding_length=output_limit(max(map(len, batch))),
            use_vmap=self._strategy.shortlist is not None,
        )

    def _translator(self, alone: bool) -> ctranslate2.Translator:
        """Threads share a lone batch, and otherwise take one each."""
        threads = threads_per_batch(self._width, self._threads) if alone else 1
        with self._lock:
            if threads not in self._translators:
                self._translators[threads] = ctranslate2.Translator(
                    str(self._folder),
                    device=self._backend.device,
                    compute_type=self._backend.precision,
                    inter_threads=self._threads // threads,
                    intra_threads=threads,
                    max_queued_batches=-1,
                    files={name: io.BytesIO(data) for name, data in self._files.items()} or None,
                )
            return self._translators[threads]
