"""A converted pretrained model as a system, with k translations of each line."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ddrs.config.models import Decoding, Search
from ddrs.corpus.texts import CLOSE_LANGUAGES, shown_pairs
from ddrs.decode.engines.backend import AUTO
from ddrs.decode.engines.cublas import load_cublas
from ddrs.errors import UserError
from ddrs.files import read_versioned
from ddrs.formats.read import Row
from ddrs.machine import available_cores
from ddrs.metrics.faults import FEWEST_COPIED, is_mostly_copied, words
from ddrs.teachers.pretrained.files import FACTS, FACTS_FORMAT, own_prefix
from ddrs.teachers.pretrained.tokeniser import load_tokeniser
from ddrs.teachers.system import Conditions, System

BLOCKS = {"cpu": 512, "cuda": 8192}  # sentences between two saves
MOST_TOKENS = 512  # of a source or a translation, unless the model has fewer positions
SAMPLING = {"sampling_topk": 10, "sampling_temperature": 0.7}
# The probe stops a teacher that mostly copies over this share of the sample, and over this number.
MOST_COPIED, CHANCE_COPIES = 1 / 3, 3


@dataclass
class PretrainedSystem(System):
    """Its first translation is the beam's best, whatever `search` gives the others."""

    folder: Path
    decoding: Decoding
    languages: tuple[str, str]
    prefix: str = ""
    count: int = 1
    search: Search = "beam"
    check_copies: bool = True

    def __post_init__(self) -> None:
        self.stays_loaded = True
        self._facts = read_versioned(self.folder / FACTS, FACTS_FORMAT)
        self._most = min(MOST_TOKENS, self._facts["max_position_embeddings"] or MOST_TOKENS)

    def load(self, conditions: Conditions) -> None:
        import ctranslate2

        super().load(conditions)
        self._precision = conditions.backend.precision
        try:
            if self.device == "cuda":
                load_cublas()
            if self._precision == AUTO:  # not float16, in which T5 overflows
                usable = ctranslate2.get_supported_compute_types(self.device)
                fast = "int8" if self.device == "cpu" else "bfloat16"
                self._precision = fast if fast in usable else "float32"
            self._translator = self._new_translator(conditions.batch_size > 1)
        except (OSError, RuntimeError) as error:
            raise UserError(f"cannot load {self._facts['name']}: {error}") from None
        self.engine, self.block_size = f"ctranslate2 {self._precision}", BLOCKS[self.device]
        self._tokeniser = load_tokeniser(self.folder, self._facts["name"])
        self._start = self._tokeniser.set_languages(*self.languages)

    def _new_translator(self, batch_per_thread: bool) -> Any:
        import ctranslate2

        threads = self.conditions.threads or available_cores() if self.device == "cpu" else 1
        return ctranslate2.Translator(
            str(self.folder),
            device=self.device,
            compute_type=self._precision,
            inter_threads=threads if batch_per_thread else 1,
            intra_threads=1 if batch_per_thread else threads,
        )

    def translate(self, lines: Sequence[str]) -> list[Row]:
        """A line that is blank, or longer than the model can read, gets empty translations."""
        plain = {i: " ".join(line.split()) for i, line in enumerate(lines) if line.strip()}
        encoded = {i: self._tokeniser.encode(self.prefix + line) for i, line in plain.items()}
        encoded = {i: tokens for i, tokens in encoded.items() if len(tokens) < self._most}
        found = dict(zip(encoded, self._hypotheses(list(encoded.values())), strict=True))
        rows = (list(map(self._text, found.get(i, []))) for i in range(len(lines)))
        return [(*row, *[""] * self.count)[: self.count] for row in rows]

    def _hypotheses(self, sources: list[list[str]]) -> list[list[list[str]]]:
        further = self.count - 1
        if self.search == "beam" or not further:
            beam = max(self.decoding.beam, self.count)
            return self._decode(self._translator, sources, beam, num_hypotheses=self.count)
        best = self._decode(self._translator, sources, self.decoding.beam)
        if self.search == "sampling":
            sampler = self._seeded(sources)
            others = self._decode(sampler, sources, 1, num_hypotheses=further, **SAMPLING)
        else:
            options = {"num_hypotheses": self.count, "return_alternatives": True}
            found = self._decode(self._translator, sources, 1, **options)
            first = slice(len(self._start) + 1)
            others = [
                [x for x in row if x[first] != one[first]]
                for (one,), row in zip(best, found, strict=True)
            ]
        return [one + rest for one, rest in zip(best, others, strict=True)]

    def _seeded(self, sources: list[list[str]]) -> Any:
        """Samples follow from the text, also after a resume. Only a new worker reads the seed."""
        import ctranslate2

        ctranslate2.set_random_seed(zlib.crc32(repr(sources).encode()) >> 1)
        return self._new_translator(batch_per_thread=False)

    def _decode(
        self, translator: Any, sources: list[list[str]], beam: int, **options: Any
    ) -> list[list[list[str]]]:
        longest = max(map(len, sources), default=0)
        results = translator.translate_batch(
            sources,
            target_prefix=[self._start] * len(sources) if self._start else None,
            max_batch_size=self.conditions.batch_size,
            beam_size=beam,
            length_penalty=self.decoding.length_penalty,
            disable_unk=True,
            max_input_length=0,
            max_decoding_length=min(self._most - 1, 3 * longest + 10),
            **options,
        )
        return [result.hypotheses for result in results]

    def _text(self, tokens: list[str]) -> str:
        return " ".join(self._tokeniser.decode(tokens[len(self._start) :]).split())

    def probe(self, lines: Iterable[str]) -> None:
        lines = [line for line in lines if self.check_copies and len(words(line)) >= FEWEST_COPIED]
        pairs = zip(lines, (row[0] for row in self.translate(lines)), strict=True)
        copied = [pair for pair in pairs if is_mostly_copied(*pair)]
        if len(copied) > max(MOST_COPIED * len(lines), CHANCE_COPIES):
            cure = "check its `prefix` and `languages`"
            if (own := own_prefix(self._facts, self.languages)) not in ("", self.prefix):
                cure = f'set `prefix: "{own}"` beside `pretrained`'
            raise UserError(
                f"{self._facts['name']} mostly copies {len(copied)} of {len(lines)} sample "
                f"sentences: {cure}. {CLOSE_LANGUAGES}" + shown_pairs(copied)
            )
