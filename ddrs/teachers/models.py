"""Our own models as systems, alone or as an ensemble, and importing a model folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ddrs.config.models import Choice, Decoding
from ddrs.corpus.texts import SOURCE, stored_lines
from ddrs.decode.batching import BATCH_SIZE, WINDOW_BATCHES, SourceBatch, in_sorted_batches
from ddrs.decode.engines.backend import AUTO, Backend, Engine
from ddrs.decode.engines.choice import allowed_backends, load_engine
from ddrs.decode.omissions import drops_contractions
from ddrs.decode.strategy import GREEDY, Strategy
from ddrs.decode.translator import Translator, load_fitting_subwords, text_layer
from ddrs.errors import UserError
from ddrs.files import read_json
from ddrs.formats.read import Row
from ddrs.languages import UNDETERMINED, same_language
from ddrs.model.folder import ModelSettings
from ddrs.teachers.system import Conditions, Frames, Sources, System
from ddrs.text.layer import TextOptions
from ddrs.text.subwords import SETTINGS, load_subwords, unwrap_markup
from ddrs.text.symbols import BLANK, SPECIALS, UNKNOWN

if TYPE_CHECKING:
    from ddrs.decode.engines.torch_engine import TorchEngine

SAMPLE, MOST_UNKNOWN = 1000, 0.2  # sources, and a share of their tokens
# In distillation a GPU's batch has this many source tokens over all hypotheses and models, and
# at most so many sentences. A CPU is fastest with the batches of `ddrs translate`.
GPU_BEAM_TOKENS, GPU_SENTENCES = 40_960, 1024


@dataclass
class ModelSystem(System):
    """A model folder as a system. Loading it runs any plug-in that the folder holds."""

    folder: Path
    decoding: Decoding | None = None  # if not the model's own
    ensemble: Sequence[Path] = ()  # further models, whose probabilities are averaged with its own
    choice: Choice | None = None
    shortlist: bool = True

    def __post_init__(self) -> None:
        stored = ModelSettings.read(self.folder)
        own = {
            "decoding": self.decoding or stored.decoding,
            "shortlist": self.shortlist and stored.shortlist,
        }
        self.settings, self._listed = stored.model_copy(update=own), stored.shortlist
        self.autoregressive = stored.blueprint.architecture.traits.autoregressive
        self.stays_loaded = True

    def devices(self, backend: Backend) -> set[str]:
        return {one.device for one in allowed_backends(self.folder, self.settings, backend)}

    def load(self, conditions: Conditions) -> None:
        self.conditions = conditions
        self._engine, self._backend = self.load_engine(conditions)
        self.engine = f"{self._backend.engine} {self._backend.precision}"
        self.device, self.fallback = self._backend.device, self._backend.fallback
        if self.device == "cpu":
            self.block_size = BATCH_SIZE * WINDOW_BATCHES
        self.clear_caches()

    def load_engine(self, conditions: Conditions) -> tuple[Engine, Backend]:
        """Ids to ids. An empty output means that a choice has no translation for that source."""
        wanted = conditions.backend
        if self.ensemble or self.choice:
            if wanted.engine not in (AUTO, "torch"):
                what = self.choice.method if self.choice else "an ensemble"
                raise UserError(f"{what} runs in torch only, not in {wanted.engine}")
            wanted = replace(wanted, engine="torch")
            for member in (self.folder, *self.ensemble):
                self._check_member(member)
        threads = conditions.threads
        strategy = Strategy.load(self.folder, self.settings, self.ensemble, self.choice)
        return load_engine(self.folder, self.settings, wanted, threads, strategy)

    def clear_caches(self) -> None:
        self._subwords = load_fitting_subwords(self.folder, self.settings)
        # Without placeholders a model is scored on whole lines, as the papers score theirs.
        whole = not unwrap_markup(self._subwords)[1].placeholders
        self._options = TextOptions(
            split_sentences=False if whole else None,
            copies_untranslated=False,
            spells_out_negations=self._listed and drops_contractions(self.folder, self._subwords),
        )
        loaded, threads = (self._engine, self._backend), self.conditions.threads or 1
        self._translator = Translator(
            self._subwords, self.settings, *loaded, threads, self._options
        )

    def translate(self, lines: Sequence[str]) -> list[Row]:
        return list(zip(self._translator.translate(lines, batch_size=self.conditions.batch_size)))

    def distil(self, sources: Sources) -> list[list[list[int]]]:
        if read_json(self.folder / SETTINGS) != read_json(sources.corpus / SETTINGS):
            _check_reading(self.folder, list(islice(stored_lines(sources.corpus / SOURCE), SAMPLE)))
            encode, unknown = sources.encode_reference, SPECIALS[UNKNOWN]
            rows = zip(sources.lines, self.translate(sources.lines), strict=True)
            # No student should learn to write <unk>.
            return [[[] if unknown in x else encode(source, x)] for source, (x,) in rows]
        hypotheses = self.settings.decoding.beam * (1 + len(self.ensemble))
        limits = distillation_batch(self.device, hypotheses)
        found = in_sorted_batches(self._engine.translate, sources.ids, *limits)
        return [[found.get(i, [])] for i in range(len(sources.ids))]

    def repairs(self, lines: Sequence[str]) -> list[list[str]] | None:
        return [x.repaired for x in self._translator.translate_with_scores(lines)]

    def align(self, lines: Sequence[str]) -> list[list[Frames]] | None:
        if not self.settings.blueprint.architecture.traits.has_frames:
            return None
        greedy = replace(self, decoding=GREEDY)
        wanted = replace(self.conditions, backend=Backend("torch", self.device, "float32"))
        engine = cast("TorchEngine", greedy.load_engine(wanted)[0])

        def likeliest(batches: Sequence[SourceBatch]) -> Iterator[Frames]:
            for _, ids in (lattice for batch in batches for lattice in engine.lattices(batch, 1)):
                yield [None if x == BLANK else self._subwords.symbols[x] for x in ids[:, 0]]

        encoded = text_layer(self._subwords, self.settings, self._options).encode(lines)
        found = in_sorted_batches(likeliest, encoded.sources, BATCH_SIZE)
        return [[found[part] for part in encoded.parts(i)] for i in range(len(lines))]

    def _check_member(self, member: Path) -> None:
        shape, choice = ModelSettings.read(member).blueprint.architecture, self.choice
        if not shape.traits.autoregressive:
            raise UserError(f"this search needs an autoregressive model, but {member} is not one")
        if _written(member) != _written(self.folder):
            raise UserError(f"{member} and {self.folder} differ in subwords, lengths or direction")
        if choice and choice.method == "hard_moe" and choice.index >= shape.experts:
            raise UserError(f"{member} has no expert {choice.index + 1}")
        if choice and choice.method == "concrete_dropout" and not shape.concrete_dropout:
            raise UserError(f"{member} was not trained with concrete dropout")


def distillation_batch(device: str, hypotheses: int) -> tuple[int, int | None]:
    """The most sentences and tokens in a batch, with so many hypotheses for each sentence."""
    if device == "cuda":
        return GPU_SENTENCES, max(1, GPU_BEAM_TOKENS // hypotheses)
    return BATCH_SIZE, None


def _written(model: Path) -> tuple[object, ...]:
    """The subwords, sizes and direction, which the members of an ensemble must share."""
    blueprint = ModelSettings.read(model).blueprint
    sizes = blueprint.model_dump(exclude={"architecture"})
    return (model / SETTINGS).read_bytes(), sizes, blueprint.architecture.right_to_left


def _check_reading(model: Path, lines: list[str]) -> None:
    from ddrs.text.dictionaries import Dictionaries

    teacher = load_subwords(model)
    ids = [i for line in lines for i in teacher.encode(line)]
    if (unknown := ids.count(UNKNOWN) / max(1, len(ids))) > MOST_UNKNOWN:
        raise UserError(
            f"the teacher in {model} does not know {unknown:.0%} of the sources' tokens. "
            "A model from fairseq reads raw text only if it was imported with --codes."
        )
    if isinstance(teacher, Dictionaries) and teacher.lacks_codes_for(lines):
        raise UserError(f"the teacher in {model} reads segmented text: import it with --codes")


def check_imported(model: Path, origin: Path, languages: tuple[str, str], to_train: bool) -> None:
    """Whether a copy of a user's model folder can teach, or can be trained further."""
    settings = ModelSettings.read(model)
    if to_train:
        if settings.exported or settings.blueprint.source_vocabulary:
            raise UserError(
                f"{origin} cannot be trained on: give a model that is not exported, and that has "
                "one vocabulary for both languages"
            )
    elif settings.exported or not settings.blueprint.architecture.traits.autoregressive:
        raise UserError(f"{origin} cannot teach: give an autoregressive model that is not exported")
    check_languages(model, origin, languages)


def check_languages(model: Path, origin: Path, languages: tuple[str, str]) -> None:
    own = load_subwords(model).languages
    if any(
        x != UNDETERMINED and not same_language(x, y) for x, y in zip(own, languages, strict=True)
    ):
        raise UserError(
            f"{origin} translates {' to '.join(own)}, not {' to '.join(languages)}. "
            "If that is wrong, import it with --source and --target."
        )
