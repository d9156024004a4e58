"""Raw text in, raw text out."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from ddrs.corpus.subwords import Subwords
from ddrs.decode.batching import BATCH_SIZE, Search, in_sorted_batches, windows
from ddrs.errors import UserError
from ddrs.model.folder import ModelSettings


class Translator:
    """Translates with a model folder: `Translator.load(path).translate(lines)`."""

    def __init__(self, subwords: Subwords, search: Search, max_length: int, hardware: str) -> None:
        """For the package's own use. Call `load`."""
        self._subwords, self._search, self._max_length = subwords, search, max_length
        self.hardware = hardware

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        beam: int | None = None,
        length_penalty: float | None = None,
        threads: int | None = None,
    ) -> "Translator":
        """Load a model folder, onto a GPU if there is one.

        Args:
            beam: the beam width, if not the model's own. A CTC model takes only 1.
            length_penalty: beam search divides scores by length to this power.
            threads: how many CPU threads torch uses, in the whole process.
        """
        _check_positive(beam=beam, threads=threads)
        folder = Path(path)
        settings = ModelSettings.read(folder)
        asked = {"beam": beam, "length_penalty": length_penalty}
        given = {name: value for name, value in asked.items() if value is not None}
        decoding = settings.decoding.model_copy(update=given)
        if settings.blueprint.architecture.kind == "ctc" and decoding.beam > 1:
            raise UserError(f"{folder} is a CTC model, which decodes greedily: its beam must be 1")
        subwords = Subwords.load(folder)
        if len(subwords) != settings.blueprint.vocabulary:
            raise UserError(f"{folder}: the vocabulary does not fit the model. Copy it again.")

        from ddrs.decode.torch_engine import TorchEngine

        engine = TorchEngine.load(folder, decoding, threads)
        return cls(subwords, engine.translate, settings.blueprint.max_length, engine.hardware)

    def translate(self, lines: Iterable[str], *, batch_size: int = BATCH_SIZE) -> list[str]:
        """One translation for each line, in order. An empty line stays empty.

        A line too long for the model is translated in parts, cut after sentences where possible.
        """
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines: write translate([line])")
        _check_positive(batch_size=batch_size)
        subwords, translations = self._subwords, []
        for window in windows(lines, batch_size):
            parts = [subwords.split(subwords.encode(line), self._max_length) for line in window]
            sources = [part for line in parts for part in line]
            outputs = map(subwords.decode, in_sorted_batches(self._search, sources, batch_size))
            translations += [" ".join(filter(None, islice(outputs, len(line)))) for line in parts]
        return translations


def _check_positive(**values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < 1:
            raise UserError(f"{name} must be at least 1, not {value}")
