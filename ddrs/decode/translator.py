"""Raw text in, raw text out."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeVar

from ddrs.decode.batching import BATCH_SIZE, MOST_SHARED, in_sorted_batches, shares, windows
from ddrs.decode.engines.backend import AUTO, Backend, Engine, Parallel
from ddrs.decode.engines.choice import load_engine
from ddrs.decode.omissions import Omissions, drops_contractions, load_omissions
from ddrs.errors import UserError
from ddrs.machine import available_cores
from ddrs.model.folder import ModelSettings
from ddrs.text.glossary import Glossary
from ddrs.text.layer import Encoded, TextLayer, TextOptions, Translation
from ddrs.text.memory import Memory, read_pairs
from ddrs.text.subwords import Subwords, load_subwords, unwrap_markup

log = logging.getLogger(__name__)

Output = TypeVar("Output")
Work = Callable[[Engine, Encoded, int], list[Output]]


class Translator:
    """Translates with a model folder: `Translator.load(path).translate(lines)`.

    Several threads may share one. `engine`, `device` and `precision` say what it runs on.
    """

    def __init__(
        self,
        subwords: Subwords,
        settings: ModelSettings,
        engine: Engine,
        backend: Backend,
        threads: int = 1,
        options: TextOptions | None = None,
        omissions: Omissions | None = None,
    ) -> None:
        """For the package's own use. Call `load`."""
        self._layer = text_layer(subwords, settings, options or TextOptions())
        self._engine, self._threads, self._process = engine, threads, os.getpid()
        # Each thread then takes its own lines through the text layer, while others run the engine.
        self._parallel = engine if threads > 1 and isinstance(engine, Parallel) else None
        self.engine, self.device, self.precision = backend.engine, backend.device, backend.precision
        self.languages, self._omissions = subwords.languages, omissions

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        beam: int | None = None,
        length_penalty: float | None = None,
        shortlist: bool = True,
        threads: int | None = None,
        engine: str = AUTO,
        device: str = AUTO,
        precision: str = AUTO,
        trust_code: bool = False,
        protect: Sequence[str] = (),
        accelerators: str | None = None,
        split_sentences: bool | None = None,
        glossary: str | os.PathLike[str] | None = None,
        memory: str | os.PathLike[str] | None = None,
    ) -> "Translator":
        """Load a model folder into the fastest engine that works.

        Args:
            beam: the beam width, if not the model's own. At 1, a CTC model's LM is not used.
            length_penalty: an autoregressive beam search divides scores by length to this power.
            shortlist: whether to use the model's shortlist, if it has one.
            threads: how many CPU threads to use, if not all that this process may.
            engine: `torch`, `native`, `onnx` (CTC models) or `ctranslate2` (autoregressive ones).
            device: `cpu` or `cuda`.
            precision: `int8`, `float16` or `float32`.
            trust_code: whether to run the folder's Python file, if the model has one.
            protect: regular expressions of further spans to copy unchanged.
            accelerators: the marks of a menu's keys, such as `~_`, if not the model's own.
            split_sentences: whether to split lines, if not as the model's training text was.
            glossary: a file of terms and their translations, in any format of a corpus.
            memory: such a file of known translations, for the lines that match their sources.
        """
        _check_positive(beam=beam, threads=threads)
        if length_penalty is not None and not 0 <= length_penalty < math.inf:
            raise UserError(f"length_penalty must be at least 0, not {length_penalty}")
        folder = Path(path)
        stored = ModelSettings.read(folder)
        if not trust_code:
            refuse_code(folder, stored)
        asked = {"beam": beam, "length_penalty": length_penalty}
        given = {name: value for name, value in asked.items() if value is not None}
        decoding = stored.decoding.model_copy(update=given)
        settings = stored.model_copy(
            update={"decoding": decoding, "shortlist": shortlist and stored.shortlist}
        )
        subwords = load_fitting_subwords(folder, settings)
        terms = _load_glossary(Path(glossary), folder, subwords).find if glossary else None
        known = read_pairs(Path(memory), subwords.languages) if memory else []
        options = TextOptions(
            protect,
            accelerators,
            split_sentences,
            spells_out_negations=stored.shortlist and drops_contractions(folder, subwords),
            terms=terms,
            memory=known,
        )
        loaded = load_engine(folder, settings, Backend(engine, device, precision), threads)
        omissions = load_omissions(folder, subwords) if stored.shortlist else None
        return cls(subwords, settings, *loaded, threads or available_cores(), options, omissions)

    def translate(
        self, lines: Iterable[str], *, batch_size: int = BATCH_SIZE, html: bool = False
    ) -> list[str]:
        """One translation for each line, in order. A line may be a document with line feeds.

        `html` says that the lines are HTML, even those that have no markup.
        """
        return self._each(self._texts, lines, batch_size, html)

    def translate_with_scores(
        self, lines: Iterable[str], *, batch_size: int = BATCH_SIZE, html: bool = False
    ) -> list[Translation]:
        """The same translations, each with a confidence and what was repaired or is missing."""
        return self._each(self._scored, lines, batch_size, html)

    def memory_of(self, pairs: Iterable[tuple[str, str]]) -> Memory:
        """For the package's own use: a memory that reads lines as this model does."""
        return self._layer.memory_of(pairs)

    def _each(
        self, work: Work[Output], lines: Iterable[str], batch_size: int, html: bool
    ) -> list[Output]:
        if isinstance(lines, str):
            raise TypeError("translate takes a list of lines: write translate([line])")
        if os.getpid() != self._process:  # it would wait for ever on threads that it does not have
            raise UserError("a Translator does not survive a fork: load one in each process")
        _check_positive(batch_size=batch_size)

        def in_one_thread(engine: Engine, part: list[str]) -> list[Output]:
            """One batch, since the thread must wait for Python's lock after each."""
            encoded = self._layer.encode(part, 1, html)
            return work(engine, encoded, min(len(encoded.sources), 2 * MOST_SHARED))

        outputs: list[Output] = []
        for window in windows(lines, batch_size):
            if self._parallel and len(parts := shares(window, self._threads)) > 1:
                outputs += chain(*self._parallel.side_by_side(in_one_thread, parts))
            else:
                encoded = self._layer.encode(window, self._threads, html)
                outputs += work(self._engine, encoded, batch_size)
        return outputs

    def _texts(self, engine: Engine, encoded: Encoded, batch_size: int) -> list[str]:
        found = in_sorted_batches(engine.translate, encoded.sources, batch_size)
        decode = self._layer.subwords.decode
        return self._layer.decode(encoded, {i: decode(ids) for i, ids in found.items()})

    def _scored(self, engine: Engine, encoded: Encoded, batch_size: int) -> list[Translation]:
        found = in_sorted_batches(engine.translate_with_scores, encoded.sources, batch_size)
        outputs = {i: self._layer.subwords.decode(x.ids) for i, x in found.items()}
        scores, dropped = {i: x.score for i, x in found.items()}, {}
        if omissions := self._omissions:
            dropped = {i: omissions(encoded.sources[i], x.ids) for i, x in found.items() if x.ids}
        return self._layer.decode_with_scores(encoded, outputs, scores, dropped)


def text_layer(subwords: Subwords, settings: ModelSettings, options: TextOptions) -> TextLayer:
    most = settings.blueprint.max_length
    usual = min(most, settings.usual_length or most)
    return TextLayer(subwords, most, usual, options, settings.blueprint.writes_unknown)


def refuse_code(folder: Path, settings: ModelSettings) -> None:
    if files := " and ".join(str(folder / x) for x in settings.blueprint.code_files.values()):
        raise UserError(
            f"loading this model runs {files}: read that code, and if you trust it, "
            "add --trust-code, or trust_code=True in Python"
        )


def load_fitting_subwords(folder: Path, settings: ModelSettings) -> Subwords:
    subwords = load_subwords(folder)
    if len(subwords.symbols) != settings.blueprint.vocabulary:
        raise UserError(f"{folder}: the vocabulary does not fit the model. Copy it again.")
    return subwords


def _load_glossary(path: Path, folder: Path, subwords: Subwords) -> Glossary:
    glossary = Glossary(read_pairs(path, subwords.languages), path)
    if not unwrap_markup(subwords)[1].placeholders:
        log.warning(
            f"{folder} was trained without `data.subwords.placeholders`, so it cannot place terms: "
            "each goes where it stands in the source, and is reported as repaired"
        )
    return glossary


def _check_positive(**values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < 1:
            raise UserError(f"{name} must be at least 1, not {value}")
