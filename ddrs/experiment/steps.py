"""The kinds of step, and their fingerprints.

A step's name is a readable label, whose first word is its rule, and a hash of all that can change
its result. It refers to the steps before it by their names, so their hashes are part of its own.
"""

import hashlib
import json
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ddrs.experiment.schema import (
    Architecture,
    Clean,
    Decoding,
    Estimator,
    File,
    SelectionLoss,
    Settings,
    ShortlistSize,
    Subwords,
    Text,
    Toolkit,
    Training,
)


class _Step(Settings):
    # Raise a kind's version when a change to the code corrects its results.
    version: ClassVar[int] = 1
    # The fields that cannot change the result, in the form of pydantic's `exclude`.
    incidental: ClassVar[dict[str, Any]] = {}

    @property
    def label(self) -> str:
        raise NotImplementedError

    @property
    def needs(self) -> list[str]:
        """The steps that must finish first."""
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=self.incidental, exclude_defaults=True)

    @property
    def name(self) -> str:
        text = json.dumps([self.version, self.identity()], sort_keys=True)
        return f"{self.label}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


class TextStep(_Step):
    """Fetch or generate parallel text, and check it."""

    kind: Literal["text"]
    text: Text  # files have their checksums, and paths lead from the step's folder
    part: Literal["train", "valid", "test"] | None = None  # of the grammar's sentences

    incidental: ClassVar = {"text": {"source": {"path", "url"}, "target": {"path", "url"}}}

    @property
    def label(self) -> str:
        return f"text-synthetic-{self.part}" if self.part else "text"

    @property
    def needs(self) -> list[str]:
        return []


class PrepareStep(_Step):
    """Tokenise, learn and apply subwords, filter, and store."""

    kind: Literal["prepare"]
    text: str
    source_language: str
    target_language: str
    subwords: Subwords
    clean: Clean

    @property
    def label(self) -> str:
        return f"prepare-{self.source_language}-{self.target_language}"

    @property
    def needs(self) -> list[str]:
        return [self.text]

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        identity["subwords"].pop("size" if self.subwords.kind == "moses-bpe" else "merges", None)
        return identity


class CrossEntropy(Settings):
    kind: Literal["cross_entropy"]
    label_smoothing: float


class Selection(Settings):
    kind: Literal["selection"]
    loss: SelectionLoss
    first_stage: float | None = None


class Reinforce(Settings):
    kind: Literal["reinforce"]
    samples: int
    estimator: Estimator


class TrainStep(_Step):
    """Train a model on a corpus, from scratch or from the model of the step `start`."""

    kind: Literal["train"]
    role: Literal["teacher", "student", "finetune"]
    corpus: str
    start: str | None = None
    model: Architecture
    training: Training
    objective: Annotated[CrossEntropy | Selection | Reinforce, Field(discriminator="kind")]
    backend: Toolkit = "ddrs"
    valid: str  # is watched, and decides nothing
    after: list[str]  # the test sets, so that a fault in one shows before any training

    incidental: ClassVar = {"valid": True, "after": True}

    @property
    def label(self) -> str:
        return f"{self.role}-seed{self.training.seed}"

    @property
    def needs(self) -> list[str]:
        return [self.corpus, *filter(None, [self.start]), self.valid, *self.after]

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if self.training.average == 1:
            identity["training"].pop("checkpoints", None)
        if self.model.kind != "ctc":
            identity["model"].pop("frames_per_token", None)
        return identity


class AdoptStep(_Step):
    """Copy a model folder that the config names as a teacher."""

    kind: Literal["adopt"]
    path: str  # from the step's folder
    files: dict[str, str]  # and their checksums
    languages: tuple[str, str]  # of the experiment

    incidental: ClassVar = {"path": True}

    @property
    def label(self) -> str:
        return "adopt"

    @property
    def needs(self) -> list[str]:
        return []


class DownloadStep(_Step):
    """Fetch a file for a later step, whose machine may have no network."""

    kind: Literal["download"]
    file: File

    incidental: ClassVar = {"file": {"url"}}

    @property
    def label(self) -> str:
        return "download"

    @property
    def needs(self) -> list[str]:
        return []


class ShortlistStep(_Step):
    """Learn a lexical shortlist from a corpus."""

    kind: Literal["shortlist"]
    corpus: str
    shortlist: ShortlistSize

    @property
    def label(self) -> str:
        return f"shortlist-{self.shortlist.frequent}-{self.shortlist.per_token}"

    @property
    def needs(self) -> list[str]:
        return [self.corpus]


class LMStep(_Step):
    """Estimate an n-gram model on a corpus's references, or read one for its subwords."""

    kind: Literal["lm"]
    corpus: str
    order: int | None = None
    arpa: File | None = None
    download: str | None = None  # the step that fetches `arpa`

    incidental: ClassVar = {"arpa": {"path", "url"}, "download": True}

    @property
    def label(self) -> str:
        return "lm-arpa" if self.arpa else f"lm-{self.order}gram"

    @property
    def needs(self) -> list[str]:
        return [self.corpus, *filter(None, [self.download])]


class LMUse(Settings):
    """An lm step and its weights. Those not given are searched for, on `valid` at `beam`."""

    step: str
    alpha: float | None
    beta: float | None
    valid: str | None = None
    beam: int | None = None


class EquipStep(_Step):
    """Make a model folder of a trained model with a shortlist, a language model or both."""

    kind: Literal["equip"]
    model: str
    shortlist: str | None = None
    lm: LMUse | None = None

    @property
    def label(self) -> str:
        return f"equip-{_label(self.model)}"

    @property
    def needs(self) -> list[str]:
        lm = [self.lm.step, self.lm.valid] if self.lm else []
        return list(filter(None, [self.model, self.shortlist, *lm]))


class Decoder(Settings):
    """The model of a train, adopt or equip step, and how to decode with it."""

    model: str
    decoding: Decoding


class TranslateStep(_Step):
    """Translate one shard of a corpus's sources."""

    kind: Literal["translate"]
    corpus: str
    decoder: Decoder
    shard: int  # counted from 0
    shards: int
    backend: Toolkit = "ddrs"

    @property
    def label(self) -> str:
        return f"translate-{_label(self.decoder.model)}-{self.shard + 1}of{self.shards}"

    @property
    def needs(self) -> list[str]:
        return [self.corpus, self.decoder.model]


class MergeStep(_Step):
    """Join the shards into a corpus with k references."""

    kind: Literal["merge"]
    corpus: str
    references: list[Decoder]
    shards: list[list[str]]  # for each reference

    incidental: ClassVar = {"shards": True}

    @property
    def label(self) -> str:
        return f"merge-k{len(self.references)}"

    @property
    def needs(self) -> list[str]:
        return [self.corpus, *(shard for shards in self.shards for shard in shards)]


class ScoreStep(_Step):
    """Translate a test set, raw text to raw text, and score it."""

    kind: Literal["score"]
    decoder: Decoder
    text: str

    @property
    def label(self) -> str:
        return f"score-{_label(self.decoder.model)}"

    @property
    def needs(self) -> list[str]:
        return [self.decoder.model, self.text]


class DivergeStep(_Step):
    """Compare the translations of several scoring steps: reference BLEU and pairwise BLEU."""

    kind: Literal["diverge"]
    scores: list[str]
    text: str
    language: str

    @property
    def label(self) -> str:
        return f"diverge-k{len(self.scores)}"

    @property
    def needs(self) -> list[str]:
        return [*self.scores, self.text]


class TimeStep(_Step):
    """Time the translation of a test set, or of its first sentences, in some scenarios."""

    kind: Literal["time"]
    decoder: Decoder
    text: str
    machine: str
    engine: str
    scenarios: list[str]
    sentences: int | None = None

    @property
    def label(self) -> str:
        return f"time-{_label(self.decoder.model)}"

    @property
    def needs(self) -> list[str]:
        return [self.decoder.model, self.text]


Step = (
    TextStep
    | PrepareStep
    | TrainStep
    | AdoptStep
    | DownloadStep
    | ShortlistStep
    | LMStep
    | EquipStep
    | TranslateStep
    | MergeStep
    | ScoreStep
    | DivergeStep
    | TimeStep
)


def _label(name: str) -> str:
    return name.rpartition("-")[0]
