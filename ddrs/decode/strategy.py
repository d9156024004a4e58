"""How to search for a translation, whatever the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ddrs.config.models import Choice, Decoding
from ddrs.decode.features import Features
from ddrs.decode.fusion import ShallowFusion
from ddrs.decode.lm.table import NgramTable
from ddrs.decode.prefix_search import PrefixSearch
from ddrs.decode.shortlist import Shortlist
from ddrs.model.folder import ModelSettings

GREEDY = Decoding(beam=1)


@dataclass(frozen=True)
class Strategy:
    decoding: Decoding = GREEDY
    shortlist: Shortlist | None = None
    prefix_search: PrefixSearch | None = None  # for a CTC model whose beam is over 1
    blank_penalty: float = 0.0  # for one whose beam is 1
    fusion: ShallowFusion | None = None  # for an autoregressive model with an LM
    # Only torch follows these.
    ensemble: tuple[Path, ...] = ()  # further models
    choice: Choice | None = None

    @classmethod
    def load(
        cls,
        folder: Path,
        settings: ModelSettings,
        ensemble: Sequence[Path] = (),
        choice: Choice | None = None,
    ) -> "Strategy":
        decoding, lm = settings.decoding, settings.lm
        traits = settings.blueprint.architecture.traits
        search, fusion = None, None
        features = Features.load(folder, settings.features) if lm and settings.features else None
        if traits.has_frames and decoding.beam > 1:
            search = PrefixSearch(decoding.beam)
            if lm:
                table = NgramTable.load(folder)
                search = PrefixSearch(decoding.beam, table, lm.alpha, lm.beta, features=features)
        elif traits.autoregressive and lm:
            fusion = ShallowFusion(NgramTable.load(folder), lm.alpha, lm.beta, features)
        vocabulary = settings.blueprint.vocabulary
        shortlist = Shortlist.load(folder, vocabulary) if settings.shortlist else None
        penalty = 0.0 if search else settings.blank_penalty
        return cls(decoding, shortlist, search, penalty, fusion, tuple(ensemble), choice)
