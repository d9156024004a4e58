"""An autoregressive model in CTranslate2."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import ctranslate2

from ddrs.decode.batching import SourceBatch
from ddrs.decode.confidence import Scored
from ddrs.decode.engines.backend import Backend, threads_per_sentence
from ddrs.decode.engines.cublas import load_cublas
from ddrs.decode.strategy import Strategy
from ddrs.model.folder import ModelSettings

VOCABULARIES = [f"{side}_vocabulary.json" for side in ("shared", "source", "target")]
FILES = "model.bin", "config.json", "vmap.txt", *VOCABULARIES


class CT2Engine:
    def __init__(
        self,
        folder: Path,
        settings: ModelSettings,
        strategy: Strategy,
        backend: Backend,
        threads: int,
    ) -> None:
        if backend.device == "cuda":
            load_cublas()
        if settings.exported and settings.exported.engine == "ctranslate2":
            self._files = _read(folder)  # once: the folder may be replaced
        else:
            from ddrs.decode.engines.ct2_spec import write_ct2_model

            with TemporaryDirectory() as scratch:
                write_ct2_model(folder, settings, backend.precision, Path(scratch))
                self._files = _read(Path(scratch))
        self._strategy, self._backend = strategy, backend
        self._threads = threads if backend.device == "cpu" else 1
        self._width = settings.blueprint.architecture.width
        self._limit = settings.blueprint.output_limit
        self._order = -1 if settings.blueprint.architecture.right_to_left else 1
        self._translators: dict[int, ctranslate2.Translator] = {}
        self._lock = Lock()

    def translate(self, batches: Sequence[SourceBatch]) -> Iterator[list[int]]:
        translator = self._translator(alone=sum(map(len, batches)) == 1)
        shares = -(-self._threads // len(batches))  # of each batch, so that no thread is idle
        parts = (
            batch[start : start + size]
            for batch in batches
            for size in [-(-len(batch) // shares)]
            for start in range(0, len(batch), size)
        )
        # Few are queued at a time, or an interrupt would have to wait for them all.
        submitted = ((part, self._submit(translator, part)) for part in parts)
        pending = deque(islice(submitted, 2 * self._threads))
        while pending:
            batch, results = pending.popleft()
            pending.extend(islice(submitted, 1))
            for ids, result in zip(batch, results, strict=True):
                output = result.result().hypotheses[0]
                if len(output) > self._limit(len(ids)):  # a batch has one limit, its longest's
                    output = self._submit(translator, [ids])[0].result().hypotheses[0]
                yield list(map(int, output[:: self._order]))

    def translate_with_scores(self, batches: Sequence[SourceBatch]) -> Iterator[Scored]:
        """The scores come from a second pass, so they depend on neither search nor shortlist."""
        translator = self._translator(alone=sum(map(len, batches)) == 1)
        translations = self.translate(batches)
        for batch in batches:
            outputs = list(islice(translations, len(batch)))
            results = translator.score_batch(
                [list(map(str, ids)) for ids in batch],
                [list(map(str, ids[:: self._order])) for ids in outputs],
                max_input_length=0,
            )
            yield from map(Scored.per_subword, outputs, (sum(x.log_probs) for x in results))

    def _submit(self, translator: ctranslate2.Translator, batch: SourceBatch) -> list[Any]:
        return translator.translate_batch(
            [list(map(str, ids)) for ids in batch],
            asynchronous=True,
            beam_size=self._strategy.decoding.beam,
            length_penalty=self._strategy.decoding.length_penalty,
            max_input_length=0,
            max_decoding_length=self._limit(max(map(len, batch))),
            use_vmap=self._strategy.shortlist is not None,
        )

    def _translator(self, alone: bool) -> ctranslate2.Translator:
        """Threads share a lone sentence, and otherwise take a batch each."""
        threads = threads_per_sentence(self._width, self._threads) if alone else 1
        with self._lock:
            if threads not in self._translators:
                self._translators[threads] = ctranslate2.Translator(
                    "model",
                    device=self._backend.device,
                    compute_type=self._backend.precision,
                    inter_threads=self._threads // threads,
                    intra_threads=threads,
                    max_queued_batches=-1,
                    files={name: io.BytesIO(data) for name, data in self._files.items()},
                )
            return self._translators[threads]


def _read(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in FILES if (folder / name).exists()}
